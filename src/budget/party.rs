//! One of those who share resources: a tenant, a principal or an address.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
};

use super::standing::{FORGIVEN_AFTER, Standing, TOLERATED, TrackRecord};

/// How many times as much a pressing party's time counts, where parties take turns.
const PRESSING_FACTOR: u64 = 8;

pub struct Party {
    pub id: i64,
    name: String,
    is_deleted: AtomicBool,
    weight: AtomicU32,
    record: TrackRecord,
}

impl Party {
    pub fn new(id: i64, name: impl Into<String>) -> Arc<Self> {
        Arc::new(Self {
            id,
            name: name.into(),
            is_deleted: false.into(),
            weight: 1.into(),
            record: TrackRecord::default(),
        })
    }

    /// A tenant's idle connections can outlast it. They are then reported under no name of its own.
    pub fn mark_deleted(&self) {
        self.is_deleted.store(true, Relaxed);
    }

    pub fn name(&self) -> &str {
        if self.is_deleted.load(Relaxed) {
            "(deleted)"
        } else {
            &self.name
        }
    }

    pub fn weight(&self) -> u32 {
        self.weight.load(Relaxed)
    }

    pub fn set_weight(&self, weight: u32) {
        self.weight.store(weight.max(1), Relaxed);
    }

    /// Counts a piece of its work that ran to its end.
    pub fn note_success(&self) {
        self.record.note_success();
    }

    /// Counts what a budget has refused it, or has taken back from it.
    pub(super) fn note_refusals(&self, count: usize) {
        self.record.note_refusals(count);
    }

    pub fn standing(&self) -> Standing {
        self.record.standing()
    }

    pub fn is_pressing(&self) -> bool {
        self.standing() == Standing::Pressing
    }

    /// Call this when work that can begin again has been refused this many times. It returns whether to
    /// try again, and waits until then. A shortage seldom lasts for a party that does not press.
    pub async fn wait_to_retry(&self, refusals: u32) -> bool {
        let may_retry = refusals < TOLERATED && !self.is_pressing();
        if may_retry {
            tokio::time::sleep(FORGIVEN_AFTER).await;
        }
        may_retry
    }

    /// How far a turn of this length moves it back among those who take turns.
    pub fn weigh(&self, nanos: u64) -> u64 {
        let factor = if self.is_pressing() {
            PRESSING_FACTOR
        } else {
            1
        };
        nanos * factor / u64::from(self.weight())
    }
}
