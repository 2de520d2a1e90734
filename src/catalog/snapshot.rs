//! Tenants, servers and plugins as they were at one revision.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Acquire},
    },
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{
    borrowed_filters::BorrowedFilters,
    index::ServerIndex,
    policy::Policy,
    release::{Release, Runner},
    rollout::{Rollout, StagedRelease, StandIns},
    settings::{PluginSettings, ServerSettings, TenantSettings},
};
use crate::{
    access::{ApiKey, Issuer, IssuerConfig, Issuers, KeyHash, Principal},
    protocol::{Versions, json::to_text},
    sandbox::{Connections, Owner},
    store::{PluginRow, StagedRow},
    telemetry::ServerMeters,
    tenancy::{Limits, TenantHandle},
};

/// No stored row has this id, so whatever runs under it finds no state and leaves none.
pub(super) const UNSTORED_ID: i64 = 0;

#[derive(Debug, thiserror::Error)]
#[error("there is no {0}")]
pub struct NotFound(pub String);

pub struct Tenant {
    pub id: i64,
    pub name: String,
    pub created_at: i64,
    pub settings: TenantSettings,
    pub limits: Limits,
    /// The default policy, with what its own replaces.
    pub policy: Arc<Policy>,
    pub keys: foldhash::HashMap<KeyHash, ApiKey>,
    pub secrets: BTreeMap<String, Secret>,
    pub servers: BTreeMap<String, Arc<Server>>,
    /// The way to everything that this tenant shares with others.
    pub handle: Arc<TenantHandle>,
    /// Fires when a newer snapshot replaces this one, or the tenant is deleted.
    pub superseded: CancellationToken,
    /// The same, to be read without a lock.
    pub(super) is_superseded: AtomicBool,
    pub revision: i64,
    /// The size of its rows, which every node holds.
    pub bytes: usize,
    pub(super) connections: Arc<Connections>,
    pub(super) borrowed_filters: BorrowedFilters,
}

pub struct Secret {
    /// `None` if it is sealed under a master key that this node lacks.
    pub value: Option<String>,
    pub updated_at: i64,
}

pub struct Server {
    pub id: i64,
    pub tenant: String,
    pub name: String,
    pub created_at: i64,
    pub settings: ServerSettings,
    pub plugins: BTreeMap<String, Arc<Plugin>>,
    pub versions: Versions,
    /// The scopes of its rules that clients are told to ask for.
    pub first_rule_scopes: Box<[String]>,
    /// An MCP `Implementation`, as JSON.
    pub info: Arc<str>,
    pub meters: Arc<ServerMeters>,
    pub rollout: Option<Rollout>,
    /// Its part of its tenant's `bytes`.
    pub(super) bytes: usize,
    pub(super) has_stand_ins: bool,
    /// The indexes are built on first use, so that idle tenants stay small.
    pub(super) active_index: OnceCell<Arc<ServerIndex>>,
    pub(super) staged_index: OnceCell<Arc<ServerIndex>>,
}

pub struct Plugin {
    pub id: i64,
    pub name: String,
    pub settings: Arc<PluginSettings>,
    pub active: Option<Arc<Release>>,
    pub staged: Option<StagedRelease>,
    pub latest_version: i64,
    /// Its part of its server's `bytes`.
    pub(super) bytes: usize,
    /// What this node serves meanwhile, if the code of `active` or `staged` is not ready here.
    pub(super) stand_ins: Option<Box<StandIns>>,
    pub owner: Owner,
    /// Older versions on which calls that began there go on.
    pub(super) retired: Mutex<HashMap<i64, Arc<Release>>>,
}

impl Tenant {
    pub fn is_superseded(&self) -> bool {
        self.is_superseded.load(Acquire)
    }

    /// Its plugins' releases and their stand-ins, with each version once.
    pub fn live_runners(&self) -> impl Iterator<Item = (&Server, &Runner)> {
        let servers = self.servers.values();
        let plugins = servers.flat_map(|server| {
            server
                .plugins
                .values()
                .map(move |plugin| (&**server, plugin))
        });
        plugins.flat_map(|(server, plugin)| {
            let releases = plugin.releases_and_stand_ins();
            let mut runners: Vec<_> = releases.map(|release| &*release.runner).collect();
            runners.sort_by_key(|runner| runner.version);
            runners.dedup_by_key(|runner| runner.version);
            runners.into_iter().map(move |runner| (server, runner))
        })
    }

