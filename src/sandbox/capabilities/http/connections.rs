//! One tenant's pool of outgoing connections.

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, SocketAddr},
    sync::{Arc, LazyLock, OnceLock},
    task::{Context, Poll},
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use http::{Request, Response, uri::Authority};
use http_body_util::BodyExt;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{
        Client,
        connect::{HttpConnector, dns::Name},
    },
    rt::{TokioExecutor, TokioTimer},
};
use parking_lot::Mutex;
use rustls::{ClientConfig, RootCertStore, crypto::CryptoProvider};
use wasmtime_wasi_http::{Error, WasiBody};

use super::{
    addresses::AddressRules,
    sockets::{CountingConnector, READ_AHEAD_BYTES},
};
use crate::{
    scheduler::{Quota, Reservation},
    tenancy::TenantHandle,
};

const MAX_REQUESTS: usize = 256;
/// A lookup blocks a thread and cannot be cancelled, so these are counted apart.
const MAX_LOOKUPS: usize = 32;
const MAX_IDLE_PER_HOST: usize = 32;
/// A wildcard allows any number of hosts, and idle connections to all would use up the descriptors.
const MAX_POOLED_HOSTS: usize = 16;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

static TLS: LazyLock<ClientConfig> = LazyLock::new(|| {
    let builder = || {
        let provider =
            CryptoProvider::get_default().expect("the process installs one as it starts");
        let builder = ClientConfig::builder_with_provider(provider.clone());
        builder
            .with_safe_default_protocol_versions()
            .expect("ring has the default versions")
    };
    let roots = builder().with_native_roots().unwrap_or_else(|error| {
        tracing::warn!(
            %error,
            "no root certificates were found, so plugins' HTTPS requests will fail"
        );
        builder().with_root_certificates(RootCertStore::empty())
    });
    roots.with_no_client_auth()
});

type HttpClient = Client<HttpsConnector<CountingConnector<HttpConnector<Resolver>>>, WasiBody>;

struct Clients {
    pooled: HttpClient,
    unpooled: HttpClient,
}

pub struct Connections {
    tenant: Arc<TenantHandle>,
    rules: Arc<AddressRules>,
    requests: Arc<Quota>,
    clients: OnceLock<Box<Clients>>,
    /// When each pooled host was last used.
    pooled_hosts: Mutex<HashMap<Option<Authority>, Instant>>,
}

impl Connections {
    pub fn new(tenant: Arc<TenantHandle>, rules: Arc<AddressRules>) -> Arc<Self> {
        Arc::new(Self {
            tenant,
            rules,
            requests: Quota::new(MAX_REQUESTS),
            clients: OnceLock::new(),
            pooled_hosts: Mutex::default(),
        })
    }

    /// Follows no redirect: the plugin may, and that request is checked like any other.
    pub(super) async fn send(
        &self,
        request: Request<WasiBody>,
    ) -> Result<Response<WasiBody>, Error> {
        // hyper dials a literal address without asking the resolver.
        let host = request
            .uri()
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        if host
            .parse::<IpAddr>()
            .is_ok_and(|address| !self.rules.allows(address))
        {
            return Err(Error::DestinationIpProhibited);
        }
        let counted = self
            .requests
            .try_reserve(1)
            .ok_or(Error::ConnectionLimitReached)?;
        let Clients { pooled, unpooled } = &**self.clients.get_or_init(|| self.new_clients());
        let client = if self.may_pool(request.uri().authority().cloned()) {
            pooled
        } else {
            unpooled
        };
        let response = client
            .request(request)
            .await
            .map_err(|error| classify(&error))?;
        Ok(response.map(|body| {
            body.map_err(move |error| release_with(&counted, error))
                .boxed_unsync()
        }))
    }

    fn may_pool(&self, host: Option<Authority>) -> bool {
        let mut hosts = self.pooled_hosts.lock();
        hosts.retain(|_, used| used.elapsed() < 2 * IDLE_TIMEOUT);
        let has_room = hosts.len() < MAX_POOLED_HOSTS || hosts.contains_key(&host);
        if has_room {
            hosts.insert(host, Instant::now());
        }
        has_room
    }

    fn new_clients(&self) -> Box<Clients> {
        let mut tcp = HttpConnector::new_with_resolver(Resolver {
            rules: self.rules.clone(),
            lookups: Quota::new(MAX_LOOKUPS),
        });
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(Duration::from_secs(10)));
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(TLS.clone())
            .https_or_http()
            .enable_all_versions()
            .wrap_connector(CountingConnector {
                tcp,
                tenant: self.tenant.clone(),
            });
        let mut client = Client::builder(TokioExecutor::new());
        client
            .http1_max_buf_size(READ_AHEAD_BYTES)
            .http2_initial_stream_window_size(READ_AHEAD_BYTES as u32)
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT);
        let mut build = |idle| client.pool_max_idle_per_host(idle).build(connector.clone());
        Box::new(Clients {
            pooled: build(MAX_IDLE_PER_HOST),
            unpooled: build(0),
        })
    }
}

/// Makes the body's closure own the count, so that a request counts until its body is dropped.
fn release_with(_counted: &Reservation, error: hyper::Error) -> Error {
    Error::Hyper(error)
}

fn classify(error: &(dyn std::error::Error + 'static)) -> Error {
    for cause in std::iter::successors(Some(error), |cause| cause.source()) {
        let Some(mut io) = cause.downcast_ref::<io::Error>() else {
            continue;
        };
        while let Some(inner) = io.get_ref().and_then(|inner| inner.downcast_ref()) {
            io = inner;
        }
        return match io.kind() {
            io::ErrorKind::PermissionDenied => Error::DestinationIpProhibited,
            io::ErrorKind::NotFound => Error::DestinationNotFound,
            io::ErrorKind::QuotaExceeded => Error::ConnectionLimitReached,
            io::ErrorKind::ConnectionRefused => Error::ConnectionRefused,
            io::ErrorKind::TimedOut => Error::ConnectionTimeout,
            io::ErrorKind::InvalidData => Error::TlsCertificateError,
            _ => Error::ConnectionTerminated,
        };
    }
    Error::HttpProtocolError
}

/// Resolves a name once and drops the closed addresses, so that what was checked is what is
/// dialled.
#[derive(Clone)]
struct Resolver {
    rules: Arc<AddressRules>,
    lookups: Arc<Quota>,
}

impl tower_service::Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let Self { rules, lookups } = self.clone();
        Box::pin(async move {
            let counted = lookups.try_reserve(1).ok_or(io::ErrorKind::QuotaExceeded)?;
            let lookup = move || {
                let _counted = counted;
                std::net::ToSocketAddrs::to_socket_addrs(&(name.as_str(), 0))
            };
            let found = tokio::task::spawn_blocking(lookup)
                .await?
                .map_err(|_| io::ErrorKind::NotFound)?;
            let open: Vec<_> = found.filter(|address| rules.allows(address.ip())).collect();
            if open.is_empty() {
                Err(io::ErrorKind::PermissionDenied.into())
            } else {
                Ok(open.into_iter())
            }
        })
    }
}
