//! Accepts TCP connections and serves HTTP/1.1 and HTTP/2 on them.

use std::{
    convert::Infallible,
    future::poll_fn,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    task::{Poll, Waker},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, Version, header::CONNECTION};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{rt::TokioIo, server::conn::auto::Builder};
use rustix::net::sockopt;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::{
    activity::{Activity, TrackedBody},
    gate::Gate,
    http2::{Pieces, RequestSpawner, Sending},
    peer::{Connection, Peer, Stream},
    socket::WatchedSocket,
    takeover::{self, LentSocket, LongLived, MaybeTaken, Takeover},
    unread::{IncomingBody, UnreadBody},
};
use crate::scheduler::{Lifecycle, Phase, Workers};

pub(super) const MAX_HEAD_BYTES: u32 = 64 << 10;
pub(super) const MAX_CONCURRENT_STREAMS: u32 = 1024;
/// A TLS handshake paces the accepting for at most this long. A stranger so stays for at least four
/// times as long, and silent ones cannot keep others waiting for much longer.
const HANDSHAKE_ALLOWANCE: Duration = Duration::from_millis(25);
const CLOSING_TIME: Duration = Duration::from_secs(5);

/// Where a listener's connections run.
pub enum Threads {
    Workers(Workers),
    Runtime(Handle),
}

/// How one listening socket's connections are served.
pub struct Listener {
    pub threads: Threads,
    pub tls: Option<TlsAcceptor>,
    pub lifecycle: Lifecycle,
    pub gate: Arc<Gate>,
    /// How long a TLS handshake may take, and a request's head.
    pub request_timeout: Duration,
    /// How long a peer may take none of what is sent to it.
    pub send_timeout: Duration,
}

/// A function from a request to its response.
pub trait Handler: Clone + Send + Sync + 'static {
    type Body: http_body::Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + Unpin;

    fn handle(
        &self,
        request: Request<IncomingBody>,
        peer: Peer,
    ) -> impl Future<Output = Response<Self::Body>> + Send + use<Self>;
}

impl<F, Answering, B> Handler for F
where
    F: Fn(Request<IncomingBody>, Peer) -> Answering + Clone + Send + Sync + 'static,
    Answering: Future<Output = Response<B>> + Send + 'static,
    B: http_body::Body<Data = Bytes, Error: std::error::Error + Send + Sync>
        + Send
        + Unpin
        + 'static,
{
    type Body = B;

    fn handle(
        &self,
        request: Request<IncomingBody>,
        peer: Peer,
    ) -> impl Future<Output = Response<B>> + Send + use<F, Answering, B> {
        self(request, peer)
    }
}

