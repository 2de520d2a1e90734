//! Finds out that an HTTP/3 client has cancelled a request.
//!
//! The h3 library learns of that only when it next writes to the request's stream. So berth puts
//! itself between h3 and quinn, and keeps a way to each stream on which it can write nothing.

use std::{
    sync::Arc,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use bytes::Bytes;
use h3::{
    error::Code,
    quic::{
        self, ConnectionErrorIncoming, SendStreamUnframed, StreamErrorIncoming, StreamId, WriteBuf,
    },
};
use parking_lot::Mutex;

use super::quic_frames::BoundedReceiver;

const CHECK_INTERVAL: Duration = Duration::from_millis(250);

type StreamResult<T> = Result<T, StreamErrorIncoming>;

/// The sending half of a request's stream.
#[derive(Clone)]
pub(super) struct SharedSender(Arc<Mutex<h3_quinn::SendStream<Bytes>>>);

impl SharedSender {
    /// Resolves once the client has stopped the stream. It must not be polled while h3 writes.
    pub async fn stopped(&self) {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let mut context = Context::from_waker(Waker::noop());
            let written = self.0.lock().poll_send(&mut context, &mut Bytes::new());
            if let Poll::Ready(Err(_)) = written {
                return;
            }
        }
    }

    /// quinn would take a stream that is merely dropped for finished, and keep what it has to send.
    pub fn cancel(&mut self) {
        quic::SendStream::reset(self, Code::H3_REQUEST_CANCELLED.value());
    }
}

pub(super) struct WatchedConnection {
    pub inner: h3_quinn::Connection,
    /// The stream of the request that h3 has accepted last.
    pub accepted: Arc<Mutex<Option<SharedSender>>>,
}

pub(super) struct RequestStream {
    sender: SharedSender,
    receiver: BoundedReceiver,
}

impl RequestStream {
    fn new(stream: h3_quinn::BidiStream<Bytes>) -> Self {
        let (sender, receiver) = quic::BidiStream::split(stream);
        Self {
            sender: SharedSender(Arc::new(sender.into())),
            receiver: BoundedReceiver::of_request(receiver),
        }
    }
}

pub(super) struct Opener(h3_quinn::OpenStreams);

impl quic::Connection<Bytes> for WatchedConnection {
    type RecvStream = BoundedReceiver;
    type OpenStreams = Opener;

    fn poll_accept_recv(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Result<Self::RecvStream, ConnectionErrorIncoming>> {
        quic::Connection::<Bytes>::poll_accept_recv(&mut self.inner, context)
            .map_ok(BoundedReceiver::unidirectional)
    }

    fn poll_accept_bidi(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Result<RequestStream, ConnectionErrorIncoming>> {
        let stream = RequestStream::new(ready!(self.inner.poll_accept_bidi(context))?);
        *self.accepted.lock() = Some(stream.sender.clone());
        Poll::Ready(Ok(stream))
    }

    fn opener(&self) -> Opener {
        Opener(quic::Connection::<Bytes>::opener(&self.inner))
    }
}

macro_rules! delegate_opening {
    ($type:ty, $field:tt) => {
        impl quic::OpenStreams<Bytes> for $type {
            type BidiStream = RequestStream;
            type SendStream = h3_quinn::SendStream<Bytes>;

            fn poll_open_bidi(
                &mut self,
                context: &mut Context<'_>,
            ) -> Poll<StreamResult<RequestStream>> {
                self.$field
                    .poll_open_bidi(context)
                    .map_ok(RequestStream::new)
            }

            fn poll_open_send(
                &mut self,
                context: &mut Context<'_>,
            ) -> Poll<StreamResult<Self::SendStream>> {
                self.$field.poll_open_send(context)
            }

            fn close(&mut self, code: Code, reason: &[u8]) {
                quic::OpenStreams::<Bytes>::close(&mut self.$field, code, reason);
            }
        }
    };
}

delegate_opening!(WatchedConnection, inner);
delegate_opening!(Opener, 0);

macro_rules! delegate_sending {
    ($type:ty, $($path:tt)+) => {
        impl quic::SendStream<Bytes> for $type {
            fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<StreamResult<()>> {
                self.$($path)+.lock().poll_ready(context)
            }

            fn send_data<T: Into<WriteBuf<Bytes>>>(&mut self, data: T) -> StreamResult<()> {
                self.$($path)+.lock().send_data(data)
            }

            fn poll_finish(&mut self, context: &mut Context<'_>) -> Poll<StreamResult<()>> {
                self.$($path)+.lock().poll_finish(context)
            }

            fn reset(&mut self, code: u64) {
                self.$($path)+.lock().reset(code);
            }

            fn send_id(&self) -> StreamId {
                self.$($path)+.lock().send_id()
            }
        }
    };
}

delegate_sending!(SharedSender, 0);
delegate_sending!(RequestStream, sender.0);

impl quic::RecvStream for RequestStream {
    type Buf = Bytes;

    fn poll_data(&mut self, context: &mut Context<'_>) -> Poll<StreamResult<Option<Bytes>>> {
        self.receiver.poll_data(context)
    }

    fn stop_sending(&mut self, code: u64) {
        self.receiver.stop_sending(code);
    }

    fn recv_id(&self) -> StreamId {
        self.receiver.recv_id()
    }
}

impl quic::BidiStream<Bytes> for RequestStream {
    type SendStream = SharedSender;
    type RecvStream = BoundedReceiver;

    fn split(self) -> (SharedSender, BoundedReceiver) {
        (self.sender, self.receiver)
    }
}
