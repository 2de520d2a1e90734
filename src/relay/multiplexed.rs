//! The HTTP/2 connections to one node, which its streams share. A connection for each stream would
//! take a descriptor, a port and two buffers.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response, Uri};
use http_body_util::Full;
use hyper::{body::Incoming, client::conn::http2};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tower_service::Service;

use super::{
    connections::{Failure, READ_AHEAD_BYTES},
    connector::Connector,
};

/// What RFC 9113 asks every server to allow.
const STREAMS_PER_CONNECTION: usize = 100;
/// A connection is pinged after this much silence, and closed after as much again.
const PING_TIME: Duration = Duration::from_secs(5);

type Sender = http2::SendRequest<Full<Bytes>>;

pub(super) struct Multiplexed {
    connector: Connector,
    origin: Uri,
    connections: Mutex<Vec<Weak<SharedConnection>>>,
}

/// Each of its streams holds it, so it closes with the last.
#[derive(Default)]
pub(super) struct SharedConnection {
    sender: OnceCell<Result<Sender, Arc<anyhow::Error>>>,
    /// It takes no new streams after one has failed, as they do once the node has sent GOAWAY.
    has_failed: AtomicBool,
}

impl Multiplexed {
    pub fn new(connector: Connector, origin: Uri) -> Self {
        Self {
            connector,
            origin,
            connections: Mutex::default(),
        }
    }

    /// The connection must be kept for as long as the response's body is.
    pub async fn send(
        &self,
        request: Request<Full<Bytes>>,
    ) -> Result<(Response<Incoming>, Arc<SharedConnection>), Failure> {
        let connection = self.with_room();
        let connect = || Box::pin(async { self.connect().await.map_err(Arc::new) });
        let sender = connection.sender.get_or_init(connect).await;
        let sent = match sender.clone() {
            Ok(mut sender) => sender
                .send_request(request)
                .await
                .map_err(|_| Failure::Lost),
            Err(reason) => Err(Failure::NotSent(reason)),
        };
        connection.has_failed.fetch_or(sent.is_err(), Relaxed);
        Ok((sent?, connection))
    }

    fn with_room(&self) -> Arc<SharedConnection> {
        let mut connections = self.connections.lock();
        connections.retain(|connection| connection.strong_count() > 0);
        let found = connections
            .iter()
            .filter(|connection| connection.strong_count() < STREAMS_PER_CONNECTION)
            .filter_map(Weak::upgrade)
            .find(|connection| connection.takes_streams());
        found.unwrap_or_else(|| {
            let new = Arc::default();
            connections.push(Arc::downgrade(&new));
            new
        })
    }

    async fn connect(&self) -> anyhow::Result<Sender> {
        let connected = self.connector.clone().call(self.origin.clone()).await;
        let socket = connected.map_err(anyhow::Error::from_boxed)?;
        // Streams whose clients do not read can then not use up the window of the others.
        let connection_window = 2 * READ_AHEAD_BYTES * STREAMS_PER_CONNECTION as u32;
        let handshake = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_TIME)
            .keep_alive_timeout(PING_TIME)
            .keep_alive_while_idle(true)
            .initial_stream_window_size(READ_AHEAD_BYTES)
            .initial_connection_window_size(connection_window)
            .handshake(socket);
        let (sender, connection) = handshake.await?;
        tokio::spawn(connection);
        Ok(sender)
    }
}

impl SharedConnection {
    fn takes_streams(&self) -> bool {
        let is_closed = matches!(self.sender.get(), Some(Ok(sender)) if sender.is_closed());
        !is_closed && !self.has_failed.load(Relaxed)
    }
}
