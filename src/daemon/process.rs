//! The life of a listening process, be it a node or a relay: it serves, hands over or not, and drains.

use std::{os::fd::OwnedFd, time::Duration};

use anyhow::bail;
use prometheus::IntCounter;

use super::{
    config::ProcessConfig,
    front::Accepting,
    restart::{self, Lifeline, Successor},
    signals::Signals,
    sockets::{Descriptors, Inherited, Sockets},
};
use crate::{
    scheduler::{Lifecycle, Phase},
    telemetry::{Family, Logs, Metrics, Tracer},
};

pub(super) struct Process {
    config: ProcessConfig,
    pub lifecycle: Lifecycle,
    pub metrics: Metrics,
    pub signals: Signals,
    pub inherited: Inherited,
    logs: Logs,
    /// Through it, the process that this one replaces hears that this one is ready.
    predecessor: Option<OwnedFd>,
    /// `None` once this process has handed over.
    lifeline: Option<Lifeline>,
    failed_restarts: IntCounter,
}

/// For the calls that are cut off to end.
const CUT_OFF_TIMEOUT: Duration = Duration::from_millis(300);

/// Why a process stops accepting.
#[derive(Clone, Copy)]
pub(super) enum Departure {
    Stop,
    HandOver(Successor),
}

impl Process {
    pub fn begin(
        config: &ProcessConfig,
        tracer: &Tracer,
        metrics: Metrics,
    ) -> anyhow::Result<Self> {
        let signals = Signals::install()?;
        keep_memory_small();
        let mut inherited = Inherited::from_environment()?;
        metrics.sample(|| vec![build_info()]);
        let levels = config.log_level.clone();
        let help = "Hot restarts whose new process did not become ready.";
        Ok(Self {
            config: config.clone(),
            lifecycle: Lifecycle::default(),
            logs: Logs::install(config.log_format, levels, tracer, &metrics)?,
            predecessor: inherited.take("ready"),
            lifeline: Some(Lifeline::open(&mut inherited)?),
            failed_restarts: metrics.counter("berth_hot_restarts_failed_total", help),
            metrics,
            signals,
            inherited,
        })
    }

    pub fn has_predecessor(&self) -> bool {
        self.predecessor.is_some()
    }

    /// Announces that it is ready, and serves until a signal says otherwise. A successor inherits
    /// `descriptors`.
    pub async fn serve(&mut self, mut descriptors: Descriptors) -> Departure {
        restart::announce_ready(self.predecessor.take());
        descriptors.extend(self.lifeline.iter().flat_map(Lifeline::descriptors));
        while !self.signals.next_is_stop().await {
            match restart::start_successor(descriptors.clone()).await {
                Ok(successor) => return Departure::HandOver(successor),
                Err(error) => {
                    self.failed_restarts.inc();
                    let error = format!("{error:#}");
                    tracing::error!(error, "the hot restart failed; carrying on");
                }
            }
        }
        Departure::Stop
    }

    /// Stops accepting, and resolves when the process may exit. It fails if its successors have gone,
    /// so that a supervisor which still watches this process starts a new one.
    pub async fn leave(
        &mut self,
        departure: Departure,
        sockets: Sockets,
        mut accepting: Accepting,
    ) -> anyhow::Result<()> {
        accepting.requests.shutdown().await;
        drop(sockets);
        let mut lingered = Ok(());
        if let Departure::HandOver(successor) = departure {
            accepting.probes.shutdown().await;
            lingered = self.linger(successor).await;
        }
        self.drain().await;
        lingered
    }

    /// Keeps the streams that are open.
    async fn linger(&mut self, successor: Successor) -> anyhow::Result<()> {
        let lifeline = self.lifeline.take().expect("a process hands over once");
        self.lifecycle.enter(Phase::HandedOver);
        tracing::info!(
            successor = successor.id,
            "handed over; keeping open streams"
        );
        tokio::select! {
            biased;
            () = self.signals.stop() => Ok(()),
            _ = tokio::time::timeout(self.config.linger_timeout, self.lifecycle.idle()) => Ok(()),
            () = lifeline.broken(), if successor.keeps_lifeline => bail!("the process that took over has ended"),
        }
    }

    /// Ends streams, and lets calls finish. A further signal cuts that short.
    async fn drain(&mut self) {
        self.lifecycle.enter(Phase::Draining);
        tracing::info!("draining");
        let draining = tokio::time::timeout(self.config.drain_timeout, self.lifecycle.idle());
        tokio::select! {
            drained = draining => if drained.is_err() {
                tracing::warn!("the drain's deadline has passed; cutting off what is left");
            },
            () = self.signals.stop() => {}
        }
        self.lifecycle.cut_calls_off();
        let _ = tokio::time::timeout(CUT_OFF_TIMEOUT, self.lifecycle.idle()).await;
    }

    /// Blocks until the log is written.
    pub fn flush_log(&self) {
        self.logs.flush();
    }
}

fn keep_memory_small() {
    // Huge pages would make whole buffers resident that idle connections and tenants never touch.
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    // SQLite and Zstandard use the C library's allocator. Left to choose this threshold itself, it
    // raises it at the first large component, and then each thread keeps the largest that it freed.
    #[cfg(target_env = "gnu")]
    // SAFETY: it only sets a parameter, and may be called at any time.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}

fn build_info() -> Family {
    let mut build = Family::gauge("berth_build_info", "Always 1, with the release as a label.");
    build.add(&[("version", env!("CARGO_PKG_VERSION"))], 1.0);
    build
}
