//! The bounded channel that carries a request's notifications, and then its answer, to its stream.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::mpsc;

use super::{Outgoing, RequestId, RpcError, Version, encode};

/// This is small, since one frame can hold a whole task result. While it is full, senders wait, and
/// repeated changes to one thing merge into one notification.
const BUFFERED_FRAMES: usize = 2;

/// Counts a message against its tenant for as long as the returned bytes are kept.
pub trait CountsBytes: Send + Sync {
    fn counted(&self, text: String) -> Bytes;
}

/// A message on one line.
pub enum Frame {
    Message(Bytes),
    /// The request's answer, and the error in it, if it is one.
    Last(Bytes, Option<Box<RpcError>>),
}

/// A plugin's JSON may have line breaks between its tokens, which would end an event.
pub fn one_line(text: String) -> String {
    match memchr::memchr2(b'\n', b'\r', text.as_bytes()) {
        Some(_) => text.replace(['\n', '\r'], " "),
        None => text,
    }
}

#[derive(Clone)]
pub struct Outbox {
    frames: mpsc::Sender<Frame>,
    version: Version,
    /// The id of the `subscriptions/listen` request that this stream answers.
    listen: Option<RequestId>,
    buffers: Arc<dyn CountsBytes>,
}

impl Outbox {
    pub fn new(
        version: Version,
        listen: Option<RequestId>,
        buffers: Arc<dyn CountsBytes>,
    ) -> (Self, mpsc::Receiver<Frame>) {
        let (frames, receiver) = mpsc::channel(BUFFERED_FRAMES);
        (
            Self {
                frames,
                version,
                listen,
                buffers,
            },
            receiver,
        )
    }

    /// Waits for room. Returns whether the client is still there.
    pub async fn send(&self, message: Outgoing<'_>) -> bool {
        match encode::outgoing(&message, self.version, self.listen.as_ref()) {
            Some(text) => {
                let frame = Frame::Message(self.buffers.counted(one_line(text)));
                self.frames.send(frame).await.is_ok()
            }
            None => !self.frames.is_closed(),
        }
    }

    pub async fn finish(&self, answer: String, error: Option<RpcError>) {
        let text = self.buffers.counted(one_line(answer));
        // A client that has gone needs no answer.
        let _ = self
            .frames
            .send(Frame::Last(text, error.map(Box::new)))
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
