//! What goes into a step, and what comes out.

use std::sync::{Arc, atomic::AtomicBool};

use futures_util::future::{BoxFuture, Shared};

use super::engine::berth::plugin::types::Failure;
pub use super::engine::berth::plugin::types::{Outcome, Request as Step};
use crate::{
    protocol::{Capabilities, LogLevel, Outbox, RequestId},
    store::Lease,
    telemetry::Trace,
};

pub type StepOutcome = Result<Outcome, Failure>;

/// What the host's functions answer from, for all the steps of one call.
#[derive(Default)]
pub struct CallContext {
    /// The principal as a plugin sees it. `None` while the plugin is being described.
    pub caller: Option<Arc<str>>,
    pub capabilities: Capabilities,
    pub meta: Option<Box<str>>,
    pub lease: Option<Lease>,
    pub reporter: Option<Reporter>,
    pub trace: Trace,
    pub catalog_changed: AtomicBool,
}

/// Where progress and log messages go.
pub struct Reporter {
    pub outbox: Outbox,
    pub progress_token: Option<RequestId>,
    /// MCP requires it to rise over all the steps of a call.
    pub last_progress: parking_lot::Mutex<Option<f64>>,
    /// The least level that the client wants. Only a plugin that logs makes the host look it up.
    pub log_level: Shared<BoxFuture<'static, Option<LogLevel>>>,
}
