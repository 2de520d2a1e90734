//! Turns stored rows into a snapshot, keeping from the previous one whatever has not changed.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Context;

use super::{
    policy::DefaultPolicy,
    release::{Release, Runner},
    rollout::{Rollout, StagedRelease, StandIns, Track},
    settings::{Isolation, PluginSettings, TenantSettings},
    snapshot::{Plugin, Secret, Server, Tenant, UNSTORED_ID, are_same},
};
use crate::{
    access::{ApiKey, Purpose, Sealer, secret_binding},
    budget::Party,
    manifest::ManifestCache,
    sandbox::{
        CodeCache, CodeSlot, Connections, Egress, Grants, HttpGrant, Journals, KvGrant, Owner,
        Program, ProgramConfig, ProgramLimits, Sandbox, SettingsGrant,
    },
    store::{PluginRow, SecretRow, TenantRow, VersionRow},
    telemetry::{Meter, RequestMeters, ServerMeters},
    tenancy::{Limits, SharedPools, TenantHandle},
};

pub struct BuilderConfig {
    pub default_limits: Limits,
    pub max_result_bytes: usize,
    pub egress: Arc<Egress>,
}

pub struct SnapshotBuilder {
    pub config: BuilderConfig,
    pub pools: Arc<SharedPools>,
    pub sandbox: Arc<Sandbox>,
    pub code_cache: Arc<CodeCache>,
    pub journals: Arc<Journals>,
    pub manifests: ManifestCache,
    pub sealer: Sealer,
    pub request_meters: RequestMeters,
    pub default_policy: DefaultPolicy,
}

/// The server that a plugin is built for, whose own snapshot may not exist yet.
pub struct ServerScope<'a> {
    pub(super) tenant: &'a Tenant,
    pub(super) id: i64,
    pub(super) name: &'a str,
    pub(super) meters: &'a Arc<ServerMeters>,
}

impl<'a> ServerScope<'a> {
    pub fn of(tenant: &'a Tenant, server: &'a Server) -> Self {
        Self {
            tenant,
            id: server.id,
            name: &server.name,
            meters: &server.meters,
        }
    }
}

impl SnapshotBuilder {
    pub(super) fn tenant(
        &self,
        row: TenantRow,
        previous: Option<&Tenant>,
    ) -> anyhow::Result<Tenant> {
        // A tenant of the same name but another id was deleted and made again.
        let previous = previous.filter(|previous| previous.id == row.id);
        let credential_bytes = row.credential_bytes();
        let settings: TenantSettings = serde_json::from_str(&row.settings)?;
        let limits = self.config.default_limits.with(&settings.limits);
        let policy = settings.policy.over(self.default_policy.get()?);
        let handle = match previous {
            Some(previous) => previous.handle.clone(),
            None => TenantHandle::new(&self.pools, Party::new(row.id, &row.name), &limits),
        };
        handle.set_limits(&limits);
        let connections = match previous {
            Some(previous) => previous.connections.clone(),
            None => Connections::new(handle.clone(), self.config.egress.clone()),
        };
        connections.set_policy(policy.for_egress());
        let secrets = row
            .secrets
            .iter()
            .map(|secret| (secret.name.clone(), self.secret(&row, secret)))
            .collect();
        let keys = row.keys.into_iter();
        let keys = keys.map(|key| ApiKey::from_row(key, policy.longest_key_life_ms()));
        let mut tenant = Tenant {
            id: row.id,
            name: row.name,
            created_at: row.created_at,
            revision: row.revision,
            bytes: credential_bytes,
            settings,
            limits,
            keys: keys.collect::<Result<_, _>>()?,
            policy,
            secrets,
            servers: BTreeMap::new(),
            handle,
            connections,
            borrowed_filters: Default::default(),
            superseded: Default::default(),
            is_superseded: false.into(),
        };
        tenant.servers = match &row.part {
            None => self.all_servers(&tenant, row.servers, previous)?,
            Some(part) => {
                let previous = previous.context("only a part of it was read")?;
                self.servers_after(&tenant, previous, part, row.servers)?
            }
        };
        let servers = tenant.servers.values();
        tenant.bytes += servers.map(|server| server.bytes).sum::<usize>();
        Ok(tenant)
    }

    fn secret(&self, tenant: &TenantRow, row: &SecretRow) -> Secret {
        let binding = secret_binding(tenant.id, &row.name);
        let value = self.sealer.open(Purpose::Secret, &binding, &row.sealed);
        if value.is_none() {
            tracing::error!(
                tenant = tenant.name,
                secret = row.name,
                "a secret is sealed under a master key that this node lacks"
            );
        }
        Secret {
            value,
            updated_at: row.updated_at,
        }
    }

    pub fn plugin(
        &self,
        server: &ServerScope,
        row: PluginRow,
        previous: Option<&Arc<Plugin>>,
    ) -> serde_json::Result<Arc<Plugin>> {
        let previous = previous.filter(|previous| previous.id == row.id);
        let owner = match previous {
            Some(previous) => previous.owner.clone(),
            None => {
                let path = format!("{}/{}/{}", server.tenant.name, server.name, row.name);
                self.owner(server.tenant, server.id, row.id, path)
            }
        };
        let mut plugin = Plugin {
            bytes: row.bytes(),
            id: row.id,
            name: row.name,
            settings: serde_json::from_str(&row.settings)?,
            latest_version: row.latest_version,
            active: None,
            staged: None,
            stand_ins: None,
            owner,
            retired: Default::default(),
        };
        plugin.active = row
            .active
            .map(|version| self.release(server, &plugin, version, previous));
        plugin.staged = row.staged.map(|staged| StagedRelease {
            release: self.release(server, &plugin, staged.version, previous),
            percent: staged.percent,
        });
        plugin.stand_ins = previous.and_then(|previous| self.stand_ins(server, &plugin, previous));
        if let Some(previous) = previous
            && previous.settings == plugin.settings
            && previous.latest_version == plugin.latest_version
            && Rollout::of(previous) == Rollout::of(&plugin)
            && are_same(previous.releases(), plugin.releases())
            && are_same(previous.all_served(), plugin.all_served())
        {
            return Ok(previous.clone());
        }
        Ok(Arc::new(plugin))
    }

