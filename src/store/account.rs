//! On whose behalf transactions run, and what they have cost.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::budget::{LeakyBucket, Party, Standing};

/// A job that takes this long, without its commit, is slow.
pub(super) const SLOW_JOB: Duration = Duration::from_millis(2);
/// A job that sends and receives more than this is large.
pub(super) const LARGE_JOB_BYTES: usize = 64 << 10;
/// An account is bulky while its large jobs move more than this, with `BULK_BURST`'s worth as a burst.
const BULK_BYTES_PER_SECOND: f64 = 2e6;
const BULK_BURST: Duration = Duration::from_secs(1);
const LONGEST_BULK_DEBT: Duration = Duration::from_secs(5);
/// A steady tenant without a backlog gets this many times the share of one that has a backlog.
const STEADY_FACTOR: u64 = 4;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Read,
    Write,
}

pub(super) struct Account {
    /// `None` for what keeps the node itself right, such as following the catalog.
    pub party: Option<Arc<Party>>,
    pub queue_limit: AtomicUsize,
    spent_nanos: Arc<AtomicU64>,
    /// Whether each of its latest writes was slow, with the latest in the lowest bit.
    slow_writes: AtomicU8,
    /// The time in which it will have earned the bytes of its large jobs.
    bulk_debt: LeakyBucket,
    /// For each `Kind`, its time divided by its weight.
    pub virtual_nanos: [AtomicU64; 2],
}

impl Account {
    pub fn new(party: Option<Arc<Party>>) -> Arc<Self> {
        Self::adding_to(party, Arc::default())
    }

    /// Another line for the same party. Its time is reported as this one's.
    pub fn beside(&self) -> Arc<Self> {
        Self::adding_to(self.party.clone(), self.spent_nanos.clone())
    }

    fn adding_to(party: Option<Arc<Party>>, spent_nanos: Arc<AtomicU64>) -> Arc<Self> {
        Arc::new(Self {
            party,
            queue_limit: usize::MAX.into(),
            spent_nanos,
            slow_writes: 0.into(),
            bulk_debt: LeakyBucket::default(),
            virtual_nanos: Default::default(),
        })
    }

    pub fn spent(&self) -> Duration {
        Duration::from_nanos(self.spent_nanos.load(Relaxed))
    }

    pub fn charge(&self, kind: Kind, time: Duration, has_backlog: bool) {
        let Some(party) = &self.party else { return };
        let nanos = time.as_nanos() as u64;
        self.spent_nanos.fetch_add(nanos, Relaxed);
        let mut counted = party.weigh(nanos);
        if party.standing() == Standing::Steady && !has_backlog {
            counted /= STEADY_FACTOR;
        }
        self.virtual_nanos[kind as usize].fetch_add(counted, Relaxed);
    }

    pub fn note_write(&self, time: Duration) {
        let earlier = self.slow_writes.load(Relaxed) << 1;
        self.slow_writes
            .store(earlier | u8::from(time > SLOW_JOB), Relaxed);
    }

    /// One slow write may only mean that the thread was descheduled.
    pub fn is_slow(&self) -> bool {
        self.slow_writes.load(Relaxed) & 0b11 == 0b11
    }

    pub fn note_large_job(&self, bytes: usize) {
        let debt = Duration::from_secs_f64(bytes as f64 / BULK_BYTES_PER_SECOND);
        self.bulk_debt.add(debt, LONGEST_BULK_DEBT);
    }

    /// This goes by bytes, since on a busy machine or a distant database every job is slow.
    pub fn is_bulky(&self) -> bool {
        self.is_tenants() && self.bulk_debt.level() > BULK_BURST
    }

    pub fn is_tenants(&self) -> bool {
        self.tenant_id().is_some()
    }

    pub fn tenant_id(&self) -> Option<i64> {
        self.party
            .as_ref()
            .map(|party| party.id)
            .filter(|id| *id > 0)
    }
}
