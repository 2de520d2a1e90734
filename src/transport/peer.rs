//! The other end of a request: whose connection it is, what that holds, and how to cut it off.

use std::{
    net::IpAddr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use http::HeaderMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::gate::Gate;
use crate::{
    access::Principal,
    budget::{Denied, Grant, Revocable, Revocation},
    tenancy::{Buffers, TenantHandle},
};

/// The memory of a connection, or of one request of a multiplexed one, beside its head and what is
/// counted as its buffers.
const OVERHEAD_BYTES: usize = 32 << 10;
/// A burst of new connections from one address has this long to show credentials.
const ADDRESS_GRACE: Duration = Duration::from_secs(1);
/// How long a flood's answers are held back. The catalog is read several times meanwhile.
const FLOOD_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    gate: Arc<Gate>,
    address: IpAddr,
    /// Whether it has shown a credential, or is a trusted proxy's.
    is_known: AtomicBool,
    became_known: Notify,
    grants: Mutex<Vec<Grant>>,
    revocation: Arc<Revocation>,
}

impl Connection {
    /// Returns `None` if the connection must be closed at once.
    pub fn admit(gate: &Arc<Gate>, address: IpAddr) -> Option<Arc<Self>> {
        let revocation = Arc::<Revocation>::default();
        let proxy_shares = &gate.config.proxy_shares;
        let is_known = !proxy_shares.is_empty() && gate.is_proxy(address);
        let grants = if is_known {
            // It carries many tenants' requests, so it is never revoked.
            let taken: Result<_, _> = proxy_shares.iter().map(|share| share.try_take(1)).collect();
            taken.inspect_err(|_| gate.config.refused.inc()).ok()?
        } else {
            let mut place = gate
                .share_of_address(address)
                .empty()
                .revocable(&revocation);
            place.displace(1);
            vec![place]
        };
        Some(Arc::new(Self {
            gate: gate.clone(),
            address,
            is_known: is_known.into(),
            became_known: Notify::new(),
            grants: grants.into(),
            revocation,
        }))
    }

    pub fn is_known(&self) -> bool {
        self.is_known.load(SeqCst)
    }

    pub async fn known(&self) {
        let notified = self.became_known.notified();
        if !self.is_known() {
            notified.await;
        }
    }

    /// Resolves when the connection must end: it has been revoked, or has stayed a stranger's.
    pub async fn must_end(&self) {
        // Boxed, so that a known connection does not keep the timers.
        let overstaying = async {
            let has_overstayed = Box::pin(self.overstays()).await;
            if !has_overstayed {
                std::future::pending().await
            }
        };
        tokio::select! {
            _ = self.revocation.revoked() => self.gate.config.refused.inc(),
            () = overstaying => {}
        }
    }

    async fn overstays(&self) -> bool {
        let Some(lifetime) = self.gate.config.stranger_lifetime else {
            return false;
        };
        let staying = async {
            tokio::time::sleep(ADDRESS_GRACE).await;
            if !self
                .gate
                .has_too_many(&self.gate.share_of_address(self.address))
            {
                return tokio::time::sleep(lifetime.saturating_sub(ADDRESS_GRACE)).await;
            }
            // Given back now, so that the address's other connections see the new count.
            self.grants.lock().clear();
            self.gate.config.refused.inc();
        };
        tokio::select! {
            biased;
            () = self.known() => false,
            () = staying => true,
        }
    }

    /// Exchanges the stranger's place for what `take` gives.
    fn become_known(
        &self,
        take: impl FnOnce() -> Result<Vec<Grant>, Denied>,
    ) -> Result<(), Denied> {
        let mut grants = self.grants.lock();
        if !self.is_known() {
            *grants = take()?;
            self.is_known.store(true, SeqCst);
            self.became_known.notify_waiters();
        }
        Ok(())
    }
}

/// One request of an HTTP/2 or HTTP/3 connection, which can be cut off alone.
pub(super) struct Stream {
    pub revocation: Revocation,
    /// Set when its task has ended. What is left of its answer is then in the connection's buffers.
    pub has_ended: AtomicBool,
    connection: Arc<Revocation>,
    memory: OnceLock<Grant>,
}

impl Stream {
    pub fn new(connection: &Connection) -> Arc<Self> {
        Arc::new(Self {
            revocation: Revocation::default(),
            has_ended: false.into(),
            connection: connection.revocation.clone(),
            memory: OnceLock::new(),
        })
    }
}

impl Revocable for Stream {
    fn revoke(&self, resource: &'static str) {
        if self.has_ended.load(SeqCst) {
            self.connection.revoke(resource);
        } else {
            self.revocation.revoke(resource);
        }
    }
}

#[derive(Clone)]
pub struct Peer {
    pub(super) connection: Arc<Connection>,
    /// `None` over HTTP/1.1.
    pub(super) stream: Option<Arc<Stream>>,
}

impl Peer {
    /// Counts the request against its tenant, and its connection too if that is still a stranger's.
    pub fn admit_for(&self, tenant: &TenantHandle, headers: &HeaderMap) -> Result<(), Denied> {
        let connection = &self.connection;
        let take_memory = || {
            let of_header = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
                name.as_str().len() + value.len()
            };
            let head_bytes: usize = headers.iter().map(of_header).sum();
            tenant.memory().try_take(OVERHEAD_BYTES + head_bytes)
        };
        if !connection.is_known() {
            connection.become_known(|| {
                let shares = tenant.shares();
                let of_listener = (connection.gate.config.share_of)(shares);
                let grants = [
                    of_listener.try_take(1)?,
                    shares.descriptors.try_take(1)?,
                    take_memory()?,
                ];
                Ok(grants
                    .map(|grant| grant.revocable(&connection.revocation))
                    .into())
            })?;
        }
        if let Some(stream) = &self.stream {
            let memory = take_memory()?.revocable(stream);
            stream.memory.get_or_init(|| memory);
        }
        Ok(())
    }

    /// The operator's connections count against nothing, and are never cut off.
    pub fn admit_operator(&self) {
        let _ = self.connection.become_known(|| Ok(Vec::new()));
    }

    pub fn is_known(&self) -> bool {
        self.connection.is_known()
    }

    /// Call this for each request without a valid credential. If its client sends too many, this
    /// waits, which slows the client down, and returns true.
    pub async fn delay_if_flooding(&self, headers: &HeaderMap) -> bool {
        let Connection { gate, address, .. } = &*self.connection;
        let is_flooded = gate.is_flooded(*address, headers);
        if is_flooded {
            gate.config.delayed.inc();
            tokio::time::sleep(FLOOD_DELAY).await;
        }
        is_flooded
    }

    /// What cuts the request off.
    pub fn owner(&self) -> Arc<dyn Revocable> {
        match &self.stream {
            Some(stream) => stream.clone(),
            None => self.connection.revocation.clone(),
        }
    }

    pub fn buffers(&self, tenant: &Arc<TenantHandle>, principal: &Arc<Principal>) -> Buffers {
        Buffers {
            tenant: tenant.clone(),
            principal: principal.clone(),
            owner: self.owner(),
        }
    }
}
