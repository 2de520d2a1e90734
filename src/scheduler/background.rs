//! The low-priority threads that check manifests and compress components.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::threads::{BACKGROUND_NICENESS, STACK_BYTES, lower_priority};
use crate::telemetry::{Metrics, Queue};

/// This is more than one tenant may use by default, so that a small job need not wait for a large
/// one.
const CONCURRENT_JOBS: usize = 4;
const QUEUE_CAPACITY: usize = 256;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum BackgroundError {
    #[error("the background queue is full")]
    QueueFull,
    #[error("the job panicked, or its thread could not start")]
    Failed,
}

#[derive(Clone)]
pub struct BackgroundPool {
    queue: Arc<Queue<Job>>,
}

impl BackgroundPool {
    pub fn start(metrics: &Metrics) -> anyhow::Result<Self> {
        let queue = Queue::<Job>::new(metrics.queue("background", QUEUE_CAPACITY));
        for _ in 0..CONCURRENT_JOBS {
            let queue = queue.clone();
            new_thread().spawn(move || {
                lower_priority(BACKGROUND_NICENESS);
                loop {
                    // The allocator keeps a thread's freed memory until the thread ends, so each
                    // job gets its own. A failure reaches the job's caller as a closed channel.
                    match new_thread().spawn(queue.pop_blocking()) {
                        Ok(thread) => drop(thread.join()),
                        Err(error) => tracing::warn!(%error, "cannot start a background thread"),
                    }
                }
            })?;
        }
        Ok(Self { queue })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, BackgroundError> {
        let (sender, result) = oneshot::channel();
        // Sending fails only if the caller has gone.
        let job = move || drop(sender.send(job()));
        self.queue
            .push(Box::new(job))
            .map_err(|_| BackgroundError::QueueFull)?;
        result.await.map_err(|_| BackgroundError::Failed)
    }
}

fn new_thread() -> std::thread::Builder {
    std::thread::Builder::new()
        .name("berth-background".into())
        .stack_size(STACK_BYTES)
}
