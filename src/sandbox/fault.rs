//! Why the sandbox ended a step.

use std::time::Duration;

use bytesize::ByteSize;

use crate::store::StoreError;

/// The text is for the caller. Backtraces go to the plugin's log.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("the plugin trapped: {0}")]
    Trap(String),
    #[error("the plugin did not finish within its deadline of {}", humantime::format_duration(*.0))]
    Deadline(Duration),
    #[error("the plugin exceeded its memory limit of {}", ByteSize(*.0 as u64))]
    Memory(usize),
    #[error("the tenant's plugins together exceeded its memory limit of {}", ByteSize(*.0 as u64))]
    TenantMemory(usize),
    #[error("the plugin's result exceeds the size limit of {}", ByteSize(*.0 as u64))]
    TooLarge(usize),
    #[error("the plugin returned an invalid result: {0}")]
    Invalid(String),
    #[error("no instance is free to run the plugin")]
    NoInstance,
    #[error("the plugin cannot be loaded: {0}")]
    Unloadable(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Fault {
    pub(super) const KINDS: [&str; 8] = [
        "trap",
        "deadline",
        "memory",
        "too_large",
        "invalid",
        "no_instance",
        "unloadable",
        "store",
    ];

    pub(super) fn kind(&self) -> usize {
        match self {
            Self::Trap(_) => 0,
            Self::Deadline(_) => 1,
            Self::Memory(_) | Self::TenantMemory(_) => 2,
            Self::TooLarge(_) => 3,
            Self::Invalid(_) => 4,
            Self::NoInstance => 5,
            Self::Unloadable(_) => 6,
            Self::Store(_) => 7,
        }
    }

    pub(super) fn from_wasmtime(error: &wasmtime::Error, result_limit: usize) -> Self {
        if let Some(fault) = error.downcast_ref::<Self>() {
            return fault.clone();
        }
        if error.is::<wasmtime::PoolConcurrencyLimitError>() {
            return Self::NoInstance;
        }
        let cause = error.root_cause().to_string();
        // wasmtime does not export this error's type.
        if cause.contains("fuel allocated for hostcalls") {
            return Self::TooLarge(result_limit);
        }
        Self::Trap(
            crate::protocol::json::clip(cause.trim_start_matches("wasm trap: "), 300).to_owned(),
        )
    }
}
