//! Bounds and measures those who wait for something.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use tracing::Instrument;

use super::quota::Quota;
use crate::{
    budget::{Holding, Share},
    telemetry::{QueueMeter, child_span},
};

pub struct WaitQueue {
    places: Arc<Quota>,
    meter: QueueMeter,
}

impl WaitQueue {
    /// The meter's capacity is the length of the queue.
    pub fn new(meter: QueueMeter) -> Self {
        Self {
            places: Quota::new(meter.capacity()),
            meter,
        }
    }

    pub fn resize(&self, length: usize) {
        self.places.set_limit(length);
        self.meter.set_capacity(length);
    }

    pub fn waiting(&self) -> usize {
        self.places.used()
    }

    /// Returns `None` if the queue is full, or if `waiting` gives up.
    pub async fn wait<T>(&self, waiting: impl Future<Output = Option<T>>) -> Option<T> {
        let queued = async {
            let _place = self.places.try_reserve(1)?;
            let _measured = Measured {
                meter: &self.meter,
                since: self.meter.entered(),
            };
            waiting.await
        };
        let got = queued
            .instrument(child_span("queue wait", "internal"))
            .await;
        if got.is_none() {
            self.meter.rejected();
        }
        got
    }

    /// Takes one of a budget, and joins the queue only if that means waiting.
    pub async fn take(&self, share: &Arc<Share>, deadline: Duration) -> Option<Holding> {
        let mut taking = Box::pin(share.take(1, deadline).map(Result::ok));
        match futures_util::poll!(&mut taking) {
            std::task::Poll::Ready(taken) => taken,
            std::task::Poll::Pending => self.wait(taking).await,
        }
    }
}

/// Records the end of a wait, also when the waiter is dropped.
struct Measured<'a> {
    meter: &'a QueueMeter,
    since: Instant,
}

impl Drop for Measured<'_> {
    fn drop(&mut self) {
        self.meter.left(self.since);
    }
}
