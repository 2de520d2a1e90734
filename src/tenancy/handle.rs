//! One tenant's way to the store, the threads, the instances and the buffers of this node.

use std::{pin::Pin, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use bytes::Bytes;

use super::{
    limiters::Limiters,
    limits::Limits,
    permits::{CountedBytes, PrincipalStreams, StorePermit, StreamPermit, UploadPermit},
    pools::SharedPools,
};
use crate::{
    access::Principal,
    protocol::OverLimit,
    scheduler::{
        BackgroundError, CpuAccount, Permit, Quota, Reservation, RunHistory, TenantCompilers,
        Timed, Work, leaves_worker, run_metered,
    },
    store::TenantStore,
};

/// After a longer wait, an answer would come too late to be of use to most callers.
const CALL_QUEUE_TIMEOUT: Duration = Duration::from_secs(2);
const STORE_QUEUE_TIMEOUT: Duration = Duration::from_secs(5);
const UPLOAD_QUEUE_TIMEOUT: Duration = Duration::from_secs(300);

/// A tenant has one handle on a node. It outlives the tenant's snapshots, so that a change of
/// settings forgets nothing that is in use.
pub struct TenantHandle {
    pools: Arc<SharedPools>,
    store: TenantStore,
    cpu: Arc<CpuAccount>,
    compilers: TenantCompilers,
    /// Bytes of linear memory in the tenant's instances, idle ones too.
    memory: Arc<Quota>,
    /// Bytes of large requests and answers that are held for its clients.
    buffers: Arc<Quota>,
    streams: Arc<Quota>,
    principal_streams: Arc<PrincipalStreams>,
    limiters: ArcSwap<Limiters>,
    /// Held while one of its manifests is checked.
    manifest_check: Arc<tokio::sync::Mutex<()>>,
}

/// What a tenant is using of this node.
pub struct TenantUsage {
    pub cpu_time: Duration,
    pub calls_in_flight: usize,
    pub calls_queued: usize,
    pub memory_bytes: usize,
    pub streams: usize,
}

impl TenantHandle {
    pub fn new(pools: &Arc<SharedPools>, tenant_id: i64, limits: &Limits) -> Arc<Self> {
        let cpu = CpuAccount::new(tenant_id);
        let handle = Self {
            pools: pools.clone(),
            store: pools.store.for_tenant(tenant_id),
            compilers: TenantCompilers::new(pools.compilers.clone(), cpu.clone()),
            cpu,
            memory: Arc::default(),
            buffers: Arc::default(),
            streams: Arc::default(),
            principal_streams: Arc::default(),
            limiters: ArcSwap::from_pointee(Limiters::new(limits, &pools.metrics)),
            manifest_check: Arc::default(),
        };
        handle.set_limits(limits);
        Arc::new(handle)
    }

    pub fn tenant_id(&self) -> i64 {
        self.cpu.tenant_id
    }

    pub fn set_limits(&self, limits: &Limits) {
        self.cpu.set_weight(limits.weight as u32);
        self.memory.set_limit(limits.memory_bytes as usize);
        self.buffers.set_limit(limits.memory_bytes as usize / 4);
        self.streams.set_limit(limits.streams as usize);
        if self.limiters.load().limits != *limits {
            self.limiters
                .store(Arc::new(Limiters::new(limits, &self.pools.metrics)));
        }
    }

    pub fn usage(&self) -> TenantUsage {
        let limiters = self.limiters.load();
        TenantUsage {
            cpu_time: self.cpu.cpu_time(),
            calls_in_flight: limiters.calls.in_use(),
            calls_queued: limiters.calls.queued(),
            memory_bytes: self.memory.used(),
            streams: self.streams.used(),
        }
    }

    /// Drops the rate limiters of principals that have not called lately.
    pub fn forget_quiet_principals(&self) {
        self.limiters.load().principal_rates.forget_quiet();
    }
}

/// Admission.
impl TenantHandle {
    /// Counts one request against the rate limits. The principal's comes first, so that one
    /// principal's excess does not use up the tenant's.
    pub fn check_request_limits(&self, principal: &Principal) -> Result<(), OverLimit> {
        let limiters = self.limiters.load();
        let limits = &limiters.limits;
        if !limiters.principal_rates.allows(principal) {
            return Err(OverLimit::PrincipalRate(
                limits.principal_requests_per_second,
            ));
        }
        if !limiters.rate.allows() {
            return Err(OverLimit::TenantRate(limits.requests_per_second));
        }
        self.check_buffers()
    }

    /// Takes a permit to run a step, waiting briefly in the tenant's queue if none is free.
    pub async fn call_permit(&self) -> Result<Permit, OverLimit> {
        let free = self.limiters.load().calls.try_acquire();
        match free {
            Some(permit) => Ok(permit),
            // Boxed, so that the calls that need not wait carry no room for a timer.
            None => Box::pin(self.wait_for_call_permit()).await,
        }
    }

    async fn wait_for_call_permit(&self) -> Result<Permit, OverLimit> {
        let limiters = self.limiters.load_full();
        let permit = limiters.calls.acquire(CALL_QUEUE_TIMEOUT).await;
        permit.ok_or(OverLimit::Calls {
            in_flight: limiters.limits.calls_in_flight,
            queued: limiters.limits.queued_calls,
        })
    }

    pub fn stream_permit(&self, principal: &Principal) -> Result<StreamPermit, OverLimit> {
        let limits = &self.limiters.load().limits;
        let of_tenant = self
            .streams
            .try_reserve(1)
            .ok_or(OverLimit::TenantStreams(limits.streams))?;
        let of_principal = self
            .principal_streams
            .try_open(&principal.id, limits.streams_per_principal)
            .ok_or(OverLimit::PrincipalStreams(limits.streams_per_principal))?;
        Ok(StreamPermit {
            _of_principal: of_principal,
            _of_tenant: of_tenant,
            _of_node: self.pools.streams.force_reserve(1),
        })
    }

    /// Takes the tenant's permit before the node's, so that its backlog cannot hold the node's.
    pub async fn upload_permit(&self) -> Result<UploadPermit, OverLimit> {
        let of_tenant = self.download_permit().await?;
        let of_node = self.pools.uploads.acquire(UPLOAD_QUEUE_TIMEOUT).await;
        Ok(UploadPermit {
            _of_tenant: of_tenant,
            _of_node: of_node.ok_or(OverLimit::UploadQueue)?,
        })
    }

    /// Reading a component back takes one of the tenant's upload permits, and none of the node's.
    pub async fn download_permit(&self) -> Result<Permit, OverLimit> {
        let limiters = self.limiters.load_full();
        let permit = limiters.uploads.acquire(UPLOAD_QUEUE_TIMEOUT).await;
        permit.ok_or(OverLimit::UploadQueue)
    }
}

/// The store.
impl TenantHandle {
    /// Waits for one of the tenant's store permits, since all tenants share the store's queues.
    pub async fn store(&self) -> Result<StorePermit<'_>, OverLimit> {
        let limiters = self.limiters.load_full();
        let permit = Box::pin(limiters.store.acquire(STORE_QUEUE_TIMEOUT)).await;
        Ok(StorePermit {
            store: &self.store,
            _permit: permit.ok_or(OverLimit::StoreQueue)?,
        })
    }

    /// The store for work that was admitted in another way: a running step, an open stream or an
    /// administrator's request. The layering test lists the files that may call this.
    pub fn store_without_permit(&self) -> &TenantStore {
        &self.store
    }
}

