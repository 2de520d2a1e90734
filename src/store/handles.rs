//! The two ways into the store: the node's own, and a tenant's. The other files add their methods.

use std::sync::Arc;

use tokio::sync::{broadcast, oneshot};

use super::{
    connection::Location, hints::Hint, migrations, pool::ConnectionPool, task_batches::TaskBatches,
};
use crate::telemetry::Metrics;

/// What the node does on its own behalf: following the catalog and the feeds, leases, maintenance.
#[derive(Clone)]
pub struct Store {
    pub(super) pool: Arc<ConnectionPool>,
    task_batches: Arc<TaskBatches>,
}

/// What is done on behalf of one tenant. It is reached only through the tenant's handle.
pub struct TenantStore {
    pub(super) tenant_id: i64,
    pub(super) pool: Arc<ConnectionPool>,
    pub(super) task_batches: Arc<TaskBatches>,
}

impl Store {
    /// Starts the store's thread, and resolves once it has connected and migrated.
    pub async fn open(location: Location, metrics: &Metrics) -> anyhow::Result<Self> {
        let pool = Arc::new(ConnectionPool::new(location, metrics));
        let store = Self {
            pool: pool.clone(),
            task_batches: Arc::default(),
        };
        let (report, opened) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let serve = async move |pool: &ConnectionPool| {
            let migrated = migrations::run(&pool.location).await;
            let is_usable = migrated.is_ok();
            if report.send(migrated).is_ok() && is_usable {
                pool.run().await;
            }
        };
        std::thread::Builder::new()
            .name("berth-store".into())
            .spawn(move || runtime.block_on(serve(&pool)))?;
        opened.await??;
        Ok(store)
    }

    pub fn for_tenant(&self, tenant_id: i64) -> TenantStore {
        TenantStore {
            tenant_id,
            pool: self.pool.clone(),
            task_batches: self.task_batches.clone(),
        }
    }

    pub fn is_up(&self) -> bool {
        self.pool.is_up()
    }

    /// Tells of commits as they happen. Hints can be lost, so whoever uses them polls as well.
    pub fn hints(&self) -> broadcast::Receiver<Hint> {
        self.pool.hints.subscribe()
    }
}
