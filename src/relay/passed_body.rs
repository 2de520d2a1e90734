//! The body of a response that the relay only passes on.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::Sleep;

use super::{accounts::Account, messages::LONGEST_SILENCE, node::InUse};

/// It is read only as fast as the client takes it, and breaks off if the node falls silent.
pub(super) struct PassedBody {
    body: Incoming,
    /// Runs while the node is awaited.
    silence: Option<Pin<Box<Sleep>>>,
    _node: InUse,
    _account: Account,
}

impl PassedBody {
    pub fn new(body: Incoming, node: InUse, account: Account) -> Self {
        Self {
            body,
            silence: None,
            _node: node,
            _account: account,
        }
    }
}

impl Body for PassedBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) {
            self.silence = None;
            return Poll::Ready(frame.map(|frame| frame.map_err(io::Error::other)));
        }
        let start = || Box::pin(tokio::time::sleep(LONGEST_SILENCE));
        ready!(
            self.silence
                .get_or_insert_with(start)
                .as_mut()
                .poll(context)
        );
        Poll::Ready(Some(Err(io::ErrorKind::TimedOut.into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
