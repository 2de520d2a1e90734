//! Puts the three listeners, and HTTP/3, in front of a node.

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
};

use http::{HeaderValue, Request};
use tokio::{runtime::Handle, task::JoinSet};
use tower_service::Service;

use super::{Config, node::Node, sockets::Sockets};
use crate::{
    admin,
    budget::Party,
    scheduler::{Workers, start_runtime},
    transport::{
        ConnectionShares, EndpointConfig, Gate, GateConfig, IncomingBody, Listener, Origins, Peer,
        Threads, Tls, serve_http3,
    },
};

/// Dropping these stops the accepting, and leaves open connections alone.
pub(super) struct Accepting {
    pub requests: JoinSet<()>,
    /// These stop later, since a draining node must go on saying that it is not ready.
    pub probes: JoinSet<()>,
}

pub(super) fn start(
    config: &Config,
    node: &Node,
    sockets: &Sockets,
    tls: Option<Arc<Tls>>,
    admin_token: &str,
) -> anyhow::Result<Accepting> {
    let endpoint_config = endpoint_config(config, sockets.mcp.local_addr()?, tls.is_some())?;
    let endpoint = Arc::new(node.endpoint(config, endpoint_config));
    let workers = Workers::start(config.worker_count(), !config.no_pinning, &node.metrics)?;
    let [mcp_gate, admin_gate, metrics_gate] = gates(config, node);
    // Accepting and probes have a thread that nothing else runs on.
    let front = start_runtime("berth-front", 0)?;
    let plain = |threads, gate| Listener {
        threads,
        gate,
        tls: None,
        lifecycle: node.lifecycle.clone(),
        request_timeout: config.request_timeout,
        send_timeout: config.send_timeout,
    };
    let acceptor = tls
        .as_ref()
        .map(|tls| tls.server_config(&["h2", "http/1.1"]).into());
    let shared = |socket: &TcpListener| {
        let _entered = front.enter();
        tokio::net::TcpListener::from_std(socket.try_clone()?)
    };
    let mut accepting = Accepting {
        requests: JoinSet::new(),
        probes: JoinSet::new(),
    };

    let router = admin::router(node.admin(config, admin_token, &endpoint));
    let answer = move |mut request: Request<IncomingBody>, peer: Peer| {
        request.extensions_mut().insert(peer);
        let answering = router.clone().call(request);
        async { answering.await.unwrap_or_else(|never| match never {}) }
    };
    let listener = Listener {
        tls: acceptor.clone(),
        ..plain(Threads::Runtime(Handle::current()), admin_gate)
    };
    accepting
        .requests
        .spawn_on(listener.accept(shared(&sockets.admin)?, answer), &front);

    let probes = node.probes()?;
    let answer = move |request: Request<IncomingBody>, _: Peer| {
        let probes = probes.clone();
        async move { probes.answer(request.uri().path()).await }
    };
    let listener = plain(Threads::Runtime(front.clone()), metrics_gate);
    accepting
        .probes
        .spawn_on(listener.accept(shared(&sockets.metrics)?, answer), &front);

    if let Some(tls) = tls {
        if let Some(socket) = &sockets.quic {
            serve_http3(
                socket.try_clone()?,
                &tls,
                endpoint.clone(),
                workers.clone(),
                mcp_gate.clone(),
                node.lifecycle.clone(),
            )?;
        }
        tokio::spawn(tls.reload_forever());
    }
    let answer = move |request: Request<IncomingBody>, peer| endpoint.clone().handle(request, peer);
    let listener = Listener {
        tls: acceptor,
        ..plain(Threads::Workers(workers), mcp_gate)
    };
    accepting
        .requests
        .spawn_on(listener.accept(shared(&sockets.mcp)?, answer), &front);
    Ok(accepting)
}

fn endpoint_config(
    config: &Config,
    bound: SocketAddr,
    is_secure: bool,
) -> anyhow::Result<EndpointConfig> {
    let public_port = config
        .public_url
        .as_ref()
        .and_then(url::Url::port_or_known_default);
    let port = public_port.unwrap_or(bound.port());
    let alt_svc = HeaderValue::try_from(format!("h3=\":{port}\"; ma=3600"))?;
    let origins = Origins::new(
        bound,
        is_secure,
        config.public_url.clone(),
        config.allowed_origin.clone(),
    );
    Ok(EndpointConfig {
        origins,
        max_request_bytes: config.max_request_bytes,
        max_json_depth: config.max_json_depth.into(),
        request_timeout: config.request_timeout,
        send_timeout: config.send_timeout,
        alt_svc: config.http3.then_some(alt_svc),
    })
}

/// Those of the MCP, admin and metrics listeners.
fn gates(config: &Config, node: &Node) -> [Arc<Gate>; 3] {
    let refused = node.metrics.labelled_counters(
        "berth_connections_refused_total",
        "Connections that were refused or cut off because there were too many.",
        &["listener"],
    );
    let delayed = node.metrics.labelled_counters(
        "berth_requests_delayed_total",
        "Requests without a valid credential that were held back because there were too many.",
        &["listener"],
    );
    let budgets = &node.budgets;
    let gate = |listener, resource, strangers| GateConfig {
        strangers: budgets.all.add(resource, strangers),
        stranger_lifetime: Some(config.request_timeout),
        share_of: |shares| &shares.admin_connections,
        trusted_proxies: config.trusted_proxy.clone(),
        proxies: None,
        refused: refused.with_label_values(&[listener]),
        delayed: delayed.with_label_values(&[listener]),
    };
    let proxies = Party::new(0, "(proxies)");
    let mcp = GateConfig {
        share_of: |shares| &shares.connections,
        proxies: Some(ConnectionShares {
            places: budgets.connections.share(&proxies),
            descriptors: budgets.descriptors.share(&proxies),
            memory: budgets.memory.share(&proxies),
        }),
        ..gate("mcp", "strangers", node.capacity.strangers())
    };
    let few = node.capacity.side_strangers();
    let admin = gate("admin", "admin_strangers", few);
    let metrics = GateConfig {
        stranger_lifetime: None,
        ..gate("metrics", "metrics_connections", few)
    };
    [mcp, admin, metrics].map(Gate::new)
}
