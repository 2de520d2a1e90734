//! A bounded, measured queue for hand-offs between threads.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use crossbeam_channel::{Receiver, Sender};
use prometheus::{Histogram, IntCounter, IntGauge};
use tokio::sync::Notify;

/// Exports a queue's depth, capacity, wait and rejections. Queues that are not channels use it too.
pub struct QueueMeter {
    depth: IntGauge,
    total_capacity: IntGauge,
    wait: Histogram,
    rejected: IntCounter,
    capacity: AtomicUsize,
}

impl QueueMeter {
    pub(super) fn new(
        depth: IntGauge,
        total_capacity: IntGauge,
        wait: Histogram,
        rejected: IntCounter,
        capacity: usize,
    ) -> Self {
        total_capacity.add(capacity as i64);
        Self {
            depth,
            total_capacity,
            wait,
            rejected,
            capacity: capacity.into(),
        }
    }

    pub fn capacity(&self) -> usize {
        self.capacity.load(Relaxed)
    }

    pub fn set_capacity(&self, capacity: usize) {
        let before = self.capacity.swap(capacity, Relaxed);
        self.total_capacity.add(capacity as i64 - before as i64);
    }

    pub fn entered(&self) -> Instant {
        self.depth.inc();
        Instant::now()
    }

    pub fn left(&self, entered: Instant) {
        self.depth.dec();
        self.wait.observe(entered.elapsed().as_secs_f64());
    }

    pub fn rejected(&self) {
        self.rejected.inc();
    }
}

impl Drop for QueueMeter {
    fn drop(&mut self) {
        self.set_capacity(0);
    }
}

/// How full the queues of one name are at this moment.
pub struct QueueStatus {
    pub name: String,
    pub depth: i64,
    pub capacity: i64,
}

/// Any number of senders and receivers, blocking or async. A full queue refuses at once.
pub struct Queue<T> {
    sender: Sender<(Instant, T)>,
    receiver: Receiver<(Instant, T)>,
    arrived: Notify,
    meter: QueueMeter,
}

impl<T> Queue<T> {
    pub fn new(meter: QueueMeter) -> Arc<Self> {
        let (sender, receiver) = crossbeam_channel::bounded(meter.capacity());
        Arc::new(Self {
            sender,
            receiver,
            arrived: Notify::new(),
            meter,
        })
    }

    /// Hands the item back if there is no room.
    pub fn push(&self, item: T) -> Result<(), T> {
        if let Err(full) = self.sender.try_send((self.meter.entered(), item)) {
            self.meter.depth.dec();
            self.meter.rejected();
            return Err(full.into_inner().1);
        }
        self.arrived.notify_one();
        Ok(())
    }

    pub fn depth(&self) -> usize {
        self.receiver.len()
    }

    pub fn try_pop(&self) -> Option<T> {
        self.receiver.try_recv().ok().map(|entry| self.take(entry))
    }

    pub fn pop_blocking(&self) -> T {
        self.take(self.receiver.recv().expect("the queue holds a sender"))
    }

    pub async fn pop(&self) -> T {
        loop {
            // Registered before the check, so that two pushes wake two receivers.
            let mut arrived = pin!(self.arrived.notified());
            arrived.as_mut().enable();
            if let Some(item) = self.try_pop() {
                return item;
            }
            arrived.await;
        }
    }

    fn take(&self, (entered, item): (Instant, T)) -> T {
        self.meter.left(entered);
        item
    }
}
