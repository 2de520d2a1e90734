//! Opens connections to one node's address. TLS still checks the upstream's name.

use std::{
    io,
    net::SocketAddr,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::BoxFuture;
use http::Uri;
use hyper_rustls::HttpsConnector;
use hyper_util::rt::TokioIo;
use rustix::net::sockopt;
use rustls::ClientConfig;
use tokio::net::TcpStream;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// The kernel asks this often whether a silent connection's machine is still there.
const KEEPALIVE: Duration = Duration::from_secs(10);
const USER_TIMEOUT_MS: u32 = 40_000;

pub(super) type Connector = HttpsConnector<FixedAddress>;

/// `protocol` is what it asks for in a TLS handshake.
pub(super) fn connector(address: SocketAddr, tls: &ClientConfig, protocol: &str) -> Connector {
    let mut tls = tls.clone();
    tls.alpn_protocols = vec![protocol.into()];
    HttpsConnector::from((FixedAddress(address), tls))
}

#[derive(Clone)]
pub(super) struct FixedAddress(SocketAddr);

impl tower_service::Service<Uri> for FixedAddress {
    type Response = TokioIo<TcpStream>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        Box::pin(connect(self.0))
    }
}

async fn connect(address: SocketAddr) -> io::Result<TokioIo<TcpStream>> {
    let socket = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
    socket.set_nodelay(true)?;
    // A plain close keeps its port for a minute, and any client can make the relay close many.
    socket.set_zero_linger()?;
    sockopt::set_socket_keepalive(&socket, true)?;
    sockopt::set_tcp_keepidle(&socket, KEEPALIVE)?;
    sockopt::set_tcp_keepintvl(&socket, KEEPALIVE)?;
    sockopt::set_tcp_user_timeout(&socket, USER_TIMEOUT_MS)?;
    Ok(TokioIo::new(socket))
}
