//! Lower-priority threads for calls that run long, shared between tenants by weight.
//!
//! Some turns are long, since copying or parsing a large document cannot yield, and very many tenants
//! leave each a very small share. So there is a second set of threads, of higher priority. They run
//! only the short jobs of tenants who have used little lately.

use std::{
    collections::{HashMap, VecDeque},
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{
            AtomicU64, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::{Context, Poll, Wake, Waker},
    time::Instant,
};

use futures_util::future::BoxFuture;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::{
    account::CpuAccount,
    threads::{COMPUTE_NICENESS, SHORT_WORK_NICENESS, STACK_BYTES, set_niceness, start_runtime},
};
use crate::telemetry::{Family, Metrics, QueueMeter};

/// A tenant that has been idle can be this far behind the others. It then goes first for that long,
/// and not just for one turn.
const CREDIT_NANOS: u64 = 40_000_000;
/// A tenant uses little while it keeps to this part of a thread, with `CREDIT_NANOS` as its burst.
const EXPRESS_DIVISOR: u64 = 10;
/// A job keeps the head of its tenant's queue for this long. Taking turns between many short calls
/// would finish them all late, each with its instance and its cache lost.
const HEAD_START_NANOS: u64 = 20_000_000;

#[derive(Clone)]
pub struct ComputePool(Arc<Shared>);

struct Shared {
    runnable: Mutex<RunQueues>,
    work_arrived: Condvar,
    express_work_arrived: Condvar,
    started: Instant,
    busy_nanos: AtomicU64,
    meter: QueueMeter,
}

#[derive(Default)]
struct RunQueues {
    by_tenant: HashMap<i64, VecDeque<QueuedJob>>,
    /// The virtual time of the latest turn. A tenant that was idle starts near it, so it cannot save
    /// up more than its credit.
    clock: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Ordinary,
    Express,
}

struct QueuedJob {
    since: Instant,
    job: Arc<Job>,
}

struct Job {
    work: Mutex<Option<BoxFuture<'static, ()>>>,
    /// Wake-ups since its last turn began, counting the one that queued it. While this is not
    /// zero the job is queued or running, so no second thread can wait for it.
    wakes: AtomicUsize,
    spent_nanos: AtomicU64,
    account: Arc<CpuAccount>,
    pool: Arc<Shared>,
}

impl ComputePool {
    /// The queue never refuses: each job belongs to a request or a step, and those are bounded.
    /// `capacity` is what it reports, the number of steps that can run at once.
    pub fn start(threads: usize, capacity: usize, metrics: &Metrics) -> io::Result<Self> {
        let meter = metrics.queue("compute", capacity);
        let pool = Arc::new(Shared {
            runnable: Mutex::new(RunQueues {
                clock: CREDIT_NANOS,
                ..RunQueues::default()
            }),
            work_arrived: Condvar::new(),
            express_work_arrived: Condvar::new(),
            started: Instant::now(),
            busy_nanos: 0.into(),
            meter,
        });
        // The timers and connections that tenants' work starts must not load the control threads.
        let runtime = start_runtime("berth-tenant-io", SHORT_WORK_NICENESS)?;
        let lanes = [
            (Lane::Ordinary, "compute", COMPUTE_NICENESS),
            (Lane::Express, "express", SHORT_WORK_NICENESS),
        ];
        let all = (0..threads).flat_map(|index| lanes.map(|lane| (index, lane)));
        for (index, (lane, name, niceness)) in all {
            let pool = pool.clone();
            let runtime = runtime.clone();
            std::thread::Builder::new()
                .name(format!("berth-{name}-{index}"))
                .stack_size(STACK_BYTES)
                .spawn(move || {
                    set_niceness(None, niceness);
                    let _entered = runtime.enter();
                    loop {
                        pool.take_turn(lane);
                    }
                })?;
        }
        let sampled = pool.clone();
        metrics.sample(move || {
            let busy = Family::counter(
                "berth_compute_busy_seconds_total",
                "Time that the compute threads spent on calls.",
            );
            let count = Family::gauge("berth_compute_threads", "Threads for calls that run long.");
            vec![
                busy.with(sampled.busy_nanos.load(Relaxed) as f64 / 1e9),
                count.with(threads as f64),
            ]
        });
        Ok(Self(pool))
    }

    /// Each poll of `work` is one turn. Dropping the returned future drops the work.
    pub async fn run<T: Send + 'static>(
        &self,
        account: &Arc<CpuAccount>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let (mut sender, receiver) = oneshot::channel();
        let work = Box::pin(async move {
            tokio::select! {
                biased;
                () = sender.closed() => {}
                output = work => drop(sender.send(output)),
            }
        });
        let job = Job {
            work: Mutex::new(Some(work)),
            wakes: 0.into(),
            spent_nanos: 0.into(),
            account: account.clone(),
            pool: self.0.clone(),
        };
        Arc::new(job).wake();
        receiver.await.expect("the work does not panic")
    }
}

