//! Tells a connection that is busy from one that is idle, and from one that never finishes a request.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use http_body::{Body, Frame, SizeHint};

/// Longer than load balancers' usual 60 s, so that they close first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const CHECKS_PER_TIMEOUT: u32 = 4;

/// Counters only, so that a request costs no timer and no clock reading.
#[derive(Default)]
pub(super) struct Activity {
    begun: AtomicUsize,
    ended: AtomicUsize,
    /// Bytes have arrived that are not yet a request.
    is_reading_head: AtomicBool,
    pub is_multiplexed: AtomicBool,
    /// The watchdog's orders: to close in good order, and to stop at once.
    pub must_close: AtomicBool,
    pub must_end: AtomicBool,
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

    fn is_busy(&self) -> bool {
        self.begun.load(Relaxed) != self.ended.load(Relaxed)
    }

    /// Resolves when the connection has had no use for long enough, with whether it was merely idle.
    pub async fn exhausted(&self, request_timeout: Duration) -> bool {
        let period = request_timeout.min(IDLE_TIMEOUT) / CHECKS_PER_TIMEOUT;
        let (mut seen, mut idle, mut stalled) = (0, Duration::ZERO, Duration::ZERO);
        loop {
            tokio::time::sleep(period).await;
            if std::mem::replace(&mut seen, self.ended.load(Relaxed)) != seen || self.is_busy() {
                (idle, stalled) = (Duration::ZERO, Duration::ZERO);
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

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, Relaxed);
    }
}

/// A response's body, which keeps its request open.
pub(super) struct Counted<B> {
    pub body: B,
    pub _request: OpenRequest,
}

impl<B: Body + Unpin> Body for Counted<B> {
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
