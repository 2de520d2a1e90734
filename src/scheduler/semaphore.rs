//! A semaphore that can be resized, and whose waiters form a bounded, measured queue.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::sync::Semaphore;

use super::wait_queue::WaitQueue;
use crate::telemetry::QueueMeter;

/// The right to do one thing that is limited in number. It is given back on drop.
pub type Permit = tokio::sync::OwnedSemaphorePermit;

pub struct QueuedSemaphore {
    permits: AtomicUsize,
    /// Permits that were in use when the number was lowered, and that go as they come back.
    surplus: AtomicUsize,
    semaphore: Arc<Semaphore>,
    pub queue: WaitQueue,
}

impl QueuedSemaphore {
    /// The meter's capacity is the length of the queue.
    pub fn new(permits: usize, meter: QueueMeter) -> Self {
        Self {
            permits: permits.into(),
            surplus: 0.into(),
            semaphore: Arc::new(Semaphore::new(permits)),
            queue: WaitQueue::new(meter),
        }
    }

    /// Permits in use count against the new number, and it holds for those who wait already.
    pub fn resize(&self, permits: usize) {
        let before = self.permits.swap(permits, Relaxed);
        if permits >= before {
            return self.semaphore.add_permits(permits - before);
        }
        let forgotten = self.semaphore.forget_permits(before - permits);
        self.surplus
            .fetch_add(before - permits - forgotten, Relaxed);
    }

    /// Takes a permit only if one is free now.
    pub fn try_acquire(&self) -> Option<Permit> {
        std::iter::from_fn(|| self.semaphore.clone().try_acquire_owned().ok())
            .find_map(|permit| self.unless_surplus(permit))
    }

    /// Returns `None` if the queue is full, or if no permit comes free within `timeout`.
    pub async fn acquire(&self, timeout: Duration) -> Option<Permit> {
        if let Some(permit) = self.try_acquire() {
            return Some(permit);
        }
        let acquiring = async {
            loop {
                let permit = self.semaphore.clone().acquire_owned().await;
                if let Some(permit) = self.unless_surplus(permit.expect("it is never closed")) {
                    return permit;
                }
            }
        };
        let waiting = async { tokio::time::timeout(timeout, acquiring).await.ok() };
        self.queue.wait(waiting).await
    }

    fn unless_surplus(&self, permit: Permit) -> Option<Permit> {
        let one_less = |surplus: usize| surplus.checked_sub(1);
        if self
            .surplus
            .fetch_update(Relaxed, Relaxed, one_less)
            .is_err()
        {
            return Some(permit);
        }
        permit.forget();
        None
    }

    pub fn in_use(&self) -> usize {
        let existing = self.permits.load(Relaxed) + self.surplus.load(Relaxed);
        existing.saturating_sub(self.semaphore.available_permits())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::telemetry::Metrics;

    #[test]
    fn permits_in_use_count_against_a_lowered_number() {
        let semaphore = QueuedSemaphore::new(4, Metrics::default().queue("test", 0));
        let take_all = || Vec::from_iter(std::iter::from_fn(|| semaphore.try_acquire()));
        let mut held = take_all();
        semaphore.resize(2);
        held.truncate(2);
        assert_eq!((take_all().len(), semaphore.in_use()), (0, 2));
        held.pop();
        semaphore.resize(5);
        assert_eq!(take_all().len(), 4);
    }
}