    /// A stand-in is the earlier version under the new settings, so that a grant which is taken away
    /// is gone at once.
    fn stand_ins(
        &self,
        server: &ServerScope,
        plugin: &Plugin,
        previous: &Arc<Plugin>,
    ) -> Option<Box<StandIns>> {
        let stand_in = |track| {
            let is_waiting = !plugin.release(track)?.is_ready();
            let earlier = previous.served(track)?;
            (is_waiting && earlier.is_ready())
                .then(|| self.release(server, plugin, earlier.row.clone(), Some(previous)))
        };
        let active = stand_in(Track::Active);
        let staged = match plugin.staged {
            Some(_) => stand_in(Track::Staged),
            None => active.clone(),
        };
        (active.is_some() || staged.is_some()).then(|| Box::new(StandIns { active, staged }))
    }

    /// Keeps the previous program, and so its instances, if its limits and grants are the same.
    pub(super) fn release(
        &self,
        server: &ServerScope,
        plugin: &Plugin,
        mut row: VersionRow,
        previous: Option<&Arc<Plugin>>,
    ) -> Arc<Release> {
        row.manifest = self.manifests.share_text(row.manifest);
        let config = self.program_config(server.tenant, plugin.owner.clone(), &plugin.settings);
        let mut earlier = previous
            .into_iter()
            .flat_map(|previous| previous.releases_and_stand_ins());
        let alike = earlier.find(|release| {
            let program = &release.runner.program;
            release.row.version == row.version
                && program.is_configured_with(&config.limits, &config.grants)
        });
        let runner = match alike {
            Some(same) if same.row == row && same.settings == plugin.settings => {
                return same.clone();
            }
            Some(alike) => alike.runner.clone(),
            None => {
                let code = self.code_cache.slot(&row.digest, &server.tenant.handle);
                Arc::new(Runner {
                    plugin: plugin.name.clone(),
                    plugin_id: plugin.id,
                    version: row.version,
                    digest: row.digest.clone(),
                    program: Program::new(&self.sandbox, code, config),
                    meter: Meter::default(),
                    upstream: Default::default(),
                })
            }
        };
        Arc::new(Release {
            row,
            runner,
            settings: plugin.settings.clone(),
            meters: server.meters.clone(),
            manifests: self.manifests.clone(),
            contents: Default::default(),
        })
    }

    /// A tenant with the default limits that is in neither the store nor the catalog.
    pub fn unstored_tenant(&self) -> anyhow::Result<Arc<Tenant>> {
        let row = TenantRow {
            id: UNSTORED_ID,
            settings: "{}".into(),
            ..TenantRow::default()
        };
        self.tenant(row, None).map(Arc::new)
    }

    /// A program that belongs to no server and is granted nothing, under the tenant's limits.
    pub fn unstored_program(&self, tenant: &Tenant, code: Arc<CodeSlot>) -> Arc<Program> {
        let owner = self.owner(tenant, UNSTORED_ID, UNSTORED_ID, "inspect".into());
        let config = self.program_config(tenant, owner, &PluginSettings::default());
        Program::new(&self.sandbox, code, config)
    }

    /// Ends the metric series of a server that was deleted.
    pub(super) fn forget_server(&self, tenant: &str, server: &str) {
        self.request_meters.forget(tenant, server);
    }

    fn owner(&self, tenant: &Tenant, server_id: i64, plugin_id: i64, path: String) -> Owner {
        Owner {
            tenant: tenant.handle.clone(),
            server_id,
            plugin_id,
            connections: tenant.connections.clone(),
            journal: self.journals.open(plugin_id, path),
        }
    }

    fn program_config(
        &self,
        tenant: &Tenant,
        owner: Owner,
        settings: &PluginSettings,
    ) -> ProgramConfig {
        let within = |own: Option<u64>, ceiling: u64| own.map_or(ceiling, |own| own.min(ceiling));
        let timeout_ms = within(settings.limits.timeout_ms, tenant.limits.call_timeout_ms);
        let memory_bytes = within(
            settings.limits.memory_bytes,
            tenant.limits.instance_memory_bytes,
        );
        let limits = ProgramLimits {
            timeout: Duration::from_millis(timeout_ms),
            memory_bytes: memory_bytes as usize,
            result_bytes: self.config.max_result_bytes,
            reuses_instances: settings.isolation == Isolation::Plugin,
        };
        let secret = |name: &str| tenant.secret_value(name).cloned();
        let http = HttpGrant::new(
            &settings.allowed_hosts,
            &settings.secret_headers,
            &settings.secrets,
            secret,
        );
        let grants = Grants {
            settings: SettingsGrant::new(&settings.config, &settings.secrets, secret),
            http: Arc::new(http),
            kv: KvGrant::new(&tenant.limits),
        };
        ProgramConfig {
            owner,
            limits,
            grants,
        }
    }
}
