//! The low-priority threads that compile components and check manifests.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio::sync::oneshot;

use super::LoadError;
use crate::{
    shard::{STACK_BYTES, lower_priority},
    telemetry::{Metrics, Queue},
};

/// More than one tenant may use, so that a small upload need not wait for a large one.
const LANES: usize = 4;
const QUEUE_CAPACITY: usize = 256;
const NICENESS: i32 = 15;

/// It is given its lane.
type Job = Box<dyn FnOnce(usize) + Send>;

pub(super) struct Compiler {
    queue: Arc<Queue<Job>>,
    threads_per_lane: usize,
}

impl Compiler {
    pub fn start(threads_per_lane: usize, metrics: &Metrics) -> anyhow::Result<Self> {
        let queue = Queue::<Job>::new(metrics.queue("compile", QUEUE_CAPACITY));
        for lane in 0..LANES {
            let queue = queue.clone();
            std::thread::Builder::new()
                .name(format!("berth-compile-{lane}"))
                .spawn(move || {
                    loop {
                        let job = queue.pop_blocking();
                        // A panic reaches the job's caller as a closed channel.
                        let _ = catch_unwind(AssertUnwindSafe(|| job(lane)));
                    }
                })?;
        }
        Ok(Self {
            queue,
            threads_per_lane,
        })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, LoadError> {
        let ((sender, result), threads) = (oneshot::channel(), self.threads_per_lane);
        let job = move |lane| drop(sender.send(pool(lane, threads).map(|pool| pool.install(job))));
        self.queue
            .push(Box::new(job))
            .map_err(|_| LoadError::Busy)?;
        result
            .await
            .map_err(|_| LoadError::Invalid("it made the compiler fail".into()))?
            .map_err(|error| {
                tracing::warn!(%error, "cannot start the compiler's threads");
                LoadError::Busy
            })
    }
}

/// wasmtime compiles on the pool that it is called in. Each job gets its own: a shared one would finish a large
/// component before it looked at a small one, and the allocator keeps a thread's freed memory until the thread ends.
fn pool(lane: usize, threads: usize) -> Result<ThreadPool, ThreadPoolBuildError> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        .thread_name(move |_| format!("berth-compile-{lane}"))
        .start_handler(|_| lower_priority(NICENESS))
        .build()
}
