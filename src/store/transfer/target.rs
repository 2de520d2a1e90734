//! The Postgres database that a store is copied into.

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, PgConnection, Row, postgres::PgCopyIn};

use super::{
    contents::{Contents, EncodedRow},
    schema::{Kind, Schema, Table},
};
use crate::store::{connection::Location, migrations, postgres::PostgresHosts};

/// The signature of the binary format, with no flags and no extension.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const COPY_TRAILER: &[u8] = b"\xff\xff";
const CHUNK_BYTES: usize = 1 << 20;

/// Gives an empty database this release's tables.
pub async fn prepare(hosts: PostgresHosts, schema: &Schema) -> Result<PgConnection> {
    let mut connection = hosts.connect().await.context("--to")?;
    // This comes first, or a mistaken URL would upgrade a store that is in use.
    check_is_empty(&mut connection, schema).await?;
    let created = migrations::run(&Location::Postgres(hosts)).await;
    created.context("cannot create berth's tables in the database")?;
    Ok(connection)
}

async fn check_is_empty(connection: &mut PgConnection, schema: &Schema) -> Result<()> {
    for table in &schema.tables {
        let name = format!(r#""{}""#, table.name);
        let exists: bool = sqlx::query_scalar("SELECT to_regclass($1) IS NOT NULL")
            .bind(&name)
            .persistent(false)
            .fetch_one(&mut *connection)
            .await?;
        if !exists {
            continue;
        }
        let sql = format!("SELECT 1 FROM {name} OFFSET {} LIMIT 1", table.initial_rows);
        let further = sqlx::raw_sql(AssertSqlSafe(sql))
            .fetch_all(&mut *connection)
            .await?;
        ensure!(
            further.is_empty(),
            "the database already holds data, in the table {name}, and was left as it is. Give \
             one that is new: even a daemon that has only started on it has stored something"
        );
    }
    Ok(())
}

/// Keeps daemons and other copies out of the tables until the transaction ends, and empties them of
/// what the migrations put in.
pub async fn claim(transaction: &mut PgConnection, schema: &Schema) -> Result<()> {
    let tables = schema.table_list();
    // Bounds that suit a daemon's statements would end the copy of a large table.
    let locking = format!(
        "SET LOCAL statement_timeout = 0;
         SET LOCAL idle_in_transaction_session_timeout = 0;
         SET LOCAL lock_timeout = '10s';
         LOCK TABLE {tables} IN ACCESS EXCLUSIVE MODE"
    );
    let locked = run(transaction, locking).await;
    locked.context("something else is using the database")?;
    check_is_empty(transaction, schema).await?;
    run(transaction, format!("TRUNCATE {tables}")).await
}

/// Without statistics, the first queries would be planned for empty tables.
pub async fn analyze(transaction: &mut PgConnection, schema: &Schema) -> Result<()> {
    run(transaction, format!("ANALYZE {}", schema.table_list())).await
}

async fn run(connection: &mut PgConnection, sql: String) -> Result<()> {
    sqlx::raw_sql(AssertSqlSafe(sql))
        .execute(connection)
        .await?;
    Ok(())
}

/// Sends one table's rows.
pub struct Writer<'a> {
    copy: PgCopyIn<&'a mut PgConnection>,
    unsent: Vec<u8>,
}

impl<'a> Writer<'a> {
    pub async fn begin(transaction: &'a mut PgConnection, table: &Table) -> Result<Self> {
        let columns = table.column_list();
        let sql = format!(
            r#"COPY "{}" ({columns}) FROM STDIN (FORMAT binary)"#,
            table.name
        );
        Ok(Self {
            copy: transaction.copy_in_raw(&sql).await?,
            unsent: COPY_HEADER.into(),
        })
    }

    pub async fn write(&mut self, row: &[u8]) -> Result<()> {
        for piece in row.chunks(CHUNK_BYTES) {
            self.unsent.extend_from_slice(piece);
            if self.unsent.len() >= CHUNK_BYTES {
                self.copy.send(&self.unsent[..]).await?;
                self.unsent.clear();
            }
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<()> {
        self.unsent.extend_from_slice(COPY_TRAILER);
        self.copy.send(self.unsent).await?;
        self.copy.finish().await?;
        Ok(())
    }
}

/// Decodes each value as a daemon would.
pub async fn read_back(transaction: &mut PgConnection, table: &Table) -> Result<Contents> {
    let mut contents = Contents::default();
    let query = sqlx::query(table.select_all()).persistent(false);
    let mut rows = query.fetch(transaction);
    while let Some(row) = rows.try_next().await? {
        let mut encoded = EncodedRow::new(table.columns.len());
        for column in &table.columns {
            let name = column.name.as_str();
            match column.kind {
                Kind::Integer => encoded.push_integer(row.try_get(name)?)?,
                Kind::Bytes => encoded.push_bytes(row.try_get(name)?)?,
                Kind::Text => {
                    let text: Option<&str> = row.try_get(name)?;
                    encoded.push_bytes(text.map(str::as_bytes))?;
                }
            }
        }
        contents.add(&encoded);
    }
    Ok(contents)
}
