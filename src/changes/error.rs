//! Why a change was not made.

use std::sync::Arc;

use crate::{
    catalog::{MergeError, NoTenant, NotFound},
    protocol::{Blocked, Invalid, Unavailable},
    sandbox::{CodeSlot, LoadError},
    scheduler::BackgroundError,
    store::StoreError,
};

pub(super) type Result<T = ()> = std::result::Result<T, ChangeError>;

/// The text is for whoever asked for the change, except that of `Store`, which is for the log.
#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error(transparent)]
    NotFound(#[from] NotFound),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The component ran, but gave no manifest or an invalid one. Other settings may change that.
    #[error(transparent)]
    DescribeFailed(Invalid),
    /// It does not fit the present state.
    #[error("{0}")]
    Conflict(String),
    /// It is not as the client expects it.
    #[error("{0}")]
    PreconditionFailed(String),
    /// A limit, a signing rule or a revocation forbids it.
    #[error("{0}")]
    Forbidden(String),
    #[error(transparent)]
    Blocked(#[from] Blocked),
    /// It may succeed in a moment.
    #[error("{0}")]
    Busy(String),
    /// It runs a version whose code must be loaded first.
    #[error("{}", Unavailable::CodeNotReady)]
    NeedsCode(Arc<CodeSlot>),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl ChangeError {
    pub(super) fn over_limit(name: &str, limit: u64) -> Self {
        Self::Forbidden(format!("the tenant's {name} limit is {limit}"))
    }
}

/// Refuses to add one more to `count` things, if the limit of this name has been reached.
pub(super) fn check_room(name: &str, count: usize, limit: u64) -> Result {
    if count as u64 >= limit {
        return Err(ChangeError::over_limit(name, limit));
    }
    Ok(())
}

impl From<NoTenant> for ChangeError {
    fn from(error: NoTenant) -> Self {
        match error {
            NoTenant::NotFound(error) => error.into(),
            NoTenant::Unreadable(error) => Self::Busy(error.to_string()),
        }
    }
}

impl From<LoadError> for ChangeError {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Store(error) => Self::Store(error),
            LoadError::Busy | LoadError::NoMemory | LoadError::Node(_) => {
                Self::Busy(error.to_string())
            }
            LoadError::Bad(fault) => Invalid::new(fault).into(),
        }
    }
}

impl From<BackgroundError> for ChangeError {
    fn from(error: BackgroundError) -> Self {
        Self::Busy(error.to_string())
    }
}

impl From<MergeError> for ChangeError {
    fn from(error: MergeError) -> Self {
        match error {
            MergeError::Clash { .. } => Self::Conflict(error.to_string()),
            MergeError::Manifest(..) => Invalid::new(error).into(),
        }
    }
}
