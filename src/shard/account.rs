//! What one tenant is using of this node.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

/// Outlives the tenant's snapshots, so that a change of limits forgets nothing in use.
#[derive(Default)]
pub struct Account {
    pub tenant_id: i64,
    pub weight: AtomicU32,
    /// Bytes of linear memory in its instances, idle ones too.
    pub memory: Arc<Quota>,
    /// Bytes of large requests and answers held for its clients.
    pub buffers: Arc<Quota>,
    pub streams: Arc<Quota>,
    cpu_nanos: AtomicU64,
    /// Compute time over weight. The tenant with the least runs next.
    pub(super) virtual_nanos: AtomicU64,
}

impl Account {
    pub fn new(tenant_id: i64) -> Arc<Self> {
        Arc::new(Self {
            tenant_id,
            ..Self::default()
        })
    }

    pub fn cpu_time(&self) -> Duration {
        Duration::from_nanos(self.cpu_nanos.load(Relaxed))
    }

    pub(super) fn charge(&self, time: Duration) {
        self.cpu_nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub(super) fn take_turn(&self, nanos: u64) {
        self.virtual_nanos
            .fetch_add(nanos / u64::from(self.share()), Relaxed);
    }

    pub(super) fn share(&self) -> u32 {
        self.weight.load(Relaxed).max(1)
    }
}

/// An amount with a limit that can change.
#[derive(Default)]
pub struct Quota {
    used: AtomicUsize,
    limit: AtomicUsize,
}

impl Quota {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            used: AtomicUsize::new(0),
            limit: AtomicUsize::new(limit),
        })
    }

    pub fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Relaxed);
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn take(self: &Arc<Self>, amount: usize) -> Option<Held> {
        let mut held = self.overdraw(0);
        held.grow(amount).then_some(held)
    }

    /// Counts the bytes until their last holder, such as a socket's send queue, lets go of them.
    pub fn count_until_sent(self: &Arc<Self>, bytes: Vec<u8>) -> bytes::Bytes {
        bytes::Bytes::from_owner(CountedBytes {
            _held: self.overdraw(bytes.len()),
            bytes,
        })
    }

    /// Counts what is already spent, even past the limit.
    pub fn overdraw(self: &Arc<Self>, amount: usize) -> Held {
        self.used.fetch_add(amount, Relaxed);
        Held {
            quota: self.clone(),
            amount,
        }
    }
}

struct CountedBytes {
    bytes: Vec<u8>,
    _held: Held,
}

impl AsRef<[u8]> for CountedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Part of a quota, given back on drop.
pub struct Held {
    quota: Arc<Quota>,
    amount: usize,
}

impl Held {
    pub fn grow(&mut self, amount: usize) -> bool {
        let within = |used: usize| {
            used.checked_add(amount)
                .filter(|total| *total <= self.quota.limit())
        };
        let granted = self
            .quota
            .used
            .fetch_update(Relaxed, Relaxed, within)
            .is_ok();
        if granted {
            self.amount += amount;
        }
        granted
    }

    pub fn amount(&self) -> usize {
        self.amount
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.quota.used.fetch_sub(self.amount, Relaxed);
    }
}
