//! What can go wrong in the store, as far as callers tell cases apart.

use std::{error::Error, sync::Arc};

use crate::protocol::{OverLimit, Refusal, RpcError, Unavailable};

pub(super) type Result<T> = std::result::Result<T, StoreError>;

/// Shared, since every job of a failed transaction gets the same error.
type Cause = Arc<dyn Error + Send + Sync>;

/// Its text, with the cause, is for the log. A client is told only its `refusal`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store cannot be reached: {0}")]
    Unreachable(Cause),
    #[error("the store is overloaded")]
    Overloaded,
    #[error("the store allows no more connections: {0}")]
    NoConnection(Cause),
    /// It is locked, or its commits hang.
    #[error("the store takes no writes: {0}")]
    Blocked(Cause),
    #[error("the store cannot be written, most likely because its disk is full: {0}")]
    Full(Cause),
    /// Someone else changed or deleted the row first.
    #[error("it was changed or deleted meanwhile")]
    Outdated,
    #[error(transparent)]
    OverLimit(#[from] OverLimit),
    #[error("the store failed: {0}")]
    Failed(Cause),
}

/// A cause that berth found itself, and not the database's driver.
pub(super) fn cause(text: &'static str) -> Cause {
    Box::<dyn Error + Send + Sync>::from(text).into()
}

impl StoreError {
    pub fn refusal(&self) -> Refusal {
        match self {
            Self::OverLimit(limit) => limit.clone().into(),
            Self::Unreachable(_) | Self::Blocked(_) | Self::Failed(_) => Unavailable::Store.into(),
            Self::Overloaded | Self::NoConnection(_) => Unavailable::StoreOverloaded.into(),
            Self::Full(_) => Unavailable::StoreFull.into(),
            Self::Outdated => Unavailable::ConcurrentChange.into(),
        }
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        let database = match &error {
            sqlx::Error::Database(database) => database,
            sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) => {
                return Self::Unreachable(Arc::new(error));
            }
            _ => return Self::Failed(Arc::new(error)),
        };
        if database.is_unique_violation() || database.is_foreign_key_violation() {
            return Self::Outdated;
        }
        let code = database.code().unwrap_or_default().into_owned();
        match code.as_str() {
            // SQLITE_FULL, SQLITE_IOERR_WRITE, SQLITE_IOERR_SHMSIZE and Postgres's disk_full.
            "13" | "778" | "4874" | "53100" => Self::Full(Arc::new(error)),
            // SQLITE_BUSY.
            "5" => Self::Blocked(Arc::new(error)),
            // lock_not_available and deadlock_detected.
            "55P03" | "40P01" => Self::Overloaded,
            // too_many_connections.
            "53300" => Self::NoConnection(Arc::new(error)),
            // read_only_sql_transaction: the connection is to what is no longer the primary.
            "25006" => Self::Unreachable(Arc::new(error)),
            // Postgres's classes for a server that is shutting down and for a broken connection.
            _ if code.starts_with("57P") || code.starts_with("08") => {
                Self::Unreachable(Arc::new(error))
            }
            _ => Self::Failed(Arc::new(error)),
        }
    }
}

impl From<StoreError> for RpcError {
    fn from(error: StoreError) -> Self {
        Self::from(error.refusal()).caused_by(error)
    }
}
