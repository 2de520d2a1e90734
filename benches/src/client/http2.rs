//! One cleartext HTTP/2 connection that many clients share, as behind a load balancer.

use std::net::SocketAddr;

use anyhow::Result;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;

use super::{Head, Response};

#[derive(Clone)]
pub struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let (sender, driver) = handshake(TokioExecutor::new(), TokioIo::new(socket)).await?;
        // Ends with the last clone. Its failure reaches the callers as theirs.
        tokio::spawn(driver);
        Ok(Self(sender))
    }

    pub async fn exchange(&mut self, request: hyper::Request<Full<Bytes>>) -> Result<Response> {
        self.0.ready().await?;
        let (parts, body) = self.0.send_request(request).await?.into_parts();
        let mut head = Head {
            status: parts.status.as_u16(),
            ..Head::default()
        };
        for (name, value) in &parts.headers {
            head.note(name.as_str(), value.to_str()?);
        }
        Ok(Response {
            head,
            body: body.collect().await?.to_bytes(),
        })
    }
}
