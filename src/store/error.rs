//! What can go wrong in the store, as far as callers tell cases apart.

use crate::protocol::RpcError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store cannot be reached: {0}")]
    Unreachable(String),
    #[error("the store is overloaded")]
    Overloaded,
    #[error("the store cannot be written, most likely because its disk is full")]
    Full,
    /// Someone else changed or deleted it first.
    #[error("it was changed or deleted meanwhile")]
    Outdated,
    #[error("{0}")]
    OverLimit(String),
    #[error("the store failed: {0}")]
    Failed(String),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        let database = match &error {
            sqlx::Error::Database(database) => database,
            sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) => {
                return Self::Unreachable(error.to_string());
            }
            _ => return Self::Failed(error.to_string()),
        };
        match database.code().as_deref().unwrap_or_default() {
            _ if database.is_unique_violation() || database.is_foreign_key_violation() => {
                Self::Outdated
            }
            // SQLITE_FULL, SQLITE_IOERR_WRITE, SQLITE_IOERR_SHMSIZE and Postgres's disk_full.
            "13" | "778" | "4874" | "53100" => Self::Full,
            // SQLITE_BUSY, lock_not_available and deadlock_detected.
            "5" | "55P03" | "40P01" => Self::Overloaded,
            code if code.starts_with("57P") || code.starts_with("08") => {
                Self::Unreachable(error.to_string())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// Details stay in the log: they are the operator's, not a tenant's.
impl From<StoreError> for RpcError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::OverLimit(message) => Self::over_limit(message),
            StoreError::Unreachable(_) | StoreError::Failed(_) => {
                Self::unavailable("the store is unavailable")
            }
            other => Self::unavailable(other.to_string()),
        }
    }
}
