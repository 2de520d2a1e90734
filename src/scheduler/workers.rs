//! The I/O workers: one single-threaded runtime each.

use std::{
    cell::Cell,
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

use super::{affinity, passes, quota::Quota, threads::STACK_BYTES};
use crate::{
    telemetry::{Family, Metrics, Queue},
    vital,
};

const INBOX_CAPACITY: usize = 4096;
/// Below this many multiplexed requests a worker keeps them: a thread hop costs more than it gains.
const SPILL_AT: usize = 8;

thread_local! {
    static CURRENT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The index of the worker that this thread is, if it is one.
pub fn current_worker() -> Option<usize> {
    CURRENT.get()
}

struct Worker {
    inbox: Arc<Queue<BoxFuture<'static, ()>>>,
    runtime: Handle,
    connections: Arc<Quota>,
    /// Open requests of multiplexed connections.
    requests: Arc<Quota>,
    spilled_in: AtomicU64,
}

#[derive(Clone)]
pub struct Workers(Arc<[Worker]>);

impl Workers {
    pub fn start(count: usize, may_pin: bool, metrics: &Metrics) -> io::Result<Self> {
        let cores = affinity::cores_for(count);
        let core_of = |index| cores.get(index).copied().filter(|_| may_pin);
        let started = (0..count).map(|index| Worker::start(index, core_of(index), metrics));
        let workers = Self(started.collect::<io::Result<_>>()?);
        let sampled = workers.clone();
        metrics.sample(move || sampled.families());
        Ok(workers)
    }

    /// Runs a connection on the worker that has the fewest. Drops it if that worker's inbox is
    /// full.
    pub fn spawn_connection(&self, connection: impl Future<Output = ()> + Send + 'static) {
        let worker = self.least_loaded(|worker| &worker.connections);
        let counted = worker.connections.force_reserve(1);
        let _ = worker.inbox.push(Box::pin(async move {
            connection.await;
            drop(counted);
        }));
    }

    /// Runs one request of a multiplexed connection: here, or on a less busy worker.
    pub fn spawn_request(&self, request: impl Future<Output = ()> + Send + 'static) {
        let here = current_worker().map(|index| &self.0[index]);
        let worker = here
            .filter(|here| here.requests.used() < SPILL_AT)
            .unwrap_or_else(|| self.least_loaded(|worker| &worker.requests));
        let counted = worker.requests.force_reserve(1);
        let request = async move {
            request.await;
            drop(counted);
        };
        // Half of an inbox is kept for new connections, which have nowhere else to go.
        let is_crowded = worker.inbox.depth() >= INBOX_CAPACITY / 2;
        if is_crowded || here.is_some_and(|here| std::ptr::eq(here, worker)) {
            tokio::spawn(request);
        } else if let Err(request) = worker.inbox.push(Box::pin(request)) {
            tokio::spawn(request);
        } else {
            worker.spilled_in.fetch_add(1, Relaxed);
        }
    }

    fn least_loaded(&self, load: impl Fn(&Worker) -> &Quota) -> &Worker {
        self.0
            .iter()
            .min_by_key(|worker| load(worker).used())
            .expect("there is a worker")
    }

    fn families(&self) -> Vec<Family> {
        let mut busy = Family::counter(
            "berth_worker_busy_seconds_total",
            "Time that a worker was not waiting for work.",
        );
        let mut connections =
            Family::gauge("berth_worker_connections", "Open connections on a worker.");
        let mut spilled = Family::counter(
            "berth_worker_spilled_total",
            "Multiplexed requests that a worker took from another thread.",
        );
        for (index, worker) in self.0.iter().enumerate() {
            let labels = [("worker", &*index.to_string())];
            busy.add(
                &labels,
                worker
                    .runtime
                    .metrics()
                    .worker_total_busy_duration(0)
                    .as_secs_f64(),
            );
            connections.add(&labels, worker.connections.used() as f64);
            spilled.add(&labels, worker.spilled_in.load(Relaxed) as f64);
        }
        vec![busy, connections, spilled]
    }
}

impl Worker {
    fn start(index: usize, core: Option<usize>, metrics: &Metrics) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .event_interval(passes::EVENT_INTERVAL)
            .on_thread_start(affinity::unpin_thread)
            .build()?;
        let worker = Self {
            inbox: Queue::new(metrics.queue(&format!("worker-{index}"), INBOX_CAPACITY)),
            runtime: runtime.handle().clone(),
            connections: Arc::default(),
            requests: Arc::default(),
            spilled_in: Default::default(),
        };
        let inbox = worker.inbox.clone();
        std::thread::Builder::new()
            .name(format!("berth-worker-{index}"))
            .stack_size(STACK_BYTES)
            .spawn(vital::thread("a worker", move || {
                CURRENT.set(Some(index));
                if let Some(core) = core {
                    affinity::pin_thread(core);
                }
                runtime.block_on(async {
                    loop {
                        let work = inbox.pop().await;
                        tokio::spawn(work);
                        tokio::task::consume_budget().await;
                    }
                })
            }))?;
        Ok(worker)
    }
}
