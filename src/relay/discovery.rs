//! Finds the nodes behind the upstreams' names, and asks each whether it is ready.

use std::{
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::Context;
use http::{Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::ConfigBuilderExt;
use rustls::{ClientConfig, RootCertStore};
use tokio::time::{Instant, sleep, timeout};

use super::{
    connections::Failure,
    node::{Health, Load, Node, Route},
    nodes::Nodes,
    upstream::Upstream,
};
use crate::{
    access::tls_provider,
    telemetry::Metrics,
    transport::{READINESS_PATH, STORE_DOWN},
    vital,
};

const RESOLVE_INTERVAL: Duration = Duration::from_secs(2);
/// Half the time for which a draining node leaves idle connections open.
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
/// Streams may be waiting for a node that is not ready.
const EAGER_PROBE_INTERVAL: Duration = Duration::from_millis(100);
/// A node that is flooded holds every request without a credential back for a second.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const HTTP2_CHECK_INTERVAL: Duration = Duration::from_secs(30);

impl Nodes {
    pub fn start(upstreams: &[Upstream], metrics: &Metrics) -> anyhow::Result<Arc<Self>> {
        let tls = tls_config(upstreams.iter().any(Upstream::is_secure))?;
        let nodes = Arc::new(Self::new(tls));
        for upstream in upstreams {
            let following = nodes.clone().follow_name(upstream.clone());
            tokio::spawn(vital::task("an upstream's name", following));
        }
        let sampled = nodes.clone();
        metrics.sample(move || vec![sampled.family()]);
        Ok(nodes)
    }

    async fn follow_name(self: Arc<Self>, upstream: Upstream) {
        let mut has_warned = false;
        loop {
            let resolved = upstream.resolve().await;
            match &resolved {
                Ok(addresses) => {
                    for node in self.set_addresses(&upstream, addresses) {
                        tokio::spawn(self.clone().keep_probing(Arc::downgrade(&node)));
                    }
                }
                // The nodes that are known stay, since only the name server may have failed.
                Err(error) if !has_warned => {
                    tracing::warn!(upstream = upstream.name(), %error, "cannot resolve a name");
                }
                Err(_) => {}
            }
            has_warned = resolved.is_err();
            sleep(RESOLVE_INTERVAL).await;
        }
    }

    /// Ends once the node has been retired, and its last request has ended.
    async fn keep_probing(self: Arc<Self>, node: Weak<Node>) {
        let mut http2_check_at = Instant::now();
        while let Some(node) = node.upgrade() {
            let probed = timeout(PROBE_TIMEOUT, probe(&node)).await;
            let silent = || (Health::Silent, "no answer in time".into());
            let (health, reason) = probed.unwrap_or_else(|_| silent());
            // Something else may have taken the address, or the last check may just have been slow.
            let is_new = node.health() == Health::Down;
            let is_due = !node.speaks_http2.load(Relaxed) && http2_check_at <= Instant::now();
            if health > Health::Silent && (is_new || is_due) {
                let answered = timeout(PROBE_TIMEOUT, ask(&node, Route::Multiplexed)).await;
                node.speaks_http2
                    .store(matches!(answered, Ok(Ok(_))), Relaxed);
                http2_check_at = Instant::now() + HTTP2_CHECK_INTERVAL;
            }
            self.set_health(&node, health, &reason);
            drop(node);
            let interval = match health {
                Health::Down => EAGER_PROBE_INTERVAL,
                _ => PROBE_INTERVAL,
            };
            sleep(interval).await;
        }
    }
}

async fn ask(node: &Arc<Node>, route: Route) -> Result<Response<Incoming>, Failure> {
    let mut request = Request::new(Full::default());
    *request.uri_mut() = Uri::from_static(READINESS_PATH);
    node.use_for(Load::Call).send(request, route).await
}

/// Returns its health and the reason.
async fn probe(node: &Arc<Node>) -> (Health, String) {
    // One broken connection is no reason to move all of a node's streams.
    let answered = match ask(node, Route::Alone).await {
        Err(Failure::Lost) => ask(node, Route::Alone).await,
        answered => answered,
    };
    let response = match answered {
        Ok(response) => response,
        Err(Failure::NotSent(error)) => return (Health::Down, format!("{error:#}")),
        Err(Failure::Lost) => return (Health::Down, "it closes connections".into()),
    };
    let health = if response.status().is_server_error() {
        Health::Down
    } else if response.headers().contains_key(STORE_DOWN) {
        Health::NoStore
    } else {
        // Earlier releases have no such route on their MCP listener, and answer 404.
        Health::Ready
    };
    (health, format!("its probe gives {}", response.status()))
}

/// A machine that has no certificates can still reach nodes over plain HTTP.
pub(super) fn tls_config(needs_roots: bool) -> anyhow::Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(tls_provider())
        .with_safe_default_protocol_versions()?;
    let builder = if needs_roots {
        let with_roots = builder.with_native_roots();
        with_roots.context("an https upstream needs CA certificates; see SSL_CERT_FILE")?
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };
    Ok(builder.with_no_client_auth())
}
