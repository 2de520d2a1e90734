//! What the fetching tools fetch from. It runs on the load generator's core.

use std::{
    convert::Infallible,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Result;
use bytes::Bytes;
use http_body_util::Full;
use hyper::{Response, header::CONTENT_TYPE, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto::Builder,
};
use serde_json::json;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinSet,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, pki_types::PrivateKeyDer},
};

use crate::{
    bench::Bench,
    client::{Call, Expected, prose},
};

const BODY_BYTES: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Wire {
    Plain,
    Tls,
    TlsWithHttp2,
}

impl Wire {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "HTTP",
            Self::Tls => "TLS",
            Self::TlsWithHttp2 => "TLS with HTTP/2",
        }
    }
}

/// It stops when it is dropped.
pub struct Upstream {
    pub origin: String,
    /// The authority that signed its certificate.
    pub ca_file: PathBuf,
    _accepting: JoinSet<std::io::Result<()>>,
}

impl Upstream {
    pub async fn start(bench: &Bench<'_>, wire: Wire) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let (authority, acceptor) = tls_for(address, wire)?;
        let ca_file = bench.new_folder()?.join("ca.pem");
        std::fs::write(&ca_file, authority)?;
        let tls = (wire != Wire::Plain).then_some(acceptor);
        let scheme = if tls.is_some() { "https" } else { "http" };
        let mut accepting = JoinSet::new();
        accepting.spawn(accept(listener, tls));
        Ok(Self {
            origin: format!("{scheme}://{address}"),
            ca_file,
            _accepting: accepting,
        })
    }

    /// The call that fetches its body.
    pub fn call(&self) -> Call {
        let arguments = json!({"url": format!("{}/page", self.origin)});
        Call::tool("fetch", arguments, Expected::Text(prose(BODY_BYTES)))
    }
}

/// A new authority's certificate as PEM, and an acceptor whose own it has signed.
fn tls_for(address: SocketAddr, wire: Wire) -> Result<(String, TlsAcceptor)> {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(rcgen::DnType::CommonName, "berth-bench");
    let authority = rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate()?)?;
    let key = rcgen::KeyPair::generate()?;
    let own = rcgen::CertificateParams::new([address.ip().to_string()])?;
    let own = own.signed_by(&key, &authority)?;
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let mut config = ServerConfig::builder_with_provider(crate::tls_provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![own.into()], key)?;
    if wire == Wire::TlsWithHttp2 {
        config.alpn_protocols = vec![b"h2".to_vec()];
    }
    Ok((authority.pem(), Arc::new(config).into()))
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>) -> std::io::Result<()> {
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        let tls = tls.clone();
        tokio::spawn(async move {
            match tls {
                None => serve(socket).await,
                Some(tls) => {
                    if let Ok(socket) = tls.accept(socket).await {
                        serve(socket).await;
                    }
                }
            }
        });
    }
}

async fn serve(socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
    let body = Bytes::from(prose(BODY_BYTES));
    let answer = service_fn(move |_| {
        let response = Response::builder().header(CONTENT_TYPE, "text/plain; charset=utf-8");
        let response = response.body(Full::new(body.clone()));
        async { Ok::<_, Infallible>(response.expect("the header is valid")) }
    });
    // A failure reaches the tool that fetches, and so fails the scenario.
    let _ = Builder::new(TokioExecutor::new())
        .serve_connection(TokioIo::new(socket), answer)
        .await;
}
