//! The one way into this module, and the loops that write what it gathers.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use super::{
    account::Account,
    cluster_limits::ClusterLimits,
    records::{CallRecord, CallRecords},
    usage_writer::UsageWriter,
};
use crate::{
    access::random_id,
    clock::now_ms,
    scheduler::Lifecycle,
    store::{Counts, NodeRow, Store, StoreError},
    telemetry::Metrics,
    vital,
};

const RECORD_INTERVAL: Duration = Duration::from_secs(1);
const USAGE_INTERVAL: Duration = Duration::from_secs(5);

pub struct Accounting {
    pub node_name: String,
    pub cluster_limits: ClusterLimits,
    usage: UsageWriter,
    records: CallRecords,
}

impl Accounting {
    pub async fn new(
        store: Store,
        node_name: String,
        lifecycle: Lifecycle,
        metrics: &Metrics,
    ) -> Result<Arc<Self>, StoreError> {
        let node = NodeRow {
            id: random_id(),
            name: node_name.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            started_at: now_ms(),
            seen_at: now_ms(),
        };
        Ok(Arc::new(Self {
            cluster_limits: ClusterLimits::load(store.clone()).await?,
            usage: UsageWriter::new(store.clone(), node, lifecycle, metrics),
            records: CallRecords::new(store, node_name.clone(), metrics),
            node_name,
        }))
    }

    /// What a flush cannot write stays for the next, and the store reports its own troubles.
    pub fn start(self: &Arc<Self>) {
        let this = self.clone();
        tokio::spawn(vital::task("the call records", async move {
            loop {
                sleep(RECORD_INTERVAL).await;
                warn_if_failed(this.records.flush().await);
            }
        }));
        let this = self.clone();
        tokio::spawn(vital::task("the usage", async move {
            loop {
                let next = sleep(USAGE_INTERVAL);
                warn_if_failed(this.usage.flush().await);
                next.await;
            }
        }));
        let this = self.clone();
        tokio::spawn(vital::task("the cluster's limits", async move {
            this.cluster_limits.run().await;
        }));
    }

    /// `tool` must exist, or be empty, so that made-up names make no rows.
    pub fn count(&self, account: &Account, tool: &str, counts: Counts) {
        self.usage.counter.add(account, tool, counts);
    }

    pub fn record(&self, account: &Account, call: CallRecord) {
        self.records.add(account, call);
    }

    /// Brings this node's part of a report up to date, as far as the store allows.
    pub async fn flush_usage(&self, only_tenant: Option<i64>) {
        warn_if_failed(match only_tenant {
            Some(tenant_id) => self.usage.flush_tenant(tenant_id).await,
            None => self.usage.flush().await,
        });
    }

    /// For a process that stops.
    pub async fn flush(&self) -> Result<(), StoreError> {
        let (usage, limits, records) = tokio::join!(
            self.usage.flush(),
            self.cluster_limits.flush(),
            self.records.flush()
        );
        usage.and(limits).and(records)
    }

    pub async fn forget_unused(&self, is_gone: impl Fn(i64) -> bool) {
        self.cluster_limits.forget_unused();
        self.records.forget_tenants(is_gone).await;
    }
}

/// The other errors are those of a store that is down or overloaded.
fn warn_if_failed(flushed: Result<(), StoreError>) {
    if let Err(StoreError::Failed(error)) = flushed {
        tracing::warn!(%error, "usage or call records were not written, and will be tried again");
    }
}
