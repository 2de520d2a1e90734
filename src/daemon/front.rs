//! Starts the listeners, which are alike in a node and in a relay.

use std::{net::TcpListener, path::Path, sync::Arc, time::Duration};

use anyhow::bail;
use http::{HeaderValue, Request};
use ipnet::IpNet;
use prometheus::IntCounterVec;
use tokio::{runtime::Handle, task::JoinSet};
use url::Url;

use super::{capacity::Capacity, process::Process, sockets::Sockets};
use crate::{
    budget::{Budget, Budgets, Party},
    scheduler::{Lifecycle, Workers, start_runtime},
    telemetry::Metrics,
    transport::{
        ConnectionShares, Gate, GateConfig, Handler, Http3Body, Http3Listener, IncomingBody,
        Listener, Peer, Probes, Threads, Tls,
    },
    vital,
};

/// Dropping these stops the accepting, and leaves open connections alone.
#[derive(Default)]
pub(super) struct Accepting {
    pub requests: JoinSet<()>,
    /// These stop later, since a draining process must go on saying that it is not ready.
    pub probes: JoinSet<()>,
}

pub(super) struct FrontConfig {
    pub tls: Option<Arc<Tls>>,
    pub trusted_proxies: Vec<IpNet>,
    pub request_timeout: Duration,
    pub send_timeout: Duration,
    pub capacity: Capacity,
    pub budgets: Budgets,
}

pub(super) struct Front {
    config: FrontConfig,
    lifecycle: Lifecycle,
    /// Accepting and probes have a thread that nothing else runs on.
    runtime: Handle,
    refused: IntCounterVec,
    delayed: IntCounterVec,
    pub accepting: Accepting,
}

/// What the MCP listener's connections take from.
pub(super) struct ConnectionBudgets<'a> {
    pub places: &'a Arc<Budget>,
    pub descriptors: &'a Arc<Budget>,
    pub memory: &'a Arc<Budget>,
}

impl Front {
    pub fn new(config: FrontConfig, process: &Process) -> std::io::Result<Self> {
        Ok(Self {
            config,
            lifecycle: process.lifecycle.clone(),
            runtime: start_runtime("berth-front", 0)?,
            refused: process.metrics.labelled_counters(
                "berth_connections_refused_total",
                "Connections that were refused or cut off because there were too many.",
                &["listener"],
            ),
            delayed: process.metrics.labelled_counters(
                "berth_requests_delayed_total",
                "Requests without a valid credential that were held back because there were too many.",
                &["listener"],
            ),
            accepting: Accepting::default(),
        })
    }

    pub fn serve_mcp(
        &mut self,
        sockets: &Sockets,
        workers: Workers,
        budgets: ConnectionBudgets,
        handler: impl Handler,
        http3_handler: impl Handler<Http3Body>,
    ) -> anyhow::Result<()> {
        let proxies = Party::new(0, "(proxies)");
        let gate = Gate::new(GateConfig {
            share_of: |shares| &shares.connections,
            proxies: Some(ConnectionShares {
                places: budgets.places.share(&proxies),
                descriptors: budgets.descriptors.share(&proxies),
                memory: budgets.memory.share(&proxies),
            }),
            ..self.gate("mcp", "strangers", self.config.capacity.strangers())
        });
        if let Some(tls) = &self.config.tls {
            if let Some(socket) = &sockets.quic {
                let listener = Http3Listener {
                    workers: workers.clone(),
                    gate: gate.clone(),
                    lifecycle: self.lifecycle.clone(),
                    request_timeout: self.config.request_timeout,
                    send_timeout: self.config.send_timeout,
                };
                listener.start(socket.try_clone()?, tls, http3_handler)?;
            }
            let reloading = tls.clone().reload_forever();
            tokio::spawn(vital::task("the certificate", reloading));
        }
        let listener = self.listener(Threads::Workers(workers), gate);
        let accepting = self.accept(listener, &sockets.mcp, handler)?;
        self.accepting.requests.spawn_on(accepting, &self.runtime);
        Ok(())
    }

