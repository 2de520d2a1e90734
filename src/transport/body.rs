//! Reads a request's body within its limits, and writes a response's: whole, or as server-sent
//! events.

use std::{
    convert::Infallible,
    pin::{Pin, pin},
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::{Bytes, BytesMut};
use futures_util::future::BoxFuture;
use http_body::{Body, SizeHint};
use http_body_util::BodyExt;
use tokio::sync::mpsc::Receiver;

use crate::{
    clock,
    protocol::{Frame, Refusal},
    tenancy::{Buffer, Buffers, UNCOUNTED_BYTES},
};

/// Proxies take a silent stream for a dead one.
pub const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub(super) struct RequestBody {
    pub bytes: Bytes,
    /// Counts a large body against its tenant's buffers until the request is answered.
    pub buffer: Option<Box<Buffer>>,
}

pub(super) async fn read(
    body: impl Body<Data = Bytes>,
    limit: usize,
    buffers: &Buffers,
) -> Result<RequestBody, Refusal> {
    let expected = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if expected > limit {
        return Err(Refusal::BodyTooLarge(limit));
    }
    let mut body = pin!(body);
    let mut whole = BytesMut::new();
    let mut buffer = None;
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|_| Refusal::BodyBrokeOff)?.into_data() else {
            continue;
        };
        let size = expected.max(whole.len() + chunk.len());
        if size > limit {
            return Err(Refusal::BodyTooLarge(limit));
        }
        if size > UNCOUNTED_BYTES {
            let counted = buffer.get_or_insert_with(|| Box::new(buffers.empty()));
            counted.grow_to(size)?;
        }
        // A body that came in one piece need not be copied.
        if whole.is_empty() && body.is_end_stream() {
            return Ok(RequestBody {
                bytes: chunk,
                buffer,
            });
        }
        whole.reserve(size - whole.len());
        whole.extend_from_slice(&chunk);
        if buffer.is_some() {
            // hyper reads no more of the body meanwhile.
            Box::pin(buffers.tenant.take_turn_to_read(chunk.len())).await;
        }
    }
    Ok(RequestBody {
        bytes: whole.freeze(),
        buffer,
    })
}

pub enum ResponseBody {
    Whole(Option<Bytes>),
    Events(Box<Events>),
}

pub struct Events {
    first: Option<Frame>,
    has_begun: bool,
    /// `None` after the answer.
    frames: Option<Receiver<Frame>>,
    keep_alive: BoxFuture<'static, ()>,
    /// What is left to send of the current event.
    parts: [Bytes; 2],
}

impl ResponseBody {
    pub fn events(first: Option<Frame>, frames: Option<Receiver<Frame>>) -> Self {
        Self::Events(Box::new(Events {
            first,
            has_begun: false,
            frames,
            keep_alive: clock::sleep(KEEP_ALIVE),
            parts: Default::default(),
        }))
    }
}

impl Events {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
        const COMMENT: Bytes = Bytes::from_static(b":\n\n");
        if let Some(part) = self.parts.iter_mut().find(|part| !part.is_empty()) {
            return Poll::Ready(Some(std::mem::take(part)));
        }
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let frame = match (self.first.take(), &mut self.frames) {
            (Some(frame), _) => frame,
            // Some proxies hold the head back until the body starts.
            (None, _) if is_first => return Poll::Ready(Some(COMMENT)),
            (None, None) => return Poll::Ready(None),
            (None, Some(frames)) => match frames.poll_recv(context) {
                Poll::Ready(Some(frame)) => frame,
                Poll::Ready(None) => return Poll::Ready(None),
                Poll::Pending => {
                    ready!(self.keep_alive.as_mut().poll(context));
                    self.keep_alive = clock::sleep(KEEP_ALIVE);
                    return Poll::Ready(Some(COMMENT));
                }
            },
        };
        if matches!(frame, Frame::Last(..)) {
            self.frames = None;
        }
        let (Frame::Message(data) | Frame::Last(data, _)) = frame;
        const START: &[u8] = b"event: message\ndata: ";
        const END: &[u8] = b"\n\n";
        if data.len() <= UNCOUNTED_BYTES {
            return Poll::Ready(Some([START, &data, END].concat().into()));
        }
        // A large message is not copied, and so stays counted.
        self.parts = [data, Bytes::from_static(END)];
        Poll::Ready(Some(Bytes::from_static(START)))
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<http_body::Frame<Bytes>, Infallible>>> {
        let chunk = match self.get_mut() {
            Self::Whole(bytes) => bytes.take(),
            Self::Events(events) => ready!(events.poll_next(context)),
        };
        Poll::Ready(chunk.map(|chunk| Ok(http_body::Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(None))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, Bytes::len) as u64),
            Self::Events(_) => SizeHint::default(),
        }
    }
}
