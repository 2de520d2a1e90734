//! One outgoing connection, and a request on it.
//!
//! hyper's HTTP/1.1 connection makes progress only while it is polled. Here whoever waits for the
//! response polls it, which spares each request the hand-offs to a task of its own and back.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    task::{Context, Waker},
};

use http::{HeaderValue, Request, Response, Uri, header::HOST, uri::Scheme};
use hyper::{
    body::Incoming,
    client::conn::{TrySendError, http1, http2},
};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::{
    client::legacy::connect::Connection,
    rt::{TokioExecutor, TokioIo},
};
use tower_service::Service;
use wasmtime_wasi_http::{Error, WasiBody};

use super::{
    errors::classify,
    sockets::{CountedSocket, CountingConnector, READ_AHEAD_BYTES},
};

pub(super) type Connector = HttpsConnector<CountingConnector>;
pub(super) type Http2Link = http2::SendRequest<WasiBody>;
/// An error has the request if none of it was sent.
pub(super) type Sent = Result<Response<Incoming>, TrySendError<Request<WasiBody>>>;

type Socket = MaybeHttpsStream<TokioIo<CountedSocket>>;

pub(super) enum Link {
    Http1(Box<Http1Link>),
    Http2(Http2Link),
}

pub(super) struct Http1Link {
    sender: http1::SendRequest<WasiBody>,
    /// `None` once it has closed.
    connection: Option<http1::Connection<Socket, WasiBody>>,
    host: HeaderValue,
    /// Whether it leads to a proxy, which needs each request's whole URL.
    is_proxied: bool,
}

impl Link {
    pub async fn open(connector: &Connector, uri: &Uri) -> Result<Self, Error> {
        let host = host_of(uri).ok_or(Error::HttpProtocolError)?;
        let socket = connector.clone().call(uri.clone()).await;
        let socket = socket.map_err(|error| classify(&*error))?;
        let connected = socket.connected();
        if connected.is_negotiated_h2() {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.initial_stream_window_size(READ_AHEAD_BYTES as u32);
            let greeted = builder.handshake(socket).await;
            let (sender, connection) = greeted.map_err(|error| classify(&error))?;
            // It ends with its last sender and stream. Its failure reaches them as theirs.
            tokio::spawn(connection);
            return Ok(Self::Http2(sender));
        }
        let mut builder = http1::Builder::new();
        let greeted = builder
            .max_buf_size(READ_AHEAD_BYTES)
            .handshake(socket)
            .await;
        let (sender, connection) = greeted.map_err(|error| classify(&error))?;
        Ok(Self::Http1(Box::new(Http1Link {
            sender,
            connection: Some(connection),
            host,
            is_proxied: connected.is_proxied(),
        })))
    }
}

impl Http1Link {
    /// Returns once the response's head has come.
    pub async fn send(&mut self, mut request: Request<WasiBody>) -> Sent {
        // The request must wake neither whoever has watched this link so far, nor this task.
        self.drive(Waker::noop());
        let host = request.headers_mut().entry(HOST);
        host.or_insert_with(|| self.host.clone());
        if !self.is_proxied {
            // An empty path also reads as `/`, but hyper would write nothing for it.
            let path = request.uri().path_and_query();
            let path = path.filter(|path| path.as_str() != "/").cloned();
            *request.uri_mut() = path.map_or_else(Uri::default, Uri::from);
        }
        let mut response = pin!(self.sender.try_send_request(request));
        poll_fn(|context| {
            self.drive(context.waker());
            response.as_mut().poll(context)
        })
        .await
    }

    /// Reads and writes what it can, and has `waker` woken when there is more.
    pub fn drive(&mut self, waker: &Waker) {
        let mut context = Context::from_waker(waker);
        // Its failure reaches the request or the body as theirs.
        let has_closed =
            |connection: &mut _| Future::poll(Pin::new(connection), &mut context).is_ready();
        self.connection.take_if(has_closed);
    }

    /// Whether it can take another request.
    pub fn is_free(&self) -> bool {
        !self.is_closed() && self.sender.is_ready()
    }

    pub fn is_closed(&self) -> bool {
        self.connection.is_none()
    }
}

/// The `Host` header, which leaves out the scheme's own port.
fn host_of(uri: &Uri) -> Option<HeaderValue> {
    let host = uri.host()?;
    let is_secure = uri.scheme() == Some(&Scheme::HTTPS);
    let text = match (uri.port_u16(), is_secure) {
        (None, _) | (Some(80), false) | (Some(443), true) => host.to_owned(),
        (Some(port), _) => format!("{host}:{port}"),
    };
    text.try_into().ok()
}
