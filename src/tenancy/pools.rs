//! The finite resources of a node that all its tenants share.

use std::sync::Arc;

use crate::{
    budget::{Budget, BudgetMeter, Budgets, Share},
    scheduler::{
        BackgroundPool, Compilers, ComputePool, CpuAccount, Quota, TenantCompilers, WaitQueue,
    },
    store::Store,
    telemetry::{Family, Metrics},
};

/// Components on their way from the compiler to the store.
const UPLOADS: usize = 16;
const QUEUED_UPLOADS: usize = 512;
const TASK_STEPS: usize = 512;
const TASK_STEPS_OF_TENANT: usize = 64;

/// The budgets whose capacities follow from the node's settings.
#[derive(Clone)]
pub struct NodeBudgets {
    pub all: Budgets,
    pub memory: Arc<Budget>,
    /// The part of `memory` that is in other processes. It has no limit, and only counts.
    pub compiler_memory: Arc<Quota>,
    pub descriptors: Arc<Budget>,
    pub connections: Arc<Budget>,
    pub admin_connections: Arc<Budget>,
    pub instances: Arc<Budget>,
}

/// Outside this module, all that can be done with the pools is to make a `TenantHandle` of them.
pub struct SharedPools {
    pub(super) store: Store,
    pub(super) compute: ComputePool,
    pub(super) background: BackgroundPool,
    compilers: Arc<Compilers>,
    pub(super) budgets: NodeBudgets,
    task_steps: Arc<Budget>,
    uploads: Arc<Budget>,
    pub(super) upload_queue: WaitQueue,
    pub(super) buffer_meter: BudgetMeter,
    /// It has no limit, and only counts.
    pub(super) streams: Arc<Quota>,
    pub(super) metrics: Metrics,
}

/// One tenant's share of each of the node's budgets.
pub struct Shares {
    /// In bytes.
    pub memory: Arc<Share>,
    /// For its clients' connections, and its plugins' own.
    pub descriptors: Arc<Share>,
    pub connections: Arc<Share>,
    pub admin_connections: Arc<Share>,
    pub instances: Arc<Share>,
    pub task_steps: Arc<Share>,
    pub(super) uploads: Arc<Share>,
    pub(super) compilers: TenantCompilers,
}

impl Shares {
    /// Those that its clients and its calls take from.
    pub fn all(&self) -> [&Arc<Share>; 6] {
        [
            &self.memory,
            &self.descriptors,
            &self.connections,
            &self.admin_connections,
            &self.instances,
            &self.task_steps,
        ]
    }

    pub(super) fn largest_fraction(&self) -> f64 {
        let fractions = self.all().map(|share| share.fraction());
        fractions.into_iter().fold(0.0, f64::max)
    }
}

impl SharedPools {
    pub fn new(
        store: Store,
        compute: ComputePool,
        background: BackgroundPool,
        budgets: NodeBudgets,
        metrics: &Metrics,
    ) -> Arc<Self> {
        let streams = Arc::<Quota>::default();
        let sampled = streams.clone();
        metrics.sample(move || {
            let help = "Open streams, and calls that wait between steps.";
            vec![Family::gauge("berth_streams", help).with(sampled.used() as f64)]
        });
        Arc::new(Self {
            store,
            compute,
            background,
            task_steps: budgets.all.add("task_steps", TASK_STEPS),
            uploads: budgets.all.add("uploads", UPLOADS),
            upload_queue: WaitQueue::new(metrics.queue("upload", QUEUED_UPLOADS)),
            compilers: Compilers::new(&budgets.all, metrics),
            buffer_meter: budgets.all.meter("buffers"),
            budgets,
            streams,
            metrics: metrics.clone(),
        })
    }

    pub(super) fn shares(&self, account: &Arc<CpuAccount>) -> Shares {
        let tenant = &account.tenant;
        let budgets = &self.budgets;
        Shares {
            memory: budgets.memory.share(tenant),
            descriptors: budgets.descriptors.share(tenant),
            connections: budgets.connections.share(tenant),
            admin_connections: budgets.admin_connections.share(tenant),
            instances: budgets.instances.share(tenant),
            task_steps: self.task_steps.share_up_to(tenant, TASK_STEPS_OF_TENANT),
            uploads: self.uploads.share(tenant),
            compilers: TenantCompilers::new(self.compilers.clone(), account.clone()),
        }
    }
}
