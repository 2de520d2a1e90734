//! The other end of a request: whose connection it is, what that holds, and how to cut it off.

use std::{
    net::IpAddr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use http::HeaderMap;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep_until},
};

use super::gate::{ConnectionShares, Gate, OVERHEAD_BYTES};
use crate::{
    access::Principal,
    budget::{Denied, Holding, Revocable, Revocation, Share},
    tenancy::{Buffers, TenantHandle},
};

/// What a header takes in memory, beside its text.
const HEADER_BYTES: usize = 96;
/// A burst of new connections from one address has this long to show credentials.
const ADDRESS_GRACE: Duration = Duration::from_secs(1);
/// How long a flood's answers are held back. The catalog is read several times meanwhile.
const FLOOD_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    pub gate: Arc<Gate>,
    address: IpAddr,
    admitted_at: Instant,
    /// Whether it has shown a credential, or is a trusted proxy's.
    is_known: AtomicBool,
    has_shown_credential: AtomicBool,
    became_known: Notify,
    /// Whether it has an `Unread`.
    is_unread: AtomicBool,
    /// Its requests that are being held back as part of a flood.
    delayed: AtomicUsize,
    /// Its requests whose credentials someone else is checking.
    being_checked: AtomicUsize,
    holdings: Mutex<Vec<Holding>>,
    /// Whose memory its requests are until they have shown a credential of their own.
    owners_memory: OnceLock<Arc<Share>>,
    revocation: Arc<Revocation>,
}

impl Connection {
    pub fn admit(gate: &Arc<Gate>, address: IpAddr) -> Arc<Self> {
        let revocation = Arc::<Revocation>::default();
        let owners_memory = OnceLock::new();
        let proxies = gate
            .config
            .proxies
            .as_ref()
            .filter(|_| gate.is_proxy(address));
        // Where proxies have had their share, one more connection of theirs comes in as a stranger's.
        let of_proxy = proxies.and_then(|shares| Some((shares.take(0).ok()?, &shares.memory)));
        let is_known = of_proxy.is_some();
        let holdings = match of_proxy {
            Some((holdings, memory)) => {
                owners_memory.get_or_init(|| memory.clone());
                holdings
                    .map(|holding| holding.revocable(&revocation))
                    .into()
            }
            None => {
                let mut place = gate
                    .share_of_address(address)
                    .empty()
                    .revocable(&revocation);
                place.displace(1);
                vec![place]
            }
        };
        Arc::new(Self {
            gate: gate.clone(),
            address,
            admitted_at: Instant::now(),
            is_known: is_known.into(),
            has_shown_credential: false.into(),
            became_known: Notify::new(),
            is_unread: false.into(),
            delayed: 0.into(),
            being_checked: 0.into(),
            holdings: holdings.into(),
            owners_memory,
            revocation,
        })
    }

    pub fn is_flooding(&self) -> bool {
        self.delayed.load(SeqCst) > 0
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
            sleep_until(self.admitted_at + ADDRESS_GRACE).await;
            while self.is_unread.load(SeqCst) || self.being_checked.load(SeqCst) > 0 {
                tokio::time::sleep(ADDRESS_GRACE / 4).await;
            }
            if !self
                .gate
                .has_too_many(&self.gate.share_of_address(self.address))
            {
                sleep_until(self.admitted_at + lifetime).await;
                while self.being_checked.load(SeqCst) > 0 {
                    tokio::time::sleep(ADDRESS_GRACE).await;
                }
                return;
            }
            // Given back now, so that the address's other connections see the new count.
            self.holdings.lock().clear();
            self.gate.config.refused.inc();
        };
        tokio::select! {
            biased;
            () = self.known() => false,
            () = staying => true,
        }
    }

    /// Makes it the connection of whoever `shares` belong to, or with `None` the operator's.
    fn accept_credential(
        &self,
        shares: Option<ConnectionShares>,
        head_bytes: usize,
    ) -> Result<(), Denied> {
        let mut holdings = self.holdings.lock();
        if self.has_shown_credential.load(SeqCst) {
            return Ok(());
        }
        if self.is_known() {
            // A proxy's connection carries many tenants' requests from now on.
            holdings
                .iter_mut()
                .for_each(|holding| _ = holding.make_irrevocable());
        } else if let Some(shares) = shares {
            let taken = shares.take(head_bytes)?;
            *holdings = taken
                .map(|holding| holding.revocable(&self.revocation))
                .into();
            self.owners_memory.get_or_init(|| shares.memory);
        } else {
            holdings.clear();
        }
        self.has_shown_credential.store(true, SeqCst);
        self.is_known.store(true, SeqCst);
        self.became_known.notify_waiters();
        Ok(())
    }
}

/// Keeps a stranger from being displaced while the node has not yet read what it has sent, which
/// may be a credential. Only a few can be so at once.
pub(super) struct Unread {
    connection: Arc<Connection>,
    /// Whether its place has been made irrevocable.
    is_shielded: bool,
    _turn: Option<OwnedSemaphorePermit>,
}

