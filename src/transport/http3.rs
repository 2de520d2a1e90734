//! HTTP/3 on the MCP port, with the same handler as the other versions.

use std::{net::UdpSocket, sync::Arc, time::Duration};

use bytes::{Buf, Bytes};
use h3::server::RequestResolver;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use quinn::crypto::rustls::QuicServerConfig;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::{
    Handler, Tls,
    gate::Gate,
    listener::{MAX_CONCURRENT_STREAMS, MAX_HEAD_BYTES},
    peer::{Connection, Peer, Stream},
    quic::{SharedSender, WatchedConnection},
};
use crate::{
    scheduler::{Lifecycle, Phase, Workers},
    vital,
};

const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// What one connection may send ahead of being read.
const RECEIVE_WINDOW: u32 = 4 << 20;
/// A stranger's connection gets less of that, and fewer requests at once.
const STRANGER_RECEIVE_WINDOW: u32 = 256 << 10;
const STRANGER_STREAMS: u32 = 64;
/// What quinn may copy of one connection's answers before the peer has acknowledged it.
const SEND_WINDOW: u64 = 2 << 20;
/// The peer must take this much of an answer within the send timeout.
const PIECE_BYTES: usize = 64 << 10;
/// Lets answers in flight, and streams' closing results, reach the client.
const CLOSING_TIME: Duration = Duration::from_millis(250);

pub type Http3Body = UnsyncBoxBody<Bytes, h3::error::StreamError>;

pub struct Http3Listener {
    pub workers: Workers,
    pub gate: Arc<Gate>,
    pub lifecycle: Lifecycle,
    /// How long a handshake may take, and a request's head.
    pub request_timeout: Duration,
    /// How long a peer may take none of what is sent to it.
    pub send_timeout: Duration,
}

fn server_config(tls: &Arc<Tls>) -> anyhow::Result<quinn::ServerConfig> {
    let mut transport = quinn::TransportConfig::default();
    transport
        .max_concurrent_bidi_streams(STRANGER_STREAMS.into())
        .receive_window(STRANGER_RECEIVE_WINDOW.into())
        .send_window(SEND_WINDOW);
    transport.max_idle_timeout(Some(IDLE_TIMEOUT.try_into()?));
    let mut config = quinn::ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(
        tls.server_config(&["h3"]),
    )?));
    config.transport_config(Arc::new(transport));
    Ok(config)
}

impl Http3Listener {
    /// Runs on a thread of its own, which does QUIC's cryptography. Requests go to the workers.
    pub fn start(
        self,
        socket: UdpSocket,
        tls: &Arc<Tls>,
        handler: impl Handler<Http3Body>,
    ) -> anyhow::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let quic = {
            let _entered = runtime.enter();
            quinn::Endpoint::new(
                Default::default(),
                Some(server_config(tls)?),
                socket,
                Arc::new(quinn::TokioRuntime),
            )?
        };
        let token = self.lifecycle.delay_exit();
        std::thread::Builder::new()
            .name("berth-quic".into())
            .spawn(move || {
                runtime.block_on(Arc::new(self).serve(quic, handler));
                drop((runtime, token));
            })?;
        Ok(())
    }

    async fn serve(self: Arc<Self>, quic: quinn::Endpoint, handler: impl Handler<Http3Body>) {
        let requests = TaskTracker::new();
        tokio::select! {
            () = vital::task("HTTP/3", self.accept(&quic, handler, &requests)) => {}
            () = self.lifecycle.reached(Phase::HandedOver) => {}
        }
        // After a hand-over two processes would take each other's packets, so this one lets go at
        // once.
        if self.lifecycle.phase() == Phase::Draining {
            requests.close();
            requests.wait().await;
            tokio::time::sleep(CLOSING_TIME).await;
        }
        quic.close(no_error(), b"");
        let _ = timeout(CLOSING_TIME, quic.wait_idle()).await;
    }

    async fn accept(
        self: &Arc<Self>,
        quic: &quinn::Endpoint,
        handler: impl Handler<Http3Body>,
        requests: &TaskTracker,
    ) {
        while let Some(incoming) = quic.accept().await {
            // A first packet's address can be forged, to displace others' connections or to pass
            // for a proxy.
            let address = incoming.remote_address().ip();
            let needs_proof = self.gate.is_crowded() || self.gate.is_proxy(address);
            if needs_proof && !incoming.remote_address_validated() {
                let _ = incoming.retry();
                continue;
            }
            let connection = Connection::admit(&self.gate, address);
            let serving = serve_connection(
                incoming,
                connection.clone(),
                self.clone(),
                handler.clone(),
                requests.clone(),
            );
            tokio::spawn(async move {
                tokio::select! {
                    _ = serving => {}
                    () = connection.must_end() => {}
                }
            });
        }
    }
}

