//! Why the sandbox ended a step.

use std::time::Duration;

use bytesize::ByteSize;

use super::load_error::BadComponent;
use crate::{
    budget::Denied,
    protocol::{Invalid, Unavailable, json::clip},
    store::StoreError,
    telemetry::{Failure, Reason},
};

/// The text is for the caller and for the plugin's log, which also gets the backtrace.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("the plugin trapped: {0}")]
    Trap(String),
    /// A server's own account of why it cannot go on.
    #[error("the server stopped: {0}")]
    Stopped(String),
    /// An adapter's own account of why it has no manifest.
    #[error("{0}")]
    BadSource(String),
    #[error("the call cannot go on: {0}")]
    Unresumable(String),
    #[error("the plugin did not finish within its deadline of {}", humantime::format_duration(*.0))]
    Deadline(Duration),
    #[error("the plugin exceeded its memory limit of {}", ByteSize(*.0 as u64))]
    Memory(usize),
    #[error("the tenant's plugins together exceeded its memory limit of {}", ByteSize(*.0 as u64))]
    TenantMemory(usize),
    #[error("the plugin's result exceeds the size limit of {}", ByteSize(*.0 as u64))]
    TooLarge(usize),
    #[error("the plugin returned an invalid result: {0}")]
    Invalid(#[from] Invalid),
    #[error("{}", Unavailable::NoInstance)]
    NoInstance,
    /// The node was short of this resource before the step began.
    #[error("{}", Unavailable::Short(.0))]
    NoRoom(&'static str),
    /// The same, while it ran.
    #[error("{}", Unavailable::Short(.0))]
    Shed(&'static str),
    #[error("{}", Unavailable::CodeNotReady)]
    NotReady,
    #[error("the plugin cannot be loaded: {0}")]
    Unloadable(BadComponent),
    /// A tenant reads this text, so it leaves out what the database said.
    #[error("{}", .0.refusal())]
    Store(#[from] StoreError),
}

impl From<Denied> for Fault {
    fn from(Denied(resource): Denied) -> Self {
        Self::Shed(resource)
    }
}

impl Fault {
    /// The values of the metric's `kind` label.
    pub(super) const KINDS: [&str; 10] = [
        "trap",
        "deadline",
        "memory",
        "too_large",
        "invalid",
        "no_instance",
        "shed",
        "not_ready",
        "unloadable",
        "store",
    ];

    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Trap(_) | Self::Stopped(_) => "trap",
            Self::Deadline(_) => "deadline",
            Self::Memory(_) | Self::TenantMemory(_) => "memory",
            Self::TooLarge(_) | Self::Unresumable(_) => "too_large",
            Self::Invalid(_) | Self::BadSource(_) => "invalid",
            Self::NoInstance | Self::NoRoom(_) => "no_instance",
            Self::Shed(_) => "shed",
            Self::NotReady => "not_ready",
            Self::Unloadable(_) => "unloadable",
            Self::Store(_) => "store",
        }
    }

    /// What it means for the record of its call.
    pub fn failure(&self) -> Failure {
        let reason = match self {
            Self::Trap(_) | Self::Stopped(_) => Reason::Exception,
            Self::Deadline(_)
            | Self::Memory(_)
            | Self::TenantMemory(_)
            | Self::TooLarge(_)
            | Self::Unresumable(_) => Reason::Limit,
            Self::Invalid(_) | Self::BadSource(_) => Reason::InvalidResult,
            Self::NoInstance
            | Self::NoRoom(_)
            | Self::Shed(_)
            | Self::NotReady
            | Self::Unloadable(_)
            | Self::Store(_) => Reason::Unavailable,
        };
        reason.because(&self.to_string())
    }

    /// A traceback says most at its end, so that is what is kept of a long text.
    pub(super) fn stopped(text: &str) -> Self {
        let start = text.ceil_char_boundary(text.len().saturating_sub(2000));
        Self::Stopped(text[start..].trim().to_owned())
    }

    pub(super) fn bad_source(text: &str) -> Self {
        Self::BadSource(clip(text, 2000).replace('\0', ""))
    }

    pub(super) fn from_wasmtime(error: &wasmtime::Error, result_limit: usize) -> Self {
        if let Some(fault) = error.downcast_ref::<Self>() {
            return fault.clone();
        }
        if error.is::<wasmtime::PoolConcurrencyLimitError>() {
            return Self::NoInstance;
        }
        let cause = error.root_cause().to_string();
        // wasmtime keeps this error's type private, so its text is all that there is to go by. The
        // test of the `flood` tool fails if that text changes.
        if cause.contains("fuel allocated for hostcalls") {
            return Self::TooLarge(result_limit);
        }
        Self::Trap(clip(cause.trim_start_matches("wasm trap: "), 300).to_owned())
    }
}
