//! Admission: so many calls at once, and a bounded line for the rest.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{Semaphore, SemaphorePermit};
use tracing::Instrument;

use super::Quota;
use crate::telemetry::{QueueMeter, child_span};

pub struct Gate {
    places: usize,
    free: Semaphore,
    line: Arc<Quota>,
    meter: QueueMeter,
}

impl Gate {
    /// The meter's capacity is the length of the line.
    pub fn new(places: usize, meter: QueueMeter) -> Self {
        Self {
            places,
            free: Semaphore::new(places),
            line: Quota::new(meter.capacity()),
            meter,
        }
    }

    /// `None` if the line is full, or no place comes free within `patience`.
    pub async fn enter(&self, patience: Duration) -> Option<SemaphorePermit<'_>> {
        if let Ok(place) = self.free.try_acquire() {
            return Some(place);
        }
        let place = Box::pin(
            self.wait_in_line(patience)
                .instrument(child_span("queue wait", "internal")),
        )
        .await;
        if place.is_none() {
            self.meter.rejected();
        }
        place
    }

    async fn wait_in_line(&self, patience: Duration) -> Option<SemaphorePermit<'_>> {
        let _in_line = self.line.take(1)?;
        let _measured = Waiting(&self.meter, self.meter.entered());
        tokio::time::timeout(patience, self.free.acquire())
            .await
            .ok()?
            .ok()
    }

    pub fn in_flight(&self) -> usize {
        self.places - self.free.available_permits()
    }

    pub fn waiting(&self) -> usize {
        self.line.used()
    }
}

struct Waiting<'a>(&'a QueueMeter, Instant);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.left(self.1);
    }
}
