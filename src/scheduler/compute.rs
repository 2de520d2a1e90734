//! Lower-priority threads for calls that run long, shared between tenants by weight.

use std::{
    collections::VecDeque,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicU64, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::{Context, Poll, Wake, Waker},
    time::Instant,
};

use futures_util::future::BoxFuture;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;

use super::{
    account::CpuAccount,
    run_queues::{Lane, Queued, RunQueues, charge_turn},
    sliced::take_lent_time,
    threads::{
        COMPUTE_NICENESS, SHORT_WORK_NICENESS, STACK_BYTES, set_niceness, start_runtime,
        thread_cpu_time,
    },
};
use crate::{
    budget::is_revoking,
    telemetry::{Family, Metrics, QueueMeter},
    vital,
};

#[derive(Clone)]
pub struct ComputePool(Arc<Shared>);

struct Shared {
    runnable: Mutex<Runnable>,
    work_arrived: Condvar,
    express_work_arrived: Condvar,
    busy_nanos: AtomicU64,
    meter: QueueMeter,
}

struct Runnable {
    queues: RunQueues<Arc<Job>>,
    /// Jobs that will end at their next turn, and give back what they hold. Each gets that turn at
    /// once, and may be in `queues` as well.
    ending: VecDeque<Arc<Job>>,
}

struct Job {
    work: Mutex<Option<BoxFuture<'static, ()>>>,
    /// Wake-ups since its last turn began, counting the one that queued it. While this is not
    /// zero the job is queued or running.
    wakes: AtomicUsize,
    /// Whether it is owed a last turn.
    is_ending: AtomicBool,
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
            runnable: Mutex::new(Runnable {
                queues: RunQueues::new(),
                ending: VecDeque::new(),
            }),
            work_arrived: Condvar::new(),
            express_work_arrived: Condvar::new(),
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
                .spawn(vital::thread("a compute thread", move || {
                    set_niceness(None, niceness);
                    let _entered = runtime.enter();
                    loop {
                        pool.take_turn(lane);
                    }
                }))?;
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
        let job = Arc::new(Job {
            work: Mutex::new(Some(work)),
            wakes: 0.into(),
            is_ending: false.into(),
            spent_nanos: 0.into(),
            account: account.clone(),
            pool: self.0.clone(),
        });
        job.wake_by_ref();
        let mut abandoned = EndOnDrop {
            receiver,
            job: Some(job),
        };
        let output = (&mut abandoned.receiver).await;
        abandoned.job = None;
        output.expect("the work does not panic")
    }
}

struct EndOnDrop<T> {
    receiver: oneshot::Receiver<T>,
    job: Option<Arc<Job>>,
}

impl<T> Drop for EndOnDrop<T> {
    fn drop(&mut self) {
        if let Some(job) = self.job.take() {
            self.receiver.close();
            job.pool.clone().hurry(job);
        }
    }
}

enum Turn {
    Queued(Arc<Job>),
    Last(Arc<Job>),
}

impl Shared {
    fn take_turn(&self, lane: Lane) {
        match self.next(lane) {
            Turn::Last(job) => {
                // If it is in a turn, which may be long, that turn's thread queues it again.
                if let Some(work) = job.work.try_lock()
                    && !self.poll(&job, work, lane)
                {
                    self.dequeue(&job);
                }
            }
            Turn::Queued(job) => {
                let wakes = job.wakes.load(SeqCst);
                let is_unfinished = self.poll(&job, job.work.lock(), lane);
                if is_unfinished && job.wakes.fetch_sub(wakes, SeqCst) > wakes {
                    self.enqueue(job, true);
                }
            }
        }
    }

