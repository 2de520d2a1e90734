//! One of those who share resources: a tenant, a principal or an address.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;

const PRESSING_FOR: Duration = Duration::from_secs(10);
/// How many times as much a pressing party's time counts, where parties take turns.
const PRESSING_FACTOR: u64 = 8;

/// Whether someone has lately wanted more than there was for them.
#[derive(Default)]
pub(super) struct Pressure(Mutex<Option<Instant>>);

impl Pressure {
    pub fn note(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    pub fn is_recent(&self) -> bool {
        self.0.lock().is_some_and(|at| at.elapsed() < PRESSING_FOR)
    }
}

pub struct Party {
    pub id: i64,
    name: String,
    is_deleted: AtomicBool,
    weight: AtomicU32,
    pub(super) pressure: Pressure,
}

impl Party {
    pub fn new(id: i64, name: impl Into<String>) -> Arc<Self> {
        Arc::new(Self {
            id,
            name: name.into(),
            is_deleted: false.into(),
            weight: 1.into(),
            pressure: Pressure::default(),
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

    /// Whether a budget has lately refused it, or has taken something back from it. Such a party gives
    /// way on the other resources too.
    pub fn is_pressing(&self) -> bool {
        self.pressure.is_recent()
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
