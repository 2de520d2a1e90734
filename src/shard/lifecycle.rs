//! Where the process is between start and exit.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use tokio::sync::watch;

use super::{Held, Quota};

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
    /// Read for every response, which the channel's lock would make costly.
    leaving: AtomicBool,
    unfinished: Arc<Quota>,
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

    /// Counts a connection or other work that the process should not exit under.
    pub fn hold(&self) -> Held {
        self.0.unfinished.overdraw(1)
    }

    /// Resolves when nothing holds the process.
    pub async fn idle(&self) {
        while self.0.unfinished.used() > 0 {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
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
