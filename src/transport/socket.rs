//! A connection's socket as hyper sees it: its reads are noted, and rationed while it is a stranger's.
//! Its small writes are joined, and its last answer is kept from being lost.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::Ordering::{Relaxed, SeqCst},
    },
    task::{Context, Poll, ready},
};

use futures_util::future::BoxFuture;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::Semaphore,
};

use super::{activity::Activity, peer::Connection};
use crate::scheduler::is_worker_shared;

/// A head and body up to this size are copied together and sent in one write, which is cheaper than
/// `writev`. hyper's option for this would also copy large responses, and keep the buffer.
const JOINED_BYTES: usize = 1024;
/// Of a body that was answered early. It is the default size of the largest upload.
const MAX_DISCARDED_BYTES: usize = 128 << 20;

/// HTTP/2 starts every request that it can read. So a stranger's socket is read a little at a time,
/// and not at all while it floods, or while its open requests are this many or may hold this many
/// bytes.
const STRANGER_READ_BYTES: usize = 512;
const STRANGER_REQUESTS: usize = 64;
const STRANGER_BYTES: usize = 256 << 10;

/// On a worker that tenants share, so is a multiplexed connection with this many open requests.
const MANY_REQUESTS: usize = 32;
const BUSY_READ_BYTES: usize = 2048;

pub(super) struct WatchedSocket<S> {
    socket: S,
    /// `None` once the connection is known.
    stranger: Option<Stranger>,
    activity: Arc<Activity>,
    discarded_bytes: usize,
    /// Whose turn it is to discard, and this socket's wait for that.
    discarding: Arc<Semaphore>,
    discard_turn: Option<BoxFuture<'static, ()>>,
}

struct Stranger {
    connection: Arc<Connection>,
    /// Since it last had no request open.
    bytes_read: usize,
}

impl Stranger {
    /// Resolves when the socket may be read.
    fn poll_turn(&mut self, activity: &Activity, context: &mut Context<'_>) -> Poll<()> {
        if !activity.is_multiplexed.load(Relaxed) {
            return Poll::Ready(());
        }
        activity.reader.register(context.waker());
        activity.is_paused.store(true, SeqCst);
        if activity.open_requests() == 0 {
            self.bytes_read = 0;
        }
        let has_room = activity.open_requests() < STRANGER_REQUESTS
            && self.bytes_read < STRANGER_BYTES
            && !self.connection.is_flooding();
        if !has_room && !self.connection.is_known() {
            return Poll::Pending;
        }
        activity.is_paused.store(false, SeqCst);
        Poll::Ready(())
    }
}

impl<S: AsyncRead + Unpin> WatchedSocket<S> {
    pub fn new(socket: S, connection: Arc<Connection>, activity: Arc<Activity>) -> Self {
        Self {
            socket,
            discarding: connection.gate.discarding.clone(),
            discard_turn: None,
            stranger: Some(Stranger {
                connection,
                bytes_read: 0,
            }),
            activity,
            discarded_bytes: 0,
        }
    }

    #[cold]
    fn poll_read_rationed(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let stranger = self.stranger.as_mut().expect("the caller has checked");
        ready!(stranger.poll_turn(&self.activity, context));
        stranger.bytes_read += ready!(poll_read_at_most(
            &mut self.socket,
            context,
            buffer,
            STRANGER_READ_BYTES
        ))?;
        Poll::Ready(Ok(()))
    }

    /// Reads until the client closes. To close first would reset the connection, and a client that
    /// is still sending would never see its answer (RFC 9112, section 9.6).
    fn poll_discard(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        // The watchdog then allows it as long as a request's head.
        self.activity.note_read();
        if let Some(turn) = &mut self.discard_turn {
            ready!(turn.as_mut().poll(context));
            self.discard_turn = None;
        }
        let mut room = [0; 16 << 10];
        let mut buffer = ReadBuf::new(&mut room);
        ready!(Pin::new(&mut self.socket).poll_read(context, &mut buffer))?;
        self.discarded_bytes += buffer.filled().len();
        if buffer.filled().is_empty() || self.discarded_bytes >= MAX_DISCARDED_BYTES {
            return Poll::Ready(Ok(()));
        }
        // The worker's other connections go first, however many are being discarded.
        let discarding = self.discarding.clone();
        self.discard_turn = Some(Box::pin(async move {
            let _turn = discarding.acquire().await;
            tokio::task::yield_now().await;
        }));
        self.poll_discard(context)
    }
}

/// Returns how many bytes it has read.
fn poll_read_at_most(
    socket: &mut (impl AsyncRead + Unpin),
    context: &mut Context<'_>,
    buffer: &mut ReadBuf<'_>,
    most: usize,
) -> Poll<io::Result<usize>> {
    let mut part = ReadBuf::new(buffer.initialize_unfilled_to(most.min(buffer.remaining())));
    ready!(Pin::new(socket).poll_read(context, &mut part))?;
    let bytes = part.filled().len();
    buffer.advance(bytes);
    Poll::Ready(Ok(bytes))
}

impl<S: AsyncRead + Unpin> AsyncRead for WatchedSocket<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self
            .stranger
            .take_if(|stranger| stranger.connection.is_known())
            .is_some()
        {
            self.activity.is_paused.store(false, SeqCst);
        }
        // One connection's requests must not fill its worker's queue in one go.
        let takes_turns = self.stranger.is_some() || self.activity.is_multiplexed.load(Relaxed);
        if takes_turns && self.activity.has_read_in_this_poll.load(Relaxed) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let poll = match self.stranger {
            Some(_) => self.poll_read_rationed(context, buffer),
            None if takes_turns
                && self.activity.open_requests() >= MANY_REQUESTS
                && is_worker_shared() =>
            {
                poll_read_at_most(&mut self.socket, context, buffer, BUSY_READ_BYTES).map_ok(drop)
            }
            None => Pin::new(&mut self.socket).poll_read(context, buffer),
        };
        if poll.is_ready() {
            self.activity.has_read_in_this_poll.store(true, Relaxed);
            self.activity.note_read();
        }
        poll
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for WatchedSocket<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match slices {
            [head, body] if head.len() + body.len() <= JOINED_BYTES => {
                let mut joined = [0; JOINED_BYTES];
                joined[..head.len()].copy_from_slice(head);
                joined[head.len()..][..body.len()].copy_from_slice(body);
                self.poll_write(context, &joined[..head.len() + body.len()])
            }
            _ => Pin::new(&mut self.socket).poll_write_vectored(context, slices),
        }
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.socket).poll_shutdown(context))?;
        if self.activity.was_answered_early.load(Relaxed) {
            return self.poll_discard(context);
        }
        Poll::Ready(Ok(()))
    }
}
