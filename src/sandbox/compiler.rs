//! The low-priority threads that compile components and check manifests.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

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

pub(super) struct Compiler(Arc<Queue<Box<dyn FnOnce() + Send>>>);

impl Compiler {
    pub fn start(threads_per_lane: usize, metrics: &Metrics) -> anyhow::Result<Self> {
        let queue = Queue::<Box<dyn FnOnce() + Send>>::new(metrics.queue("compile", QUEUE_CAPACITY));
        for lane in 0..LANES {
            // wasmtime compiles on the pool that it is called in. One shared pool would finish a
            // large component before it looked at a small one.
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads_per_lane)
                .stack_size(STACK_BYTES)
                .thread_name(move |_| format!("berth-compile-{lane}"))
                .start_handler(|_| lower_priority(NICENESS))
                .build()?;
            let queue = queue.clone();
            std::thread::Builder::new().name(format!("berth-compile-{lane}")).spawn(move || {
                loop {
                    let job = queue.pop_blocking();
                    // A panic reaches the job's caller as a closed channel.
                    let _ = catch_unwind(AssertUnwindSafe(|| pool.install(job)));
                }
            })?;
        }
        Ok(Self(queue))
    }

    pub async fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Result<T, LoadError> {
        let (sender, result) = oneshot::channel();
        self.0.push(Box::new(move || drop(sender.send(job())))).map_err(|_| LoadError::Busy)?;
        result.await.map_err(|_| LoadError::Invalid("it made the compiler fail".into()))
    }
}
