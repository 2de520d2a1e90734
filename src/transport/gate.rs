//! Who may keep a connection to a listener.
//!
//! A connection is a stranger's until one of its requests shows a credential. Strangers have a small
//! budget of their own, shared by address, in which a new connection always displaces an old one.

use std::{
    hash::{BuildHasher, RandomState},
    net::{IpAddr, Ipv6Addr},
    sync::Arc,
    time::Duration,
};

use http::HeaderMap;
use ipnet::IpNet;
use prometheus::IntCounter;
use tokio::sync::Semaphore;

use crate::{
    access::Rate,
    budget::{Budget, Denied, Holding, KeyedShares, Share},
    tenancy::Shares,
};

/// After a grace period, one address keeps at most this part of the strangers' budget.
const ADDRESS_DIVISOR: usize = 4;
/// Requests a second without a valid credential that are answered at once.
const REFUSALS_OF_ADDRESS: u32 = 100;
const REFUSALS_OF_LISTENER: u32 = 2000;
const BURST_SECONDS: u32 = 10;
/// Addresses are hashed to this many rate limiters, so that they take no memory of their own.
const ADDRESS_BUCKETS: usize = 1024;
const DISCARDING_AT_ONCE: usize = 8;

/// The memory of a connection, or of one request of a multiplexed one, beside its head and what is
/// counted as its buffers.
pub(super) const OVERHEAD_BYTES: usize = 32 << 10;

/// What one party's connections take from.
#[derive(Clone)]
pub struct ConnectionShares {
    pub places: Arc<Share>,
    pub descriptors: Arc<Share>,
    pub memory: Arc<Share>,
}

impl ConnectionShares {
    pub(super) fn take(&self, head_bytes: usize) -> Result<[Holding; 3], Denied> {
        Ok([
            self.places.try_take(1)?,
            self.descriptors.try_take(1)?,
            self.memory.try_take(OVERHEAD_BYTES + head_bytes)?,
        ])
    }
}

pub struct GateConfig {
    pub strangers: Arc<Budget>,
    /// How long a stranger may stay. `None` on a listener that takes no credential.
    pub stranger_lifetime: Option<Duration>,
    /// The tenant's share that a connection counts in, once it is known.
    pub share_of: fn(&Shares) -> &Arc<Share>,
    pub trusted_proxies: Vec<IpNet>,
    /// What trusted proxies' connections count in. Without this they begin as strangers' do.
    pub proxies: Option<ConnectionShares>,
    pub refused: IntCounter,
    pub delayed: IntCounter,
}

pub struct Gate {
    pub(super) config: GateConfig,
    strangers: KeyedShares,
    hasher: RandomState,
    refusals_by_address: Box<[Rate]>,
    refusals: Rate,
    /// Turns to throw away a piece of a request that has been refused.
    pub(super) discarding: Arc<Semaphore>,
}

impl Gate {
    pub fn new(config: GateConfig) -> Arc<Self> {
        let of_address = |_| Rate::with_burst(REFUSALS_OF_ADDRESS, BURST_SECONDS);
        Arc::new(Self {
            strangers: KeyedShares::new(config.strangers.clone()),
            config,
            hasher: RandomState::new(),
            refusals_by_address: (0..ADDRESS_BUCKETS).map(of_address).collect(),
            refusals: Rate::with_burst(REFUSALS_OF_LISTENER, BURST_SECONDS),
            discarding: Arc::new(Semaphore::new(DISCARDING_AT_ONCE)),
        })
    }

    pub(super) fn stranger_capacity(&self) -> usize {
        self.strangers.budget.capacity()
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.strangers.budget.used() > self.stranger_capacity() / 2
    }

    pub(super) fn share_of_address(&self, address: IpAddr) -> Arc<Share> {
        self.strangers.find_or_add(&network_of(address).to_string())
    }

    pub(super) fn has_too_many(&self, of_address: &Share) -> bool {
        of_address.used() > self.stranger_capacity() / ADDRESS_DIVISOR
    }

    pub(super) fn is_proxy(&self, address: IpAddr) -> bool {
        let proxies = &self.config.trusted_proxies;
        proxies
            .iter()
            .any(|proxy| proxy.contains(&address.to_canonical()))
    }

    /// Counts a request without a valid credential, and returns whether there have been too many.
    pub(super) fn is_flooded(&self, peer: IpAddr, headers: &HeaderMap) -> bool {
        let client = self.client_network(peer, headers);
        let bucket = self.hasher.hash_one(client) as usize % ADDRESS_BUCKETS;
        !(self.refusals_by_address[bucket].allows() && self.refusals.allows())
    }

    pub(super) fn client_network(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        network_of(self.client_address(peer, headers))
    }

    /// The last address that a trusted proxy has vouched for. Those before it, a client can make up.
    fn client_address(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let mut hops = headers
            .get_all("x-forwarded-for")
            .iter()
            .rev()
            .flat_map(|list| list.to_str().unwrap_or_default().rsplit(','))
            .map_while(|hop| hop.trim().parse().ok());
        let mut client = peer;
        while self.is_proxy(client)
            && let Some(earlier) = hops.next()
        {
            client = earlier;
        }
        client
    }
}

/// One IPv6 host can use a whole /64.
fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{budget::Budgets, telemetry::Metrics};

    #[test]
    fn only_trusted_proxies_can_name_the_client() {
        let metrics = Metrics::default();
        let gate = Gate::new(GateConfig {
            strangers: Budgets::new(&metrics).add("strangers", 1),
            stranger_lifetime: None,
            share_of: |shares| &shares.connections,
            trusted_proxies: vec!["10.0.0.0/8".parse().unwrap()],
            proxies: None,
            refused: metrics.counter("refused", "Refused."),
            delayed: metrics.counter("delayed", "Delayed."),
        });
        for (peer, forwarded, client) in [
            ("192.0.2.1", "192.0.2.2", "192.0.2.1"),
            ("10.0.0.1", "192.0.2.3, 192.0.2.2", "192.0.2.2"),
            ("::ffff:10.0.0.1", "192.0.2.2, 10.0.0.2", "192.0.2.2"),
            ("10.0.0.1", "192.0.2.2, unknown", "10.0.0.1"),
            ("10.0.0.1", "2001:db8::1:2:3:4", "2001:db8::"),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert("x-forwarded-for", forwarded.parse().unwrap());
            let found = gate.client_address(peer.parse().unwrap(), &headers);
            assert_eq!(network_of(found).to_string(), client);
        }
    }
}
