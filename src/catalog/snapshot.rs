//! Tenants, servers and plugins as they were at one revision.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::{OnceCell, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::{Limits, Offer, PluginSettings, Release, ServerSettings, TenantSettings};
use crate::{
    access::{ApiKey, KeyHash, Principal, PrincipalRates, Rate, sha256},
    protocol::{RpcError, Versions},
    sandbox::{Tenancy, egress::Connections},
    shard::{Account, Gate},
    telemetry::ServerMeters,
};

pub struct Tenant {
    pub id: i64,
    pub name: String,
    pub created_at: i64,
    pub settings: TenantSettings,
    pub limits: Limits,
    pub keys: foldhash::HashMap<KeyHash, ApiKey>,
    pub secrets: BTreeMap<String, Secret>,
    pub servers: BTreeMap<String, Arc<Server>>,
    pub account: Arc<Account>,
    pub throttles: Arc<Throttles>,
    /// Fires when a newer snapshot replaces this one, or the tenant is deleted.
    pub superseded: CancellationToken,
    pub(super) revision: i64,
    /// Of its rows, which every node holds and reads again at each change.
    pub(super) bytes: usize,
    pub(super) connections: Arc<Connections>,
}

pub struct Secret {
    /// `None` if it is sealed under a master key that this node lacks.
    pub(super) value: Option<String>,
    pub updated_at: i64,
}

/// What enforces a tenant's limits on this node. It is replaced only when they change.
pub struct Throttles {
    pub calls: Gate,
    pub uploads: Gate,
    pub(super) store: Gate,
    /// Held while a manifest is checked, which goes on after its client has left.
    pub(super) checking: Arc<tokio::sync::Mutex<()>>,
    pub rate: Rate,
    pub principal_rates: PrincipalRates,
    /// Turns for changes that run no plugin code, and for those that do, so that a revocation
    /// never waits for a plugin.
    pub(super) turns: [tokio::sync::Mutex<()>; 2],
}

pub struct Server {
    pub id: i64,
    pub tenant: String,
    pub name: String,
    pub created_at: i64,
    pub settings: ServerSettings,
    pub plugins: BTreeMap<String, Arc<Plugin>>,
    pub versions: Versions,
    /// An MCP `Implementation`, as JSON.
    pub info: Arc<str>,
    pub meters: Arc<ServerMeters>,
    /// The plugin that has a staged version, and its percentage.
    pub(super) staged: Option<(i64, i64)>,
    /// Without and with the staged version. Built on first use, so that idle tenants stay small.
    pub(super) offers: [OnceCell<Arc<Offer>>; 2],
}

pub struct Plugin {
    pub id: i64,
    pub name: String,
    pub settings: Arc<PluginSettings>,
    pub active: Option<Arc<Release>>,
    /// With the percentage of callers that it takes.
    pub staged: Option<(Arc<Release>, i64)>,
    pub(super) latest_version: i64,
    pub(super) tenancy: Tenancy,
    /// Older versions on which calls that began there go on.
    pub(super) retired: Mutex<HashMap<i64, Arc<Release>>>,
}

impl Tenant {
    pub(super) fn still_admits(&self, principal: &Principal) -> bool {
        let has_key = principal
            .key
            .as_ref()
            .is_none_or(|[id, _]| self.keys.values().any(|key| key.id == *id));
        has_key && !principal.has_expired()
    }

    /// A place for a request that goes straight to the store, whose queues all tenants share.
    pub async fn use_store(&self) -> Result<SemaphorePermit<'_>, RpcError> {
        let place = self.throttles.store.enter(Duration::from_secs(5)).await;
        place.ok_or_else(|| {
            RpcError::over_limit("too many of the tenant's requests are waiting for the store")
        })
    }
}

impl Plugin {
    pub fn releases(&self) -> impl Iterator<Item = &Arc<Release>> {
        self.active
            .iter()
            .chain(self.staged.iter().map(|(release, _)| release))
    }
}

impl Server {
    /// Whether this caller gets the staged version. Raising the percentage only adds callers.
    pub(super) fn stages_for(&self, principal: &Principal) -> bool {
        self.staged.is_some_and(|(plugin_id, percent)| {
            let [high, low, ..] = sha256(format!("{plugin_id} {}", principal.id).as_bytes());
            i64::from(u16::from_be_bytes([high, low]) % 100) < percent
        })
    }
}

/// One release of each plugin that has any.
pub(super) fn serving<'a>(
    plugins: impl Iterator<Item = &'a Arc<Plugin>>,
    staged: bool,
) -> Vec<Arc<Release>> {
    plugins
        .filter_map(|plugin| {
            if staged {
                plugin.releases().last()
            } else {
                plugin.active.as_ref()
            }
        })
        .cloned()
        .collect()
}