    /// Its requests run on the calling runtime.
    pub fn serve_admin(
        &mut self,
        socket: &TcpListener,
        handler: impl Handler,
    ) -> anyhow::Result<()> {
        let few = self.config.capacity.side_strangers();
        let gate = Gate::new(self.gate("admin", "admin_strangers", few));
        let listener = self.listener(Threads::Runtime(Handle::current()), gate);
        let accepting = self.accept(listener, socket, handler)?;
        self.accepting.requests.spawn_on(accepting, &self.runtime);
        Ok(())
    }

    pub fn serve_probes(&mut self, socket: &TcpListener, probes: Probes) -> anyhow::Result<()> {
        let few = self.config.capacity.side_strangers();
        let gate = Gate::new(GateConfig {
            stranger_lifetime: None,
            ..self.gate("metrics", "metrics_connections", few)
        });
        let listener = Listener {
            tls: None,
            ..self.listener(Threads::Runtime(self.runtime.clone()), gate)
        };
        let answer = move |request: Request<IncomingBody>, peer: Peer| {
            let probes = probes.clone();
            async move { probes.answer(request.into_parts().0, peer.address()).await }
        };
        let accepting = self.accept(listener, socket, answer)?;
        self.accepting.probes.spawn_on(accepting, &self.runtime);
        Ok(())
    }

    fn gate(&self, listener: &str, resource: &'static str, strangers: usize) -> GateConfig {
        GateConfig {
            strangers: self.config.budgets.add(resource, strangers),
            stranger_lifetime: Some(self.config.request_timeout),
            share_of: |shares| &shares.admin_connections,
            trusted_proxies: self.config.trusted_proxies.clone(),
            proxies: None,
            refused: self.refused.with_label_values(&[listener]),
            delayed: self.delayed.with_label_values(&[listener]),
        }
    }

    fn listener(&self, threads: Threads, gate: Arc<Gate>) -> Listener {
        let acceptor = |tls: &Arc<Tls>| tls.server_config(&["h2", "http/1.1"]).into();
        Listener {
            threads,
            gate,
            tls: self.config.tls.as_ref().map(acceptor),
            lifecycle: self.lifecycle.clone(),
            request_timeout: self.config.request_timeout,
            send_timeout: self.config.send_timeout,
        }
    }

    fn accept<H: Handler>(
        &self,
        listener: Listener,
        socket: &TcpListener,
        handler: H,
    ) -> std::io::Result<impl Future<Output = ()> + use<H>> {
        let _entered = self.runtime.enter();
        let socket = tokio::net::TcpListener::from_std(socket.try_clone()?)?;
        Ok(vital::task("a listener", listener.accept(socket, handler)))
    }
}

pub(super) fn load_tls(
    certificate: Option<&Path>,
    key: Option<&Path>,
    has_http3: bool,
    metrics: &Metrics,
) -> anyhow::Result<Option<Arc<Tls>>> {
    match (certificate, key) {
        (Some(certificate), Some(key)) => Tls::load(certificate, key, metrics).map(Some),
        (None, None) if !has_http3 => Ok(None),
        _ => bail!("--tls-cert and --tls-key go together, and --http3 needs both"),
    }
}

/// The header that tells clients where HTTP/3 is, if it is on.
pub(super) fn alt_svc(
    sockets: &Sockets,
    public_url: Option<&Url>,
) -> anyhow::Result<Option<HeaderValue>> {
    let Some(socket) = &sockets.quic else {
        return Ok(None);
    };
    let public_port = public_url.and_then(Url::port_or_known_default);
    let port = public_port.unwrap_or(socket.local_addr()?.port());
    Ok(Some(format!("h3=\":{port}\"; ma=3600").try_into()?))
}

pub(super) fn url_of(socket: &TcpListener, is_secure: bool) -> std::io::Result<String> {
    let scheme = if is_secure { "https" } else { "http" };
    Ok(format!("{scheme}://{}", socket.local_addr()?))
}
