//! One address of an upstream: how it is, and how to send it a request.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response, Uri, header::HOST};
use http_body_util::Full;
use hyper::body::Incoming;
use parking_lot::Mutex;
use rustls::ClientConfig;
use tokio::time::Instant;

use super::{
    connections::{Connections, Failure},
    connector::connector,
    multiplexed::{Multiplexed, SharedConnection},
    upstream::Upstream,
};

/// From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Health {
    /// It takes no connection, says that it is not ready, or is no longer an address of its name.
    Down,
    /// It does not answer probes, so it is frozen or overloaded.
    Silent,
    /// It serves calls, but cannot feed streams.
    NoStore,
    Ready,
}

impl Health {
    pub const ALL: [Self; 4] = [Self::Down, Self::Silent, Self::NoStore, Self::Ready];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Down => "down",
            Self::Silent => "silent",
            Self::NoStore => "no_store",
            Self::Ready => "ready",
        }
    }
}

/// What a node is used for. Each is balanced by itself, or a new node would get every call until it
/// had as many streams as the others.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Load {
    Call,
    Stream,
}

/// Which kind of connection a request takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// A new one of its own. A node cuts off a connection that shows it no valid credential.
    Alone,
    Pooled,
    Multiplexed,
}

pub(super) struct Node {
    pub upstream: Upstream,
    pub address: SocketAddr,
    state: Mutex<State>,
    loads: [AtomicUsize; 2],
    /// A proxy in front of a node may not.
    pub speaks_http2: AtomicBool,
    connections: Connections,
    multiplexed: Multiplexed,
}

struct State {
    /// `None` until it has been probed.
    health: Option<Health>,
    since: Instant,
    is_retired: bool,
}

/// Counts in a node's load until it is dropped.
pub(super) struct InUse {
    pub node: Arc<Node>,
    load: Load,
    connection: Option<Arc<SharedConnection>>,
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.node.loads[self.load as usize].fetch_sub(1, Relaxed);
    }
}

impl Node {
    pub fn new(upstream: Upstream, address: SocketAddr, tls: &ClientConfig) -> Self {
        let origin = upstream.uri(None, &Uri::default());
        let state = State {
            health: None,
            since: Instant::now(),
            is_retired: false,
        };
        Self {
            upstream,
            address,
            state: state.into(),
            loads: Default::default(),
            speaks_http2: false.into(),
            connections: Connections::new(connector(address, tls, "http/1.1")),
            multiplexed: Multiplexed::new(connector(address, tls, "h2"), origin),
        }
    }

    pub fn health(&self) -> Health {
        let state = self.state.lock();
        if state.is_retired {
            return Health::Down;
        }
        state.health.unwrap_or(Health::Down)
    }

    /// Returns whether that is a change.
    pub fn set_health(&self, health: Health) -> bool {
        let mut state = self.state.lock();
        if state.health.replace(health) == Some(health) {
            return false;
        }
        state.since = Instant::now();
        if health == Health::Down {
            // A draining node is about to close the idle connections, which would race with requests.
            self.connections.close_idle();
        }
        true
    }

    pub fn retire(&self) {
        self.state.lock().is_retired = true;
    }

    /// Resolves once it has answered no probe for this long.
    pub async fn silent_for(&self, time: Duration) {
        let has_been =
            |state: &State| state.health == Some(Health::Silent) && state.since.elapsed() > time;
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if has_been(&self.state.lock()) {
                return;
            }
        }
    }

    pub fn load(&self, load: Load) -> usize {
        self.loads[load as usize].load(Relaxed)
    }

    pub fn use_for(self: &Arc<Self>, load: Load) -> InUse {
        self.loads[load as usize].fetch_add(1, Relaxed);
        InUse {
            node: self.clone(),
            load,
            connection: None,
        }
    }
}

impl InUse {
    /// `request` has only a path as its URI.
    pub async fn send(
        &mut self,
        mut request: Request<Full<Bytes>>,
        route: Route,
    ) -> Result<Response<Incoming>, Failure> {
        let node = &self.node;
        if route != Route::Multiplexed {
            *request.uri_mut() = node.upstream.uri(None, request.uri());
            return node.connections.send(request, route == Route::Pooled).await;
        }
        // HTTP/2 has the host in the URI.
        let host = request.headers_mut().remove(HOST);
        let host = host.and_then(|host| host.as_bytes().try_into().ok());
        *request.uri_mut() = node.upstream.uri(host, request.uri());
        let (response, connection) = node.multiplexed.send(request).await?;
        self.connection = Some(connection);
        Ok(response)
    }
}