impl Listener {
    /// Accepts until it is dropped. The connections that it has accepted go on.
    pub async fn accept(self, listening: TcpListener, handler: impl Handler) {
        // Accepting faster than the threads can read would displace strangers that have had no
        // chance to show a credential.
        let unread = Arc::new(Semaphore::new(self.gate.stranger_capacity().div_ceil(4)));
        let listener = Arc::new(self);
        loop {
            let unread = unread
                .clone()
                .acquire_owned()
                .await
                .expect("it is never closed");
            let accepted = listening.accept().await;
            let (socket, address) =
                match accepted.and_then(|(socket, from)| Ok((socket.into_std()?, from))) {
                    Ok(accepted) => accepted,
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                        continue;
                    }
                };
            let connection = Connection::admit(&listener.gate, address.ip());
            let serving = listener.clone();
            let handler = handler.clone();
            let exit_token = listener.lifecycle.delay_exit();
            let running = async move {
                tokio::select! {
                    () = serving.open(socket, &connection, handler, unread) => {}
                    () = connection.must_end() => {}
                }
                drop(exit_token);
            };
            match &listener.threads {
                Threads::Workers(workers) => workers.spawn_connection(running),
                Threads::Runtime(runtime) => drop(runtime.spawn(running)),
            }
        }
    }

    async fn open(
        self: Arc<Self>,
        socket: std::net::TcpStream,
        connection: &Arc<Connection>,
        handler: impl Handler,
        unread: OwnedSemaphorePermit,
    ) {
        // These fail only for a connection that is already gone.
        let _ = socket.set_nodelay(true);
        // The kernel counts both bytes that are not acknowledged and a window that stays shut.
        let timeout_ms = self.send_timeout.as_millis().min(i32::MAX as u128) as u32;
        let _ = sockopt::set_tcp_user_timeout(&socket, timeout_ms);
        let Ok(socket) = TcpStream::from_std(socket) else {
            return;
        };
        // The thread now looks for I/O, and so finds what the client has sent already.
        tokio::task::yield_now().await;
        let Some(tls) = &self.tls else {
            drop(unread);
            return self.serve(socket, connection, handler).await;
        };
        // Boxed, so that a plain connection does not carry the room for a TLS session.
        let handshake = Box::pin(async {
            let mut handshake = pin!(tokio::time::timeout(
                self.request_timeout,
                tls.accept(socket)
            ));
            let early = tokio::time::timeout(HANDSHAKE_ALLOWANCE, &mut handshake).await;
            drop(unread);
            match early {
                Ok(made) => made,
                Err(_) => handshake.await,
            }
        });
        if let Ok(Ok(socket)) = handshake.await.map(|made| made.map(Box::new)) {
            self.serve(socket, connection, handler).await;
        }
    }

    async fn serve(
        self: Arc<Self>,
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        connection: &Arc<Connection>,
        handler: impl Handler,
    ) {
        let takeover = Takeover::new();
        // Requests are served in a Tokio task of their own. Its memory is freed when a stream takes
        // the socket over, and its wake-ups do not poll the futures around it.
        let serving = self.serve_requests(socket, connection.clone(), handler, takeover.clone());
        let _ = AbortOnDropHandle::new(tokio::spawn(serving)).await;
        if let Some((mut socket, mut body)) = takeover.finish() {
            // It fails only when the client has gone.
            let _ = takeover::send_rest(&mut socket, &mut body).await;
        }
    }

    async fn serve_requests<S: AsyncRead + AsyncWrite + Send + Unpin + 'static, H: Handler>(
        self: Arc<Self>,
        socket: S,
        admitted: Arc<Connection>,
        handler: H,
        takeover: Arc<Takeover<S, H::Body>>,
    ) {
        let activity = Arc::new(Activity::default());
        let watched = activity.clone();
        let lifecycle = self.lifecycle.clone();
        let of_connection = takeover.clone();
        let unread = Arc::new(UnreadBody::default());
        let spawner = RequestSpawner {
            workers: match &self.threads {
                Threads::Workers(workers) => Some(workers.clone()),
                Threads::Runtime(_) => None,
            },
            send_timeout: self.send_timeout,
            next: Arc::default(),
        };
        let next_to_spawn = spawner.next.clone();
        let connection = admitted.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let is_multiplexed = request.version() == Version::HTTP_2;
            watched.is_multiplexed.store(is_multiplexed, Relaxed);
            let open = watched.begin();
            let closes = !is_multiplexed && lifecycle.is_leaving();
            let takeover = (request.version() == Version::HTTP_11).then(|| of_connection.clone());
            let unread = (!is_multiplexed).then(|| unread.clone());
            let request = request.map(|body| IncomingBody::new(body, unread.clone()));
            let peer = Peer {
                stream: is_multiplexed.then(|| Stream::new(&connection)),
                connection: connection.clone(),
            };
            let sending = peer.stream.clone().map(Sending::new);
            if is_multiplexed {
                next_to_spawn.lock().clone_from(&sending);
            }
            futures_util::FutureExt::map(handler.handle(request, peer), move |mut response| {
                let takeover =
                    takeover.filter(|_| response.extensions().get::<LongLived>().is_some());
                let is_early = unread.is_some_and(|unread| unread.is_still_arriving());
                if is_early {
                    open.note_early_answer();
                }
                if closes || is_early || takeover.is_some() {
                    response
                        .headers_mut()
                        .insert(CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response.map(|body| {
                    let body = match takeover {
                        Some(takeover) => takeover.take_body(body),
                        None => MaybeTaken::Here(body),
                    };
                    TrackedBody {
                        body: Pieces::new(body, sending),
                        _request: open,
                    }
                }))
            })
        });
        let mut builder = Builder::new(spawner);
        builder.http1().max_buf_size(4 * MAX_HEAD_BYTES as usize);
        builder
            .http2()
            .max_concurrent_streams(MAX_CONCURRENT_STREAMS)
            .max_header_list_size(MAX_HEAD_BYTES);
        let socket = WatchedSocket::new(
            LentSocket::new(socket, takeover.clone()),
            admitted.clone(),
            activity.clone(),
        );
        let connection = builder
            .serve_connection(TokioIo::new(socket), service)
            .into_owned();
        drop(builder);
        let mut connection = pin!(connection);
        // The watchdog is a Tokio task of its own, so that the connection's wake-ups do not poll
        // its timers.
        let listener = self.clone();
        let watched = activity.clone();
        let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        let watchdog = tokio::spawn(async move {
            let resuming = async {
                admitted.known().await;
                watched.reader.wake();
                std::future::pending().await
            };
            tokio::select! {
                () = listener.watch(&watched, &waker) => {}
                () = resuming => {}
            }
            watched.must_end.store(true, Relaxed);
            waker.wake();
        });
        let _watchdog = AbortOnDropHandle::new(watchdog);
        poll_fn(|context| {
            activity.has_read_in_this_poll.store(false, Relaxed);
            if activity.must_close.load(Relaxed) && activity.must_close.swap(false, Relaxed) {
                connection.as_mut().graceful_shutdown();
            }
            if activity.must_end.load(Relaxed) {
                Poll::Ready(())
            } else {
                connection.as_mut().poll(context).map(drop)
            }
        })
        .await;
    }

    /// Asks for the connection to be closed in good order when it is idle or the process is
    /// leaving. Returns when the connection must be cut instead.
    async fn watch(&self, activity: &Activity, connection: &Waker) {
        let close = || {
            activity.must_close.store(true, Relaxed);
            connection.wake_by_ref();
        };
        let closing_for_exit = async {
            self.lifecycle.reached(Phase::HandedOver).await;
            // Closing an idle HTTP/1.1 connection would race with its next request. It gets
            // `Connection: close` on that request's answer instead.
            while !activity.is_multiplexed.load(Relaxed) && self.lifecycle.phase() < Phase::Draining
            {
                let _ = tokio::time::timeout(
                    Duration::from_secs(1),
                    self.lifecycle.reached(Phase::Draining),
                )
                .await;
            }
            // One that was only just accepted has its first request on the way.
            if activity.is_unused() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            close();
            std::future::pending().await
        };
        let was_idle = tokio::select! {
            was_idle = activity.timed_out(self.request_timeout) => was_idle,
            never = closing_for_exit => never,
        };
        if was_idle {
            close();
            tokio::time::sleep(CLOSING_TIME).await;
            activity.timed_out(self.request_timeout).await;
        }
    }
}