/// Threads.
impl TenantHandle {
    /// Runs a step of a plugin, and charges the tenant for its time.
    pub fn run_step<F>(
        &self,
        history: &RunHistory,
        step: Pin<Box<F>>,
    ) -> impl Future<Output = Timed<F::Output>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        run_metered(&self.pools.compute, &self.cpu, history, step)
    }

    /// Runs `job` on this thread if `work` is light, and in the tenant's turn on a compute thread
    /// if it is not.
    pub async fn run<T: Send + 'static>(
        &self,
        work: Work<'_>,
        job: impl Future<Output = T> + Send + 'static,
    ) -> T {
        if leaves_worker(work) {
            Box::pin(self.pools.compute.run(&self.cpu, job)).await
        } else {
            job.await
        }
    }

    pub fn compilers(&self) -> &TenantCompilers {
        &self.compilers
    }

    /// Runs a long job that cannot yield on a background thread.
    pub async fn in_background<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, BackgroundError> {
        self.pools.background.run(job).await
    }

    /// Runs a check of the tenant's manifests on a background thread, one at a time. A check goes
    /// on after its client has left, so the job holds the lock, and not this future.
    pub async fn check_manifests<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, BackgroundError> {
        let lock = self.manifest_check.clone().lock_owned().await;
        self.in_background(move || {
            let _lock = lock;
            job()
        })
        .await
    }
}

/// Instances and buffers.
impl TenantHandle {
    /// Returns `None` if the node's instance pool is full.
    pub fn instance_slot(&self) -> Option<Reservation> {
        self.pools.instances.try_reserve(1)
    }

    /// An empty reservation, which an instance grows along with its memory.
    pub fn instance_memory(&self) -> Reservation {
        self.memory.force_reserve(0)
    }

    pub fn memory_limit(&self) -> usize {
        self.memory.limit()
    }

    /// Counts bytes that are already held for the tenant's clients, even past its limit.
    /// Growing the reservation is subject to the limit.
    pub fn reserve_buffer(&self, bytes: usize) -> Reservation {
        self.buffers.force_reserve(bytes)
    }

    /// Counts an answer against the tenant's buffers until the socket has taken it.
    pub fn count_until_sent(&self, bytes: Vec<u8>) -> Bytes {
        let reservation = self.reserve_buffer(bytes.len());
        Bytes::from_owner(CountedBytes {
            bytes,
            _reservation: reservation,
        })
    }

    /// Refuses more work while the tenant's clients are not reading what they asked for.
    pub fn check_buffers(&self) -> Result<(), OverLimit> {
        if self.buffers.used() > self.buffers.limit() {
            return Err(OverLimit::UnreadAnswers);
        }
        Ok(())
    }
}
