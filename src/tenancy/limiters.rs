//! The semaphores and rate limiters that enforce one set of a tenant's limits.

use super::limits::Limits;
use crate::{
    access::{PrincipalRates, Rate},
    scheduler::QueuedSemaphore,
    telemetry::Metrics,
};

const STORE_PERMITS: usize = 64;
const QUEUED_UPLOADS: usize = 32;

/// These cannot be resized, so a change of limits replaces them all.
pub(super) struct Limiters {
    pub limits: Limits,
    pub calls: QueuedSemaphore,
    pub uploads: QueuedSemaphore,
    pub store: QueuedSemaphore,
    pub rate: Rate,
    pub principal_rates: PrincipalRates,
}

impl Limiters {
    pub fn new(limits: &Limits, metrics: &Metrics) -> Self {
        let call_queue = metrics.queue("admission", limits.queued_calls as usize);
        let upload_queue = metrics.queue("tenant-upload", QUEUED_UPLOADS);
        // After a restart, all of a tenant's streams may ask for the store at once.
        let store_queue_length = limits.queued_calls.max(limits.streams);
        let store_queue = metrics.queue("tenant-store", store_queue_length as usize);
        Self {
            limits: limits.clone(),
            calls: QueuedSemaphore::new(limits.calls_in_flight as usize, call_queue),
            uploads: QueuedSemaphore::new(limits.compilations as usize, upload_queue),
            store: QueuedSemaphore::new(STORE_PERMITS, store_queue),
            rate: Rate::per_second(limits.requests_per_second as u32),
            principal_rates: PrincipalRates::per_second(
                limits.principal_requests_per_second as u32,
            ),
        }
    }
}
