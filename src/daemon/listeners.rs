//! Puts the three listeners, and HTTP/3, in front of a node.

use std::{net::TcpListener, sync::Arc};

use http::Request;
use hyper::body::Incoming;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::task::JoinSet;
use tower_service::Service;

use super::{Config, sockets::Sockets};
use crate::{
    admin::{self, Admin},
    dispatch::Dispatcher,
    shard::{Quota, Workers},
    telemetry::Metrics,
    transport::{Endpoint, EndpointConfig, Listener, Origins, Tls, probe, serve_http3},
};

const MAX_SIDE_CONNECTIONS: usize = 1024;

/// Dropping these stops the accepting, and leaves open connections alone.
pub(super) struct Accepting {
    pub requests: JoinSet<()>,
    /// Apart, since a draining node must go on saying that it is not ready.
    pub probes: JoinSet<()>,
}

pub(super) struct Front<'a> {
    pub config: &'a Config,
    pub dispatcher: &'a Arc<Dispatcher>,
    pub tls: Option<Arc<Tls>>,
    pub origins: Arc<Origins>,
    pub admin_token: &'a str,
    pub metrics: &'a Metrics,
}

impl Front<'_> {
    pub fn start(self, sockets: &Sockets) -> anyhow::Result<Accepting> {
        let Self {
            config,
            dispatcher,
            tls,
            origins,
            admin_token,
            metrics,
        } = self;
        let (workers, connections) = (
            Workers::start(config.worker_count(), metrics)?,
            Quota::new(connection_limit(config)),
        );
        let help = "Connections closed at once because a listener was at its limit.";
        let [of_mcp, of_admin, of_metrics] = metrics.counters(
            "berth_connections_refused_total",
            help,
            "listener",
            ["mcp", "admin", "metrics"],
        );
        let acceptor = tls
            .as_ref()
            .map(|tls| tls.server_config(&["h2", "http/1.1"]).into());
        let listener = |workers, tls, connections, refused| Listener {
            workers,
            tls,
            connections,
            refused,
            lifecycle: dispatcher.lifecycle.clone(),
            request_timeout: config.request_timeout,
        };
        let shared = |socket: &TcpListener| tokio::net::TcpListener::from_std(socket.try_clone()?);
        let mut accepting = Accepting {
            requests: JoinSet::new(),
            probes: JoinSet::new(),
        };

        let router = admin::router(Admin::new(
            dispatcher.clone(),
            admin_token,
            origins.base_url(),
            config.max_upload_bytes,
            metrics,
        ));
        let answer = move |request: Request<Incoming>| {
            let answering = router.clone().call(request);
            async { answering.await.unwrap_or_else(|never| match never {}) }
        };
        let side = || Quota::new(MAX_SIDE_CONNECTIONS);
        accepting.requests.spawn(
            listener(None, acceptor.clone(), side(), of_admin)
                .accept(shared(&sockets.admin)?, answer),
        );

        let (sampled, probed) = (metrics.clone(), dispatcher.clone());
        let answer = move |request: Request<Incoming>| {
            let (metrics, node) = (sampled.clone(), probed.clone());
            async move {
                probe(
                    request.uri().path(),
                    metrics,
                    &node.catalog,
                    &node.lifecycle,
                )
                .await
            }
        };
        accepting.probes.spawn(
            listener(None, None, side(), of_metrics).accept(shared(&sockets.metrics)?, answer),
        );

        let port = config
            .public_url
            .as_ref()
            .and_then(url::Url::port_or_known_default)
            .unwrap_or(sockets.mcp.local_addr()?.port());
        let endpoint = Arc::new(Endpoint {
            dispatcher: dispatcher.clone(),
            config: EndpointConfig {
                origins,
                max_request_bytes: config.max_request_bytes,
                max_json_depth: config.max_json_depth.into(),
                request_timeout: config.request_timeout,
                alt_svc: config
                    .http3
                    .then(|| format!("h3=\":{port}\"; ma=3600").try_into())
                    .transpose()?,
            },
        });
        if let Some(tls) = tls {
            if let Some(socket) = &sockets.quic {
                serve_http3(
                    socket.try_clone()?,
                    &tls,
                    endpoint.clone(),
                    workers.clone(),
                    connections.clone(),
                )?;
            }
            tokio::spawn(tls.reload_forever());
        }
        let answer = move |request: Request<Incoming>| endpoint.clone().handle(request);
        accepting.requests.spawn(
            listener(Some(workers), acceptor, connections, of_mcp)
                .accept(shared(&sockets.mcp)?, answer),
        );
        Ok(accepting)
    }
}

/// Raises the limit on descriptors as far as it goes, and keeps some for the store and the operator.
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
