//! Takes a long HTTP/1.1 stream over from hyper, whose 16 KiB of buffers would otherwise stay with
//! it for hours.
//!
//! hyper's upgrades serve only `101` and `CONNECT`, so it has no way to give up a socket after a
//! `200`. It is instead given a body that never yields, and a socket that leaves at the next flush.
//! That rests on three things which hyper does but does not document:
//!
//! 1. It writes and flushes a response's head without waiting for the body.
//! 2. It flushes the socket only once it has written everything that it holds.
//! 3. When a flush fails, it ends the connection's future.
//!
//! The tests below hold hyper to all three. Run them when you upgrade it.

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
pub struct LongLived;

/// Where a connection's last body, and then its socket, are left for `send_rest`.
pub(super) struct Takeover<S, B>(OnceLock<Mutex<Parts<S, B>>>);

struct Parts<S, B> {
    socket: Option<S>,
    body: Option<B>,
}

impl<S, B> Takeover<S, B> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(OnceLock::new()))
    }

    /// hyper sends the head of a chunked response for what this returns, and then loses the socket.
    pub fn take_body(&self, body: B) -> MaybeTaken<B> {
        self.0.get_or_init(|| {
            Mutex::new(Parts {
                socket: None,
                body: Some(body),
            })
        });
        MaybeTaken::Taken
    }

    /// The socket and the body, if the connection was taken over.
    pub fn finish(&self) -> Option<(S, B)> {
        let mut parts = self.0.get()?.lock();
        parts.socket.take().zip(parts.body.take())
    }
}

/// Sends the body's chunks until it ends or the client goes.
pub(super) async fn send_rest(
    socket: &mut (impl AsyncRead + AsyncWrite + Unpin),
    body: &mut (impl Body<Data = Bytes> + Unpin),
) -> io::Result<()> {
    let mut stray = [0; 8];
    let mut stray_reads = 0;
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

/// A response's body as hyper sees it.
pub(super) enum MaybeTaken<B> {
    Here(B),
    Taken,
}

impl<B: Body + Unpin> Body for MaybeTaken<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        match self.get_mut() {
            Self::Here(body) => Pin::new(body).poll_frame(context),
            Self::Taken => Poll::Pending,
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Here(body) if body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Here(body) => body.size_hint(),
            Self::Taken => SizeHint::default(),
        }
    }
}

/// A socket that hyper has until a body is taken.
pub(super) struct LentSocket<S, B> {
    socket: Option<S>,
    takeover: Arc<Takeover<S, B>>,
}

impl<S: Unpin, B> LentSocket<S, B> {
    pub fn new(socket: S, takeover: Arc<Takeover<S, B>>) -> Self {
        Self {
            socket: Some(socket),
            takeover,
        }
    }

    fn socket(&mut self) -> io::Result<Pin<&mut S>> {
        self.socket
            .as_mut()
            .map(Pin::new)
            .ok_or_else(|| io::ErrorKind::NotConnected.into())
    }
}

impl<S: AsyncRead + Unpin, B> AsyncRead for LentSocket<S, B> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.get_mut().socket()?.poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin, B> AsyncWrite for LentSocket<S, B> {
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

    /// Once a body has been taken, the next flush takes the socket too, and fails to stop hyper.
    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let lent = self.get_mut();
        ready!(lent.socket()?.poll_flush(context))?;
        let Some(parts) = lent.takeover.0.get() else {
            return Poll::Ready(Ok(()));
        };
        parts.lock().socket = lent.socket.take();
        Poll::Ready(Err(io::ErrorKind::NotConnected.into()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().socket()?.poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use std::{convert::Infallible, time::Duration};

    use http::{Request, Response};
    use http_body_util::Full;
    use hyper::{body::Incoming, service::service_fn};
    use hyper_util::{
        rt::{TokioExecutor, TokioIo},
        server::conn::auto::Builder,
    };
    use tokio::io::{DuplexStream, duplex};

    use super::*;

    /// Answers `/stream` by a takeover, and any other path through hyper.
    async fn serve(socket: DuplexStream) {
        let takeover = Takeover::new();
        let service = service_fn(|request: Request<Incoming>| {
            let body = match request.uri().path() {
                "/stream" => takeover.take_body(Full::from("event")),
                _ => MaybeTaken::Here(Full::from("plain ".repeat(100))),
            };
            async { Ok::<_, Infallible>(Response::new(body)) }
        });
        let lent = TokioIo::new(LentSocket::new(socket, takeover.clone()));
        let builder = Builder::new(TokioExecutor::new());
        let ended = builder.serve_connection(lent, service).await;
        assert!(ended.is_err(), "the failed flush ends hyper's part");
        let (mut socket, mut body) = takeover.finish().expect("hyper flushed the head");
        send_rest(&mut socket, &mut body).await.unwrap();
    }

    /// All that a client receives over a socket that holds `capacity` bytes at a time.
    async fn exchange(paths: &[&str], capacity: usize) -> String {
        let (client, server) = duplex(capacity);
        let (mut reader, mut writer) = tokio::io::split(client);
        let request = |path| format!("GET {path} HTTP/1.1\r\nHost: test\r\n\r\n");
        let requests: String = paths.iter().map(request).collect();
        let mut received = String::new();
        let all = async {
            let writing = writer.write_all(requests.as_bytes());
            tokio::join!(serve(server), writing, reader.read_to_string(&mut received))
        };
        let ended = tokio::time::timeout(Duration::from_secs(60), all).await;
        let ((), written, read) = ended.expect("hyper flushes the head and lets go");
        written.unwrap();
        read.unwrap();
        received
    }

    #[tokio::test]
    async fn hyper_writes_the_whole_head_before_it_loses_the_socket() {
        for capacity in [1, 7, 64, 4096] {
            let received = exchange(&["/stream"], capacity).await;
            let (head, body) = received.split_once("\r\n\r\n").unwrap();
            assert!(head.starts_with("HTTP/1.1 200 OK\r\n"), "{head}");
            assert!(head.contains("transfer-encoding: chunked"), "{head}");
            assert_eq!(body, "5\r\nevent\r\n0\r\n\r\n");
        }
    }

    #[tokio::test]
    async fn the_flush_of_an_earlier_response_does_not_take_the_socket() {
        for capacity in [1, 7, 64, 4096] {
            let received = exchange(&["/plain", "/plain", "/stream"], capacity).await;
            let responses: Vec<_> = received.split("HTTP/1.1 200 OK\r\n").skip(1).collect();
            let bodies: Vec<_> = responses
                .iter()
                .map(|response| response.split_once("\r\n\r\n").unwrap().1)
                .collect();
            let plain = "plain ".repeat(100);
            assert_eq!(bodies, [&plain, &plain, "5\r\nevent\r\n0\r\n\r\n"]);
        }
    }
}
