//! Brings a store's schema up to this release.

use anyhow::{Context, anyhow};
use sqlx::{
    SqlSafeStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

use super::connection::{Connection, Location};

struct Scripts {
    description: &'static str,
    sqlite: &'static str,
    postgres: &'static str,
}

/// Each must leave running nodes of the previous release working.
const MIGRATIONS: &[Scripts] = &[
    Scripts {
        description: "initial",
        sqlite: include_str!("../../migrations/sqlite/0001_initial.sql"),
        postgres: include_str!("../../migrations/postgres/0001_initial.sql"),
    },
    Scripts {
        description: "parts and code",
        sqlite: include_str!("../../migrations/sqlite/0002_parts_and_code.sql"),
        postgres: include_str!("../../migrations/postgres/0002_parts_and_code.sql"),
    },
    Scripts {
        description: "indexes",
        sqlite: include_str!("../../migrations/sqlite/0003_indexes.sql"),
        postgres: include_str!("../../migrations/postgres/0003_indexes.sql"),
    },
    Scripts {
        description: "user connections",
        sqlite: include_str!("../../migrations/sqlite/0004_user_connections.sql"),
        postgres: include_str!("../../migrations/postgres/0004_user_connections.sql"),
    },
    Scripts {
        description: "calls and usage",
        sqlite: include_str!("../../migrations/sqlite/0005_calls_and_usage.sql"),
        postgres: include_str!("../../migrations/postgres/0005_calls_and_usage.sql"),
    },
    Scripts {
        description: "readings",
        sqlite: include_str!("../../migrations/sqlite/0006_readings.sql"),
        postgres: include_str!("../../migrations/postgres/0006_readings.sql"),
    },
    Scripts {
        description: "changed parts",
        sqlite: include_str!("../../migrations/sqlite/0007_changed_parts.sql"),
        postgres: include_str!("../../migrations/postgres/0007_changed_parts.sql"),
    },
    Scripts {
        description: "version sizes",
        sqlite: include_str!("../../migrations/sqlite/0008_version_sizes.sql"),
        postgres: include_str!("../../migrations/postgres/0008_version_sizes.sql"),
    },
];

/// The lock's number is "berth" in ASCII.
const POSTGRES_LOCK: &str = "SELECT pg_advisory_xact_lock(422659978344)";

pub(super) async fn run(location: &Location) -> anyhow::Result<()> {
    // SQLite cannot wait for a lock while it switches a new file to WAL.
    let _first_to_open = match location {
        Location::Sqlite(path) => {
            Some(lock_file(&path.with_extension("lock")).context("cannot lock the store")?)
        }
        Location::Postgres(_) => None,
    };
    let mut tx = location.connect().await?;
    let is_postgres = tx.is_postgres();
    let migrations = MIGRATIONS.iter().zip(1..).map(|(scripts, version)| {
        let sql = if is_postgres {
            scripts.postgres
        } else {
            scripts.sqlite
        };
        Migration::new(
            version,
            scripts.description.into(),
            MigrationType::Simple,
            sql.into_sql_str(),
            false,
        )
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    // sqlx's own lock belongs to a session, which a pooler would hand to someone else.
    migrator.set_locking(false);
    match &mut tx.connection {
        Connection::Sqlite(connection) => migrator.run(connection).await.map_err(explain)?,
        Connection::Postgres(connection) => {
            let mut transaction = sqlx::Connection::begin(connection).await?;
            sqlx::raw_sql(POSTGRES_LOCK)
                .execute(&mut *transaction)
                .await?;
            migrator.run(&mut *transaction).await.map_err(explain)?;
            transaction.commit().await?;
        }
    }
    Ok(())
}

fn explain(error: MigrateError) -> anyhow::Error {
    match error {
        MigrateError::VersionMissing(version) => anyhow!(
            "the store was written by a newer release of berth (it has schema {version}, and \
             this release knows {}): upgrade berth",
            MIGRATIONS.len()
        ),
        other => other.into(),
    }
}

fn lock_file(path: &std::path::Path) -> std::io::Result<std::fs::File> {
    let file = std::fs::File::create(path)?;
    file.lock()?;
    Ok(file)
}
