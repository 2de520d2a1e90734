//! Reads a request's body within its limits, and writes a response's: whole, or as server-sent
//! events.

use std::{
    convert::Infallible,
    pin::{Pin, pin},
    sync::Arc,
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
    protocol::{Frame, OverLimit, Refusal},
    scheduler::Reservation,
    tenancy::TenantHandle,
};

/// Proxies take a silent stream for a dead one.
pub(super) const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// Bodies above this count against their tenant's buffers.
const UNCOUNTED_BYTES: usize = 16 << 10;

pub(super) struct RequestBody {
    pub bytes: Bytes,
    /// Counts a large body against its tenant's buffers until the request is answered.
    pub reservation: Option<Reservation>,
}

pub(super) async fn read(
    body: impl Body<Data = Bytes>,
    limit: usize,
    tenant: &TenantHandle,
) -> Result<RequestBody, Refusal> {
    let expected = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if expected > limit {
        return Err(Refusal::BodyTooLarge(limit));
    }
    let mut body = pin!(body);
    let mut whole = BytesMut::new();
    let mut reservation = None;
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|_| Refusal::BodyBrokeOff)?.into_data() else {
            continue;
        };
        let size = expected.max(whole.len() + chunk.len());
        if size > limit {
            return Err(Refusal::BodyTooLarge(limit));
        }
        if size > UNCOUNTED_BYTES {
            let reservation = reservation.get_or_insert_with(|| tenant.reserve_buffer(0));
            if !reservation.try_grow(size - reservation.amount()) {
                return Err(OverLimit::LargeRequests.into());
            }
        }
        // A body that came in one piece need not be copied.
        if whole.is_empty() && body.is_end_stream() {
            return Ok(RequestBody {
                bytes: chunk,
                reservation,
            });
        }
        whole.reserve(size - whole.len());
        whole.extend_from_slice(&chunk);
    }
    Ok(RequestBody {
        bytes: whole.freeze(),
        reservation,
    })
}

/// Counts a large answer against its tenant until the socket has taken it.
pub(super) fn counted(text: String, tenant: &TenantHandle) -> Bytes {
    if text.len() <= UNCOUNTED_BYTES {
        text.into()
    } else {
        tenant.count_until_sent(text.into_bytes())
    }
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
    tenant: Arc<TenantHandle>,
}

impl ResponseBody {
    pub(super) fn events(
        first: Option<Frame>,
        frames: Option<Receiver<Frame>>,
        tenant: Arc<TenantHandle>,
    ) -> Self {
        Self::Events(Box::new(Events {
            first,
            has_begun: false,
            frames,
            keep_alive: clock::sleep(KEEP_ALIVE),
            tenant,
        }))
    }
}

impl Events {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
        const COMMENT: Bytes = Bytes::from_static(b":\n\n");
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
        let (Frame::Message(text) | Frame::Last(text, _)) = &frame;
        if matches!(frame, Frame::Last(..)) {
            self.frames = None;
        }
        // A plugin's JSON may have line breaks between its tokens, which would end the event.
        let has_breaks = memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some();
        let event = if has_breaks {
            format!(
                "event: message\ndata: {}\n\n",
                text.replace(['\n', '\r'], " ")
            )
        } else {
            format!("event: message\ndata: {text}\n\n")
        };
        Poll::Ready(Some(counted(event, &self.tenant)))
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
