//! Counts each outgoing connection against its tenant, for as long as it is open.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use http::Uri;
use hyper_util::{
    client::legacy::connect::{Connected, Connection},
    rt::TokioIo,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};
use tower_service::Service;

use crate::{
    budget::{Denied, Holding, Revocation},
    tenancy::TenantHandle,
};

/// The most that hyper reads ahead on one connection.
pub(super) const READ_AHEAD_BYTES: usize = 128 << 10;

type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub(super) struct CountingConnector<C> {
    pub tcp: C,
    pub tenant: Arc<TenantHandle>,
}

impl<C> Service<Uri> for CountingConnector<C>
where
    C: Service<Uri, Response = TokioIo<TcpStream>, Error: Into<Error>, Future: Send + 'static>,
{
    type Response = TokioIo<CountedSocket>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Self::Response, Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.tcp.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let revocation = Arc::<Revocation>::default();
        let holdings = take(&self.tenant, &revocation);
        let connecting = self.tcp.call(uri);
        Box::pin(async move {
            let holdings = holdings.map_err(|_| over_share())?;
            let socket = tokio::select! {
                connected = connecting => connected.map_err(Into::into)?,
                _ = revocation.revoked() => return Err(over_share().into()),
            };
            Ok(TokioIo::new(CountedSocket {
                socket: socket.into_inner(),
                revocation,
                _holdings: holdings,
            }))
        })
    }
}

fn take(tenant: &TenantHandle, owner: &Arc<Revocation>) -> Result<[Holding; 2], Denied> {
    let descriptor = tenant.shares().descriptors.try_take(1)?;
    let memory = tenant.memory().try_take(READ_AHEAD_BYTES)?;
    Ok([descriptor, memory].map(|holding| holding.revocable(owner)))
}

fn over_share() -> io::Error {
    io::ErrorKind::QuotaExceeded.into()
}

/// Once it is revoked it fails, which makes hyper close it.
pub(super) struct CountedSocket {
    socket: TcpStream,
    revocation: Arc<Revocation>,
    _holdings: [Holding; 2],
}

impl CountedSocket {
    fn socket(&mut self, context: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        match self.revocation.poll_revoked(context) {
            Poll::Ready(_) => Err(over_share()),
            Poll::Pending => Ok(Pin::new(&mut self.socket)),
        }
    }
}

impl Connection for CountedSocket {
    fn connected(&self) -> Connected {
        self.socket.connected()
    }
}

impl AsyncRead for CountedSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for CountedSocket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.socket(context)?.poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_shutdown(context)
    }
}
