//! One way to run a statement on either database.

use std::{path::PathBuf, time::Duration};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Decode, PgConnection, Postgres, Row as _, Sqlite,
    SqliteConnection, Type,
    postgres::{PgConnectOptions, PgRow},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteRow, SqliteSynchronous},
};

use super::{Hint, Result, StoreError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl Location {
    pub fn postgres(url: &str) -> std::result::Result<Self, String> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err("the URL must start with postgres://".into());
        }
        let options: PgConnectOptions = url
            .parse()
            .map_err(|error: sqlx::Error| error.to_string())?;
        // A pooler in transaction mode has no named statements and refuses unknown start-up parameters.
        let options = options
            .statement_cache_capacity(0)
            .extra_float_digits(None)
            .application_name("berth");
        Ok(Self::Postgres(Box::new(
            options.disable_statement_logging(),
        )))
    }

    pub(super) async fn connect(&self) -> Result<Tx> {
        let connection = match self {
            Self::Sqlite(path) => {
                let options = SqliteConnectOptions::new()
                    .filename(path)
                    .create_if_missing(true)
                    .journal_mode(SqliteJournalMode::Wal)
                    .synchronous(SqliteSynchronous::Full)
                    .pragma("journal_size_limit", "67108864");
                Connection::Sqlite(options.disable_statement_logging().connect().await?)
            }
            Self::Postgres(options) => {
                let connected = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
                let connected = connected
                    .map_err(|_| StoreError::Unreachable("connecting timed out".into()))?;
                Connection::Postgres(
                    connected.map_err(|error| StoreError::Unreachable(error.to_string()))?,
                )
            }
        };
        Ok(Tx {
            connection,
            hints: Vec::new(),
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

/// A connection, which the lanes lend to a job only inside a transaction.
pub(super) struct Tx {
    pub connection: Connection,
    /// To be sent if the transaction commits.
    pub hints: Vec<Hint>,
}

impl Tx {
    pub fn is_postgres(&self) -> bool {
        matches!(self.connection, Connection::Postgres(_))
    }

    /// Ends a `SELECT` whose rows must not change before the commit. SQLite has one writer anyway.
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

    pub async fn all<T>(
        &mut self,
        sql: &str,
        params: Params<'_>,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        match &mut self.connection {
            Connection::Sqlite(connection) => bound!(sql, params)
                .fetch_all(connection)
                .await?
                .into_iter()
                .map(|row| read(&Row::Sqlite(row)))
                .collect(),
            Connection::Postgres(connection) => bound!(sql, params)
                .fetch_all(connection)
                .await?
                .into_iter()
                .map(|row| read(&Row::Postgres(row)))
                .collect(),
        }
    }

    pub async fn optional<T>(
        &mut self,
        sql: &str,
        params: Params<'_>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read).await?.pop())
    }

    /// The one value of a statement's one row. No row means that its subject was deleted.
    pub async fn value<T: Column>(&mut self, sql: &str, params: Params<'_>) -> Result<T> {
        self.optional(sql, params, |row| row.get(0))
            .await?
            .ok_or(StoreError::Outdated)
    }
}

pub(super) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

pub(super) trait Column:
    for<'r> Decode<'r, Sqlite> + Type<Sqlite> + for<'r> Decode<'r, Postgres> + Type<Postgres>
{
}

impl<T: for<'r> Decode<'r, Sqlite> + Type<Sqlite> + for<'r> Decode<'r, Postgres> + Type<Postgres>>
    Column for T
{
}

impl Row {
    pub fn get<T: Column>(&self, index: usize) -> Result<T> {
        Ok(match self {
            Self::Sqlite(row) => row.try_get(index)?,
            Self::Postgres(row) => row.try_get(index)?,
        })
    }

    pub fn pair<A: Column, B: Column>(&self) -> Result<(A, B)> {
        Ok((self.get(0)?, self.get(1)?))
    }
}
