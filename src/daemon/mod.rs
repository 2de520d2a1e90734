//! The process: configuration, start-up, drain and hot restart.

mod capacity;
mod config;
mod data_dir;
mod demo;
mod listeners;
mod maintenance;
mod node;
mod packer;
mod restart;
mod signals;
mod sockets;
pub mod sources;
mod storage;
mod warmup;

use std::{os::fd::OwnedFd, sync::Arc, time::Duration};

use anyhow::{bail, ensure};
pub use config::Config;
pub use data_dir::DataDir;
use listeners::Accepting;
use node::Node;
use signals::Signals;
use sockets::{Inherited, Sockets};

use crate::{
    access::random_token,
    scheduler::Phase,
    telemetry::{Family, Logs, Metrics, Tracer},
    transport::Tls,
};

const MIN_TOKEN_BYTES: usize = 16;
const JOURNAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The base URLs of the three listeners.
pub struct Urls {
    pub mcp: String,
    pub admin: String,
    pub metrics: String,
}

/// A node that is listening.
pub struct Daemon {
    pub urls: Urls,
    pub admin_token: String,
    config: Config,
    data: DataDir,
    node: Node,
    /// `None` once this process has stopped accepting.
    sockets: Option<Sockets>,
    accepting: Accepting,
    logs: Logs,
    predecessor: Option<OwnedFd>,
    signals: Signals,
    failed_restarts: prometheus::IntCounter,
}

impl Daemon {
    /// Binds only when everything else has worked, so that nothing is ever answered from a
    /// half-loaded node.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        keep_memory_small();
        let mut inherited = Inherited::from_environment()?;
        let tls = load_tls(&config)?;
        let data = DataDir::create(&config.data_dir)?;
        let admin_token = admin_token(&config, &data)?;
        let metrics = Metrics::default();
        metrics.sample(|| vec![build_info()]);
        let tracer = Tracer::from_environment()?;
        let logs = Logs::install(
            config.log_format,
            config.log_level.clone(),
            &tracer,
            &metrics,
        )?;
        let node = Node::start(&config, &data, tracer, metrics).await?;
        if config.demo {
            demo::install(&node.catalog, &node.editor).await?;
        }

        let predecessor = inherited.take("ready");
        // Once this accepts on its predecessor's sockets it gets calls, whatever its probe says.
        if predecessor.is_some() {
            let limit = config.warmup_timeout.min(restart::MAX_WARMUP);
            node.warmup.wait(limit).await;
            node.lifecycle.enter(Phase::Serving);
        }

