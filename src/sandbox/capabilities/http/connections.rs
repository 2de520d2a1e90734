//! One tenant's way out: its policy, its limit on open requests, and its pool of connections.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use http::{Request, Response, header::PROXY_AUTHORIZATION};
use http_body_util::BodyExt;
use hyper_rustls::HttpsConnectorBuilder;
use ipnet::IpNet;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime_wasi_http::{Error, WasiBody};

use super::{
    dialer::Dialer, egress::Egress, errors::DENIED_BY_POLICY, pool::Pool,
    sockets::CountingConnector,
};
use crate::{
    sandbox::origin::Origin,
    tenancy::{MAX_OUTGOING_REQUESTS, TenantHandle},
};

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

/// A new policy gets a new client, so that no pooled connection outlasts the rules it was made under.
#[derive(Default)]
struct Route {
    policy: EgressPolicy,
    client: OnceLock<Client>,
}

struct Client {
    pool: Arc<Pool>,
    requests: Arc<Semaphore>,
}

pub struct Connections {
    tenant: Arc<TenantHandle>,
    egress: Arc<Egress>,
    route: ArcSwap<Route>,
}

impl Connections {
    pub fn new(tenant: Arc<TenantHandle>, egress: Arc<Egress>) -> Arc<Self> {
        Arc::new(Self {
            tenant,
            egress,
            route: ArcSwap::default(),
        })
    }

    /// It holds for the next request, also of a step that is running.
    pub fn set_policy(&self, policy: EgressPolicy) {
        if self.route.load().policy != policy {
            let client = OnceLock::new();
            self.route.store(Arc::new(Route { policy, client }));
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
        let client = route.client.get_or_init(|| self.new_client(&route.policy));
        let requests = client.requests.clone();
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
        let response = client.pool.send(request).await?;
        Ok(response.map(|body| {
            body.map_err(move |error| release_with(&permit, error))
                .boxed_unsync()
        }))
    }

    fn new_client(&self, policy: &EgressPolicy) -> Client {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(self.egress.tls().clone())
            .https_or_http()
            .enable_all_versions()
            .wrap_connector(CountingConnector {
                tcp: Dialer::new(self.egress.clone(), &policy.private_networks),
                tenant: self.tenant.clone(),
            });
        Client {
            pool: Pool::new(connector),
            requests: Arc::new(Semaphore::new(MAX_OUTGOING_REQUESTS)),
        }
    }
}

/// Makes the body's closure own the permit, so that a request counts until its body is dropped.
fn release_with(_permit: &OwnedSemaphorePermit, error: hyper::Error) -> Error {
    Error::Hyper(error)
}
