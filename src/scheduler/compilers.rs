//! How tenants share the node's compiler processes.
//!
//! Nobody knows how long a compilation will take. So each begins as a short one, and one that turns
//! out to be long needs a further permit to go on. There are fewer of those than there are
//! compilers, so long compilations never keep short ones waiting.

use std::{sync::Arc, time::Duration};

use tokio::sync::Semaphore;

use super::{
    account::CpuAccount,
    quota::Quota,
    semaphore::{Permit, QueuedSemaphore},
};
use crate::telemetry::Metrics;

/// The CPU time after which a compilation is a long one.
pub const SHORT_COMPILATION: Duration = Duration::from_secs(2);

const QUEUE_CAPACITY: usize = 256;
/// A long compilation keeps its upload permit while it waits, and some of those must be left for
/// short ones.
const LONG_QUEUE_CAPACITY: usize = 8;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(600);

/// How many of each there may be at once.
struct Counts {
    compilers: usize,
    long: usize,
    /// Stored components on their way through the compiler. Uploads have permits of their own.
    stored: usize,
}

const PER_NODE: Counts = Counts {
    compilers: 4,
    long: 3,
    stored: 8,
};
const PER_TENANT: Counts = Counts {
    compilers: 2,
    long: 1,
    stored: 1,
};

/// The node's permits.
pub struct Compilers {
    compilers: QueuedSemaphore,
    long: QueuedSemaphore,
    /// Those that wait for their tenant's permit, as well as for the node's.
    long_waiting: Arc<Quota>,
    stored: Arc<Semaphore>,
}

impl Compilers {
    pub fn new(metrics: &Metrics) -> Arc<Self> {
        let queue = metrics.queue("compile", QUEUE_CAPACITY);
        let long_queue = metrics.queue("compile-long", LONG_QUEUE_CAPACITY);
        Arc::new(Self {
            compilers: QueuedSemaphore::new(PER_NODE.compilers, queue),
            long: QueuedSemaphore::new(PER_NODE.long, long_queue),
            long_waiting: Quota::new(LONG_QUEUE_CAPACITY),
            stored: Arc::new(Semaphore::new(PER_NODE.stored)),
        })
    }
}

/// One tenant's way to the compilers. It takes its own permit before the node's, so the node's
/// queues go round the tenants.
pub struct TenantCompilers {
    node: Arc<Compilers>,
    account: Arc<CpuAccount>,
    compilers: Arc<Semaphore>,
    long: Arc<Semaphore>,
    stored: Arc<Semaphore>,
}

/// A tenant's permit, and the node's of the same kind.
pub struct CompilerPermit {
    _of_tenant: Permit,
    _of_node: Permit,
}

impl TenantCompilers {
    pub fn new(node: Arc<Compilers>, account: Arc<CpuAccount>) -> Self {
        Self {
            node,
            account,
            compilers: Arc::new(Semaphore::new(PER_TENANT.compilers)),
            long: Arc::new(Semaphore::new(PER_TENANT.long)),
            stored: Arc::new(Semaphore::new(PER_TENANT.stored)),
        }
    }

    /// The right to run one compiler. `None` if the wait is too long.
    pub async fn permit(&self) -> Option<CompilerPermit> {
        acquire_both(&self.compilers, &self.node.compilers).await
    }

    /// The right to make a compilation a long one. It must not be awaited while `permit` is held.
    pub async fn long_permit(&self) -> Option<CompilerPermit> {
        let _waiting = self.node.long_waiting.try_reserve(1)?;
        acquire_both(&self.long, &self.node.long).await
    }

    pub fn try_long_permit(&self) -> Option<CompilerPermit> {
        Some(CompilerPermit {
            _of_tenant: self.long.clone().try_acquire_owned().ok()?,
            _of_node: self.node.long.try_acquire()?,
        })
    }

    /// The right to fetch a stored component in order to compile it.
    pub async fn stored_permit(&self) -> CompilerPermit {
        CompilerPermit {
            _of_tenant: acquire(&self.stored).await,
            _of_node: acquire(&self.node.stored).await,
        }
    }

    pub fn charge(&self, time: Duration) {
        self.account.charge(time);
    }
}

async fn acquire(semaphore: &Arc<Semaphore>) -> Permit {
    let acquired = semaphore.clone().acquire_owned().await;
    acquired.expect("it is never closed")
}

async fn acquire_both(tenant: &Arc<Semaphore>, node: &QueuedSemaphore) -> Option<CompilerPermit> {
    let of_tenant = tokio::time::timeout(QUEUE_TIMEOUT, acquire(tenant)).await;
    Some(CompilerPermit {
        _of_tenant: of_tenant.ok()?,
        _of_node: node.acquire(QUEUE_TIMEOUT).await?,
    })
}
