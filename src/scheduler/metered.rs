//! Runs a step, charges its tenant for the time, and moves it to a compute thread when it must go.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};

use super::{
    account::CpuAccount,
    compute::ComputePool,
    placement::{RunHistory, Work, charge_worker, leaves_worker},
    workers::current_worker,
};

thread_local! {
    /// How `leave_worker_for` tells the `run_metered` that is polling it.
    static WANTS_TO_LEAVE: Cell<bool> = const { Cell::new(false) };
}

/// A step's output, and the time for which it occupied a thread.
pub struct Timed<T> {
    pub output: T,
    pub spent: Duration,
}

/// The time of all the steps of one call. It grows as they run, so an abandoned step counts too.
#[derive(Default)]
pub struct CallTime(AtomicU64);

impl CallTime {
    /// It is rounded, so that many short calls add up rightly.
    pub fn micros(&self) -> i64 {
        (self.0.load(Relaxed) as i64 + 500) / 1000
    }
}

/// A future that charges its tenant for the time that it is polled.
struct Metered<F> {
    step: Pin<Box<F>>,
    account: Arc<CpuAccount>,
    /// The tenant in whose share of a worker it runs.
    worker_tenant_id: i64,
    spent: Duration,
    call: Option<Arc<dyn AsRef<CallTime> + Send + Sync>>,
}

impl<F: Future> Future for Metered<F> {
    type Output = Timed<F::Output>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let started = Instant::now();
        let poll = self.step.as_mut().poll(context);
        let now = Instant::now();
        let elapsed = now - started;
        self.spent += elapsed;
        self.account.charge(elapsed);
        if let Some(call) = &self.call {
            let time: &CallTime = (**call).as_ref();
            time.0.fetch_add(elapsed.as_nanos() as u64, Relaxed);
        }
        if current_worker().is_some() {
            charge_worker(self.worker_tenant_id, elapsed, now);
        }
        poll.map(|output| Timed {
            output,
            spent: self.spent,
        })
    }
}

impl<F: Future> Metered<F> {
    /// Resolves to `None` once the rest of the step belongs on a compute thread.
    fn poll_on_worker(&mut self, context: &mut Context<'_>) -> Poll<Option<Timed<F::Output>>> {
        let poll = Pin::new(&mut *self).poll(context);
        let wants_to_leave = WANTS_TO_LEAVE.take();
        if poll.is_pending() && (wants_to_leave || self.has_used_its_slice()) {
            return Poll::Ready(None);
        }
        poll.map(Some)
    }

    fn has_used_its_slice(&self) -> bool {
        leaves_worker(Work::ResumeStep { spent: self.spent })
    }
}

/// Runs a step on this worker for as long as it may stay, and then on a compute thread.
/// The step is boxed so that it can change threads halfway.
///
/// Its time is charged to `account`. On the worker it is a part of its request, and so comes out of
/// the share of `requester`, who differs if the tool is mounted.
pub async fn run_metered<F>(
    compute: &ComputePool,
    account: &Arc<CpuAccount>,
    requester: &CpuAccount,
    history: &RunHistory,
    call: Arc<dyn AsRef<CallTime> + Send + Sync>,
    step: Pin<Box<F>>,
) -> Timed<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let mut step = Metered {
        step,
        call: Some(call),
        account: account.clone(),
        worker_tenant_id: requester.tenant.id,
        spent: Duration::ZERO,
    };
    let start = Work::StartStep {
        history,
        account: requester,
    };
    if current_worker().is_some()
        && !leaves_worker(start)
        && let Some(finished) = poll_fn(|context| step.poll_on_worker(context)).await
    {
        history.record(finished.spent);
        return finished;
    }
    // Recorded now as well, for the calls that start before this one ends.
    if step.has_used_its_slice() {
        history.record(step.spent);
    }
    let finished = Box::pin(compute.run(account, step)).await;
    history.record(finished.spent);
    finished
}

/// Runs a job on a compute thread, and charges its tenant for the time.
pub async fn run_on_compute<T: Send + 'static>(
    compute: &ComputePool,
    account: &Arc<CpuAccount>,
    job: impl Future<Output = T> + Send + 'static,
) -> T {
    let job = Metered {
        step: Box::pin(job),
        call: None,
        account: account.clone(),
        worker_tenant_id: account.tenant.id,
        spent: Duration::ZERO,
    };
    compute.run(account, job).await.output
}

/// Moves the current step to a compute thread if `work`, which cannot yield, is too much for a
/// worker. On a worker it must be awaited within `run_metered`; elsewhere it does nothing.
pub fn leave_worker_for(work: Work) -> impl Future<Output = ()> + use<> {
    let must_leave = leaves_worker(work);
    poll_fn(move |context| {
        if !must_leave || current_worker().is_none() {
            return Poll::Ready(());
        }
        WANTS_TO_LEAVE.set(true);
        context.waker().wake_by_ref();
        Poll::Pending
    })
}
