//! Work on a thread and a runtime of its own, so that no other work can delay it.

use std::thread::JoinHandle;

use anyhow::Result;
use tokio::{sync::oneshot, task::LocalSet};

/// Dropping it ends the work, with all the tasks and sockets that the work has made.
pub struct Background {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Background {
    pub fn start(name: &str, work: impl AsyncFnOnce() + Send + 'static) -> Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let thread = std::thread::Builder::new()
            .name(name.into())
            .spawn(move || {
                let tasks = LocalSet::new();
                tasks.spawn_local(async move { work().await });
                // Nothing is ever sent: dropping the sender is the signal.
                let _ = tasks.block_on(&runtime, stopped);
            });
        // A runtime may not be dropped in asynchronous code, so there is no way to go on.
        let thread = thread.expect("a thread can be started");
        Ok(Self {
            stop: Some(stop),
            thread: Some(thread),
        })
    }

    /// Tells the work to end, and does not wait for that.
    pub fn stop(&mut self) {
        self.stop = None;
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop();
        if let Some(thread) = self.thread.take() {
            // A panic has been printed already.
            let _ = thread.join();
        }
    }
}
