//! This release's tables and columns, as a new SQLite store has them.

use anyhow::{Context, Result, bail};
use sqlx::{AssertSqlSafe, ConnectOptions, SqliteConnection, sqlite::SqliteConnectOptions};

use crate::store::{connection::Location, migrations};

/// Each database keeps its own record of its migrations.
pub const TABLE_NAMES: &str = "SELECT name FROM sqlite_schema
    WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name <> '_sqlx_migrations' ORDER BY name";
pub const VERSION: &str = "SELECT max(version) FROM _sqlx_migrations";

pub struct Schema {
    pub version: i64,
    /// A table comes after those that it refers to.
    pub tables: Vec<Table>,
}

pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    /// How many rows the migrations themselves put in.
    pub initial_rows: i64,
    refers_to: Vec<String>,
}

pub struct Column {
    pub name: String,
    pub kind: Kind,
}

pub enum Kind {
    Integer,
    Text,
    Bytes,
}

impl Schema {
    pub async fn of_this_release() -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let file = folder.path().join("new.db");
        migrations::run(&Location::Sqlite(file.clone())).await?;
        let mut store = SqliteConnectOptions::new().filename(file).connect().await?;
        let names: Vec<String> = sqlx::query_scalar(TABLE_NAMES)
            .fetch_all(&mut store)
            .await?;
        let mut tables = Vec::new();
        for name in names {
            tables.push(Table::read(&mut store, name).await?);
        }
        Ok(Self {
            version: sqlx::query_scalar(VERSION).fetch_one(&mut store).await?,
            tables: parents_first(tables)?,
        })
    }

    /// For a statement that takes several tables.
    pub fn table_list(&self) -> String {
        quoted_list(self.tables.iter().map(|table| &table.name))
    }
}

impl Table {
    async fn read(store: &mut SqliteConnection, name: String) -> Result<Self> {
        let declared: Vec<(String, String)> =
            sqlx::query_as("SELECT name, upper(type) FROM pragma_table_info($1) ORDER BY cid")
                .bind(&name)
                .fetch_all(&mut *store)
                .await?;
        let mut columns = Vec::new();
        for (column, declared_type) in declared {
            let kind = match declared_type.as_str() {
                "BIGINT" => Kind::Integer,
                "TEXT" => Kind::Text,
                "BLOB" => Kind::Bytes,
                other => bail!("{name}.{column} has the type {other}, which cannot be copied"),
            };
            columns.push(Column { name: column, kind });
        }
        let refers_to = sqlx::query_scalar(r#"SELECT "table" FROM pragma_foreign_key_list($1)"#)
            .bind(&name)
            .fetch_all(&mut *store)
            .await?;
        let count = AssertSqlSafe(format!(r#"SELECT count(*) FROM "{name}""#));
        Ok(Self {
            initial_rows: sqlx::query_scalar(count).fetch_one(store).await?,
            name,
            columns,
            refers_to,
        })
    }

    pub fn column_list(&self) -> String {
        quoted_list(self.columns.iter().map(|column| &column.name))
    }

    pub fn select_all(&self) -> AssertSqlSafe<String> {
        let columns = self.column_list();
        AssertSqlSafe(format!(r#"SELECT {columns} FROM "{}""#, self.name))
    }
}

fn quoted_list<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let quoted: Vec<_> = names.map(|name| format!(r#""{name}""#)).collect();
    quoted.join(", ")
}

fn parents_first(mut waiting: Vec<Table>) -> Result<Vec<Table>> {
    let mut ordered: Vec<Table> = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |table: &Table| {
            let is_placed = |name: &String| ordered.iter().any(|placed| placed.name == *name);
            let mut parents = table.refers_to.iter();
            parents.all(|parent| *parent == table.name || is_placed(parent))
        };
        let next = waiting.iter().position(is_ready);
        let next = next.context("the store's tables refer to each other in a circle")?;
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}
