//! One way to run a statement on either database.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, stream::BoxStream};
use sqlx::{
    AssertSqlSafe, ConnectOptions, FromRow, PgConnection, Row, SqliteConnection, TypeInfo,
    ValueRef,
    postgres::PgRow,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteRow, SqliteSynchronous},
};

use super::{
    error::{Result, StoreError},
    hints::Hint,
    postgres::PostgresHosts,
};

/// How long SQLite waits for another process's lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);
/// Reading a row costs about as much as reading this many bytes of one.
const ROW_BYTES: usize = 1024;
/// A statement that has given this many rows is likely to give many more.
const MANY_ROWS: usize = 128;
const BURST: Duration = Duration::from_millis(1);
/// More than SQLite finds in one `BURST`.
const BUFFERED_ROWS: usize = 4096;

pub enum Location {
    Sqlite(PathBuf),
    Postgres(PostgresHosts),
}

impl Location {
    pub(super) async fn connect(&self) -> Result<Tx> {
        let connection = match self {
            Self::Sqlite(path) => {
                let options = SqliteConnectOptions::new()
                    .filename(path)
                    .create_if_missing(true)
                    .journal_mode(SqliteJournalMode::Wal)
                    .synchronous(SqliteSynchronous::Full)
                    .row_buffer_size(BUFFERED_ROWS)
                    .busy_timeout(BUSY_TIMEOUT)
                    .pragma("journal_size_limit", "67108864");
                Connection::Sqlite(options.disable_statement_logging().connect().await?)
            }
            Self::Postgres(hosts) => Connection::Postgres(hosts.connect().await?),
        };
        Ok(Tx {
            connection,
            hints: Vec::new(),
            bytes: 0,
        })
    }
}

pub(super) enum Connection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

pub(super) enum Param<'a> {
    Int(Option<i64>),
    Text(Option<&'a str>),
    Bytes(&'a [u8]),
}

pub(super) trait ToParam: Sync {
    fn to_param(&self) -> Param<'_>;
}

macro_rules! to_param {
    ($($type:ty: $value:ident => $param:expr,)*) => {
        $(impl ToParam for $type {
            fn to_param(&self) -> Param<'_> {
                let $value = self;
                $param
            }
        })*
    };
}

to_param! {
    i64: value => Param::Int(Some(*value)),
    bool: value => Param::Int(Some(i64::from(*value))),
    Option<i64>: value => Param::Int(*value),
    &str: value => Param::Text(Some(value)),
    Arc<String>: value => Param::Text(Some(value)),
    String: value => Param::Text(Some(value)),
    Option<String>: value => Param::Text(value.as_deref()),
    &[u8]: value => Param::Bytes(value),
}

