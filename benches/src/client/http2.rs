//! One cleartext HTTP/2 connection that many clients share, as behind a load balancer.

use std::net::SocketAddr;

use anyhow::Result;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{
    body::Incoming,
    client::conn::http2::{Builder, SendRequest},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;

use super::{Head, Response};

#[derive(Clone)]
pub struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        Self::over(socket, None).await
    }

    /// `window` is how many bytes of an answer the server may send before any is read.
    pub async fn over(socket: TcpStream, window: Option<u32>) -> Result<Self> {
        let mut builder = Builder::new(TokioExecutor::new());
        builder.initial_stream_window_size(window);
        let (sender, driver) = builder.handshake(TokioIo::new(socket)).await?;
        // Ends with the last clone. Its failure reaches the callers as theirs.
        tokio::spawn(driver);
        Ok(Self(sender))
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    pub async fn exchange(&mut self, request: hyper::Request<Full<Bytes>>) -> Result<Response> {
        let (head, body) = self.begin(request).await?;
        Ok(Response {
            head,
            body: body.collect().await?.to_bytes(),
        })
    }

    /// Sends the request and reads the answer up to its body.
    pub async fn begin(
        &mut self,
        request: hyper::Request<Full<Bytes>>,
    ) -> Result<(Head, Incoming)> {
        self.0.ready().await?;
        let (parts, body) = self.0.send_request(request).await?.into_parts();
        let mut head = Head {
            status: parts.status.as_u16(),
            ..Head::default()
        };
        for (name, value) in &parts.headers {
            head.note(name.as_str(), value.to_str()?);
        }
        Ok((head, body))
    }
}