    pub fn is_stored(&self) -> bool {
        self.id != UNSTORED_ID
    }

    /// Whether a principal that was authenticated earlier still has a valid credential.
    pub fn still_admits(&self, principal: &Principal) -> bool {
        match &principal.key {
            // The policy may have changed its expiry.
            Some(presented) => self
                .key(&presented.id)
                .is_ok_and(|key| !key.principal.has_expired()),
            None => !principal.has_expired(),
        }
    }

    /// Whether a server's settings and the policy both take this issuer's tokens.
    pub fn accepts_issuer(&self, server: &Server, issuer: &IssuerConfig) -> bool {
        let chosen = &server.settings.oauth.issuers;
        issuer.is_for_callers()
            && (chosen.is_empty() || chosen.contains(&issuer.url))
            && self.policy.permits_issuer(&issuer.url)
    }

    /// The issuers whose tokens a server accepts, among all of the node's.
    pub fn accepted_issuers<'a>(&self, server: &Server, all: &'a Issuers) -> Vec<&'a Arc<Issuer>> {
        let is_accepted = |issuer: &&Arc<Issuer>| self.accepts_issuer(server, &issuer.config);
        all.for_callers().filter(is_accepted).collect()
    }

    pub fn key(&self, id: &str) -> Result<&ApiKey, NotFound> {
        let found = self.keys.values().find(|key| key.id == id);
        found.ok_or_else(|| NotFound(format!("key {id}")))
    }

    pub fn secret(&self, name: &str) -> Result<&Secret, NotFound> {
        self.secrets
            .get(name)
            .ok_or_else(|| NotFound(format!("secret {name}")))
    }

    pub(super) fn secret_value(&self, name: &str) -> Option<&String> {
        self.secrets.get(name)?.value.as_ref()
    }

    pub fn find_server(&self, name: &str) -> Result<&Arc<Server>, NotFound> {
        self.servers
            .get(name)
            .ok_or_else(|| NotFound(format!("server {}/{name}", self.name)))
    }

    /// Lets go of what only recent calls needed.
    pub fn forget_unused(&self) {
        self.handle.forget_quiet_principals();
        for plugin in self.plugins() {
            plugin.retired.lock().clear();
        }
    }

    pub(super) fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        let servers = self.servers.values();
        servers.flat_map(|server| server.plugins.values())
    }
}

impl Server {
    pub fn plugin_by_id(&self, id: i64) -> Option<&Arc<Plugin>> {
        self.plugins.values().find(|plugin| plugin.id == id)
    }

    pub fn find_plugin(&self, name: &str) -> Result<&Arc<Plugin>, NotFound> {
        self.plugins
            .get(name)
            .ok_or_else(|| NotFound(format!("plugin {}/{}/{name}", self.tenant, self.name)))
    }
}

impl Plugin {
    pub fn to_row(&self) -> PluginRow {
        PluginRow {
            id: self.id,
            name: self.name.clone(),
            settings: to_text(&self.settings),
            latest_version: self.latest_version,
            active: self.active.as_ref().map(|release| release.row.clone()),
            staged: self.staged.as_ref().map(|staged| StagedRow {
                version: staged.release.row.clone(),
                percent: staged.percent,
            }),
        }
    }

    /// The active release and then the staged one, as far as it has them.
    pub fn releases(&self) -> impl Iterator<Item = &Arc<Release>> {
        let staged = self.staged.iter().map(|staged| &staged.release);
        self.active.iter().chain(staged)
    }
}

/// Whether two lists hold the very same snapshots, and not merely equal ones.
pub(super) fn are_same<'a, T: 'a>(
    a: impl Iterator<Item = &'a Arc<T>>,
    b: impl Iterator<Item = &'a Arc<T>>,
) -> bool {
    a.map(Arc::as_ptr).eq(b.map(Arc::as_ptr))
}
