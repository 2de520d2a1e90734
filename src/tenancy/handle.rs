//! One tenant's way to the store, the threads, the instances and the buffers of this node.

use std::{
    pin::Pin,
    sync::{Arc, OnceLock},
    time::Duration,
};

use arc_swap::ArcSwap;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    limiters::Limiters,
    limits::Limits,
    limits::{MAX_OUTGOING_REQUESTS, UNCOUNTED_BYTES},
    permits::{KeptResponsePermit, PrincipalStreams, SlicesPermit, StreamPermit},
    pools::{SharedPools, Shares},
    upstreams::{Upstream, UpstreamPermit},
};
use crate::{
    access::Principal,
    budget::{Budget, Holding, KeyedShares, Party, Share, Standing},
    protocol::OverLimit,
    scheduler::{
        BackgroundError, CallTime, CpuAccount, Pacer, Permit, QueuedSemaphore, Quota, Reservation,
        RunHistory, Sliced, TenantCompilers, Timed, Work, charge_request, leaves_worker,
        run_metered, run_on_compute,
    },
    store::TenantStore,
};

/// After a longer wait, an answer would come too late to be of use to most callers.
const CALL_QUEUE_TIMEOUT: Duration = Duration::from_secs(2);
const UPLOAD_QUEUE_TIMEOUT: Duration = Duration::from_secs(300);
const QUEUED_UPLOADS: usize = 32;
/// Of a tenant that is over its share of a worker, this many small requests go on between two looks
/// at the other connections.
const REQUESTS_PER_TURN: usize = 8;
/// Each has a thread.
const SLICED_JOBS: usize = 4;
const TOKEN_REQUESTS: usize = 32;
/// Each is one of the tenant's outgoing requests, for as long as a user takes to answer.
const KEPT_RESPONSES: u64 = 96;
const KEPT_RESPONSES_PER_CALLER: u64 = 32;

/// A tenant has one handle on a node. It outlives the tenant's snapshots, so that a change of
/// settings forgets nothing that is in use.
pub struct TenantHandle {
    pools: Arc<SharedPools>,
    store: TenantStore,
    reserved_store: TenantStore,
    cpu: Arc<CpuAccount>,
    /// These two are made on first use, so that idle tenants stay small.
    shares: OnceLock<Box<Shares>>,
    buffers: OnceLock<Box<KeyedShares>>,
    /// Bytes of linear memory in the tenant's instances, idle ones too.
    instance_memory: Arc<Quota>,
    calls: QueuedSemaphore,
    /// Those of its calls that are passed on to upstreams.
    upstream_calls: Arc<Quota>,
    uploads: QueuedSemaphore,
    request_turns: Semaphore,
    sliced_jobs: Arc<Semaphore>,
    token_requests: Semaphore,
    streams: Arc<Quota>,
    principal_streams: Arc<PrincipalStreams>,
    limiters: ArcSwap<Limiters>,
    /// Held while one of its manifests is checked.
    manifest_check: Arc<tokio::sync::Mutex<()>>,
}

/// What a tenant is using of this node.
#[derive(Clone, Default)]
pub struct TenantUsage {
    pub cpu_time: Duration,
    pub store_time: Duration,
    pub calls_in_flight: usize,
    pub calls_queued: usize,
    /// Of its instances, as `memory_bytes` counts it.
    pub memory_bytes: usize,
    pub streams: usize,
    /// The largest part that it has of one of the node's budgets.
    pub largest_fraction: f64,
}

impl TenantHandle {
    pub fn new(pools: &Arc<SharedPools>, tenant: Arc<Party>, limits: &Limits) -> Arc<Self> {
        let handle = Self {
            pools: pools.clone(),
            store: pools.store.for_tenant(&tenant),
            reserved_store: pools.store.for_tenant(&tenant),
            cpu: CpuAccount::new(tenant),
            shares: OnceLock::new(),
            buffers: OnceLock::new(),
            instance_memory: Arc::default(),
            calls: QueuedSemaphore::new(0, pools.metrics.queue("admission", 0)),
            upstream_calls: Arc::default(),
            uploads: QueuedSemaphore::new(0, pools.metrics.queue("tenant-upload", QUEUED_UPLOADS)),
            request_turns: Semaphore::new(REQUESTS_PER_TURN),
            sliced_jobs: Arc::new(Semaphore::new(SLICED_JOBS)),
            token_requests: Semaphore::new(TOKEN_REQUESTS),
            streams: Arc::default(),
            principal_streams: Arc::default(),
            limiters: ArcSwap::from_pointee(Limiters::new(limits)),
            manifest_check: Arc::default(),
        };
        handle.set_limits(limits);
        Arc::new(handle)
    }

    pub fn tenant_id(&self) -> i64 {
        self.cpu.tenant.id
    }

    pub fn tenant_name(&self) -> &str {
        self.cpu.tenant.name()
    }

    pub fn mark_deleted(&self) {
        self.cpu.tenant.mark_deleted();
    }

