//! The HTTP/1.1 connections to one node, each of which has one request at a time.

use std::{
    convert::Infallible,
    future::{Ready, ready},
    iter::{Once, once},
    net::SocketAddr,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::legacy::{
        self,
        connect::{HttpConnector, dns::Name},
    },
    rt::{TokioExecutor, TokioTimer},
};
use rustls::ClientConfig;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// The kernel asks this often whether a silent connection's machine is still there.
const TCP_KEEPALIVE: Duration = Duration::from_secs(10);
/// Shorter than a node's own, so that the relay closes first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_IDLE_CONNECTIONS: usize = 128;
/// What is read of a response ahead of its client.
pub(super) const READ_AHEAD_BYTES: u32 = 32 << 10;

pub(super) type Connector = HttpsConnector<HttpConnector<FixedAddress>>;
type Client = legacy::Client<Connector, Full<Bytes>>;

/// Why a node gave no response.
pub(super) enum Failure {
    /// With the reason why no connection was made.
    NotSent(String),
    /// The node may have acted on the request.
    Lost,
}

pub(super) struct Connections {
    connector: Connector,
    pooled: ArcSwap<Client>,
    unpooled: Client,
}

impl Connections {
    pub fn new(connector: Connector) -> Self {
        Self {
            pooled: ArcSwap::from_pointee(client(&connector, MAX_IDLE_CONNECTIONS)),
            unpooled: client(&connector, 0),
            connector,
        }
    }

    pub fn close_idle(&self) {
        let fresh = client(&self.connector, MAX_IDLE_CONNECTIONS);
        self.pooled.store(Arc::new(fresh));
    }

    pub async fn send(
        &self,
        request: Request<Full<Bytes>>,
        is_pooled: bool,
    ) -> Result<Response<Incoming>, Failure> {
        let sending = if is_pooled {
            self.pooled.load().request(request)
        } else {
            self.unpooled.request(request)
        };
        sending.await.map_err(|error| {
            if error.is_connect() {
                Failure::NotSent(format!("{:#}", anyhow::Error::new(error)))
            } else {
                Failure::Lost
            }
        })
    }
}

/// It repeats a request by itself only if a kept connection closed before any of it was written.
fn client(connector: &Connector, max_idle: usize) -> Client {
    legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(max_idle)
        .http1_max_buf_size(READ_AHEAD_BYTES as usize)
        .build(connector.clone())
}

/// `protocol` is what it asks for in a TLS handshake.
pub(super) fn connector(address: SocketAddr, tls: &ClientConfig, protocol: &str) -> Connector {
    let mut tcp = HttpConnector::new_with_resolver(FixedAddress(address));
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(TCP_KEEPALIVE));
    tcp.set_keepalive_interval(Some(TCP_KEEPALIVE));
    tcp.set_tcp_user_timeout(Some(4 * TCP_KEEPALIVE));
    let mut tls = tls.clone();
    tls.alpn_protocols = vec![protocol.into()];
    HttpsConnector::from((tcp, tls))
}

/// Resolves the upstream's name to this node alone. TLS still checks the name.
#[derive(Clone)]
pub(super) struct FixedAddress(SocketAddr);

impl tower_service::Service<Name> for FixedAddress {
    type Response = Once<SocketAddr>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Name) -> Self::Future {
        ready(Ok(once(self.0)))
    }
}