impl Unread {
    pub async fn in_turn(connection: &Arc<Connection>, turns: Arc<Semaphore>) -> Self {
        connection.is_unread.store(true, SeqCst);
        let is_shielded = !connection.is_known()
            && connection
                .holdings
                .lock()
                .first_mut()
                .is_some_and(Holding::make_irrevocable);
        let mut unread = Self {
            connection: connection.clone(),
            is_shielded,
            _turn: None,
        };
        unread._turn = turns.acquire_owned().await.ok();
        unread
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        let connection = &self.connection;
        let mut holdings = connection.holdings.lock();
        if self.is_shielded
            && !connection.is_known()
            && let Some(place) = holdings.pop()
        {
            holdings.push(place.revocable(&connection.revocation));
        }
        connection.is_unread.store(false, SeqCst);
    }
}

/// One request of an HTTP/2 or HTTP/3 connection, which can be cut off alone.
pub(super) struct Stream {
    pub revocation: Revocation,
    /// Set when its task has ended. What is left of its answer is then in the connection's buffers.
    pub has_ended: AtomicBool,
    connection: Arc<Revocation>,
    memory: Mutex<Option<Holding>>,
}

impl Stream {
    pub fn new(connection: &Connection) -> Arc<Self> {
        Arc::new(Self {
            revocation: Revocation::default(),
            has_ended: false.into(),
            connection: connection.revocation.clone(),
            memory: Mutex::default(),
        })
    }

    fn charge(self: &Arc<Self>, memory: &Arc<Share>, head_bytes: usize) -> Result<(), Denied> {
        let holding = memory.try_take(OVERHEAD_BYTES + head_bytes)?;
        *self.memory.lock() = Some(holding.revocable(self));
        Ok(())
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
        let of_connection = || {
            let shares = tenant.shares();
            ConnectionShares {
                places: (self.connection.gate.config.share_of)(shares).clone(),
                descriptors: shares.descriptors.clone(),
                memory: shares.memory.clone(),
            }
        };
        self.admit(of_connection, tenant.memory(), headers)
    }

    /// The same in a relay, which knows a tenant only by its shares.
    pub fn admit_with(&self, shares: &ConnectionShares, headers: &HeaderMap) -> Result<(), Denied> {
        self.admit(|| shares.clone(), &shares.memory, headers)
    }

    fn admit(
        &self,
        of_connection: impl FnOnce() -> ConnectionShares,
        memory: &Arc<Share>,
        headers: &HeaderMap,
    ) -> Result<(), Denied> {
        let connection = &self.connection;
        if !connection.has_shown_credential.load(SeqCst) {
            connection.accept_credential(Some(of_connection()), head_bytes(headers))?;
        }
        match &self.stream {
            Some(stream) => stream.charge(memory, head_bytes(headers)),
            None => Ok(()),
        }
    }

    /// Lets a stranger outstay its time until `checking` ends. It can still be displaced.
    pub async fn while_checked<T>(&self, checking: impl Future<Output = T>) -> T {
        let _counted = Counted::begin(&self.connection.being_checked);
        checking.await
    }

    pub fn address(&self) -> IpAddr {
        self.connection.address.to_canonical()
    }

    pub fn is_trusted_proxy(&self) -> bool {
        self.connection.gate.is_proxy(self.connection.address)
    }

    /// Where the request comes from, as far as trusted proxies vouch for it.
    pub fn client_network(&self, headers: &HeaderMap) -> IpAddr {
        self.connection.gate.client_network(self.address(), headers)
    }

    /// The operator's connections count against nothing.
    pub fn admit_operator(&self) {
        let _ = self.connection.accept_credential(None, 0);
    }

    /// Counts a request that has shown no credential against whoever has its connection, or cuts it
    /// off. A stranger's connection has few requests at once instead.
    pub(super) fn charge_to_connection(&self, head_bytes: usize) {
        if let (Some(stream), Some(memory)) = (&self.stream, self.connection.owners_memory.get())
            && let Err(Denied(resource)) = stream.charge(memory, head_bytes)
        {
            stream.revoke(resource);
        }
    }

    pub fn is_known(&self) -> bool {
        self.connection.is_known()
    }

    /// Call this for each request without a valid credential. If its client sends too many, this
    /// waits, which slows the client down, and returns true.
    pub async fn delay_if_flooding(&self, headers: &HeaderMap) -> bool {
        self.charge_to_connection(head_bytes(headers));
        let Connection {
            gate,
            address,
            delayed,
            ..
        } = &*self.connection;
        let is_flooded = gate.is_flooded(*address, headers);
        if is_flooded {
            gate.config.delayed.inc();
            let _counted = Counted::begin(delayed);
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

fn head_bytes(headers: &HeaderMap) -> usize {
    let sizes = headers
        .iter()
        .map(|(name, value)| name.as_str().len() + value.len());
    sizes.sum::<usize>() + HEADER_BYTES * headers.len()
}

/// Counts a request while it waits, also if it is cancelled meanwhile.
struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn begin(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