    /// Charges the job's tenant for the time. Returns whether there is more to do.
    fn poll(
        &self,
        job: &Arc<Job>,
        mut slot: MutexGuard<Option<BoxFuture<'static, ()>>>,
        lane: Lane,
    ) -> bool {
        job.is_ending.store(false, SeqCst);
        let started = Instant::now();
        let cpu_before = thread_cpu_time();
        let waker = Waker::from(job.clone());
        let poll = || {
            slot.as_mut()
                .map(|work| work.as_mut().poll(&mut Context::from_waker(&waker)))
        };
        let is_unfinished = matches!(
            catch_unwind(AssertUnwindSafe(poll)),
            Ok(Some(Poll::Pending))
        );
        if !is_unfinished {
            *slot = None;
        }
        drop(slot);
        self.busy_nanos
            .fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        // On a busy machine, most of a turn can be time in which the thread had no core.
        let time = thread_cpu_time() - cpu_before + take_lent_time();
        job.spent_nanos.fetch_add(time.as_nanos() as u64, Relaxed);
        charge_turn(&job.account, lane, time);
        if is_unfinished && job.is_ending.load(SeqCst) {
            self.hurry(job.clone());
        }
        is_unfinished
    }

    fn next(&self, lane: Lane) -> Turn {
        let mut runnable = self.runnable.lock();
        loop {
            if lane == Lane::Ordinary
                && let Some(job) = runnable.ending.pop_front()
            {
                return Turn::Last(job);
            }
            if let Some(queued) = runnable.queues.pop(lane) {
                self.meter.left(queued.since);
                return Turn::Queued(queued.job);
            }
            match lane {
                Lane::Ordinary => self.work_arrived.wait(&mut runnable),
                Lane::Express => self.express_work_arrived.wait(&mut runnable),
            }
        }
    }

    fn enqueue(&self, job: Arc<Job>, is_resumed: bool) {
        let queued = Queued {
            account: job.account.clone(),
            spent_nanos: job.spent_nanos.load(Relaxed),
            since: self.meter.entered(),
            job,
        };
        let is_express = self.runnable.lock().queues.push(queued, is_resumed);
        // An ordinary thread is woken too, since another job may be ahead of this one.
        if is_express {
            self.express_work_arrived.notify_one();
        }
        self.work_arrived.notify_one();
    }

    /// For a job that has ended out of turn. A tenant that seldom has one would pile them up.
    fn dequeue(&self, job: &Arc<Job>) {
        let is_this = |queued: &Queued<Arc<Job>>| Arc::ptr_eq(&queued.job, job);
        let tenant_id = job.account.tenant.id;
        let removed = self.runnable.lock().queues.remove(tenant_id, is_this);
        if let Some(queued) = removed {
            self.meter.left(queued.since);
        }
    }

    fn hurry(&self, job: Arc<Job>) {
        job.is_ending.store(true, SeqCst);
        self.runnable.lock().ending.push_back(job);
        self.work_arrived.notify_one();
    }
}

impl Wake for Job {
    fn wake(self: Arc<Self>) {
        if is_revoking() {
            self.pool.clone().hurry(self);
        } else if self.wakes.fetch_add(1, SeqCst) == 0 {
            self.pool.clone().enqueue(self, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::budget::{Party, Revocable, Revocation};

    /// The pool has no threads, and the test gives the turns.
    #[tokio::test]
    async fn a_revoked_or_abandoned_job_ends_ahead_of_all_that_wait() {
        let pool = ComputePool::start(0, 1, &Metrics::default()).unwrap();
        let account = CpuAccount::new(Party::new(1, ""));
        let start = |revocation: &Arc<Revocation>| {
            let revocation = revocation.clone();
            let mut running =
                Box::pin(pool.run(&account, async move { revocation.revoked().await }));
            assert!((&mut running).now_or_never().is_none());
            running
        };
        let [revoked, abandoned, other] = [(); 3].map(|()| Arc::<Revocation>::default());
        let _first = start(&revoked);
        pool.0.take_turn(Lane::Ordinary);
        let _waiting = [(); 10].map(|()| start(&other));
        drop(start(&abandoned));
        revoked.revoke("things");
        (0..2).for_each(|_| pool.0.take_turn(Lane::Ordinary));
        assert_eq!([&revoked, &abandoned].map(Arc::strong_count), [1, 1]);
        let queued = std::iter::from_fn(|| pool.0.runnable.lock().queues.pop(Lane::Ordinary));
        assert_eq!(queued.count(), 10, "those that have ended are gone");
    }
}
