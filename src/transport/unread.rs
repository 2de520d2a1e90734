//! Finds out whether an HTTP/1.1 request is being answered before its body has arrived, as a
//! refusal may be. hyper then closes the connection, but does not say so in the response.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use parking_lot::Mutex;

/// Where a connection's request leaves the body that it did not read to the end.
#[derive(Default)]
pub(super) struct UnreadBody(Mutex<Option<Incoming>>);

impl UnreadBody {
    /// Discards what has arrived of the body, and returns whether more is to come.
    ///
    /// Call it only when the response is ready. Any earlier, hyper would send `100 Continue`.
    pub fn is_still_arriving(&self) -> bool {
        let Some(mut body) = self.0.lock().take() else {
            return false;
        };
        let mut context = Context::from_waker(Waker::noop());
        while !body.is_end_stream() {
            match Pin::new(&mut body).poll_frame(&mut context) {
                Poll::Ready(Some(Ok(_))) => {}
                Poll::Ready(None) => break,
                Poll::Ready(Some(Err(_))) | Poll::Pending => return true,
            }
        }
        false
    }
}

/// A request's body as a listener's handler gets it.
pub struct IncomingBody {
    /// `None` only while it is dropped.
    body: Option<Incoming>,
    /// `None` over HTTP/2, where a request ends without its connection.
    unread: Option<Arc<UnreadBody>>,
}

impl IncomingBody {
    pub(super) fn new(body: Incoming, unread: Option<Arc<UnreadBody>>) -> Self {
        Self {
            body: Some(body),
            unread,
        }
    }
}

impl Drop for IncomingBody {
    fn drop(&mut self) {
        if let Some(unread) = &self.unread
            && !self.is_end_stream()
        {
            *unread.0.lock() = self.body.take();
        }
    }
}

impl Body for IncomingBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        match &mut self.body {
            Some(body) => Pin::new(body).poll_frame(context),
            None => Poll::Ready(None),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map(Body::size_hint).unwrap_or_default()
    }
}
