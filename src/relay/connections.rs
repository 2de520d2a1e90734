//! The HTTP/1.1 connections to one node, each of which has one request at a time.

use std::{io, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioTimer},
};

use super::connector::Connector;

/// Shorter than a node's own, so that the relay closes first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_IDLE_CONNECTIONS: usize = 128;
/// What is read of a response ahead of its client.
pub(super) const READ_AHEAD_BYTES: u32 = 32 << 10;

type Client = legacy::Client<Connector, Full<Bytes>>;

/// Why a node gave no response.
pub(super) enum Failure {
    NotSent(Arc<anyhow::Error>),
    /// The node may have acted on the request.
    Lost,
}

impl Failure {
    /// Other failures to connect may be the relay's own, or of a moment.
    pub fn shows_nothing_listens(&self) -> bool {
        let Self::NotSent(error) = self else {
            return false;
        };
        let mut causes = error
            .chain()
            .filter_map(|cause| cause.downcast_ref::<io::Error>());
        causes.any(|cause| cause.kind() == io::ErrorKind::ConnectionRefused)
    }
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
                Failure::NotSent(Arc::new(error.into()))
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
