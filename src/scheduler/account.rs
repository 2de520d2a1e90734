//! The CPU time that one tenant has used on this node.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::budget::Party;

pub struct CpuAccount {
    pub tenant: Arc<Party>,
    cpu_nanos: AtomicU64,
    /// Its time in the ordinary lane, divided by its weight. The tenant with the least runs next.
    pub(super) virtual_nanos: AtomicU64,
    /// When, at the rate of a light tenant, it would have earned all that it has had of them.
    pub(super) repaid_at_nanos: AtomicU64,
    /// When all its long turns will have been forgiven.
    pub(super) forgiven_at_nanos: AtomicU64,
}

impl CpuAccount {
    pub fn new(tenant: Arc<Party>) -> Arc<Self> {
        Arc::new(Self {
            tenant,
            cpu_nanos: 0.into(),
            virtual_nanos: 0.into(),
            repaid_at_nanos: 0.into(),
            forgiven_at_nanos: 0.into(),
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
