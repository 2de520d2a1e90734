//! What a node does now and then: it writes journals, drops idle instances and deletes what has
//! expired.

use std::{sync::Arc, time::Duration};

use super::Config;
use crate::{
    accounting::Accounting,
    catalog::Catalog,
    clock,
    delegation::Delegation,
    manifest::ManifestCache,
    sandbox::{CodeCache, Journals, Sandbox},
    scheduler::Lifecycle,
    store::{Ages, Store},
    tasks::Tasks,
    vital,
};

const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
const BACKLOG_INTERVAL: Duration = Duration::from_secs(5);
const PRUNE_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Maintenance {
    pub store: Store,
    pub catalog: Arc<Catalog>,
    pub manifests: ManifestCache,
    pub sandbox: Arc<Sandbox>,
    pub code_cache: Arc<CodeCache>,
    pub journals: Arc<Journals>,
    pub accounting: Arc<Accounting>,
    pub tasks: Arc<Tasks>,
    pub delegation: Arc<Delegation>,
    pub lifecycle: Lifecycle,
}

impl Maintenance {
    pub fn start(self, config: &Config) {
        let maintenance = Arc::new(self);
        let idle_time = config.instance_idle_time;
        let evict_interval = (idle_time / 2).min(SWEEP_INTERVAL);
        maintenance.every(evict_interval, move |this| this.evict_idle(idle_time));
        // Changes are kept for a subscription's lifetime plus three grace periods. Its cursor can
        // lag its last renewal by two, and a stream can outlast that renewal by one.
        let topic_age = config.subscription_ttl + 3 * config.subscription_grace;
        let ages = Ages {
            topic_ms: topic_age.as_millis() as i64,
            audit_ms: config.audit_retention.as_millis() as i64,
            usage_ms: config.usage_retention.as_millis() as i64,
        };
        maintenance.every(SWEEP_INTERVAL, move |this| this.sweep(ages));
        maintenance.every(BACKLOG_INTERVAL, Self::measure_backlog);
        maintenance.every(PRUNE_INTERVAL, Self::prune_caches);
    }

    async fn evict_idle(self: Arc<Self>, age: Duration) -> anyhow::Result<()> {
        tokio::task::spawn_blocking(move || self.sandbox.evict_idle(age)).await?;
        Ok(())
    }

    async fn sweep(self: Arc<Self>, ages: Ages) -> anyhow::Result<()> {
        self.journals.flush(|_| true).await;
        for tenant in self.catalog.suspended_tenants() {
            let store = tenant.handle.reserved_store();
            // Its rows have hours left, so the next sweep makes up for a failure.
            let _ = store.put_off_expiry().await;
            let _ = store.keep_topics(ages.topic_ms / 2).await;
        }
        while !self.lifecycle.is_leaving() {
            let expired = self.store.delete_expired_tasks().await?;
            expired.iter().for_each(|row| self.tasks.note_expiry(row));
            if !self.store.sweep(ages).await? && expired.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// A suspended tenant's tasks are meant to wait.
    async fn measure_backlog(self: Arc<Self>) -> anyhow::Result<()> {
        let suspended = self.catalog.suspended_tenants();
        let left_out = suspended.iter().map(|tenant| tenant.id).collect();
        self.tasks
            .show_backlog(self.store.task_backlog(left_out).await?);
        Ok(())
    }

    async fn prune_caches(self: Arc<Self>) -> anyhow::Result<()> {
        self.manifests.forget_unused();
        self.tasks.forget_unused();
        self.delegation.forget_unused();
        let is_gone = |tenant_id| self.catalog.handle_of(tenant_id).is_none();
        self.accounting.forget_unused(is_gone).await;
        for tenant in self.catalog.tenants() {
            tenant.forget_unused();
        }
        // A successor may be another version of berth, whose compiled code this one would take for
        // unused.
        if !self.lifecycle.is_leaving() {
            self.code_cache.collect().await?;
        }
        Ok(())
    }

    fn every<Job>(
        self: &Arc<Self>,
        period: Duration,
        job: impl Fn(Arc<Self>) -> Job + Send + 'static,
    ) where
        Job: Future<Output = anyhow::Result<()>> + Send,
    {
        let this = self.clone();
        tokio::spawn(vital::task("the upkeep", async move {
            loop {
                clock::sleep(period).await;
                // A store that is down has been reported already.
                if let Err(error) = job(this.clone()).await
                    && this.store.is_up()
                {
                    tracing::warn!(%error, "upkeep failed, and will be tried again");
                }
            }
        }));
    }
}
