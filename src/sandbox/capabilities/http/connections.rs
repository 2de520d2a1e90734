//! One tenant's pool of outgoing connections.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use http::{Request, Response, header::PROXY_AUTHORIZATION, uri::Authority};
use http_body_util::BodyExt;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioTimer},
};
use ipnet::IpNet;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime_wasi_http::{Error, WasiBody};

use super::{
    dialer::Dialer,
    egress::Egress,
    errors::{DENIED_BY_POLICY, classify},
    sockets::{CountingConnector, READ_AHEAD_BYTES},
};
use crate::{
    sandbox::origin::Origin,
    tenancy::{MAX_OUTGOING_REQUESTS, TenantHandle},
};

const MAX_IDLE_PER_HOST: usize = 32;
/// A wildcard allows any number of hosts, and idle connections to all would use up the descriptors.
const MAX_POOLED_HOSTS: usize = 16;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

type PoolingClient = Client<HttpsConnector<CountingConnector>, WasiBody>;

/// What a request does while its tenant has `MAX_OUTGOING_REQUESTS` open.
#[derive(Clone, Copy)]
pub(super) enum WhenFull {
    Fail,
    Wait,
}

/// What the operator's policy says of a tenant's requests.
#[derive(Default, PartialEq)]
pub struct EgressPolicy {
    /// `None` permits any.
    pub allowed_hosts: Option<Vec<Origin>>,
    pub private_networks: Vec<IpNet>,
}

/// A new policy gets new clients, so that no pooled connection outlasts the rules it was made under.
#[derive(Default)]
struct Route {
    policy: EgressPolicy,
    clients: OnceLock<Box<Clients>>,
}

struct Clients {
    pooled: PoolingClient,
    unpooled: PoolingClient,
    requests: Arc<Semaphore>,
}

pub struct Connections {
    tenant: Arc<TenantHandle>,
    egress: Arc<Egress>,
    route: ArcSwap<Route>,
    /// When each pooled host was last used.
    pooled_hosts: Mutex<HashMap<Option<Authority>, Instant>>,
}

impl Connections {
    pub fn new(tenant: Arc<TenantHandle>, egress: Arc<Egress>) -> Arc<Self> {
        Arc::new(Self {
            tenant,
            egress,
            route: ArcSwap::default(),
            pooled_hosts: Mutex::default(),
        })
    }

    /// It holds for the next request, also of a step that is running.
    pub fn set_policy(&self, policy: EgressPolicy) {
        if self.route.load().policy != policy {
            let clients = OnceLock::new();
            self.route.store(Arc::new(Route { policy, clients }));
        }
    }

    pub(super) async fn send(
        &self,
        mut request: Request<WasiBody>,
        when_full: WhenFull,
    ) -> Result<Response<WasiBody>, Error> {
        let route = self.route.load_full();
        if let Some(ceiling) = &route.policy.allowed_hosts
            && !ceiling.iter().any(|origin| origin.matches(request.uri()))
        {
            return Err(Error::InternalError(Some(DENIED_BY_POLICY.into())));
        }
        let clients = route
            .clients
            .get_or_init(|| self.new_clients(&route.policy));
        let requests = clients.requests.clone();
        let permit = match when_full {
            WhenFull::Fail => requests.try_acquire_owned().ok(),
            WhenFull::Wait => requests.acquire_owned().await.ok(),
        };
        let permit = permit.ok_or(Error::ConnectionLimitReached)?;
        let proxy = self.egress.forwarding_proxy_for(request.uri());
        if let Some(credentials) = proxy.as_ref().and_then(|proxy| proxy.basic_auth()) {
            request
                .headers_mut()
                .insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        let client = if self.may_pool(request.uri().authority().cloned()) {
            &clients.pooled
        } else {
            &clients.unpooled
        };
        let response = client
            .request(request)
            .await
            .map_err(|error| classify(&error))?;
        Ok(response.map(|body| {
            body.map_err(move |error| release_with(&permit, error))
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

    fn new_clients(&self, policy: &EgressPolicy) -> Box<Clients> {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(self.egress.tls().clone())
            .https_or_http()
            .enable_all_versions()
            .wrap_connector(CountingConnector {
                tcp: Dialer::new(self.egress.clone(), &policy.private_networks),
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
            requests: Arc::new(Semaphore::new(MAX_OUTGOING_REQUESTS)),
        })
    }
}

/// Makes the body's closure own the permit, so that a request counts until its body is dropped.
fn release_with(_permit: &OwnedSemaphorePermit, error: hyper::Error) -> Error {
    Error::Hyper(error)
}
