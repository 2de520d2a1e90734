//! The SQLite store that is copied. Its rows and its schema are never changed.

use std::{collections::BTreeMap, path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures_util::TryStreamExt;
use sqlx::{
    ConnectOptions, Connection, Row, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteLockingMode, SqliteRow},
};
use tempfile::TempDir;

use super::{
    contents::{Contents, EncodedRow},
    schema::{Kind, Schema, TABLE_NAMES, Table, VERSION},
};
use crate::store::{connection::Location, error::StoreError, migrations};

/// Long enough for a daemon that has just been told to stop, and has nothing to finish.
const BUSY_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Source {
    /// While it is open, no daemon can use the store.
    original: SqliteConnection,
    /// What is read instead, if the store is an earlier release's.
    upgraded: Option<(SqliteConnection, TempDir)>,
}

impl Source {
    pub async fn open(file: &Path, schema: &Schema) -> Result<Self> {
        let path = file.display();
        let mut original = match open_alone(file).await.map_err(StoreError::from) {
            Ok(connection) => connection,
            Err(StoreError::Blocked(_)) => bail!("{path} is in use; stop the daemon first"),
            Err(error) => return Err(error).with_context(|| format!("cannot open {path}")),
        };
        let version = sqlx::query_scalar(VERSION).fetch_one(&mut original).await;
        let version: i64 = version.with_context(|| format!("{path} is not a store of berth"))?;
        ensure!(
            version <= schema.version,
            "{path} was written by a newer release of berth (it has schema {version}, and this \
             release knows {}): upgrade berth",
            schema.version
        );
        let mut upgraded = None;
        if version < schema.version {
            let copy = upgraded_copy(&mut original, file).await;
            upgraded = Some(copy.with_context(|| format!("cannot upgrade a copy of {path}"))?);
        }
        Ok(Self { original, upgraded })
    }

    fn connection(&mut self) -> &mut SqliteConnection {
        match &mut self.upgraded {
            Some((connection, _)) => connection,
            None => &mut self.original,
        }
    }

    pub async fn close(self) {
        if let Some((connection, _folder)) = self.upgraded {
            let _ = connection.close().await;
        }
        let _ = self.original.close().await;
    }

    /// A warning for each table that another program, such as a replicator, has added.
    pub async fn foreign_tables(&mut self, schema: &Schema) -> Result<Vec<String>> {
        let mut names: Vec<String> = sqlx::query_scalar(TABLE_NAMES)
            .fetch_all(self.connection())
            .await?;
        names.retain(|name| schema.tables.iter().all(|table| table.name != *name));
        let warning = |name| format!("the table {name} is not berth's, and was left out");
        Ok(names.iter().map(warning).collect())
    }

    pub async fn master_key_check(&mut self) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT value FROM meta WHERE name = 'master_key_check'");
        Ok(query.fetch_optional(self.connection()).await?)
    }

    /// Gives each row of a table to `write`, encoded.
    pub async fn read(
        &mut self,
        table: &Table,
        warnings: &mut Vec<String>,
        mut write: impl AsyncFnMut(&[u8]) -> Result<()>,
    ) -> Result<Contents> {
        let mut contents = Contents::default();
        let mut mended = BTreeMap::new();
        let mut rows = sqlx::query(table.select_all()).fetch(self.connection());
        while let Some(row) = rows.try_next().await? {
            let row = encode(table, row, &mut mended)?;
            contents.add(&row);
            write(&row.0).await?;
        }
        warnings.extend(mended.iter().map(|(column, count)| {
            format!(
                "Postgres has no NUL in text, so it became U+FFFD in {count} of the values of \
                 {}.{column}",
                table.name
            )
        }));
        Ok(contents)
    }
}

/// Each connection of a daemon holds a shared lock for as long as it is open, so this fails while
/// one runs, whatever its release.
async fn open_alone(file: &Path) -> sqlx::Result<SqliteConnection> {
    let options = SqliteConnectOptions::new()
        .filename(file)
        .locking_mode(SqliteLockingMode::Exclusive)
        .busy_timeout(BUSY_TIMEOUT)
        // A row can hold a whole component, so few are read ahead.
        .row_buffer_size(2);
    let mut connection = options.disable_statement_logging().connect().await?;
    // In this locking mode, the lock outlasts the transaction.
    sqlx::raw_sql("BEGIN EXCLUSIVE; ROLLBACK")
        .execute(&mut connection)
        .await?;
    Ok(connection)
}

/// The earlier release could not open the store again, if that itself were upgraded.
async fn upgraded_copy(
    original: &mut SqliteConnection,
    file: &Path,
) -> Result<(SqliteConnection, TempDir)> {
    // The system's temporary folder may be in memory, or too small.
    let beside = std::path::absolute(file)?;
    let beside = beside.parent().context("it is in no folder")?;
    let mut folder = tempfile::Builder::new();
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = folder
        .prefix("migrate-")
        .permissions(private)
        .tempdir_in(beside)?;
    let copy = folder.path().join("berth.db");
    sqlx::query("VACUUM INTO $1")
        .bind(copy.to_str().context("its path is not UTF-8")?)
        .execute(original)
        .await?;
    migrations::run(&Location::Sqlite(copy.clone())).await?;
    let options = SqliteConnectOptions::new()
        .filename(copy)
        .row_buffer_size(2);
    Ok((options.connect().await?, folder))
}

/// `mended` counts, by column, the texts that had a NUL.
fn encode<'a>(
    table: &'a Table,
    row: SqliteRow,
    mended: &mut BTreeMap<&'a str, u64>,
) -> Result<EncodedRow> {
    let mut encoded = EncodedRow::new(table.columns.len());
    for column in &table.columns {
        let name = column.name.as_str();
        match column.kind {
            Kind::Integer => encoded.push_integer(row.try_get(name)?)?,
            Kind::Bytes => encoded.push_bytes(row.try_get(name)?)?,
            Kind::Text => match row.try_get::<Option<&str>, _>(name)? {
                Some(text) if text.contains('\0') => {
                    *mended.entry(name).or_default() += 1;
                    encoded.push_bytes(Some(text.replace('\0', "\u{fffd}").as_bytes()))?;
                }
                text => encoded.push_bytes(text.map(str::as_bytes))?,
            },
        }
    }
    Ok(encoded)
}
