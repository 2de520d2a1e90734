//! The finite resources of a node that all its tenants share.

use std::sync::Arc;

use crate::{
    scheduler::{BackgroundPool, Compilers, ComputePool, QueuedSemaphore, Quota},
    store::Store,
    telemetry::{Family, Metrics},
};

/// Components held in memory at once.
const CONCURRENT_UPLOADS: usize = 16;
const QUEUED_UPLOADS: usize = 512;

/// Outside this module, all that can be done with the pools is to make a `TenantHandle` of them.
pub struct SharedPools {
    pub(super) store: Store,
    pub(super) compute: ComputePool,
    pub(super) background: BackgroundPool,
    pub(super) compilers: Arc<Compilers>,
    pub(super) instances: Arc<Quota>,
    pub(super) uploads: QueuedSemaphore,
    /// It has no limit, and only counts.
    pub(super) streams: Arc<Quota>,
    pub(super) metrics: Metrics,
}

impl SharedPools {
    pub fn new(
        store: Store,
        compute: ComputePool,
        background: BackgroundPool,
        instances: Arc<Quota>,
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
            compilers: Compilers::new(metrics),
            instances,
            uploads: QueuedSemaphore::new(
                CONCURRENT_UPLOADS,
                metrics.queue("upload", QUEUED_UPLOADS),
            ),
            streams,
            metrics: metrics.clone(),
        })
    }
}
