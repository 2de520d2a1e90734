//! A semaphore whose waiters form a bounded, measured queue.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::Semaphore;
use tracing::Instrument;

use super::quota::Quota;
use crate::telemetry::{QueueMeter, child_span};

/// The right to do one thing that is limited in number. It is given back on drop.
pub type Permit = tokio::sync::OwnedSemaphorePermit;

pub struct QueuedSemaphore {
    permits: usize,
    semaphore: Arc<Semaphore>,
    queue: Arc<Quota>,
    meter: QueueMeter,
}

impl QueuedSemaphore {
    /// The meter's capacity is the length of the queue.
    pub fn new(permits: usize, meter: QueueMeter) -> Self {
        Self {
            permits,
            semaphore: Arc::new(Semaphore::new(permits)),
            queue: Quota::new(meter.capacity()),
            meter,
        }
    }

    /// Takes a permit only if one is free now.
    pub fn try_acquire(&self) -> Option<Permit> {
        self.semaphore.clone().try_acquire_owned().ok()
    }

    /// Returns `None` if the queue is full, or if no permit comes free within `timeout`.
    pub async fn acquire(&self, timeout: Duration) -> Option<Permit> {
        if let Some(permit) = self.try_acquire() {
            return Some(permit);
        }
        let permit = self
            .wait(timeout)
            .instrument(child_span("queue wait", "internal"))
            .await;
        if permit.is_none() {
            self.meter.rejected();
        }
        permit
    }

    async fn wait(&self, timeout: Duration) -> Option<Permit> {
        let _queued = self.queue.try_reserve(1)?;
        let _measured = Waiting {
            meter: &self.meter,
            since: self.meter.entered(),
        };
        let acquiring = self.semaphore.clone().acquire_owned();
        tokio::time::timeout(timeout, acquiring).await.ok()?.ok()
    }

    pub fn in_use(&self) -> usize {
        self.permits - self.semaphore.available_permits()
    }

    pub fn queued(&self) -> usize {
        self.queue.used()
    }
}

/// Records the end of a wait, also when the waiter is dropped.
struct Waiting<'a> {
    meter: &'a QueueMeter,
    since: Instant,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.meter.left(self.since);
    }
}