impl Shared {
    fn now_nanos(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    fn take_turn(&self, lane: Lane) {
        let job = self.next(lane);
        let wakes = job.wakes.load(SeqCst);
        let started = Instant::now();
        let waker = Waker::from(job.clone());
        let mut slot = job.work.lock();
        let poll = || {
            slot.as_mut()
                .map(|work| work.as_mut().poll(&mut Context::from_waker(&waker)))
        };
        let unfinished = matches!(
            catch_unwind(AssertUnwindSafe(poll)),
            Ok(Some(Poll::Pending))
        );
        if !unfinished {
            *slot = None;
        }
        drop(slot);
        let nanos = started.elapsed().as_nanos() as u64;
        self.busy_nanos.fetch_add(nanos, Relaxed);
        job.account.advance_virtual_time(nanos);
        let debt = &job.account.repaid_at_nanos;
        debt.fetch_max(self.now_nanos(), Relaxed);
        debt.fetch_add(
            nanos * EXPRESS_DIVISOR / u64::from(job.account.tenant.weight()),
            Relaxed,
        );
        let is_young = job.spent_nanos.fetch_add(nanos, Relaxed) < HEAD_START_NANOS;
        if unfinished && job.wakes.fetch_sub(wakes, SeqCst) > wakes {
            self.enqueue(job, is_young);
        }
    }

    fn next(&self, lane: Lane) -> Arc<Job> {
        let mut runnable = self.runnable.lock();
        loop {
            let heads = runnable
                .by_tenant
                .iter()
                .map(|(tenant, jobs)| (&jobs[0].job, *tenant));
            let now = self.now_nanos();
            let first = match lane {
                Lane::Ordinary => heads
                    .min_by_key(|(job, tenant)| (job.account.virtual_nanos.load(Relaxed), *tenant)),
                Lane::Express => heads
                    .filter(|(job, _)| job.is_express(now))
                    .min_by_key(|(job, _)| job.account.repaid_at_nanos.load(Relaxed)),
            };
            let Some((job, tenant)) = first else {
                match lane {
                    Lane::Ordinary => self.work_arrived.wait(&mut runnable),
                    Lane::Express => self.express_work_arrived.wait(&mut runnable),
                }
                continue;
            };
            if lane == Lane::Ordinary {
                runnable.clock = runnable.clock.max(job.account.virtual_nanos.load(Relaxed));
            }
            let jobs = runnable
                .by_tenant
                .get_mut(&tenant)
                .expect("it was just found");
            let QueuedJob { since, job } = jobs.pop_front().expect("a listed tenant has a job");
            if jobs.is_empty() {
                runnable.by_tenant.remove(&tenant);
            }
            self.meter.left(since);
            return job;
        }
    }

    fn enqueue(&self, job: Arc<Job>, at_head: bool) {
        let mut runnable = self.runnable.lock();
        let earliest = runnable.clock - CREDIT_NANOS;
        job.account.virtual_nanos.fetch_max(earliest, Relaxed);
        let is_express = job.is_express(self.now_nanos());
        let queue = runnable.by_tenant.entry(job.account.tenant.id).or_default();
        // A short job goes ahead of the tenant's long ones, which would hide it from the express
        // threads.
        let is_young = |job: &Job| job.spent_nanos.load(Relaxed) < HEAD_START_NANOS;
        let position = match (at_head, is_express) {
            (true, _) => 0,
            (false, true) => queue
                .iter()
                .rposition(|queued| is_young(&queued.job))
                .map_or(0, |last| last + 1),
            (false, false) => queue.len(),
        };
        queue.insert(
            position,
            QueuedJob {
                since: self.meter.entered(),
                job,
            },
        );
        drop(runnable);
        // An ordinary thread is woken too, since another job may be ahead of this one.
        if is_express {
            self.express_work_arrived.notify_one();
        }
        self.work_arrived.notify_one();
    }
}

impl Job {
    fn is_express(&self, now_nanos: u64) -> bool {
        let repaid_at = self.account.repaid_at_nanos.load(Relaxed);
        self.spent_nanos.load(Relaxed) < HEAD_START_NANOS
            && repaid_at < now_nanos + CREDIT_NANOS * EXPRESS_DIVISOR
    }
}

impl Wake for Job {
    fn wake(self: Arc<Self>) {
        if self.wakes.fetch_add(1, SeqCst) == 0 {
            self.pool.clone().enqueue(self, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::budget::Party;

    fn idle_job(pool: &Arc<Shared>, account: &Arc<CpuAccount>) -> Arc<Job> {
        Arc::new(Job {
            work: Mutex::default(),
            wakes: 0.into(),
            spent_nanos: 0.into(),
            account: account.clone(),
            pool: pool.clone(),
        })
    }

    /// Drives the queues by hand, with turns of a fixed length, so that no clock is involved.
    #[tokio::test]
    async fn turns_follow_weight_and_not_the_number_of_jobs() {
        let ComputePool(pool) = ComputePool::start(0, 1, &Metrics::default()).unwrap();
        let [crowd, heavy] = [0, 1].map(|id| CpuAccount::new(Party::new(id, "")));
        heavy.tenant.set_weight(3);
        for account in [&crowd; 16].into_iter().chain([&heavy]) {
            pool.enqueue(idle_job(&pool, account), false);
        }
        let mut turns = [0; 2];
        for _ in 0..400 {
            let job = pool.next(Lane::Ordinary);
            turns[job.account.tenant.id as usize] += 1;
            job.account.advance_virtual_time(3000);
            pool.enqueue(job, false);
        }
        assert_eq!(turns, [100, 300]);
    }

    #[tokio::test]
    async fn a_tenant_that_was_idle_goes_first_until_its_credit_is_used() {
        let ComputePool(pool) = ComputePool::start(0, 1, &Metrics::default()).unwrap();
        let enqueue =
            |id| pool.enqueue(idle_job(&pool, &CpuAccount::new(Party::new(id, ""))), false);
        let take_turn = || {
            let job = pool.next(Lane::Ordinary);
            job.account.advance_virtual_time(1_000_000);
            pool.enqueue(job.clone(), false);
            job.account.tenant.id
        };
        (1..=4).for_each(enqueue);
        (0..1000).for_each(|_| _ = take_turn());
        enqueue(0);
        let in_a_row = std::iter::repeat_with(take_turn)
            .take_while(|id| *id == 0)
            .count();
        assert!((40..=42).contains(&in_a_row), "{in_a_row}");
    }
}
