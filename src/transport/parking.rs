//! Takes a long HTTP/1.1 stream over from hyper, whose 16 KiB of buffers would otherwise stay with it for hours.

use std::{
    io,
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

/// Old clients end a request with a stray line break. One that sends more is not listening.
const MAX_STRAY_READS: usize = 8;

/// Marks a response that stays open and mostly silent.
#[derive(Clone)]
pub(super) struct LongLived;

/// Where a connection's last body, and then its socket, are left.
pub(super) struct Lot<S, B>(OnceLock<Mutex<(Option<S>, Option<B>)>>);

impl<S, B> Lot<S, B> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(OnceLock::new()))
    }

    /// hyper sends the head of a chunked response for what this returns, and then loses the socket.
    pub fn park(&self, body: B) -> Parkable<B> {
        self.0.get_or_init(|| Mutex::new((None, Some(body))));
        Parkable::Parked
    }

    pub fn take(&self) -> Option<(S, B)> {
        let (socket, body) = &mut *self.0.get()?.lock();
        socket.take().zip(body.take())
    }
}

/// Sends the body's chunks until it ends or the client goes.
pub(super) async fn send_rest(
    socket: &mut (impl AsyncRead + AsyncWrite + Unpin),
    body: &mut (impl Body<Data = Bytes> + Unpin),
) -> io::Result<()> {
    let (mut stray, mut stray_reads) = ([0; 8], 0);
    loop {
        let chunk = tokio::select! {
            frame = body.frame() => match frame {
                Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
                Some(Err(_)) => return Ok(()),
                None => break,
            },
            read = socket.read(&mut stray) => {
                stray_reads += 1;
                if read? == 0 || stray_reads > MAX_STRAY_READS {
                    return Ok(());
                }
                continue;
            }
        };
        if !chunk.is_empty() {
            let size = Bytes::from(format!("{:x}\r\n", chunk.len()));
            socket
                .write_all_buf(&mut size.chain(chunk).chain(&b"\r\n"[..]))
                .await?;
            socket.flush().await?;
        }
    }
    socket.write_all(b"0\r\n\r\n").await?;
    socket.shutdown().await
}

pub(super) enum Parkable<B> {
    Here(B),
    Parked,
}

impl<B: Body + Unpin> Body for Parkable<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        match self.get_mut() {
            Self::Here(body) => Pin::new(body).poll_frame(context),
            Self::Parked => Poll::Pending,
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Here(body) if body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Here(body) => body.size_hint(),
            Self::Parked => SizeHint::default(),
        }
    }
}

/// A socket that hyper has until a body is parked.
pub(super) struct Lent<S, B> {
    socket: Option<S>,
    lot: Arc<Lot<S, B>>,
}

impl<S: Unpin, B> Lent<S, B> {
    pub fn new(socket: S, lot: Arc<Lot<S, B>>) -> Self {
        Self {
            socket: Some(socket),
            lot,
        }
    }

    fn socket(&mut self) -> io::Result<Pin<&mut S>> {
        self.socket
            .as_mut()
            .map(Pin::new)
            .ok_or_else(|| io::ErrorKind::NotConnected.into())
    }
}

impl<S: AsyncRead + Unpin, B> AsyncRead for Lent<S, B> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.get_mut().socket()?.poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin, B> AsyncWrite for Lent<S, B> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().socket()?.poll_write(context, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut()
            .socket()?
            .poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.as_ref().is_some_and(S::is_write_vectored)
    }

    /// hyper flushes only when it has written all that it holds. The error then ends its part.
    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let lent = self.get_mut();
        ready!(lent.socket()?.poll_flush(context))?;
        let Some(parked) = lent.lot.0.get() else {
            return Poll::Ready(Ok(()));
        };
        parked.lock().0 = lent.socket.take();
        Poll::Ready(Err(io::ErrorKind::NotConnected.into()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().socket()?.poll_shutdown(context)
    }
}
