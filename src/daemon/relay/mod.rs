//! Builds a relay, and puts its two listeners in front of it.

mod config;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
pub use config::RelayConfig;
use http::Request;

use super::{
    capacity::Capacity,
    config::worker_count,
    data_dir::remove_own_pid,
    front::{Accepting, ConnectionBudgets, Front, FrontConfig, alt_svc, load_tls, url_of},
    process::Process,
    sockets::{Addresses, Sockets},
};
use crate::{
    budget::Budgets,
    relay::{AccountBudgets, Accounts, Nodes, Relay, RelayLimits},
    scheduler::{Phase, Workers},
    telemetry::Tracer,
    transport::{Http3Body, IncomingBody, Probes, Tls},
};

/// A relay starts without nodes too. This only spares one that has some a moment of being unready.
const FIRST_PROBE_WAIT: Duration = Duration::from_secs(1);

/// A relay that is listening.
pub struct RelayDaemon {
    /// What `berth relay` prints when it listens.
    pub addresses: String,
    config: RelayConfig,
    process: Process,
    sockets: Sockets,
    accepting: Accepting,
}

impl RelayDaemon {
    pub async fn start(config: RelayConfig) -> anyhow::Result<Self> {
        ensure!(
            !config.upstream.is_empty(),
            "give at least one --upstream, like http://127.0.0.1:7400"
        );
        let mut process = Process::begin(&config.process, &Tracer::off(), Default::default())?;
        let tls = load_tls(
            config.tls_cert.as_deref(),
            config.tls_key.as_deref(),
            config.http3,
            &process.metrics,
        )?;
        let nodes = Nodes::start(&config.upstream, &process.metrics)?;
        let _ = tokio::time::timeout(FIRST_PROBE_WAIT, nodes.any_usable()).await;

        let addresses = Addresses {
            mcp: config.listen,
            admin: None,
            metrics: config.metrics_listen,
            has_http3: config.http3,
        };
        let sockets = Sockets::open(addresses, &mut process.inherited)?;
        let mcp_url = url_of(&sockets.mcp, tls.is_some())?;
        let metrics_url = url_of(&sockets.metrics, false)?;
        process.lifecycle.enter(Phase::Serving);
        let accepting = listen(&config, &process, nodes, &sockets, tls)?;
        if let Some(file) = &config.pid_file {
            std::fs::write(file, format!("{}\n", std::process::id()))
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(Self {
            addresses: format!("mcp      {mcp_url}\nmetrics  {metrics_url}"),
            config,
            process,
            sockets,
            accepting,
        })
    }

    /// Serves until a signal says otherwise, and leaves in good order.
    pub async fn run(mut self) -> anyhow::Result<()> {
        let departure = self.process.serve(self.sockets.descriptors()).await;
        let left = self
            .process
            .leave(departure, self.sockets, self.accepting)
            .await;
        if let Some(file) = &self.config.pid_file {
            remove_own_pid(file);
        }
        tokio::task::block_in_place(|| self.process.flush_log());
        left
    }
}

fn listen(
    config: &RelayConfig,
    process: &Process,
    nodes: Arc<Nodes>,
    sockets: &Sockets,
    tls: Option<Arc<Tls>>,
) -> anyhow::Result<Accepting> {
    let metrics = &process.metrics;
    let capacity = Capacity::of(config.max_memory)?;
    let all = Budgets::new(metrics);
    let measured = capacity.budgets(&all, metrics)?;
    let connections = all.add("connections", config.max_connections.get());
    // One request of the largest size must fit, with what the budget keeps in reserve.
    let stranger_bytes = (capacity.memory_bytes / 8).max(2 * config.max_request_bytes);
    // Fewer than their connections, so that a request is refused before one that runs is displaced.
    let stranger_requests = capacity.strangers() / 4 * 3;
    let accounts = Accounts::new(AccountBudgets {
        connections: connections.clone(),
        descriptors: measured.descriptors.clone(),
        memory: measured.memory.clone(),
        stranger_requests: all.add("stranger_requests", stranger_requests),
        stranger_memory: all.add("stranger_memory", stranger_bytes),
    });
    let limits = RelayLimits {
        max_request_bytes: config.max_request_bytes,
        request_timeout: config.request_timeout,
        node_wait: config.node_wait,
        reconnect_timeout: config.reconnect_timeout,
    };
    let alt_svc = alt_svc(sockets, config.public_url.as_ref())?;
    let lifecycle = process.lifecycle.clone();
    let relay = Relay::new(
        nodes.clone(),
        accounts,
        limits,
        alt_svc,
        lifecycle.clone(),
        metrics,
    );

    let front_config = FrontConfig {
        tls,
        trusted_proxies: config.trusted_proxy.clone(),
        request_timeout: config.request_timeout,
        send_timeout: config.send_timeout,
        capacity,
        budgets: all,
    };
    let mut front = Front::new(front_config, process)?;
    // A relay often shares its cores with a node, so its workers are not pinned.
    let workers = Workers::start(worker_count(config.workers), false, metrics)?;
    let budgets = ConnectionBudgets {
        places: &connections,
        descriptors: &measured.descriptors,
        memory: &measured.memory,
    };
    let for_http3 = relay.clone();
    // Boxed, so that a stream's connection does not keep the room for its request's handling.
    front.serve_mcp(
        sockets,
        workers,
        budgets,
        move |request: Request<IncomingBody>, peer| Box::pin(relay.clone().handle(request, peer)),
        move |request: Request<Http3Body>, peer| Box::pin(for_http3.clone().handle(request, peer)),
    )?;
    let obstacle = move || (!nodes.has_usable()).then_some("no node is ready\n");
    let probes = Probes::new(metrics.clone(), lifecycle, obstacle)?;
    front.serve_probes(&sockets.metrics, probes)?;
    Ok(front.accepting)
}
