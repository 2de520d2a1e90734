//! What is kept of calls: their records, their usage, and the counts behind cluster-wide limits.
//!
//! A call only changes memory here. Loops in the background take that to the store.

mod account;
mod cluster_limits;
mod counters;
mod record_queue;
mod records;
mod service;
mod usage;
mod usage_writer;

pub use account::{Account, RecordLimits};
pub use cluster_limits::{ClusterLimits, QuotaUse};
pub use counters::Span;
pub use records::{CallRecord, new_call_id};
pub use service::Accounting;
