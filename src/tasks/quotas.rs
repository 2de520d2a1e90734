//! Holds tenants to their limits on tasks without counting their rows for each new one.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use dashmap::DashMap;
use tokio::sync::Mutex;

use crate::{
    catalog::Tenant,
    protocol::OverLimit,
    store::{StoreError, TenantStore, TenantTotals},
    tenancy::Limits,
};

/// For this long, a node misses the tasks that other nodes create.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
/// A count that would refuse a task is taken again if it is older than this.
const RECOUNT_AFTER: Duration = Duration::from_millis(20);

/// What is about to be stored.
#[derive(Clone, Copy)]
pub(super) struct Growth {
    pub tasks: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
struct Count {
    taken_at: Instant,
    totals: TenantTotals,
}

impl Count {
    fn check(&self, growth: Growth, limits: &Limits) -> Result<(), OverLimit> {
        if growth.tasks > 0 && self.totals.unfinished_tasks as u64 + growth.tasks > limits.tasks {
            return Err(OverLimit::Tasks(limits.tasks));
        }
        if self.totals.stored_bytes as u64 + growth.bytes > limits.stored_bytes {
            return Err(OverLimit::StoredBytes(limits.stored_bytes));
        }
        Ok(())
    }

    fn is_trusted(&self, growth: Growth, limits: &Limits) -> bool {
        let max_age = match self.check(growth, limits) {
            Ok(()) => TRUSTED_FOR,
            Err(_) => RECOUNT_AFTER,
        };
        self.taken_at.elapsed() < max_age
    }
}

/// The latest count of each tenant, by its id.
#[derive(Default)]
pub(super) struct TaskQuotas(DashMap<i64, Arc<Mutex<Option<Count>>>>);

impl TaskQuotas {
    /// Counts more tasks and bytes, if the tenant has room for them.
    pub async fn reserve(
        &self,
        store: &TenantStore,
        tenant: &Tenant,
        growth: Growth,
    ) -> Result<(), StoreError> {
        let known = self.0.entry(tenant.id).or_default().clone();
        let mut known = known.lock().await;
        let count = match *known {
            Some(count) if count.is_trusted(growth, &tenant.limits) => count,
            _ => Count {
                totals: store.totals().await?,
                taken_at: Instant::now(),
            },
        };
        let count = known.insert(count);
        count.check(growth, &tenant.limits)?;
        count.totals.unfinished_tasks += growth.tasks as i64;
        count.totals.stored_bytes += growth.bytes as i64;
        Ok(())
    }

    pub fn forget_unused(&self) {
        self.0.retain(|_, count| Arc::strong_count(count) > 1);
    }
}
