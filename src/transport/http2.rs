//! Cuts off one HTTP/2 request, when it is revoked or its peer takes no more of its answer.
//!
//! hyper hands a whole chunk to the connection as soon as the peer has room for one byte, and once it
//! has handed over the last, nothing can reset the stream. So an answer goes out in pieces, and the
//! last is a single byte. hyper then holds the request until the peer has made room for all of it.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use parking_lot::Mutex;

use super::peer::Stream;
use crate::scheduler::Workers;

const PIECE_BYTES: usize = 64 << 10;

/// What a request's body and its task both see.
pub(super) struct Sending {
    pub stream: Arc<Stream>,
    /// The number of the piece that hyper is holding for the peer, or 0 if it waits for berth.
    piece: AtomicUsize,
}

impl Sending {
    pub fn new(stream: Arc<Stream>) -> Arc<Self> {
        Arc::new(Self {
            stream,
            piece: 0.into(),
        })
    }

    /// Dropping hyper's future resets the stream.
    async fn run(&self, request: impl Future<Output = ()>, send_timeout: Duration) {
        let mut request = pin!(request);
        let mut timer = None;
        let running = poll_fn(|context| {
            if request.as_mut().poll(context).is_ready()
                || self.stream.revocation.poll_revoked(context).is_ready()
            {
                return Poll::Ready(());
            }
            let piece = self.piece.load(SeqCst);
            timer.take_if(|(timed_piece, _)| *timed_piece != piece);
            if piece == 0 {
                return Poll::Pending;
            }
            let start = || (piece, Box::pin(tokio::time::sleep(send_timeout)));
            let (_, sleep) = timer.get_or_insert_with(start);
            sleep.as_mut().poll(context)
        });
        running.await;
        self.stream.has_ended.store(true, SeqCst);
    }
}

/// Runs one connection's requests.
#[derive(Clone)]
pub(super) struct RequestSpawner {
    /// Without workers, they run where the connection does.
    pub workers: Option<Workers>,
    pub send_timeout: Duration,
    /// hyper calls the service for a request, and then at once the executor. This takes the
    /// request's state from the one to the other.
    pub next: Arc<Mutex<Option<Arc<Sending>>>>,
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for RequestSpawner {
    fn execute(&self, request: F) {
        let sending = self.next.lock().take();
        let send_timeout = self.send_timeout;
        // Boxed, or each future around it would have room for a copy.
        let request = Box::pin(request);
        let request = async move {
            match sending {
                Some(sending) => sending.run(request, send_timeout).await,
                None => request.await,
            }
        };
        match &self.workers {
            Some(workers) => workers.spawn_request(request),
            None => drop(tokio::spawn(request)),
        }
    }
}

/// A response's body in pieces. Over HTTP/1.1 it is passed on as it is.
pub(super) struct Pieces<B> {
    body: B,
    sending: Option<Arc<Sending>>,
    rest: Bytes,
    sent: usize,
}

/// Keeps a request counted while the connection still has bytes of it to write.
struct Chunk {
    bytes: Bytes,
    _stream: Arc<Stream>,
}

impl AsRef<[u8]> for Chunk {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl<B> Pieces<B> {
    pub fn new(body: B, sending: Option<Arc<Sending>>) -> Self {
        Self {
            body,
            sending,
            rest: Bytes::new(),
            sent: 0,
        }
    }
}

impl<B: Body<Data = Bytes> + Unpin> Body for Pieces<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let this = self.get_mut();
        let Some(sending) = &this.sending else {
            return Pin::new(&mut this.body).poll_frame(context);
        };
        while this.rest.is_empty() {
            sending.piece.store(0, SeqCst);
            let Some(frame) = ready!(Pin::new(&mut this.body).poll_frame(context)?) else {
                return Poll::Ready(None);
            };
            this.rest = Bytes::from_owner(Chunk {
                bytes: frame.into_data().unwrap_or_default(),
                _stream: sending.stream.clone(),
            });
        }
        this.sent += 1;
        sending.piece.store(this.sent, SeqCst);
        let length = (this.rest.len() - 1).clamp(1, PIECE_BYTES);
        let piece = this.rest.split_to(length);
        if this.rest.is_empty() {
            // Even an empty slice would keep the whole chunk.
            this.rest = Bytes::new();
        }
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    /// hyper asks before the first piece.
    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
