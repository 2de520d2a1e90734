//! The current snapshot of every tenant.

use std::{
    collections::BTreeMap,
    hash::BuildHasher,
    sync::{Arc, atomic::Ordering::Release},
};

use arc_swap::ArcSwap;
use dashmap::DashMap;
use foldhash::{HashMap, HashSet, quality::RandomState};

use super::{
    snapshot::{NotFound, Server, Tenant},
    tenant_index::TenantIndex,
};
use crate::{
    access::{KeyHash, Principal},
    protocol::Stored,
    protocol::{Blocked, Unavailable},
    tenancy::TenantHandle,
};

/// A change copies one shard, which with 100,000 tenants has two dozen.
const SHARDS: usize = 4096;

type Shard = ArcSwap<HashMap<Arc<str>, Arc<Tenant>>>;

pub struct Catalog {
    shards: Box<[Shard]>,
    hasher: RandomState,
    handles: DashMap<i64, Arc<TenantHandle>>,
    /// The name of the tenant of each key that has a role on the admin API.
    admin_keys: DashMap<KeyHash, String>,
    /// The tenants whose rows this release cannot read, with the hashes of their keys.
    unreadable: DashMap<String, HashSet<KeyHash>>,
    /// The reason for each blocked digest.
    blocked: ArcSwap<BTreeMap<String, String>>,
    pub(super) index: TenantIndex,
}

const UNREADABLE: Unavailable = Unavailable::Unreadable(Stored::Tenant);

#[derive(Debug, thiserror::Error)]
pub enum NoTenant {
    #[error(transparent)]
    NotFound(#[from] NotFound),
    #[error(transparent)]
    Unreadable(#[from] Unavailable),
}

/// A live key that has a role on the admin API.
pub struct AdminKey {
    pub tenant: Arc<Tenant>,
    pub principal: Arc<Principal>,
}

impl Catalog {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            shards: (0..SHARDS).map(|_| ArcSwap::default()).collect(),
            hasher: RandomState::default(),
            handles: DashMap::new(),
            admin_keys: DashMap::new(),
            unreadable: DashMap::new(),
            blocked: ArcSwap::default(),
            index: TenantIndex::default(),
        })
    }

    fn shard(&self, tenant: &str) -> &Shard {
        &self.shards[self.hasher.hash_one(tenant) as usize % SHARDS]
    }

    pub fn tenant(&self, name: &str) -> Option<Arc<Tenant>> {
        self.shard(name).load().get(name).cloned()
    }

    pub fn handle_of(&self, tenant_id: i64) -> Option<Arc<TenantHandle>> {
        self.handles.get(&tenant_id).map(|handle| handle.clone())
    }

    pub fn tenant_by_id(&self, id: i64) -> Option<Arc<Tenant>> {
        let found = self.tenant(self.handle_of(id)?.tenant_name());
        found.filter(|tenant| tenant.id == id)
    }

    /// All tenants, in no order.
    pub fn tenants(&self) -> Vec<Arc<Tenant>> {
        self.shards
            .iter()
            .flat_map(|shard| shard.load().values().cloned().collect::<Vec<_>>())
            .collect()
    }

    pub fn server(&self, tenant: &str, server: &str) -> Option<(Arc<Tenant>, Arc<Server>)> {
        let tenant = self.tenant(tenant)?;
        let server = tenant.servers.get(server)?.clone();
        Some((tenant, server))
    }

    pub fn find_tenant(&self, name: &str) -> Result<Arc<Tenant>, NoTenant> {
        match self.tenant(name) {
            Some(tenant) => Ok(tenant),
            None => {
                self.check_readable(name)?;
                Err(NotFound(format!("tenant {name}")).into())
            }
        }
    }

    /// Call this before telling anyone that something of a tenant's does not exist.
    pub fn check_readable(&self, tenant: &str) -> Result<(), Unavailable> {
        if self.unreadable.contains_key(tenant) {
            return Err(UNREADABLE);
        }
        Ok(())
    }

    /// The same before telling anyone that a key does not.
    pub fn check_key_readable(&self, hash: &KeyHash) -> Result<(), Unavailable> {
        if self.unreadable.iter().any(|keys| keys.contains(hash)) {
            return Err(UNREADABLE);
        }
        Ok(())
    }

    pub(super) fn unreadable_tenants(&self) -> usize {
        self.unreadable.len()
    }

    /// Call this before the tenant's snapshot is removed, so that it is never taken for deleted.
    pub(super) fn mark_unreadable(&self, name: &str, keys: HashSet<KeyHash>) {
        self.unreadable.insert(name.to_owned(), keys);
    }

    pub(super) fn unmark_unreadable(&self, name: &str) {
        self.unreadable.remove(name);
    }

    pub fn admin_key(&self, hash: &KeyHash) -> Option<AdminKey> {
        let tenant = self.tenant(&self.admin_keys.get(hash)?)?;
        let principal = tenant.keys.get(hash)?.principal.clone();
        (!principal.has_expired()).then_some(AdminKey { tenant, principal })
    }

    pub fn blocked_digests(&self) -> Arc<BTreeMap<String, String>> {
        self.blocked.load_full()
    }

    pub fn check_not_blocked(&self, digest: &str) -> Result<(), Blocked> {
        match self.blocked.load().get(digest) {
            Some(reason) => Err(Blocked {
                digest: digest.to_owned(),
                reason: reason.clone(),
            }),
            None => Ok(()),
        }
    }

    pub(super) fn set_blocked_digests(&self, blocked: BTreeMap<String, String>) {
        self.blocked.store(Arc::new(blocked));
    }

    /// Replaces a tenant's snapshot, or with `None` removes it. Only the follower calls this, so
    /// two replacements never race.
    pub(super) fn replace(&self, name: &str, next: Option<&Arc<Tenant>>) {
        let shard = self.shard(name);
        let mut tenants = HashMap::clone(&shard.load());
        let previous = match next {
            Some(next) => tenants.insert(name.into(), next.clone()),
            None => tenants.remove(name),
        };
        shard.store(Arc::new(tenants));
        self.index
            .replace(name, previous.as_deref(), next.map(Arc::as_ref));
        for (hash, key) in next.iter().flat_map(|next| &next.keys) {
            if key.settings.role.admin_role().is_some() {
                self.admin_keys.insert(*hash, name.to_owned());
            }
        }
        if let Some(next) = next {
            self.handles.insert(next.id, next.handle.clone());
        }
        let Some(previous) = previous else { return };
        if next.is_none_or(|next| next.id != previous.id) {
            self.handles.remove(&previous.id);
            previous.handle.mark_deleted();
        }
        for hash in previous.keys.keys() {
            if !next.is_some_and(|next| next.keys.contains_key(hash)) {
                self.admin_keys.remove(hash);
            }
        }
        previous.is_superseded.store(true, Release);
        previous.superseded.cancel();
    }
}