pub(super) type Params<'a> = &'a [&'a dyn ToParam];

/// Both databases take `$1`. Statements are berth's own text and numbers; tenants' text is bound.
macro_rules! bound {
    ($sql:expr, $params:expr) => {
        $params.iter().fold(
            sqlx::query(AssertSqlSafe($sql)),
            |query, param| match param.to_param() {
                Param::Int(value) => query.bind(value),
                Param::Text(value) => query.bind(value),
                Param::Bytes(value) => query.bind(value),
            },
        )
    };
}

/// A connection, which the pool lends to a job only inside a transaction.
pub(super) struct Tx {
    pub connection: Connection,
    /// To be sent if the transaction commits.
    pub hints: Vec<Hint>,
    /// Of the texts, blobs and rows that the current job has sent and received.
    pub bytes: usize,
}

impl Tx {
    pub fn is_postgres(&self) -> bool {
        matches!(self.connection, Connection::Postgres(_))
    }

    /// The clause that keeps a `SELECT`'s rows from changing before the commit. SQLite needs none,
    /// since it has one writer.
    pub fn lock(&self, clause: &'static str) -> &'static str {
        if self.is_postgres() { clause } else { "" }
    }

    pub async fn script(&mut self, sql: &str) -> Result<()> {
        match &mut self.connection {
            Connection::Sqlite(connection) => {
                _ = sqlx::raw_sql(AssertSqlSafe(sql))
                    .execute(connection)
                    .await?
            }
            Connection::Postgres(connection) => {
                _ = sqlx::raw_sql(AssertSqlSafe(sql))
                    .execute(connection)
                    .await?
            }
        }
        Ok(())
    }

    /// Returns the number of rows changed.
    pub async fn execute(&mut self, sql: &str, params: Params<'_>) -> Result<u64> {
        self.bytes += bytes_of_params(params);
        Ok(match &mut self.connection {
            Connection::Sqlite(connection) => bound!(sql, params)
                .execute(connection)
                .await?
                .rows_affected(),
            Connection::Postgres(connection) => bound!(sql, params)
                .execute(connection)
                .await?
                .rows_affected(),
        })
    }

    pub async fn all<T: Record>(&mut self, sql: &str, params: Params<'_>) -> Result<Vec<T>> {
        self.bytes += bytes_of_params(params);
        let records: sqlx::Result<_> = match &mut self.connection {
            Connection::Sqlite(connection) => {
                let rows = collect_in_bursts(bound!(sql, params).fetch(connection)).await?;
                self.bytes += rows.iter().map(bytes_of_sqlite_row).sum::<usize>();
                rows.into_iter().map(|row| T::from_row(&row)).collect()
            }
            Connection::Postgres(connection) => {
                let rows = bound!(sql, params).fetch_all(connection).await?;
                self.bytes += rows.iter().map(bytes_of_postgres_row).sum::<usize>();
                rows.into_iter().map(|row| T::from_row(&row)).collect()
            }
        };
        let records: Vec<T> = records?;
        self.bytes += ROW_BYTES * records.len();
        Ok(records)
    }

    pub async fn optional<T: Record>(
        &mut self,
        sql: &str,
        params: Params<'_>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params).await?.pop())
    }

    /// The values of a statement that selects one column.
    pub async fn column<T>(&mut self, sql: &str, params: Params<'_>) -> Result<Vec<T>>
    where
        (T,): Record,
    {
        let rows: Vec<(T,)> = self.all(sql, params).await?;
        Ok(rows.into_iter().map(|(value,)| value).collect())
    }

    /// A statement's one row. No row means that its subject was deleted.
    pub async fn one<T: Record>(&mut self, sql: &str, params: Params<'_>) -> Result<T> {
        let row = self.optional(sql, params).await?;
        row.ok_or(StoreError::Outdated)
    }

    /// The same of a statement that selects one column.
    pub async fn value<T>(&mut self, sql: &str, params: Params<'_>) -> Result<T>
    where
        (T,): Record,
    {
        let (value,) = self.one(sql, params).await?;
        Ok(value)
    }
}

/// sqlx runs SQLite on another thread, which wakes this one for each row. Of a long result that would
/// be half of the cost, so its rows are left to gather.
async fn collect_in_bursts(
    mut stream: BoxStream<'_, sqlx::Result<SqliteRow>>,
) -> sqlx::Result<Vec<SqliteRow>> {
    let mut rows = Vec::new();
    loop {
        let next = match rows.len() {
            ..MANY_ROWS => Some(stream.next().await),
            _ => stream.next().now_or_never(),
        };
        match next {
            Some(Some(row)) => rows.push(row?),
            Some(None) => return Ok(rows),
            None => tokio::time::sleep(BURST).await,
        }
    }
}

fn bytes_of_params(params: Params) -> usize {
    let bytes = |param: &&dyn ToParam| match param.to_param() {
        Param::Int(_) => 0,
        Param::Text(text) => text.map_or(0, str::len),
        Param::Bytes(bytes) => bytes.len(),
    };
    params.iter().map(bytes).sum()
}

fn bytes_of_sqlite_row(row: &SqliteRow) -> usize {
    let bytes = |column: usize| {
        // SQLite would turn a number into text in order to give its bytes.
        let value = row.try_get_raw(column).ok()?;
        let has_bytes = matches!(value.type_info().name(), "TEXT" | "BLOB");
        has_bytes.then(|| row.try_get_unchecked(column).map_or(0, <[u8]>::len))
    };
    (0..row.len()).filter_map(bytes).sum()
}

fn bytes_of_postgres_row(row: &PgRow) -> usize {
    let bytes = |column: usize| {
        let value = row.try_get_raw(column).ok()?;
        (!value.is_null()).then(|| value.as_bytes().map_or(0, <[u8]>::len))
    };
    (0..row.len()).filter_map(bytes).sum()
}

/// What a row of either database can be read into.
pub(super) trait Record:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>
{
}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>> Record for T {}

/// Numbers for an `IN (...)` list.
pub(super) fn id_list(ids: impl IntoIterator<Item = i64>) -> String {
    let ids: Vec<_> = ids.into_iter().map(|id| id.to_string()).collect();
    ids.join(", ")
}

/// `$3, $4, $5` for `3..=5`.
pub(super) fn placeholders(numbers: std::ops::RangeInclusive<usize>) -> String {
    let marks: Vec<_> = numbers.map(|number| format!("${number}")).collect();
    marks.join(", ")
}
