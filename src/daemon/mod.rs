//! The process, of a node or of a relay: configuration, start-up, drain and hot restart.

mod capacity;
mod config;
mod data_dir;
mod demo;
mod front;
mod listeners;
mod maintenance;
mod node;
mod ownership;
mod packer;
mod process;
mod relay;
mod restart;
mod signals;
mod sockets;
pub mod sources;
mod storage;
mod values;
mod warmup;

use std::time::Duration;

use anyhow::ensure;
pub use config::Config;
pub use data_dir::DataDir;
use front::{Accepting, load_tls, url_of};
use node::Node;
use ownership::Ownership;
use process::{Departure, Process};
pub use relay::{RelayConfig, RelayDaemon};
pub use signals::ignore_hangups;
use sockets::{Addresses, Sockets};
use tokio::time::timeout;

use crate::{
    access::random_token,
    changes::Refresher,
    scheduler::Phase,
    telemetry::{Metrics, Tracer},
    vital,
};

const MIN_TOKEN_BYTES: usize = 16;
const JOURNAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// With the default drain, this stays within the 30 s that Kubernetes gives.
const ACCOUNTING_FLUSH_TIMEOUT: Duration = Duration::from_secs(4);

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
    process: Process,
    sockets: Sockets,
    accepting: Accepting,
    ownership: Ownership,
}

impl Daemon {
    /// Binds only when everything else has worked, so that nothing is ever answered from a
    /// half-loaded node.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        let metrics = Metrics::default();
        let tracer = Tracer::from_environment(&metrics)?;
        let mut process = Process::begin(&config.process, &tracer, metrics.clone())?;
        let tls = load_tls(
            config.tls_cert.as_deref(),
            config.tls_key.as_deref(),
            config.http3,
            &metrics,
        )?;
        let data = DataDir::create(&config.data_dir)?;
        let admin_token = admin_token(&config, &data)?;
        let lifecycle = process.lifecycle.clone();
        let has_predecessor = process.has_predecessor();
        let starting = async {
            let node = Node::start(&config, &data, tracer, metrics, lifecycle).await?;
            if config.demo {
                demo::install(&node.catalog, &node.editor).await?;
            }
            // Once this accepts on its predecessor's sockets it gets calls, whatever its probe says.
            if has_predecessor {
                let limit = config.warmup_timeout.min(restart::MAX_WARMUP);
                node.warmup.wait(limit).await;
                node.lifecycle.enter(Phase::Serving);
            }
            Ok(node)
        };
        let node = process.signals.unless_stopped(starting).await?;

        let addresses = Addresses {
            mcp: config.listen,
            admin: Some(config.admin_listen),
            metrics: config.metrics_listen,
            has_http3: config.http3,
        };
        let sockets = Sockets::open(addresses, &mut process.inherited)?;
        let urls = Urls {
            mcp: url_of(&sockets.mcp, tls.is_some())?,
            admin: url_of(listeners::admin_socket(&sockets), tls.is_some())?,
            metrics: url_of(&sockets.metrics, false)?,
        };
        let ownership = Ownership::claim(&data, &urls.admin, &mut process.inherited)?;
        let accepting = listeners::start(&config, &process, &node, &sockets, tls, &admin_token)?;
        node.accounting.start();
        node.maintenance().start(&config);
        Ok(Self {
            urls,
            admin_token,
            config,
            data,
            node,
            process,
            sockets,
            accepting,
            ownership,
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
    pub async fn run(mut self, on_ready: impl FnOnce()) -> anyhow::Result<()> {
        let departure = tokio::select! {
            () = self.node.warmup.wait(self.config.warmup_timeout) => None,
            () = self.process.signals.stop() => Some(Departure::Stop),
        };
        let departure = match departure {
            Some(early) => early,
            None => self.serve(on_ready).await,
        };
        let _owned_until_exit = matches!(departure, Departure::Stop).then_some(self.ownership);
        let left = self
            .process
            .leave(departure, self.sockets, self.accepting)
            .await;

        let (_, accounted) = tokio::join!(
            timeout(JOURNAL_FLUSH_TIMEOUT, self.node.journals.flush(|_| true)),
            timeout(ACCOUNTING_FLUSH_TIMEOUT, self.node.accounting.flush())
        );
        if !matches!(accounted, Ok(Ok(()))) {
            tracing::warn!("the last usage or call records could not be written");
        }
        data_dir::remove_own_pid(&self.data.0.join(DataDir::PID));
        tokio::task::block_in_place(|| {
            self.node.tracer.flush();
            if let Some(audit) = &self.node.audit {
                audit.flush();
            }
            self.process.flush_log();
        });
        left
    }

    async fn serve(&mut self, on_ready: impl FnOnce()) -> Departure {
        self.node.lifecycle.enter(Phase::Serving);
        self.node.task_runner(&self.config).start();
        Refresher::start(self.node.editor.clone(), self.node.lifecycle.clone());
        // A predecessor may be of a release that reads only whole components, and may still be
        // answering its last requests.
        let pause = if self.process.has_predecessor() {
            self.config.process.drain_timeout
        } else {
            Duration::ZERO
        };
        tokio::spawn(vital::task("the packer", self.node.packer().run(pause)));
        on_ready();
        let mut descriptors = self.sockets.descriptors();
        descriptors.extend(self.ownership.descriptors());
        tokio::select! {
            departure = self.process.serve(descriptors) => departure,
            never = self.ownership.keep_trying() => never,
        }
    }
}

fn admin_token(config: &Config, data: &DataDir) -> anyhow::Result<String> {
    let token = match &config.admin_token {
        // One that comes from a file often ends in a line break, which no header can.
        Some(token) => token.trim_start_matches('\u{feff}').trim().to_owned(),
        None => data.read_or_generate(DataDir::ADMIN_TOKEN, random_token)?,
    };
    ensure!(
        token.len() >= MIN_TOKEN_BYTES,
        "the admin token must have at least {MIN_TOKEN_BYTES} characters"
    );
    Ok(token)
}
