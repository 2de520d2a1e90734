//! Holds tenants to their limits on tasks without counting their rows for each new one.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use dashmap::DashMap;
use tokio::sync::Mutex;

use crate::{catalog::Tenant, protocol::RpcError, store::Store};

/// For this long, a node misses the tasks that other nodes create.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
/// A count that would refuse a task is taken again if it is older than this.
const RECOUNT_AFTER: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
struct Usage {
    counted: Instant,
    unfinished: u64,
    bytes: u64,
}

#[derive(Default)]
pub(super) struct Allowances(DashMap<i64, Arc<Mutex<Option<Usage>>>>);

impl Allowances {
    /// Counts more tasks and bytes, if the tenant has room for them.
    pub async fn take(
        &self,
        store: &Store,
        tenant: &Tenant,
        tasks: u64,
        bytes: u64,
    ) -> Result<(), RpcError> {
        let (limits, known) = (&tenant.limits, self.0.entry(tenant.id).or_default().clone());
        let refusal = |usage: &Usage| match usage {
            _ if tasks > 0 && usage.unfinished + tasks > limits.tasks => Some(format!(
                "the tenant's limit is {} unfinished tasks",
                limits.tasks
            )),
            _ if usage.bytes + bytes > limits.stored_bytes => Some(format!(
                "the tenant's stored_bytes limit is {}",
                limits.stored_bytes
            )),
            _ => None,
        };
        let mut known = known.lock().await;
        let trusted = known.filter(|usage| {
            usage.counted.elapsed()
                < if refusal(usage).is_some() {
                    RECOUNT_AFTER
                } else {
                    TRUSTED_FOR
                }
        });
        let usage = known.insert(match trusted {
            Some(usage) => usage,
            None => {
                let (unfinished, bytes) = store.task_usage(tenant.id).await?;
                Usage {
                    counted: Instant::now(),
                    unfinished: unfinished as u64,
                    bytes: bytes as u64,
                }
            }
        });
        if let Some(limit) = refusal(usage) {
            return Err(RpcError::over_limit(limit));
        }
        (usage.unfinished, usage.bytes) = (usage.unfinished + tasks, usage.bytes + bytes);
        Ok(())
    }

    pub fn forget_unused(&self) {
        self.0.retain(|_, usage| Arc::strong_count(usage) > 1);
    }
}
