//! The two ways into the store: the node's own, and a tenant's. The other files add their methods.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::sync::{broadcast, oneshot};

use super::{
    account::Account,
    account::Kind,
    batches::OpenBatches,
    connection::Location,
    heartbeat,
    hints::Hint,
    migrations,
    pool::{ConnectionPool, PoolClient},
};
use crate::{budget::Party, telemetry::Metrics, vital};

/// What the node does on its own behalf.
#[derive(Clone)]
pub struct Store {
    /// For following the catalog, the feeds and what is due. It goes before any tenant's work.
    pub(super) pool: PoolClient,
    /// For journals, expiry and compiled code. It takes its turn like a tenant.
    pub(super) upkeep: PoolClient,
    /// For the operator's searches and reports. This and the next two take their turns too.
    pub(super) reports: PoolClient,
    /// For writing call records, which can be many.
    pub(super) records: PoolClient,
    /// For usage and shared counters, which must not wait behind those.
    pub(super) counts: PoolClient,
    batches: Arc<OpenBatches>,
}

/// What is done on behalf of one tenant, and on its time. It is reached only through the tenant's
/// handle.
pub struct TenantStore {
    pub(super) tenant_id: i64,
    pub(super) pool: PoolClient,
    pub(super) batches: Arc<OpenBatches>,
}

impl TenantStore {
    /// How many of its reads may wait, and how many of its writes.
    pub fn set_queue_limit(&self, limit: usize) {
        self.pool.account.queue_limit.store(limit, Relaxed);
    }

    /// The same tenant's, for work that must not wait behind this one's, or be paced with it.
    pub fn with_own_line(&self) -> Self {
        Self {
            tenant_id: self.tenant_id,
            pool: PoolClient {
                shared: self.pool.shared.clone(),
                account: self.pool.account.beside(),
            },
            batches: self.batches.clone(),
        }
    }

    /// The time for which it has had a connection.
    pub fn time_spent(&self) -> Duration {
        self.pool.account.spent()
    }
}

impl Store {
    /// Starts the store's thread, and resolves once it has connected and migrated.
    pub async fn open(location: Location, metrics: &Metrics) -> anyhow::Result<Self> {
        let pool = Arc::new(ConnectionPool::new(location, metrics));
        let client = |party| PoolClient {
            shared: pool.clone(),
            account: Account::new(party),
        };
        let store = Self {
            pool: client(None),
            upkeep: client(Some(Party::new(0, "upkeep"))),
            reports: client(Some(Party::new(0, "reports"))),
            records: client(Some(Party::new(0, "records"))),
            counts: client(Some(Party::new(0, "counts"))),
            batches: Arc::default(),
        };
        let (report, opened) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let serve = async move || {
            let migrated = migrations::run(&pool.location).await;
            let is_usable = migrated.is_ok();
            if report.send(migrated).is_ok() && is_usable {
                let heartbeat = heartbeat::run(PoolClient {
                    shared: pool.clone(),
                    account: pool.heartbeat.clone(),
                });
                vital::task("the store", async {
                    _ = tokio::join!(pool.run(), heartbeat)
                })
                .await;
            }
        };
        std::thread::Builder::new()
            .name("berth-store".into())
            .spawn(move || runtime.block_on(serve()))?;
        opened.await??;
        Ok(store)
    }

    /// Each result has an account of its own, and so its own line in the queues.
    pub fn for_tenant(&self, tenant: &Arc<Party>) -> TenantStore {
        TenantStore {
            tenant_id: tenant.id,
            pool: PoolClient {
                shared: self.pool.shared.clone(),
                account: Account::new(Some(tenant.clone())),
            },
            batches: self.batches.clone(),
        }
    }

    /// Whether a write is worth trying.
    pub fn is_up(&self) -> bool {
        self.pool.shared.health.check(Kind::Write).is_ok()
    }

    /// Tells of commits as they happen. Hints can be lost, so whoever uses them polls as well.
    pub fn hints(&self) -> broadcast::Receiver<Hint> {
        self.pool.shared.hints.subscribe()
    }
}
