//! The signals that stop the process, and the one that restarts it.

use anyhow::bail;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub(super) struct Signals {
    terminate: Signal,
    interrupt: Signal,
    restart: Signal,
}

impl Signals {
    /// Call this first. Until then, each of them ends the process.
    pub fn install() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            restart: signal(SignalKind::user_defined2())?,
        })
    }

    /// Whether the next signal asks for a stop, as opposed to a restart.
    pub async fn next_is_stop(&mut self) -> bool {
        tokio::select! {
            biased;
            _ = self.terminate.recv() => true,
            _ = self.interrupt.recv() => true,
            _ = self.restart.recv() => false,
        }
    }

    /// A restart that is asked for meanwhile is left for `next_is_stop`.
    pub async fn stop(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }

    /// Runs a part of the start.
    pub async fn unless_stopped<T>(
        &mut self,
        starting: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        tokio::select! {
            started = starting => started,
            () = self.stop() => bail!("a signal stopped the start"),
        }
    }
}

/// Log rotation and closing terminals send SIGHUP, and neither means to end a service.
pub fn ignore_hangups() -> std::io::Result<()> {
    let mut hangups = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            tracing::info!("ignoring SIGHUP; SIGUSR2 restarts with the current settings");
        }
    });
    Ok(())
}
