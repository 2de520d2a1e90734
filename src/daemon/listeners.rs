//! Puts the three listeners, and HTTP/3, in front of a node.

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
};

use http::{HeaderValue, Request};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::task::JoinSet;
use tower_service::Service;

use super::{Config, node::Node, sockets::Sockets};
use crate::{
    admin,
    scheduler::{Quota, Workers},
    transport::{EndpointConfig, IncomingBody, Listener, Origins, Tls, serve_http3},
};

/// The most connections of the admin listener, and of the metrics listener.
const MAX_SIDE_CONNECTIONS: usize = 1024;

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
    let workers = Workers::start(config.worker_count(), &node.metrics)?;
    let connections = Quota::new(connection_limit(config));
    let help = "Connections closed at once because a listener was at its limit.";
    let [refused_mcp, refused_admin, refused_metrics] = node.metrics.counters(
        "berth_connections_refused_total",
        help,
        "listener",
        ["mcp", "admin", "metrics"],
    );
    let plain = |refused| Listener {
        workers: None,
        tls: None,
        connections: Quota::new(MAX_SIDE_CONNECTIONS),
        refused,
        lifecycle: node.lifecycle.clone(),
        request_timeout: config.request_timeout,
    };
    let acceptor = tls
        .as_ref()
        .map(|tls| tls.server_config(&["h2", "http/1.1"]).into());
    let shared = |socket: &TcpListener| tokio::net::TcpListener::from_std(socket.try_clone()?);
    let mut accepting = Accepting {
        requests: JoinSet::new(),
        probes: JoinSet::new(),
    };

    let router = admin::router(node.admin(config, admin_token, &endpoint));
    let answer = move |request: Request<IncomingBody>| {
        let answering = router.clone().call(request);
        async { answering.await.unwrap_or_else(|never| match never {}) }
    };
    let listener = Listener {
        tls: acceptor.clone(),
        ..plain(refused_admin)
    };
    accepting
        .requests
        .spawn(listener.accept(shared(&sockets.admin)?, answer));

    let probes = node.probes();
    let answer = move |request: Request<IncomingBody>| {
        let probes = probes.clone();
        async move { probes.answer(request.uri().path()).await }
    };
    let listener = plain(refused_metrics);
    accepting
        .probes
        .spawn(listener.accept(shared(&sockets.metrics)?, answer));

    if let Some(tls) = tls {
        if let Some(socket) = &sockets.quic {
            serve_http3(
                socket.try_clone()?,
                &tls,
                endpoint.clone(),
                workers.clone(),
                connections.clone(),
                node.lifecycle.clone(),
            )?;
        }
        tokio::spawn(tls.reload_forever());
    }
    let answer = move |request: Request<IncomingBody>| endpoint.clone().handle(request);
    let listener = Listener {
        workers: Some(workers),
        tls: acceptor,
        connections,
        ..plain(refused_mcp)
    };
    accepting
        .requests
        .spawn(listener.accept(shared(&sockets.mcp)?, answer));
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
        alt_svc: config.http3.then_some(alt_svc),
    })
}

/// Raises the limit on descriptors as far as it goes, and keeps some for the store and the
/// operator.
fn connection_limit(config: &Config) -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    );
    let descriptors = getrlimit(Resource::Nofile)
        .current
        .map_or(usize::MAX, |limit| limit as usize);
    config
        .max_connections
        .get()
        .min(descriptors - descriptors / 8)
}
