//! The CPU time that one tenant has used on this node, and its weight.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

#[derive(Default)]
pub struct CpuAccount {
    pub tenant_id: i64,
    weight: AtomicU32,
    cpu_nanos: AtomicU64,
    /// Its time on compute threads, divided by its weight. The tenant with the least runs next.
    pub(super) virtual_nanos: AtomicU64,
}

impl CpuAccount {
    pub fn new(tenant_id: i64) -> Arc<Self> {
        Arc::new(Self {
            tenant_id,
            ..Self::default()
        })
    }

    pub fn set_weight(&self, weight: u32) {
        self.weight.store(weight, Relaxed);
    }

    pub(super) fn weight(&self) -> u32 {
        self.weight.load(Relaxed).max(1)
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
            .fetch_add(nanos / u64::from(self.weight()), Relaxed);
    }
}
