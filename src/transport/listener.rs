//! Serves HTTP/1.1 and HTTP/2 on a connection.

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
use tokio::{
    io::{AsyncRead, AsyncWrite},
    runtime::Handle,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::{
    activity::{Activity, TrackedBody},
    gate::Gate,
    http2::{Pieces, RequestSpawner, Sending},
    peer::{Connection, Peer, Stream, Unread},
    socket::WatchedSocket,
    takeover::{self, LentSocket, LongLived, MaybeTaken, Takeover},
    unread::{IncomingBody, UnreadBody},
};
use crate::scheduler::{Lifecycle, Phase, Workers};

pub(super) const MAX_HEAD_BYTES: u32 = 64 << 10;
pub(super) const MAX_CONCURRENT_STREAMS: u32 = 1024;
/// A plain connection paces the accepting until its first head is read, but for at most so many polls.
const FIRST_HEAD_POLLS: u8 = 8;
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
pub trait Handler<RequestBody = IncomingBody>: Clone + Send + Sync + 'static {
    type Body: http_body::Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + Unpin;

    fn handle(
        &self,
        request: Request<RequestBody>,
        peer: Peer,
    ) -> impl Future<Output = Response<Self::Body>> + Send + use<Self, RequestBody>;
}

impl<F, Answering, B, RequestBody> Handler<RequestBody> for F
where
    F: Fn(Request<RequestBody>, Peer) -> Answering + Clone + Send + Sync + 'static,
    Answering: Future<Output = Response<B>> + Send + 'static,
    B: http_body::Body<Data = Bytes, Error: std::error::Error + Send + Sync>
        + Send
        + Unpin
        + 'static,
{
    type Body = B;

    fn handle(
        &self,
        request: Request<RequestBody>,
        peer: Peer,
    ) -> impl Future<Output = Response<B>> + Send + use<F, Answering, B, RequestBody> {
        self(request, peer)
    }
}

impl Listener {
    pub(super) async fn serve(
        self: Arc<Self>,
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        connection: &Arc<Connection>,
        handler: impl Handler,
        unread: Option<Unread>,
    ) {
        let takeover = Takeover::new();
        // Requests are served in a Tokio task of their own. Its memory is freed when a stream takes
        // the socket over, and its wake-ups do not poll the futures around it.
        let serving = self.serve_requests(
            socket,
            connection.clone(),
            handler,
            takeover.clone(),
            unread,
        );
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
        mut not_yet_read: Option<Unread>,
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
        // Closing a proxy's connection for one client's cancellations would hit all the others.
        if admitted.is_known() {
            builder
                .http2()
                .max_pending_accept_reset_streams(MAX_CONCURRENT_STREAMS as usize);
        }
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
        let mut polls = 0_u8;
        poll_fn(|context| {
            activity.has_read_in_this_poll.store(false, Relaxed);
            if activity.must_close.load(Relaxed) && activity.must_close.swap(false, Relaxed) {
                connection.as_mut().graceful_shutdown();
            }
            if activity.must_end.load(Relaxed) {
                return Poll::Ready(());
            }
            let poll = connection.as_mut().poll(context).map(drop);
            if not_yet_read.is_some() {
                polls += 1;
                let may_have_more =
                    activity.has_read_in_this_poll.load(Relaxed) && activity.is_unused();
                if !may_have_more || polls == FIRST_HEAD_POLLS {
                    not_yet_read = None;
                } else {
                    context.waker().wake_by_ref();
                }
            }
            poll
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
            // One that was only just accepted has its first request on the way. So may any
            // HTTP/1.1 connection, until its relay or proxy has noticed the drain.
            if activity.is_unused() || !activity.is_multiplexed.load(Relaxed) {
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
