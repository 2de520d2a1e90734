//! The CPU time that one tenant has used on this node.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::budget::{LeakyBucket, Party};

pub struct CpuAccount {
    pub tenant: Arc<Party>,
    cpu_nanos: AtomicU64,
    /// Its time in the ordinary lane, divided by its weight. The tenant with the least runs next.
    pub(super) virtual_nanos: AtomicU64,
    /// The time in which, at the rate of a light tenant, it would earn the turns that it has had.
    pub(super) turn_debt: LeakyBucket,
    /// The time in which its long turns will be forgiven.
    pub(super) long_turns: LeakyBucket,
}

impl CpuAccount {
    pub fn new(tenant: Arc<Party>) -> Arc<Self> {
        Arc::new(Self {
            tenant,
            cpu_nanos: 0.into(),
            virtual_nanos: 0.into(),
            turn_debt: LeakyBucket::default(),
            long_turns: LeakyBucket::default(),
        })
    }

    pub fn cpu_time(&self) -> Duration {
        Duration::from_nanos(self.cpu_nanos.load(Relaxed))
    }

    pub(super) fn charge(&self, time: Duration) {
        self.cpu_nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// Moves the tenant back in the compute threads' order, after a turn of this length.
    pub(super) fn advance_virtual_time(&self, nanos: u64) {
        self.virtual_nanos
            .fetch_add(self.tenant.weigh(nanos), Relaxed);
    }
}