/// Closes the connection when it is dropped, which its requests' own handles would prevent.
struct CloseOnDrop(quinn::Connection);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close(no_error(), b"");
    }
}

fn no_error() -> quinn::VarInt {
    quinn::VarInt::from_u32(h3::error::Code::H3_NO_ERROR.value() as u32)
}

async fn serve_connection(
    incoming: quinn::Incoming,
    connection: Arc<Connection>,
    listener: Arc<Http3Listener>,
    handler: impl Handler<Http3Body>,
    requests: TaskTracker,
) -> anyhow::Result<()> {
    let quic = timeout(listener.request_timeout, incoming).await??;
    let _closing = CloseOnDrop(quic.clone());
    let accepted = Arc::default();
    let watched = WatchedConnection {
        inner: h3_quinn::Connection::new(quic.clone()),
        accepted: Arc::clone(&accepted),
    };
    let mut builder = h3::server::builder();
    builder.max_field_section_size(MAX_HEAD_BYTES.into());
    let mut http = builder.build(watched).await?;
    let accepting = async {
        while let Some(resolver) = http.accept().await? {
            let mut sender = accepted.lock().take().expect("h3 has just accepted it");
            let stream = Stream::new(&connection);
            let peer = Peer {
                connection: connection.clone(),
                stream: Some(stream.clone()),
            };
            peer.charge_to_connection(MAX_HEAD_BYTES as usize);
            let serving = serve_request(
                resolver,
                sender.clone(),
                peer,
                listener.clone(),
                handler.clone(),
            );
            let quic = quic.clone();
            let token = requests.token();
            listener.workers.spawn_request(async move {
                let is_answered = tokio::select! {
                    served = serving => served.is_ok(),
                    _ = stream.revocation.revoked() => false,
                    _ = quic.closed() => false,
                };
                if !is_answered {
                    sender.cancel();
                }
                drop(token);
            });
        }
        Ok(())
    };
    let widening = async {
        connection.known().await;
        quic.set_max_concurrent_bi_streams(MAX_CONCURRENT_STREAMS.into());
        quic.set_receive_window(RECEIVE_WINDOW.into());
        std::future::pending().await
    };
    tokio::select! {
        ended = accepting => ended,
        never = widening => never,
    }
}

async fn serve_request(
    resolver: RequestResolver<WatchedConnection, Bytes>,
    watched: SharedSender,
    peer: Peer,
    listener: Arc<Http3Listener>,
    handler: impl Handler<Http3Body>,
) -> anyhow::Result<()> {
    let send_timeout = listener.send_timeout;
    let (head, stream) = timeout(listener.request_timeout, resolver.resolve_request()).await??;
    let (mut sender, mut receiver) = stream.split();
    let chunks = futures_util::stream::poll_fn(move |context| {
        let received = std::task::ready!(receiver.poll_recv_data(context)).transpose();
        std::task::Poll::Ready(received.map(|chunk| {
            chunk.map(|mut chunk| Frame::data(chunk.copy_to_bytes(chunk.remaining())))
        }))
    });
    let answering = handler.handle(head.map(|()| StreamBody::new(chunks).boxed_unsync()), peer);
    let (head, mut body) = while_wanted(&watched, answering).await?.into_parts();
    let head = http::Response::from_parts(head, ());
    timeout(send_timeout, sender.send_response(head)).await??;
    loop {
        let mut rest = match while_wanted(&watched, body.frame()).await? {
            Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
            Some(Err(_)) => anyhow::bail!("the answer broke off"),
            None => break,
        };
        while !rest.is_empty() {
            let piece = rest.split_to(rest.len().min(PIECE_BYTES));
            timeout(send_timeout, sender.send_data(piece)).await??;
        }
    }
    Ok(timeout(send_timeout, sender.finish()).await??)
}

async fn while_wanted<T>(
    stream: &SharedSender,
    work: impl Future<Output = T>,
) -> anyhow::Result<T> {
    tokio::select! {
        biased;
        output = work => Ok(output),
        () = stream.stopped() => anyhow::bail!("the client has cancelled the request"),
    }
}
