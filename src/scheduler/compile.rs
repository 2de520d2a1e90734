//! The low-priority threads that compile components and check manifests.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio::sync::oneshot;

use super::threads::{STACK_BYTES, lower_priority};
use crate::telemetry::{Metrics, Queue};

/// This is more than one tenant may use by default, so that a small upload need not wait for a
/// large one.
const CONCURRENT_JOBS: usize = 4;
const QUEUE_CAPACITY: usize = 256;
const NICENESS: i32 = 15;

/// A job is given the index of the thread that took it, to name its own threads by.
type Job = Box<dyn FnOnce(usize) + Send>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum CompilePoolError {
    #[error("the compile queue is full")]
    QueueFull,
    #[error("cannot start the compiler's threads: {0}")]
    NoThreads(Arc<ThreadPoolBuildError>),
    #[error("the job panicked")]
    Panicked,
}

#[derive(Clone)]
pub struct CompilePool {
    queue: Arc<Queue<Job>>,
    threads_per_job: usize,
}

impl CompilePool {
    pub fn start(threads_per_job: usize, metrics: &Metrics) -> anyhow::Result<Self> {
        let queue = Queue::<Job>::new(metrics.queue("compile", QUEUE_CAPACITY));
        for index in 0..CONCURRENT_JOBS {
            let queue = queue.clone();
            std::thread::Builder::new()
                .name(format!("berth-compile-{index}"))
                .spawn(move || {
                    loop {
                        let job = queue.pop_blocking();
                        // A panic reaches the job's caller as a closed channel.
                        let _ = catch_unwind(AssertUnwindSafe(|| job(index)));
                    }
                })?;
        }
        Ok(Self {
            queue,
            threads_per_job,
        })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, CompilePoolError> {
        let (sender, result) = oneshot::channel();
        let threads = self.threads_per_job;
        let job = move |index| {
            let output = pool(index, threads).map(|pool| pool.install(job));
            // It fails only if the caller has gone.
            let _ = sender.send(output);
        };
        self.queue
            .push(Box::new(job))
            .map_err(|_| CompilePoolError::QueueFull)?;
        let output = result.await.map_err(|_| CompilePoolError::Panicked)?;
        output.map_err(|error| {
            tracing::warn!(%error, "cannot start the compiler's threads");
            CompilePoolError::NoThreads(Arc::new(error))
        })
    }
}

/// wasmtime compiles on the pool that it is called in. Each job gets its own: a shared one would
/// finish a large component before it looked at a small one, and the allocator keeps a thread's
/// freed memory until the thread ends.
fn pool(index: usize, threads: usize) -> Result<ThreadPool, ThreadPoolBuildError> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        .thread_name(move |_| format!("berth-compile-{index}"))
        .start_handler(|_| lower_priority(NICENESS))
        .build()
}
