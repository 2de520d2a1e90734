//! Metrics, traces, logs, the audit log and the measured bounded queue.

mod audit;
mod export;
mod folding;
mod lines;
mod log_limit;
mod logs;
mod meter;
mod metrics;
mod queue;
mod reason;
mod requests;
mod scrapers;
mod trace;

pub use audit::{AuditEntry, AuditLog};
pub use folding::{ACTIVITY_DECAY, Folder, NAMED_ADVANTAGE, OTHER, Series};
pub use log_limit::LogLimit;
pub use logs::{LogFormat, Logs};
pub use meter::{Meter, Outcome, Totals};
pub use metrics::{Family, Metrics};
pub use queue::{Queue, QueueMeter, QueueStatus};
pub use reason::{Failure, Reason};
pub use requests::{RequestMeters, ServerMeters};
pub use trace::{SPAN_TARGET, Trace, TraceHeaders, Tracer, child_span};
