//! An empty store for each daemon, and a way to run SQL in it with `sqlite3` or `psql`.

use std::{
    fmt,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub enum StoreKind {
    Sqlite,
    Postgres,
}

impl fmt::Display for StoreKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Sqlite => "SQLite",
            Self::Postgres => "Postgres",
        })
    }
}

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Database {
    /// Stores copies of a task under new ids. It names no other column, so that it works with any
    /// release's table.
    pub fn copy_task(&self, id: &str, copies: usize) -> Result<()> {
        let (before, new_id, after) = match self {
            Self::Sqlite(_) => (
                "PRAGMA cache_size = -500000; PRAGMA temp_store = MEMORY;",
                "lower(hex(randomblob(16)))",
                "PRAGMA wal_checkpoint(TRUNCATE);",
            ),
            Self::Postgres(_) => ("", "md5(random()::text)", "ANALYZE tasks;"),
        };
        self.execute(&format!(
            "{before}
             CREATE TEMP TABLE copies AS
               WITH RECURSIVE numbers (n) AS
                 (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {copies})
               SELECT tasks.* FROM tasks, numbers WHERE tasks.id = '{id}';
             UPDATE copies SET id = {new_id};
             INSERT INTO tasks SELECT * FROM copies;
             {after}"
        ))
    }

    /// Stores copies of the only tenant, `tenant-000000`, as `tenant-000001` and so on. Each has the
    /// same key. This is for SQLite, while no daemon runs.
    pub fn copy_tenant(&self, copies: usize) -> Result<()> {
        let copy = |table: &str, changes: &str| {
            format!(
                "CREATE TEMP TABLE copies AS SELECT n, {table}.* FROM {table}, numbers;
                 UPDATE copies SET {changes};
                 ALTER TABLE copies DROP COLUMN n;
                 INSERT INTO {table} SELECT * FROM copies;
                 DROP TABLE copies;"
            )
        };
        let name = "printf('tenant-%06d', n)";
        let tables = [
            copy("tenants", &format!("id = n, name = {name}")),
            copy("api_keys", "id = printf('%016x', n), tenant_id = n"),
            copy("servers", "id = n, tenant_id = n"),
            copy("feeds", "server_id = n"),
            copy("plugins", "id = n, server_id = n"),
            copy("plugin_usage", "plugin_id = n"),
            copy("plugin_versions", "plugin_id = n"),
        ];
        self.execute(&format!(
            "PRAGMA cache_size = -500000; PRAGMA temp_store = MEMORY;
             CREATE TEMP TABLE numbers AS WITH RECURSIVE up (n) AS
               (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {copies}) SELECT n FROM up;
             {}
             INSERT INTO catalog_changes (tenant, revision)
               SELECT {name}, revision + n FROM catalog_clock, numbers;
             UPDATE catalog_clock SET revision = revision + {copies};
             PRAGMA wal_checkpoint(TRUNCATE);",
            tables.concat()
        ))
    }

    /// Blocks the thread until the statements have run.
    pub fn execute(&self, sql: &str) -> Result<()> {
        self.output_of(sql).map(drop)
    }

    /// The one value that a statement selects.
    pub fn number(&self, sql: &str) -> Result<f64> {
        Ok(self.output_of(sql)?.trim().parse()?)
    }

    fn output_of(&self, sql: &str) -> Result<String> {
        let mut command;
        match self {
            Self::Sqlite(file) => {
                command = Command::new("sqlite3");
                command
                    .args(["-bail", "-cmd", ".timeout 30000"])
                    .arg(file)
                    .arg(sql);
            }
            Self::Postgres(url) => {
                command = Command::new("psql");
                command.args([
                    "--no-psqlrc",
                    "--tuples-only",
                    "--dbname",
                    url,
                    "--command",
                    sql,
                ]);
            }
        }
        let output = command.stdin(Stdio::null()).output();
        let program = command.get_program().display();
        let output = output.with_context(|| format!("cannot run {program}"))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{program}: {}", complaint.trim());
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// A new Postgres database, which is deleted on drop.
pub struct ScratchDatabase {
    pub url: String,
    name: String,
    parent: Database,
}

impl ScratchDatabase {
    /// Makes it on the server of `parent_url`.
    pub fn create(parent_url: &str) -> Result<Self> {
        let name = format!("berth_bench_{}", std::process::id());
        let parent = Database::Postgres(parent_url.to_owned());
        parent.execute(&format!("CREATE DATABASE {name}"))?;
        // This parameter overrides the URL's path.
        let separator = if parent_url.contains('?') { '&' } else { '?' };
        let url = format!("{parent_url}{separator}dbname={name}");
        Ok(Self { url, name, parent })
    }
}

impl Drop for ScratchDatabase {
    fn drop(&mut self) {
        let name = &self.name;
        if let Err(error) = self
            .parent
            .execute(&format!("DROP DATABASE {name} WITH (FORCE)"))
        {
            eprintln!("cannot delete the database {name}: {error:#}");
        }
    }
}
