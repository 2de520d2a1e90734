//! Keeps one source of log lines from flooding the daemon's log.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::clock::now_ms;

/// Allows `PER_SECOND` lines in each second. It holds the number of the next free place.
#[derive(Debug, Default)]
pub struct LogLimit<const PER_SECOND: i64>(AtomicI64);

impl<const PER_SECOND: i64> LogLimit<PER_SECOND> {
    pub fn allows(&self) -> bool {
        let first = now_ms() / 1000 * PER_SECOND;
        let take = |next: i64| match next - first {
            used if used == PER_SECOND => None,
            used if (0..PER_SECOND).contains(&used) => Some(next + 1),
            _ => Some(first + 1),
        };
        self.0.fetch_update(Relaxed, Relaxed, take).is_ok()
    }
}
