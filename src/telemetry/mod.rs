//! Metrics, traces, logs, the audit log and the measured bounded queue.

mod audit;
mod lines;
mod logs;
mod metrics;
mod queue;
mod requests;
mod trace;

pub use audit::{AuditEntry, AuditLog};
pub use logs::{LogFormat, Logs};
pub use metrics::{Family, Metrics};
pub use queue::{Queue, QueueMeter, QueueStatus};
pub use requests::{Meter, Outcome, RequestMeters, ServerMeters};
pub use trace::{SPAN_TARGET, Trace, TraceHeaders, Tracer, child_span};
