//! The bounded channel that carries a request's notifications, and then its answer, to its stream.

use tokio::sync::mpsc;

use super::{Outgoing, RequestId, RpcError, Version, encode};

/// This is small, since one frame can hold a whole task result. While it is full, senders wait, and
/// repeated changes to one thing merge into one notification.
const BUFFERED_FRAMES: usize = 2;

pub enum Frame {
    Message(String),
    /// The request's answer, and the error in it, if it is one.
    Last(String, Option<Box<RpcError>>),
}

#[derive(Clone)]
pub struct Outbox {
    frames: mpsc::Sender<Frame>,
    version: Version,
    /// The id of the `subscriptions/listen` request that this stream answers.
    listen: Option<RequestId>,
}

impl Outbox {
    pub fn new(version: Version, listen: Option<RequestId>) -> (Self, mpsc::Receiver<Frame>) {
        let (frames, receiver) = mpsc::channel(BUFFERED_FRAMES);
        (
            Self {
                frames,
                version,
                listen,
            },
            receiver,
        )
    }

    /// Waits for room. Returns whether the client is still there.
    pub async fn send(&self, message: Outgoing<'_>) -> bool {
        match encode::outgoing(&message, self.version, self.listen.as_ref()) {
            Some(text) => self.frames.send(Frame::Message(text)).await.is_ok(),
            None => !self.frames.is_closed(),
        }
    }

    pub async fn finish(&self, answer: String, error: Option<RpcError>) {
        // A client that has gone needs no answer.
        let _ = self
            .frames
            .send(Frame::Last(answer, error.map(Box::new)))
            .await;
    }

    /// Whether the transport has taken everything that was sent.
    pub fn is_drained(&self) -> bool {
        self.frames.capacity() == BUFFERED_FRAMES
    }

    pub async fn closed(&self) {
        self.frames.closed().await;
    }
}
