//! Where the process is between start and exit.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use thread_local::ThreadLocal;
use tokio::sync::watch;
use tokio_util::{
    sync::CancellationToken,
    task::{TaskTracker, task_tracker::TaskTrackerToken},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    #[default]
    Starting,
    Serving,
    /// A new process has the listeners. This one keeps only the streams that it has open.
    HandedOver,
    /// Streams end, and calls in flight may finish.
    Draining,
}

#[derive(Clone, Default)]
pub struct Lifecycle(Arc<Shared>);

#[derive(Default)]
struct Shared {
    phase: watch::Sender<Phase>,
    /// Whether the phase is past `Serving`. Every response reads it, so it avoids the channel's
    /// lock.
    leaving: AtomicBool,
    unfinished: TaskTracker,
    cut_off: CancellationToken,
    /// Its children, so that no thread takes a lock that others take.
    cut_off_by_thread: ThreadLocal<CancellationToken>,
}

impl Lifecycle {
    pub fn phase(&self) -> Phase {
        *self.0.phase.borrow()
    }

    pub fn is_leaving(&self) -> bool {
        self.0.leaving.load(Relaxed)
    }

    pub fn enter(&self, phase: Phase) {
        self.0.leaving.store(phase > Phase::Serving, Relaxed);
        self.0.phase.send_replace(phase);
    }

    /// Keeps the process from exiting until the token is dropped, or the drain's deadline passes.
    pub fn delay_exit(&self) -> TaskTrackerToken {
        self.0.unfinished.token()
    }

    /// Resolves when no token of `delay_exit` is left.
    pub async fn idle(&self) {
        // Closing only lets `wait` resolve. Tokens can still be taken afterwards.
        self.0.unfinished.close();
        self.0.unfinished.wait().await;
    }

    /// Ends the calls that a drain has left, so that they are answered and counted before the exit.
    pub fn cut_calls_off(&self) {
        self.0.cut_off.cancel();
    }

    pub async fn calls_cut_off(&self) {
        let new = || self.0.cut_off.child_token();
        self.0.cut_off_by_thread.get_or(new).cancelled().await;
    }

    /// Resolves at that phase or any later one.
    pub async fn reached(&self, phase: Phase) {
        let _ = self
            .0
            .phase
            .subscribe()
            .wait_for(|current| *current >= phase)
            .await;
    }
}
