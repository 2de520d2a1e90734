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

use super::dialer::Dialer;
use crate::{
    budget::{Denied, Holding, Revocation},
    scheduler::current_worker,
    tenancy::TenantHandle,
};

/// The most that hyper reads ahead on one connection.
pub(super) const READ_AHEAD_BYTES: usize = 128 << 10;

type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub(super) struct CountingConnector {
    pub tcp: Dialer,
    pub tenant: Arc<TenantHandle>,
}

impl Service<Uri> for CountingConnector {
    type Response = TokioIo<CountedSocket>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Self::Response, Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.tcp.poll_ready(context)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let revocation = Arc::<Revocation>::default();
        let holdings = take(&self.tenant, &revocation);
        let is_forwarded = self.tcp.is_forwarded(&uri);
        let connecting = self.tcp.call(uri);
        Box::pin(async move {
            let holdings = holdings.map_err(|_| over_share())?;
            let socket = tokio::select! {
                connected = connecting => connected?,
                _ = revocation.revoked() => return Err(over_share().into()),
            };
            Ok(TokioIo::new(CountedSocket {
                socket: Some(socket.into_inner()),
                worker: current_worker(),
                is_forwarded,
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
    /// `None` if it could not be moved to another worker.
    socket: Option<TcpStream>,
    /// The worker whose runtime watches it.
    worker: Option<usize>,
    is_forwarded: bool,
    revocation: Arc<Revocation>,
    _holdings: [Holding; 2],
}

impl CountedSocket {
    fn socket(&mut self, context: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        match self.revocation.poll_revoked(context) {
            Poll::Ready(_) => Err(over_share()),
            Poll::Pending => {
                let socket = self.socket.as_mut().ok_or(io::ErrorKind::NotConnected)?;
                Ok(Pin::new(socket))
            }
        }
    }

    /// Has the worker that sends a request watch for its response, which then wakes no other thread.
    fn move_to_this_worker(&mut self, context: &Context<'_>) -> io::Result<()> {
        let here = current_worker();
        if here.is_some()
            && here != self.worker
            && let Some(socket) = self.socket.take()
        {
            self.socket = Some(TcpStream::from_std(socket.into_std()?)?);
            self.worker = here;
            // A read that waits must ask the new runtime.
            context.waker().wake_by_ref();
        }
        Ok(())
    }
}

impl Connection for CountedSocket {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_forwarded)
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
        self.move_to_this_worker(context)?;
        self.socket(context)?.poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_shutdown(context)
    }
}
