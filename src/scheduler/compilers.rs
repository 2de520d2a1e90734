//! How tenants share the node's compiler processes.
//!
//! Nobody knows how long a compilation will take. So each begins as a short one, and one that turns
//! out to be long needs a further permit to go on. There are fewer of those than there are
//! compilers, so long compilations never keep short ones waiting.

use std::{sync::Arc, time::Duration};

use super::{account::CpuAccount, wait_queue::WaitQueue};
use crate::{
    budget::{Budget, Budgets, Holding, Share},
    telemetry::Metrics,
};

/// The CPU time after which a compilation is a long one.
pub const SHORT_COMPILATION: Duration = Duration::from_secs(2);

const QUEUE_CAPACITY: usize = 256;
/// A long compilation keeps its upload permit while it waits, and some of those must be left for
/// short ones.
const LONG_QUEUE_CAPACITY: usize = 8;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(600);
/// After an upgrade, all of a tenant's components may wait to be compiled again.
const STORED_TIMEOUT: Duration = Duration::from_secs(3600);

/// How many of each there may be at once.
struct Counts {
    compilers: usize,
    long: usize,
    /// Stored components on their way through the compiler. Uploads have permits of their own.
    stored: usize,
}

const PER_NODE: Counts = Counts {
    compilers: 8,
    long: 3,
    stored: 8,
};
const PER_TENANT: Counts = Counts {
    compilers: 2,
    long: 1,
    stored: 1,
};

/// The node's budgets.
pub struct Compilers {
    compilers: Arc<Budget>,
    long: Arc<Budget>,
    stored: Arc<Budget>,
    queue: WaitQueue,
    long_queue: WaitQueue,
}

impl Compilers {
    pub fn new(budgets: &Budgets, metrics: &Metrics) -> Arc<Self> {
        Arc::new(Self {
            compilers: budgets.add("compilers", PER_NODE.compilers),
            long: budgets.add("long_compilations", PER_NODE.long),
            stored: budgets.add("recompilations", PER_NODE.stored),
            queue: WaitQueue::new(metrics.queue("compile", QUEUE_CAPACITY)),
            long_queue: WaitQueue::new(metrics.queue("compile-long", LONG_QUEUE_CAPACITY)),
        })
    }
}

/// One tenant's way to the compilers. Its methods return `None` if the wait is too long.
pub struct TenantCompilers {
    node: Arc<Compilers>,
    account: Arc<CpuAccount>,
    compilers: Arc<Share>,
    long: Arc<Share>,
    stored: Arc<Share>,
}

impl TenantCompilers {
    pub fn new(node: Arc<Compilers>, account: Arc<CpuAccount>) -> Self {
        let tenant = &account.tenant;
        Self {
            compilers: node.compilers.share_up_to(tenant, PER_TENANT.compilers),
            long: node.long.share_up_to(tenant, PER_TENANT.long),
            stored: node.stored.share_up_to(tenant, PER_TENANT.stored),
            node,
            account,
        }
    }

    /// The right to run one compiler.
    pub async fn permit(&self) -> Option<Holding> {
        self.node.queue.take(&self.compilers, QUEUE_TIMEOUT).await
    }

    /// The right to make a compilation a long one. It must not be awaited while `permit` is held.
    pub async fn long_permit(&self) -> Option<Holding> {
        self.node.long_queue.take(&self.long, QUEUE_TIMEOUT).await
    }

    pub fn try_long_permit(&self) -> Option<Holding> {
        self.long.take_if_free(1)
    }

    /// The right to fetch a stored component in order to compile it.
    pub async fn stored_permit(&self) -> Option<Holding> {
        self.stored.take(1, STORED_TIMEOUT).await.ok()
    }

    pub fn charge(&self, time: Duration) {
        self.account.charge(time);
    }
}