    pub fn set_limits(&self, limits: &Limits) {
        self.cpu.tenant.set_weight(limits.weight as u32);
        self.instance_memory.set_limit(limits.memory_bytes as usize);
        if let Some(buffers) = self.buffers.get() {
            buffers.budget.set_capacity(self.buffer_capacity());
        }
        self.calls.resize(limits.calls_in_flight as usize);
        self.calls.queue.resize(limits.queued_calls as usize);
        self.upstream_calls
            .set_limit(MAX_OUTGOING_REQUESTS.min(limits.calls_in_flight as usize));
        self.uploads.resize(limits.compilations as usize);
        self.streams.set_limit(limits.streams as usize);
        // After a restart, all of a tenant's streams may ask for the store at once.
        let store_queue = limits.calls_in_flight + limits.queued_calls + limits.streams;
        self.store.set_queue_limit(store_queue as usize);
        if self.limiters.load().limits != *limits {
            self.limiters.store(Arc::new(Limiters::new(limits)));
        }
    }

    pub fn usage(&self) -> TenantUsage {
        TenantUsage {
            cpu_time: self.cpu.cpu_time(),
            store_time: self.store.time_spent() + self.reserved_store.time_spent(),
            calls_in_flight: self.calls.in_use(),
            calls_queued: self.calls.queue.waiting(),
            memory_bytes: self.instance_memory.used(),
            streams: self.streams.used(),
            largest_fraction: self
                .shares
                .get()
                .map_or(0.0, |shares| shares.largest_fraction()),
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
        self.check_buffers(principal)
    }

    /// Lets other tenants' requests go first, if this one has had its share of the worker.
    pub async fn take_turn(&self, body_bytes: usize) {
        if charge_request(&self.cpu, body_bytes) {
            Box::pin(self.let_others_pass(body_bytes)).await;
        }
    }

    /// Call this between two pieces of a large body. A tenant's large bodies are so read one piece at
    /// a time, however many there are.
    pub async fn take_turn_to_read(&self, piece_bytes: usize) {
        charge_request(&self.cpu, piece_bytes);
        self.let_others_pass(piece_bytes).await;
    }

    async fn let_others_pass(&self, bytes: usize) {
        let requests = REQUESTS_PER_TURN.min(1 + bytes / UNCOUNTED_BYTES);
        let _turn = self.request_turns.acquire_many(requests as u32).await;
        tokio::task::yield_now().await;
    }

    /// Takes a permit to run a step, waiting briefly in the tenant's queue if none is free.
    pub async fn call_permit(&self) -> Result<Permit, OverLimit> {
        let free = self.calls.try_acquire();
        match free {
            Some(permit) => Ok(permit),
            // Boxed, so that the calls that need not wait carry no room for a timer.
            None => Box::pin(self.wait_for_call_permit()).await,
        }
    }

    async fn wait_for_call_permit(&self) -> Result<Permit, OverLimit> {
        let permit = self.calls.acquire(CALL_QUEUE_TIMEOUT).await;
        let limiters = self.limiters.load();
        permit.ok_or(OverLimit::Calls {
            in_flight: limiters.limits.calls_in_flight,
            queued: limiters.limits.queued_calls,
        })
    }

    /// Take it before the call permit.
    pub async fn upstream_permit(
        &self,
        upstream: &Arc<Upstream>,
    ) -> Result<UpstreamPermit, OverLimit> {
        if let Some(permit) = upstream.try_enter(&self.upstream_calls) {
            return Ok(permit);
        }
        let queue_length = self.limiters.load().limits.queued_calls as usize;
        let entering = upstream.enter(&self.upstream_calls, queue_length, CALL_QUEUE_TIMEOUT);
        Box::pin(entering).await.ok_or(OverLimit::UpstreamCalls)
    }

    pub fn kept_response_permit(&self, caller: &str) -> Result<KeptResponsePermit, OverLimit> {
        // No principal's id begins with this word.
        let open = |name: &str, limit| {
            let opened = self
                .principal_streams
                .try_open(&format!("kept {name}"), limit);
            opened.ok_or(OverLimit::OpenQuestions)
        };
        Ok(KeptResponsePermit {
            _of_caller: open(caller, KEPT_RESPONSES_PER_CALLER)?,
            _of_tenant: open("", KEPT_RESPONSES)?,
        })
    }

    pub fn standing(&self) -> Standing {
        self.cpu.tenant.standing()
    }

    /// Counts a step that ran to its end towards the tenant's standing.
    pub fn note_success(&self) {
        self.cpu.tenant.note_success();
    }

    /// After so many refusals of memory, whether to try again. It waits until then.
    pub async fn wait_to_retry(&self, refusals: u32) -> bool {
        self.cpu.tenant.wait_to_retry(refusals).await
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

    /// The right to ask a provider for a user's token. It must be awaited within a deadline.
    pub async fn token_request_permit(&self) -> SemaphorePermit<'_> {
        let permit = self.token_requests.acquire().await;
        permit.expect("it is never closed")
    }

    /// The right to send or fetch one component. It is the tenant's own, so a client that stalls
    /// holds up no other tenant.
    pub async fn transfer_permit(&self) -> Result<Permit, OverLimit> {
        let permit = self.uploads.acquire(UPLOAD_QUEUE_TIMEOUT).await;
        permit.ok_or(OverLimit::UploadQueue)
    }

    /// One of the node's places for a component that has arrived.
    pub async fn upload_place(&self) -> Result<Holding, OverLimit> {
        let queue = &self.pools.upload_queue;
        let place = queue.take(&self.shares().uploads, UPLOAD_QUEUE_TIMEOUT);
        place.await.ok_or(OverLimit::UploadQueue)
    }
}

/// The store.
impl TenantHandle {
    /// Its transactions wait in the tenant's own line, and are charged to it.
    pub fn store(&self) -> &TenantStore {
        &self.store
    }

