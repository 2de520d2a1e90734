//! Metrics, traces, logs, the audit log and the measured bounded queue.

mod audit;
mod lines;
mod logs;
mod metrics;
mod queue;
mod requests;
mod trace;

use std::time::{SystemTime, UNIX_EPOCH};

pub use audit::{AuditEntry, AuditLog};
pub use logs::{LogFormat, Logs};
pub use metrics::{Family, Metrics};
pub use queue::{Queue, QueueMeter};
pub use requests::{Meter, Outcome, RequestMeters, ServerMeters};
pub use trace::{SPAN_TARGET, Trace, TraceHeaders, Tracer, child_span};

/// Milliseconds since 1970, the unit of every stored time.
pub fn now_ms() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis() as i64)
}

/// A stored time as RFC 3339.
pub fn format_time(ms: i64) -> String {
    humantime::format_rfc3339_millis(UNIX_EPOCH + std::time::Duration::from_millis(ms as u64))
        .to_string()
}
