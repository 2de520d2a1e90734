//! Decides whether a piece of work stays on its I/O worker or goes to a compute thread.
//!
//! While a worker is busy, all its connections wait. But a move to another thread costs more than a
//! small call does, so only work that would take long is moved.

use std::{
    cell::RefCell,
    sync::atomic::{AtomicU8, Ordering::Relaxed},
    time::{Duration, Instant},
};

use super::account::CpuAccount;

/// How long a step may run on a worker. It is timed, and not counted in ticks of the epoch, since
/// the first tick may come at once.
const TIME_SLICE: Duration = Duration::from_micros(750);
/// From this length on, the move to a compute thread is a small part of a step's cost.
const LONG_RUN: Duration = Duration::from_micros(400);
/// While tenants share a worker, each may have `TIME_SLICE` times its weight of every window.
const WINDOW: Duration = Duration::from_millis(4);
/// A worker counts as shared for this long after it has gone from one tenant to another.
const SHARED_FOR: Duration = Duration::from_secs(1);

/// What a small request costs a worker beside its step. Its body adds a nanosecond for each byte.
const REQUEST_TIME: Duration = Duration::from_micros(8);

/// Something that is about to be done for a tenant, with what predicts its cost.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// Copying text into an answer.
    CopyText { bytes: usize },
    /// Reading through JSON without building its values.
    ScanJson { bytes: usize },
    /// Building every value of a JSON document.
    BuildValues { bytes: usize },
    /// Writing as JSON a function's result, which took this long to produce.
    WriteValues { produced_in: Duration },
    /// Work whose size is not known in advance, such as compiling a schema.
    Unbounded,
    /// Starting a step of a plugin.
    StartStep {
        history: &'a RunHistory,
        account: &'a CpuAccount,
    },
    /// Going on with a step that has yielded.
    ResumeStep { spent: Duration },
}

/// The one function that decides whether work leaves the I/O worker.
#[inline]
pub fn leaves_worker(work: Work) -> bool {
    match work {
        Work::CopyText { bytes } => bytes > 1 << 20,
        Work::ScanJson { bytes } => bytes > 128 << 10,
        Work::BuildValues { bytes } => bytes > 16 << 10,
        Work::WriteValues { produced_in } => produced_in.as_micros() > 200,
        Work::Unbounded => true,
        Work::StartStep { history, account } => {
            history.is_known_long()
                || WORKER_USAGE.with_borrow(|usage| usage.is_over_share(account))
        }
        Work::ResumeStep { spent } => spent >= TIME_SLICE,
    }
}

/// How many of a tool's latest runs in a row were long.
#[derive(Default)]
pub struct RunHistory(AtomicU8);

impl RunHistory {
    /// One long run may only mean that the thread was descheduled.
    const KNOWN_LONG: u8 = 2;

    pub(super) fn record(&self, spent: Duration) {
        let before = self.0.load(Relaxed);
        let after = if spent >= LONG_RUN {
            (before + 1).min(Self::KNOWN_LONG)
        } else {
            0
        };
        if after != before {
            self.0.store(after, Relaxed);
        }
    }

    fn is_known_long(&self) -> bool {
        self.0.load(Relaxed) >= Self::KNOWN_LONG
    }
}

thread_local! {
    static WORKER_USAGE: RefCell<WorkerUsage> = RefCell::new(WorkerUsage::new());
}

/// Records that a tenant has had `time` of this thread's worker, ending at `now`.
pub(super) fn charge_worker(tenant_id: i64, time: Duration, now: Instant) {
    WORKER_USAGE.with_borrow_mut(|usage| usage.charge(tenant_id, time, now));
}

/// Charges a tenant for reading and answering a request, and returns whether it is then over its
/// share of this worker. The time is an estimate, since most of it is spent within hyper.
pub fn charge_request(account: &CpuAccount, body_bytes: usize) -> bool {
    let time = REQUEST_TIME + Duration::from_nanos(body_bytes as u64).min(TIME_SLICE);
    WORKER_USAGE.with_borrow_mut(|usage| {
        usage.charge(account.tenant.id, time, Instant::now());
        usage.is_over_share(account)
    })
}

/// Whether more than one tenant has used this thread's worker lately.
pub fn is_worker_shared() -> bool {
    WORKER_USAGE.with_borrow(|usage| Instant::now() < usage.shared_until)
}

/// Which tenants have used this worker in the current window.
struct WorkerUsage {
    window_start: Instant,
    tenants: Vec<TenantTime>,
    last_tenant_id: Option<i64>,
    shared_until: Instant,
}

struct TenantTime {
    tenant_id: i64,
    spent: Duration,
}

impl WorkerUsage {
    fn new() -> Self {
        Self {
            window_start: Instant::now(),
            tenants: Vec::new(),
            last_tenant_id: None,
            shared_until: Instant::now(),
        }
    }

    fn charge(&mut self, tenant_id: i64, time: Duration, now: Instant) {
        if now > self.window_start + WINDOW {
            self.window_start = now;
            self.tenants.clear();
        }
        let previous = self.last_tenant_id.replace(tenant_id);
        if previous.is_some_and(|previous| previous != tenant_id) {
            self.shared_until = now + SHARED_FOR;
        }
        match self
            .tenants
            .iter_mut()
            .find(|tenant| tenant.tenant_id == tenant_id)
        {
            Some(tenant) => tenant.spent += time,
            None => self.tenants.push(TenantTime {
                tenant_id,
                spent: time,
            }),
        }
    }

    fn is_over_share(&self, account: &CpuAccount) -> bool {
        let share = (TIME_SLICE * account.tenant.weight()).min(WINDOW / 2);
        let is_over =
            |tenant: &TenantTime| tenant.tenant_id == account.tenant.id && tenant.spent > share;
        self.tenants.iter().any(is_over)
            && Instant::now() < self.shared_until.min(self.window_start + WINDOW)
    }
}
