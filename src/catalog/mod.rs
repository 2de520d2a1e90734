//! Tenants, servers and plugin versions, as immutable snapshots that calls read without a lock.

mod assemble;
mod caller;
mod changes;
mod follow;
mod limits;
mod listing;
mod manifest;
mod metrics;
mod offer;
mod release;
mod settings;
mod snapshot;

use std::{
    collections::BTreeMap,
    hash::BuildHasher,
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
pub use assemble::secret_binding;
pub use caller::Caller;
pub use changes::{ChangeError, Editor, PluginPath, Upload};
use dashmap::DashMap;
use foldhash::{HashMap, quality::RandomState};
pub use limits::{LimitOverrides, Limits};
pub use listing::Paging;
pub use manifest::{
    Definition, FilterStage, Manifest, Prompt, Resource, SkillFile, TaskSupport, Tool,
};
pub use offer::Offer;
pub use release::{Release, Runner, Subject, Target};
pub use settings::{Auth, Isolation, PluginSettings, ServerSettings, TenantSettings, check_name};
pub use snapshot::{Plugin, Secret, Server, Tenant, Throttles};
use tokio::sync::{Notify, watch};

use crate::{
    access::{KeyHash, Principal, Sealer},
    protocol::{Kind, RpcError},
    sandbox::{Sandbox, egress::AddressRules},
    shard::Compute,
    store::{Store, StoreError},
    telemetry::{Metrics, RequestMeters},
};

/// A change copies one shard, so its cost does not grow with the number of tenants.
const SHARDS: usize = 256;
const MAX_RETIRED_RELEASES: usize = 32;

type Shard = ArcSwap<HashMap<String, Arc<Tenant>>>;

pub struct CatalogConfig {
    pub default_limits: Limits,
    pub max_result_bytes: usize,
    pub max_snapshot_age: Duration,
    pub egress: Arc<AddressRules>,
}

pub struct Catalog {
    pub store: Store,
    pub sandbox: Arc<Sandbox>,
    pub compute: Compute,
    pub sealer: Sealer,
    pub request_meters: RequestMeters,
    config: CatalogConfig,
    metrics: Metrics,
    shards: Box<[Shard]>,
    hasher: RandomState,
    /// The tenant of each tenant-admin key.
    admin_keys: DashMap<KeyHash, String>,
    /// Reasons by digest.
    blocked: ArcSwap<BTreeMap<String, String>>,
    manifests: release::Manifests,
    sync_wanted: Notify,
    /// When the latest reading of the store began, and how it ended.
    rounds: watch::Sender<(Instant, Result<(), StoreError>)>,
    last_read: parking_lot::Mutex<Instant>,
    stale: AtomicBool,
}

impl Catalog {
    /// Resolves once every tenant is loaded.
    pub async fn start(
        config: CatalogConfig,
        store: Store,
        sandbox: Arc<Sandbox>,
        compute: Compute,
        sealer: Sealer,
        metrics: &Metrics,
    ) -> Result<Arc<Self>, StoreError> {
        let catalog = Arc::new(Self {
            request_meters: RequestMeters::new(metrics),
            metrics: metrics.clone(),
            shards: (0..SHARDS).map(|_| ArcSwap::default()).collect(),
            hasher: RandomState::default(),
            admin_keys: DashMap::new(),
            blocked: ArcSwap::default(),
            manifests: Default::default(),
            sync_wanted: Notify::new(),
            rounds: watch::Sender::new((Instant::now(), Err(StoreError::Overloaded))),
            last_read: Instant::now().into(),
            stale: false.into(),
            store,
            sandbox,
            compute,
            sealer,
            config,
        });
        let sampled = catalog.clone();
        metrics.sample(move || sampled.families());
        tokio::spawn(catalog.clone().follow(catalog.store.hints()));
        catalog.sync().await.map(|()| catalog)
    }

    fn shard(&self, tenant: &str) -> &Shard {
        &self.shards[self.hasher.hash_one(tenant) as usize % SHARDS]
    }

    pub fn tenant(&self, name: &str) -> Option<Arc<Tenant>> {
        self.shard(name).load().get(name).cloned()
    }

    /// In no order.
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

    /// The tenant that a live tenant-admin key manages, and the key's principal.
    pub fn managed_by(&self, hash: &KeyHash) -> Option<(Arc<Tenant>, Arc<Principal>)> {
        let tenant = self.tenant(&self.admin_keys.get(hash)?)?;
        let principal = tenant
            .keys
            .get(hash)
            .filter(|key| !key.principal.has_expired())?
            .principal
            .clone();
        Some((tenant, principal))
    }

    pub fn blocked_digests(&self) -> Arc<BTreeMap<String, String>> {
        self.blocked.load_full()
    }

    pub fn check_not_blocked(&self, digest: &str) -> Result<(), String> {
        self.blocked.load().get(digest).map_or(Ok(()), |reason| {
            Err(format!("the operator has blocked {digest}: {reason}"))
        })
    }

    /// What the caller's server offers it.
    pub async fn offer<'a>(&self, caller: &'a Caller) -> Result<&'a Arc<Offer>, RpcError> {
        let staged = caller.server.stages_for(&caller.principal);
        let cell = &caller.server.offers[usize::from(staged)];
        if let Some(offer) = cell.get() {
            return Ok(offer);
        }
        let server = caller.server.clone();
        let merge = async move {
            let offer = Offer::merge(
                &snapshot::serving(server.plugins.values(), staged),
                &server.settings.filters,
            );
            let offer = offer.map_err(|error| RpcError::internal(error.to_string()))?;
            if server.staged.is_none() {
                server
                    .meters
                    .retain_tools(|name| offer.target(Kind::Tool, name).is_some());
            }
            Ok(Arc::new(offer))
        };
        Box::pin(cell.get_or_try_init(|| self.compute.run(&caller.tenant.account, merge))).await
    }

    /// The target of a call that began on a given plugin version. `None` if that is gone.
    pub async fn pinned_target(
        &self,
        caller: &Caller,
        pin: &Pin,
        kind: Kind,
    ) -> Result<Option<Arc<Target>>, StoreError> {
        let Some(plugin) = caller
            .server
            .plugins
            .values()
            .find(|plugin| plugin.id == pin.plugin_id)
        else {
            return Ok(None);
        };
        let live = plugin
            .releases()
            .find(|release| release.row.version == pin.version)
            .cloned();
        let known = live.or_else(|| plugin.retired.lock().get(&pin.version).cloned());
        let release = match known {
            Some(release) => release,
            None => {
                let Some(row) = self.store.version(plugin.id, pin.version).await? else {
                    return Ok(None);
                };
                let release = self.assemble_release(
                    &assemble::Home::of(&caller.tenant, &caller.server),
                    plugin,
                    row,
                    None,
                );
                let mut retired = plugin.retired.lock();
                if retired.len() >= MAX_RETIRED_RELEASES {
                    retired.clear();
                }
                retired.entry(pin.version).or_insert(release).clone()
            }
        };
        let (is_read, name) = (release.contents.get().is_some(), pin.name.clone());
        let find = async move { release.contents().ok()?.target(kind, &name).cloned() };
        Ok(if is_read {
            find.await
        } else {
            self.compute.run(&caller.tenant.account, find).await
        })
    }

    /// Lets go of what no call needs any more.
    pub fn tidy(&self) {
        self.manifests.forget_unused();
        for tenant in self.tenants() {
            tenant.throttles.principal_rates.forget_quiet();
            tenant
                .servers
                .values()
                .flat_map(|server| server.plugins.values())
                .for_each(|plugin| plugin.retired.lock().clear());
        }
    }
}

/// Names a target within one plugin version, for a call that goes on later or elsewhere.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Pin {
    pub plugin_id: i64,
    pub version: i64,
    pub name: String,
}

impl Target {
    pub fn pin(&self) -> Pin {
        Pin {
            plugin_id: self.runner.plugin_id,
            version: self.runner.version,
            name: self.name().to_owned(),
        }
    }
}
