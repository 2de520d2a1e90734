//! The process: configuration, start-up, drain and hot restart.

mod config;
mod data_dir;
mod demo;
mod listeners;
mod node;
mod restart;
mod sockets;
pub mod sources;
mod upkeep;

use std::{os::fd::OwnedFd, sync::Arc};

use anyhow::{bail, ensure};
pub use config::Config;
pub use data_dir::DataDir;
use listeners::{Accepting, Front};
use sockets::{Inherited, Sockets};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{
    access::random_token,
    dispatch::Dispatcher,
    shard::Phase,
    telemetry::{Family, Logs, Metrics, Tracer},
    transport::{Origins, Tls},
};

const MIN_TOKEN_BYTES: usize = 16;

/// A node that is listening.
pub struct Daemon {
    /// The base URLs of the MCP, admin and metrics listeners.
    pub urls: [String; 3],
    pub admin_token: String,
    config: Config,
    data: DataDir,
    dispatcher: Arc<Dispatcher>,
    sockets: Sockets,
    accepting: Accepting,
    logs: Logs,
    predecessor: Option<OwnedFd>,
    signals: Signals,
    failed_restarts: prometheus::IntCounter,
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
    restart: Signal,
}

impl Signals {
    fn install() -> std::io::Result<Self> {
        let [terminate, interrupt, restart] = [
            SignalKind::terminate(),
            SignalKind::interrupt(),
            SignalKind::user_defined2(),
        ]
        .map(signal);
        Ok(Self {
            terminate: terminate?,
            interrupt: interrupt?,
            restart: restart?,
        })
    }

    /// Whether the next signal asks for a stop, as opposed to a restart.
    async fn next_is_stop(&mut self) -> bool {
        tokio::select! {
            _ = self.terminate.recv() => true,
            _ = self.interrupt.recv() => true,
            _ = self.restart.recv() => false,
        }
    }

    async fn stop(&mut self) {
        while !self.next_is_stop().await {}
    }
}

impl Daemon {
    /// Binds only when everything else has worked, so that nothing is ever answered from a half-loaded node.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        // Huge pages would make whole buffers resident that idle connections and tenants never touch.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
        let mut inherited = Inherited::from_environment()?;
        let tls = match (&config.tls_cert, &config.tls_key) {
            (Some(certificate), Some(key)) => Some(Tls::load(certificate, key)?),
            (None, None) if !config.http3 => None,
            _ => bail!("--tls-cert and --tls-key go together, and --http3 needs both"),
        };
        let data = DataDir::create(&config.data_dir)?;
        let admin_token = match config.admin_token.clone() {
            Some(token) => token,
            None => data.read_or_generate(DataDir::ADMIN_TOKEN, random_token)?,
        };
        ensure!(
            admin_token.len() >= MIN_TOKEN_BYTES,
            "the admin token must have at least {MIN_TOKEN_BYTES} characters"
        );
        let (metrics, tracer) = (Metrics::default(), Arc::new(Tracer::from_environment()?));
        metrics.sample(|| {
            let mut build =
                Family::gauge("berth_build_info", "Always 1, with the release as a label.");
            build.add(&[("version", env!("CARGO_PKG_VERSION"))], 1.0);
            vec![build]
        });
        let logs = Logs::install(
            config.log_format,
            config.log_level.clone(),
            &tracer,
            &metrics,
        )?;
        let dispatcher = node::start(&config, &data, tracer, &metrics).await?;
        if config.demo {
            demo::install(&dispatcher.catalog).await?;
        }
        let (sockets, signals) = (Sockets::open(&config, &mut inherited)?, Signals::install()?);
        let (scheme, mcp) = (
            if tls.is_some() { "https" } else { "http" },
            sockets.mcp.local_addr()?,
        );
        let urls = [
            format!("{scheme}://{mcp}"),
            format!("{scheme}://{}", sockets.admin.local_addr()?),
            format!("http://{}", sockets.metrics.local_addr()?),
        ];
        data.replace(DataDir::ADMIN_URL, &urls[1])?;
        let origins = Arc::new(Origins::new(
            mcp,
            tls.is_some(),
            config.public_url.clone(),
            config.allowed_origin.clone(),
        ));
        let front = Front {
            config: &config,
            dispatcher: &dispatcher,
            tls,
            origins,
            admin_token: &admin_token,
            metrics: &metrics,
        };
        let accepting = front.start(&sockets)?;
        data.replace(DataDir::PID, &std::process::id().to_string())?;
        dispatcher.tasks.start_running();
        upkeep::start(&dispatcher, &config);
        Ok(Self {
            urls,
            admin_token,
            config,
            data,
            dispatcher,
            sockets,
            accepting,
            logs,
            predecessor: inherited.take("ready"),
            failed_restarts: metrics.counter(
                "berth_hot_restarts_failed_total",
                "Hot restarts whose new process did not become ready.",
            ),
            signals,
        })
    }

    /// What `berth serve` prints.
    pub fn banner(&self) -> String {
        let [mcp, admin, metrics] = &self.urls;
        let demo = if self.config.demo {
            demo::request_to_paste(mcp)
        } else {
            String::new()
        };
        format!("mcp      {mcp}\nadmin    {admin}\nmetrics  {metrics}\nberth is ready\n{demo}")
    }

    /// Serves until a signal says otherwise, and then leaves in good order.
    pub async fn run(self) {
        let Self {
            config,
            data,
            dispatcher,
            sockets,
            mut accepting,
            logs,
            predecessor,
            mut signals,
            failed_restarts,
            ..
        } = self;
        let lifecycle = &dispatcher.lifecycle;
        lifecycle.enter(Phase::Serving);
        restart::announce_ready(predecessor);
        let mut successor = None;
        while successor.is_none() && !signals.next_is_stop().await {
            match restart::start_successor(&sockets).await {
                Ok(started) => successor = Some(started),
                Err(error) => {
                    failed_restarts.inc();
                    tracing::error!(
                        error = format!("{error:#}"),
                        "the hot restart failed; carrying on"
                    );
                }
            }
        }
        accepting.requests.shutdown().await;
        drop(sockets);
        if let Some(successor) = successor {
            accepting.probes.shutdown().await;
            lifecycle.enter(Phase::HandedOver);
            tracing::info!(successor, "handed over; keeping open streams");
            tokio::select! {
                _ = tokio::time::timeout(config.linger_timeout, lifecycle.idle()) => {}
                () = signals.stop() => {}
            }
        }
        lifecycle.enter(Phase::Draining);
        tracing::info!("draining");
        tokio::select! {
            drained = tokio::time::timeout(config.drain_timeout, lifecycle.idle()) => if drained.is_err() {
                tracing::warn!("the drain's deadline has passed; cutting off what is left");
            },
            () = signals.stop() => {}
        }
        let _ = tokio::time::timeout(
            std::time::Duration::from_secs(2),
            dispatcher.catalog.sandbox.journals.flush(|_| true),
        )
        .await;
        if data
            .read(DataDir::PID)
            .is_ok_and(|pid| pid == Some(std::process::id().to_string()))
        {
            let _ = std::fs::remove_file(data.0.join(DataDir::PID));
        }
        tokio::task::block_in_place(|| {
            dispatcher.tracer.flush();
            dispatcher.audit.iter().for_each(|audit| audit.flush());
            logs.flush();
        });
    }
}