    /// A second line, so that administrators and leases do not wait behind the tenant's clients.
    /// The layering test lists the files that may call this.
    pub fn reserved_store(&self) -> &TenantStore {
        &self.reserved_store
    }
}

/// Threads.
impl TenantHandle {
    /// Runs a step of a plugin, and charges the tenant for its time. `requester` is the tenant that
    /// the request came to.
    pub fn run_step<F>(
        &self,
        requester: &Self,
        history: &RunHistory,
        call: Arc<impl AsRef<CallTime> + Send + Sync + 'static>,
        step: Pin<Box<F>>,
    ) -> impl Future<Output = Timed<F::Output>>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let compute = &self.pools.compute;
        run_metered(compute, &self.cpu, &requester.cpu, history, call, step)
    }

    /// Runs `job` on this thread if `work` is light, and in the tenant's turn on a compute thread
    /// if it is not.
    pub async fn run<T: Send + 'static>(
        &self,
        work: Work<'_>,
        job: impl Future<Output = T> + Send + 'static,
    ) -> T {
        if leaves_worker(work) {
            Box::pin(run_on_compute(&self.pools.compute, &self.cpu, job)).await
        } else {
            job.await
        }
    }

    pub fn compilers(&self) -> &TenantCompilers {
        &self.shares().compilers
    }

    /// It must be awaited within a deadline.
    pub async fn slices_permit(&self) -> SlicesPermit {
        let permit = self.sliced_jobs.clone().acquire_owned().await;
        SlicesPermit(Arc::new(permit.expect("it is never closed")))
    }

    /// Starts a job that cannot yield but can pause. Call it on a compute thread.
    pub fn in_slices<T: Send + 'static>(
        &self,
        permit: &SlicesPermit,
        job: impl FnOnce(Pacer) -> T + Send + 'static,
    ) -> std::io::Result<Sliced<T>> {
        // An abandoned job goes on until its next pause, so its thread keeps the permit.
        let permit = permit.0.clone();
        Sliced::start(&self.cpu, move |pacer| {
            let _permit = permit;
            job(pacer)
        })
    }

    /// Runs a long job that cannot yield on a background thread.
    pub async fn in_background<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, BackgroundError> {
        self.pools.background.run(self.cpu.clone(), job).await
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

/// Budgets and memory.
impl TenantHandle {
    pub fn shares(&self) -> &Shares {
        self.shares
            .get_or_init(|| Box::new(self.pools.shares(&self.cpu)))
    }

    /// Its share of the node's memory, in bytes.
    pub fn memory(&self) -> &Arc<Share> {
        &self.shares().memory
    }

    /// An empty part of `memory_bytes`, which an instance grows along with its memory.
    pub fn instance_memory(&self) -> Reservation {
        self.instance_memory.force_reserve(0)
    }

    /// An empty count of memory that a compiler process has, and the daemon's own does not show.
    pub fn compiler_memory(&self) -> Reservation {
        self.pools.budgets.compiler_memory.force_reserve(0)
    }

    pub fn memory_limit(&self) -> usize {
        self.instance_memory.limit()
    }

    fn buffer_capacity(&self) -> usize {
        Budget::capacity_for(self.memory_limit() / 4)
    }

    pub(super) fn buffer_shares(&self) -> &KeyedShares {
        self.buffers.get_or_init(|| {
            let meter = self.pools.buffer_meter.clone();
            let budget = Budget::new("buffers", self.buffer_capacity(), meter);
            Box::new(KeyedShares::new(budget))
        })
    }

    /// Refuses more work to a principal that is not reading what it asked for, once the tenant's
    /// buffers are full.
    pub fn check_buffers(&self, principal: &Principal) -> Result<(), OverLimit> {
        let full = self.buffers.get().filter(|all| all.budget.is_contended());
        match full.and_then(|all| all.find(&principal.id)) {
            Some(own) if own.try_take(0).is_err() => Err(OverLimit::UnreadAnswers),
            _ => Ok(()),
        }
    }
}
