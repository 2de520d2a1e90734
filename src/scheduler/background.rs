//! The low-priority threads that check manifests and compress components.

use std::sync::Arc;

use crossbeam_channel::RecvTimeoutError;
use tokio::sync::oneshot;

use super::{
    account::CpuAccount,
    threads::{
        BACKGROUND_NICENESS, SHORT_WORK, SHORT_WORK_NICENESS, STACK_BYTES, set_niceness,
        thread_cpu_time,
    },
};
use crate::{
    telemetry::{Metrics, Queue},
    vital,
};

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
            new_thread().spawn(vital::thread("the background jobs", move || {
                set_niceness(None, SHORT_WORK_NICENESS);
                loop {
                    if let Err(error) = run_on_new_thread(queue.pop_blocking()) {
                        tracing::warn!(%error, "cannot start a background thread");
                    }
                }
            }))?;
        }
        Ok(Self { queue })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        account: Arc<CpuAccount>,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, BackgroundError> {
        let (sender, result) = oneshot::channel();
        let job = move || {
            let output = job();
            // The thread is this job's alone.
            account.charge(thread_cpu_time());
            // Sending fails only if the caller has gone.
            drop(sender.send(output));
        };
        self.queue
            .push(Box::new(job))
            .map_err(|_| BackgroundError::QueueFull)?;
        result.await.map_err(|_| BackgroundError::Failed)
    }
}

/// The allocator keeps a thread's freed memory until the thread ends, so each job gets its own. A
/// failure reaches the job's caller as a closed channel.
fn run_on_new_thread(job: Job) -> std::io::Result<()> {
    let (running, thread_id) = crossbeam_channel::bounded(1);
    let thread = new_thread().spawn(move || {
        let _ = running.send(rustix::thread::gettid());
        job();
    })?;
    if let Ok(id) = thread_id.recv()
        && thread_id.recv_timeout(SHORT_WORK) == Err(RecvTimeoutError::Timeout)
    {
        set_niceness(Some(id), BACKGROUND_NICENESS);
    }
    drop(thread.join());
    Ok(())
}

fn new_thread() -> std::thread::Builder {
    std::thread::Builder::new()
        .name("berth-background".into())
        .stack_size(STACK_BYTES)
}