        let sockets = Sockets::open(&config, &mut inherited)?;
        let signals = Signals::install()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let urls = Urls {
            mcp: format!("{scheme}://{}", sockets.mcp.local_addr()?),
            admin: format!("{scheme}://{}", sockets.admin.local_addr()?),
            metrics: format!("http://{}", sockets.metrics.local_addr()?),
        };
        data.replace(DataDir::ADMIN_URL, &urls.admin)?;
        let accepting = listeners::start(&config, &node, &sockets, tls, &admin_token)?;
        data.replace(DataDir::PID, &std::process::id().to_string())?;
        node.maintenance().start(&config);
        let help = "Hot restarts whose new process did not become ready.";
        Ok(Self {
            failed_restarts: node
                .metrics
                .counter("berth_hot_restarts_failed_total", help),
            predecessor,
            urls,
            admin_token,
            config,
            data,
            node,
            sockets: Some(sockets),
            accepting,
            logs,
            signals,
        })
    }

    /// Deletes the compiled code that no plugin needs.
    pub async fn collect_code(&self) -> anyhow::Result<()> {
        self.node.editor.code_cache.collect().await
    }

    /// What `berth serve` prints when it listens.
    pub fn addresses(&self) -> String {
        let Urls {
            mcp,
            admin,
            metrics,
        } = &self.urls;
        format!("mcp      {mcp}\nadmin    {admin}\nmetrics  {metrics}")
    }

    /// What it prints when it is ready.
    pub fn greeting(&self) -> String {
        let demo = if self.config.demo {
            demo::request_to_paste(&self.urls.mcp)
        } else {
            String::new()
        };
        format!("berth is ready\n{demo}")
    }

    /// Warms up, calls `on_ready`, serves until a signal says otherwise, and leaves in good order.
    pub async fn run(mut self, on_ready: impl FnOnce()) {
        let is_stopped = tokio::select! {
            () = self.node.warmup.wait(self.config.warmup_timeout) => false,
            () = self.signals.stop() => true,
        };
        let mut successor = None;
        if !is_stopped {
            self.node.lifecycle.enter(Phase::Serving);
            self.node.task_runner(&self.config).start();
            // A predecessor may be of a release that reads only whole components, and may still be
            // answering its last requests.
            let pause = self
                .predecessor
                .as_ref()
                .map_or(Duration::ZERO, |_| self.config.drain_timeout);
            tokio::spawn(self.node.packer().run(pause));
            on_ready();
            restart::announce_ready(self.predecessor.take());
            successor = self.serve_until_signalled().await;
        }
        self.accepting.requests.shutdown().await;
        self.sockets = None;
        if let Some(successor) = successor {
            self.linger(successor).await;
        }
        self.drain().await;
        self.clean_up().await;
    }

    /// Returns the id of the process that has taken over, or `None` if this one is simply to stop.
    async fn serve_until_signalled(&mut self) -> Option<u32> {
        while !self.signals.next_is_stop().await {
            match restart::start_successor(self.sockets.as_ref()?).await {
                Ok(successor) => return Some(successor),
                Err(error) => {
                    self.failed_restarts.inc();
                    let error = format!("{error:#}");
                    tracing::error!(error, "the hot restart failed; carrying on");
                }
            }
        }
        None
    }

    /// Keeps the streams that are open, after a hot restart.
    async fn linger(&mut self, successor: u32) {
        let lifecycle = &self.node.lifecycle;
        self.accepting.probes.shutdown().await;
        lifecycle.enter(Phase::HandedOver);
        tracing::info!(successor, "handed over; keeping open streams");
        tokio::select! {
            _ = tokio::time::timeout(self.config.linger_timeout, lifecycle.idle()) => {}
            () = self.signals.stop() => {}
        }
    }

    /// Ends streams, and lets calls finish. A further signal cuts that short.
    async fn drain(&mut self) {
        let lifecycle = &self.node.lifecycle;
        lifecycle.enter(Phase::Draining);
        tracing::info!("draining");
        let draining = tokio::time::timeout(self.config.drain_timeout, lifecycle.idle());
        tokio::select! {
            drained = draining => if drained.is_err() {
                tracing::warn!("the drain's deadline has passed; cutting off what is left");
            },
            () = self.signals.stop() => {}
        }
    }

    async fn clean_up(self) {
        let flushing = self.node.journals.flush(|_| true);
        let _ = tokio::time::timeout(JOURNAL_FLUSH_TIMEOUT, flushing).await;
        // After a hot restart the file names the successor, and must stay.
        let own_pid = Some(std::process::id().to_string());
        if self.data.read(DataDir::PID).is_ok_and(|pid| pid == own_pid) {
            let _ = std::fs::remove_file(self.data.0.join(DataDir::PID));
        }
        tokio::task::block_in_place(|| {
            self.node.tracer.flush();
            if let Some(audit) = &self.node.audit {
                audit.flush();
            }
            self.logs.flush();
        });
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

fn load_tls(config: &Config) -> anyhow::Result<Option<Arc<Tls>>> {
    match (&config.tls_cert, &config.tls_key) {
        (Some(certificate), Some(key)) => Tls::load(certificate, key).map(Some),
        (None, None) if !config.http3 => Ok(None),
        _ => bail!("--tls-cert and --tls-key go together, and --http3 needs both"),
    }
}

fn admin_token(config: &Config, data: &DataDir) -> anyhow::Result<String> {
    let token = match &config.admin_token {
        Some(token) => token.clone(),
        None => data.read_or_generate(DataDir::ADMIN_TOKEN, random_token)?,
    };
    ensure!(
        token.len() >= MIN_TOKEN_BYTES,
        "the admin token must have at least {MIN_TOKEN_BYTES} characters"
    );
    Ok(token)
}

fn build_info() -> Family {
    let mut build = Family::gauge("berth_build_info", "Always 1, with the release as a label.");
    build.add(&[("version", env!("CARGO_PKG_VERSION"))], 1.0);
    build
}
