//! A debt that the passing of time repays.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Its level is the time that it needs to drain.
#[derive(Default)]
pub struct LeakyBucket {
    empty_at: Mutex<Option<Instant>>,
}

impl LeakyBucket {
    pub fn level(&self) -> Duration {
        let empty_at = *self.empty_at.lock();
        empty_at.map_or(Duration::ZERO, |at| at.duration_since(Instant::now()))
    }

    /// Returns whether all of `amount` fitted. What would take it above `size` spills.
    pub fn add(&self, amount: Duration, size: Duration) -> bool {
        let now = Instant::now();
        let mut empty_at = self.empty_at.lock();
        let wanted = empty_at.map_or(now, |at| at.max(now)) + amount;
        *empty_at = Some(wanted.min(now + size));
        wanted <= now + size
    }
}
