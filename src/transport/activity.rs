//! Tells a connection that is busy from one that is idle, and from one that never finishes a
//! request.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::{Context, Poll},
    time::Duration,
};

use futures_util::task::AtomicWaker;
use http_body::{Body, Frame, SizeHint};

/// Longer than load balancers' usual 60 s, so that they close first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const CHECKS_PER_TIMEOUT: u32 = 4;

/// It has only counters, so that a request costs no timer and no clock reading.
#[derive(Default)]
pub(super) struct Activity {
    begun: AtomicUsize,
    ended: AtomicUsize,
    /// Bytes have arrived that are not yet a request.
    is_reading_head: AtomicBool,
    pub is_multiplexed: AtomicBool,
    /// The last request was answered while its body was still arriving.
    pub was_answered_early: AtomicBool,
    /// The watchdog's orders: to close in good order, and to stop at once.
    pub must_close: AtomicBool,
    pub must_end: AtomicBool,
    /// Set while the socket is not being read because too many requests are open.
    pub is_paused: AtomicBool,
    pub reader: AtomicWaker,
    /// A stranger's socket, or a multiplexed one, is read once in each poll of its connection, which
    /// clears this.
    pub has_read_in_this_poll: AtomicBool,
}

impl Activity {
    pub fn begin(self: &Arc<Self>) -> OpenRequest {
        self.begun.fetch_add(1, Relaxed);
        self.is_reading_head.store(false, Relaxed);
        OpenRequest(self.clone())
    }

    pub fn note_read(&self) {
        if !self.is_busy() {
            self.is_reading_head.store(true, Relaxed);
        }
    }

    pub fn is_unused(&self) -> bool {
        self.begun.load(Relaxed) == 0
    }

    pub fn open_requests(&self) -> usize {
        let ended = self.ended.load(SeqCst);
        self.begun.load(Relaxed).saturating_sub(ended)
    }

    fn is_busy(&self) -> bool {
        self.begun.load(Relaxed) != self.ended.load(Relaxed)
    }

    /// Resolves to true once the connection has been idle for too long, and to false once a
    /// request's head has taken too long.
    pub async fn timed_out(&self, request_timeout: Duration) -> bool {
        let period = request_timeout.min(IDLE_TIMEOUT) / CHECKS_PER_TIMEOUT;
        let mut seen = 0;
        let mut idle = Duration::ZERO;
        let mut stalled = Duration::ZERO;
        loop {
            tokio::time::sleep(period).await;
            let seen_before = std::mem::replace(&mut seen, self.ended.load(Relaxed));
            if seen != seen_before || self.is_busy() {
                idle = Duration::ZERO;
                stalled = Duration::ZERO;
                continue;
            }
            idle += period;
            if self.is_reading_head.load(Relaxed) && !self.is_multiplexed.load(Relaxed) {
                stalled += period;
            }
            if stalled > request_timeout || idle > IDLE_TIMEOUT {
                return stalled.is_zero();
            }
        }
    }
}

pub(super) struct OpenRequest(Arc<Activity>);

impl OpenRequest {
    pub fn note_early_answer(&self) {
        self.0.was_answered_early.store(true, Relaxed);
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, SeqCst);
        if self.0.is_paused.load(SeqCst) {
            self.0.reader.wake();
        }
    }
}

/// A response's body, which keeps its request open.
pub(super) struct TrackedBody<B> {
    pub body: B,
    pub _request: OpenRequest,
}

impl<B: Body + Unpin> Body for TrackedBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
