//! Puts the three listeners, and HTTP/3, in front of a node.

use std::{net::TcpListener, sync::Arc};

use http::Request;
use tower_service::Service;

use super::{
    Config,
    front::{Accepting, ConnectionBudgets, Front, FrontConfig, alt_svc},
    node::Node,
    process::Process,
    sockets::Sockets,
};
use crate::{
    admin,
    scheduler::Workers,
    transport::{EndpointConfig, Http3Body, IncomingBody, Origins, Peer, Tls},
};

pub(super) fn admin_socket(sockets: &Sockets) -> &TcpListener {
    sockets
        .admin
        .as_ref()
        .expect("a node has an admin listener")
}

pub(super) fn start(
    config: &Config,
    process: &Process,
    node: &Node,
    sockets: &Sockets,
    tls: Option<Arc<Tls>>,
    admin_token: &str,
) -> anyhow::Result<Accepting> {
    let endpoint_config = endpoint_config(config, sockets, tls.is_some())?;
    let endpoint = Arc::new(node.endpoint(config, endpoint_config));
    let front_config = FrontConfig {
        tls,
        trusted_proxies: config.trusted_proxy.clone(),
        request_timeout: config.request_timeout,
        send_timeout: config.send_timeout,
        capacity: node.capacity,
        budgets: node.budgets.all.clone(),
    };
    let mut front = Front::new(front_config, process)?;

    let router = admin::router(node.admin(config, admin_token, &endpoint));
    let answer = move |mut request: Request<IncomingBody>, peer: Peer| {
        request.extensions_mut().insert(peer);
        let answering = router.clone().call(request);
        async { answering.await.unwrap_or_else(|never| match never {}) }
    };
    front.serve_admin(admin_socket(sockets), answer)?;

    let workers = Workers::start(config.worker_count(), !config.no_pinning, &node.metrics)?;
    let budgets = ConnectionBudgets {
        places: &node.budgets.connections,
        descriptors: &node.budgets.descriptors,
        memory: &node.budgets.memory,
    };
    let for_http3 = endpoint.clone();
    front.serve_mcp(
        sockets,
        workers,
        budgets,
        move |request: Request<IncomingBody>, peer| endpoint.clone().handle(request, peer),
        move |request: Request<Http3Body>, peer| for_http3.clone().handle(request, peer),
    )?;

    front.serve_probes(&sockets.metrics, node.probes()?)?;
    Ok(front.accepting)
}

fn endpoint_config(
    config: &Config,
    sockets: &Sockets,
    is_secure: bool,
) -> anyhow::Result<EndpointConfig> {
    let origins = Origins::new(
        sockets.mcp.local_addr()?,
        is_secure,
        config.public_url.clone(),
        config.allowed_origin.clone(),
    );
    Ok(EndpointConfig {
        origins,
        max_request_bytes: config.max_request_bytes,
        max_json_depth: config.max_json_depth.into(),
        request_timeout: config.request_timeout,
        alt_svc: alt_svc(sockets, config.public_url.as_ref())?,
    })
}
