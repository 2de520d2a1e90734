//! Keeps the leases of running steps. Those of one tenant are renewed together, so that a step that
//! only waits costs the store next to nothing.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    store::{Lease, TenantStore},
    tenancy::TenantHandle,
};

/// A cancellation on another node is noticed by a renewal.
const LONGEST_PERIOD: Duration = Duration::from_secs(1);
/// SQLite reads the whole of a row to change it, so one renewal takes rows of about this size in all.
const BATCH_BYTES: usize = 1 << 20;

pub struct Renewals {
    /// How long a silent node keeps a step.
    pub lease_time: Duration,
    /// Each entry has a Tokio task, which removes it when it is empty.
    by_tenant: Mutex<HashMap<i64, Vec<Weak<KeptLease>>>>,
}

/// It is renewed until it is dropped or lost.
pub(super) struct KeptLease {
    lease: Lease,
    row_bytes: usize,
    lost: CancellationToken,
}

impl KeptLease {
    /// Resolves when the lease has been taken away, by a cancellation or by another node.
    pub async fn lost(&self) {
        self.lost.cancelled().await
    }
}

impl Renewals {
    pub fn new(lease_time: Duration) -> Arc<Self> {
        Arc::new(Self {
            lease_time,
            by_tenant: Mutex::default(),
        })
    }

    pub(super) fn keep(
        self: &Arc<Self>,
        tenant: &Arc<TenantHandle>,
        lease: Lease,
        row_bytes: usize,
    ) -> Arc<KeptLease> {
        let kept = Arc::new(KeptLease {
            lease,
            row_bytes,
            lost: CancellationToken::new(),
        });
        match self.by_tenant.lock().entry(tenant.tenant_id()) {
            Entry::Occupied(mut leases) => leases.get_mut().push(Arc::downgrade(&kept)),
            Entry::Vacant(leases) => {
                leases.insert(vec![Arc::downgrade(&kept)]);
                tokio::spawn(self.clone().renew_while_any(tenant.clone()));
            }
        }
        kept
    }

    async fn renew_while_any(self: Arc<Self>, tenant: Arc<TenantHandle>) {
        let store = tenant.reserved_store().with_own_line();
        loop {
            tokio::time::sleep(LONGEST_PERIOD.min(self.lease_time / 3)).await;
            let Some(mut leases) = self.still_kept(tenant.tenant_id()) else {
                return;
            };
            let batches = std::iter::from_fn(|| take_batch(&mut leases));
            join_all(batches.map(|batch| self.renew(&store, batch))).await;
        }
    }

    /// With `None`, the tenant's entry has been removed.
    fn still_kept(&self, tenant_id: i64) -> Option<Vec<Weak<KeptLease>>> {
        let mut by_tenant = self.by_tenant.lock();
        let leases = by_tenant.get_mut(&tenant_id)?;
        leases.retain(|kept| kept.upgrade().is_some_and(|kept| !kept.lost.is_cancelled()));
        if leases.is_empty() {
            by_tenant.remove(&tenant_id);
            return None;
        }
        Some(leases.clone())
    }

    async fn renew(&self, store: &TenantStore, batch: Vec<Arc<KeptLease>>) {
        let leases = batch.iter().map(|kept| kept.lease.clone()).collect();
        let lease_ms = self.lease_time.as_millis() as i64;
        let Ok(held) = store.renew_leases(leases, lease_ms).await else {
            return;
        };
        for kept in batch.iter().filter(|kept| !held.contains(&kept.lease)) {
            kept.lost.cancel();
        }
    }
}

fn take_batch(leases: &mut Vec<Weak<KeptLease>>) -> Option<Vec<Arc<KeptLease>>> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    while bytes < BATCH_BYTES
        && let Some(kept) = leases.pop()
    {
        if let Some(kept) = kept.upgrade() {
            bytes += kept.row_bytes;
            batch.push(kept);
        }
    }
    (!batch.is_empty()).then_some(batch)
}
