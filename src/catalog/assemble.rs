//! Turns stored rows into a snapshot, keeping from the previous one whatever has not changed.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use http::HeaderValue;
use serde_json::json;

use super::{
    Catalog, Isolation, Limits, Plugin, PluginSettings, Release, Runner, Secret, Server,
    ServerSettings, Tenant, TenantSettings, Throttles,
};
use crate::{
    access::{ApiKey, PrincipalRates, Purpose, Rate},
    protocol::Version,
    sandbox::{
        Grants, Program, ProgramLimits, Tenancy,
        egress::{Connections, SecretHeader},
    },
    shard::{Account, Gate},
    store::{PluginRow, ServerRow, TenantRow, VersionRow},
    telemetry::{Meter, ServerMeters},
};

const STORE_PLACES: usize = 64;
const QUEUED_UPLOADS: usize = 32;

/// What a sealed secret is bound to.
pub fn secret_binding(tenant_id: i64, name: &str) -> String {
    format!("{tenant_id}/{name}")
}

/// The server that a plugin is assembled for.
pub(super) struct Home<'a> {
    pub tenant: &'a Tenant,
    pub server_id: i64,
    pub server_name: &'a str,
    pub meters: &'a Arc<ServerMeters>,
}

impl<'a> Home<'a> {
    pub fn of(tenant: &'a Tenant, server: &'a Server) -> Self {
        Self {
            tenant,
            server_id: server.id,
            server_name: &server.name,
            meters: &server.meters,
        }
    }
}

impl Catalog {
    pub(super) fn assemble_tenant(
        &self,
        row: TenantRow,
        previous: Option<&Tenant>,
    ) -> anyhow::Result<Tenant> {
        let (previous, bytes) = (
            previous.filter(|previous| previous.id == row.id),
            row.bytes(),
        );
        let settings: TenantSettings = serde_json::from_str(&row.settings)?;
        let limits = self.config.default_limits.with(&settings.limits);
        let account =
            previous.map_or_else(|| Account::new(row.id), |previous| previous.account.clone());
        account.weight.store(limits.weight as u32, Relaxed);
        account.memory.set_limit(limits.memory_bytes as usize);
        account.buffers.set_limit(limits.memory_bytes as usize / 4);
        account.streams.set_limit(limits.streams as usize);
        let secrets = row.secrets.into_iter().map(|secret| {
            let value = self.sealer.open(
                Purpose::Secret,
                &secret_binding(row.id, &secret.name),
                &secret.sealed,
            );
            if value.is_none() {
                tracing::error!(
                    tenant = row.name,
                    secret = secret.name,
                    "a secret is sealed under a master key that this node lacks"
                );
            }
            (
                secret.name,
                Secret {
                    value,
                    updated_at: secret.updated_at,
                },
            )
        });
        let mut tenant = Tenant {
            secrets: secrets.collect(),
            keys: row
                .keys
                .into_iter()
                .map(ApiKey::from_row)
                .collect::<Result<_, _>>()?,
            servers: BTreeMap::new(),
            throttles: match previous {
                Some(previous) if previous.limits == limits => previous.throttles.clone(),
                _ => self.throttles(&limits),
            },
            connections: previous.map_or_else(
                || Connections::new(self.config.egress.clone()),
                |previous| previous.connections.clone(),
            ),
            superseded: Default::default(),
            id: row.id,
            name: row.name,
            created_at: row.created_at,
            revision: row.revision,
            bytes,
            settings,
            limits,
            account,
        };
        for server in row.servers {
            let previous = previous
                .and_then(|previous| previous.servers.get(&server.name))
                .filter(|previous| previous.id == server.id);
            let server = self.assemble_server(&tenant, server, previous)?;
            tenant.servers.insert(server.name.clone(), server);
        }
        Ok(tenant)
    }

    fn throttles(&self, limits: &Limits) -> Arc<Throttles> {
        Arc::new(Throttles {
            calls: Gate::new(
                limits.calls_in_flight as usize,
                self.metrics
                    .queue("admission", limits.queued_calls as usize),
            ),
            uploads: Gate::new(
                limits.compilations as usize,
                self.metrics.queue("tenant-upload", QUEUED_UPLOADS),
            ),
            rate: Rate::per_second(limits.requests_per_second as u32),
            principal_rates: PrincipalRates::per_second(
                limits.principal_requests_per_second as u32,
            ),
            store: Gate::new(
                STORE_PLACES,
                self.metrics.queue(
                    "tenant-store",
                    limits.queued_calls.max(limits.streams) as usize,
                ),
            ),
            checking: Arc::default(),
            turns: Default::default(),
        })
    }

    fn assemble_server(
        &self,
        tenant: &Tenant,
        row: ServerRow,
        previous: Option<&Arc<Server>>,
    ) -> anyhow::Result<Arc<Server>> {
        let settings: ServerSettings = serde_json::from_str(&row.settings)?;
        let meters = self.request_meters.server(&tenant.name, &row.name);
        let home = Home {
            tenant,
            server_id: row.id,
            server_name: &row.name,
            meters: &meters,
        };
        let mut plugins = BTreeMap::new();
        for plugin in row.plugins {
            let previous = previous.and_then(|previous| previous.plugins.get(&plugin.name));
            plugins.insert(
                plugin.name.clone(),
                self.assemble_plugin(&home, plugin, previous)?,
            );
        }
        if let Some(previous) = previous
            && previous.settings == settings
            && previous
                .plugins
                .values()
                .map(Arc::as_ptr)
                .eq(plugins.values().map(Arc::as_ptr))
        {
            return Ok(previous.clone());
        }
        let narrowed = &settings.protocol_versions;
        Ok(Arc::new(Server {
            versions: Version::ALL
                .into_iter()
                .filter(|version| narrowed.is_empty() || narrowed.contains(version))
                .collect(),
            info: json!({"name": format!("{}/{}", tenant.name, row.name), "version": env!("CARGO_PKG_VERSION")})
                .to_string()
                .into(),
            staged: plugins.values().find_map(|plugin| Some((plugin.id, plugin.staged.as_ref()?.1))),
            offers: Default::default(),
            id: row.id,
            tenant: tenant.name.clone(),
            name: row.name,
            created_at: row.created_at,
            settings,
            plugins,
            meters,
        }))
    }

    pub(super) fn assemble_plugin(
        &self,
        home: &Home,
        row: PluginRow,
        previous: Option<&Arc<Plugin>>,
    ) -> serde_json::Result<Arc<Plugin>> {
        let previous = previous.filter(|previous| previous.id == row.id);
        let tenancy = || Tenancy {
            account: home.tenant.account.clone(),
            connections: home.tenant.connections.clone(),
            server_id: home.server_id,
            journal: self.sandbox.journals.open(
                row.id,
                format!("{}/{}/{}", home.tenant.name, home.server_name, row.name),
            ),
        };
        let mut plugin = Plugin {
            tenancy: previous.map_or_else(tenancy, |previous| previous.tenancy.clone()),
            settings: serde_json::from_str(&row.settings)?,
            id: row.id,
            name: row.name,
            latest_version: row.latest_version,
            active: None,
            staged: None,
            retired: Default::default(),
        };
        plugin.active = row
            .active
            .map(|version| self.assemble_release(home, &plugin, version, previous));
        plugin.staged = row.staged.map(|(version, percent)| {
            (
                self.assemble_release(home, &plugin, version, previous),
                percent,
            )
        });
        let percent = |plugin: &Plugin| plugin.staged.as_ref().map(|(_, percent)| *percent);
        let unchanged = previous.filter(|previous| {
            (
                &previous.settings,
                previous.latest_version,
                percent(previous),
            ) == (&plugin.settings, plugin.latest_version, percent(&plugin))
                && previous
                    .releases()
                    .map(Arc::as_ptr)
                    .eq(plugin.releases().map(Arc::as_ptr))
        });
        Ok(unchanged.cloned().unwrap_or_else(|| Arc::new(plugin)))
    }

    pub(super) fn assemble_release(
        &self,
        home: &Home,
        plugin: &Plugin,
        row: VersionRow,
        previous: Option<&Arc<Plugin>>,
    ) -> Arc<Release> {
        let (limits, grants) = (
            self.program_limits(&home.tenant.limits, &plugin.settings),
            grants(home.tenant, &plugin.settings),
        );
        let mut earlier = previous
            .into_iter()
            .flat_map(|previous| previous.releases());
        let runner = match earlier.find(|release| {
            release.row.version == row.version && release.runner.program.has_terms(&limits, &grants)
        }) {
            Some(same) if same.row == row && same.settings == plugin.settings => {
                return same.clone();
            }
            Some(alike) => alike.runner.clone(),
            None => Arc::new(Runner {
                plugin: plugin.name.clone(),
                plugin_id: plugin.id,
                version: row.version,
                digest: row.digest.clone(),
                program: Program::new(
                    &self.sandbox,
                    self.sandbox.library.shelf(&row.digest),
                    plugin.tenancy.clone(),
                    limits,
                    grants,
                ),
                meter: Meter::default(),
            }),
        };
        let (settings, meters, manifests) = (
            plugin.settings.clone(),
            home.meters.clone(),
            self.manifests.clone(),
        );
        Arc::new(Release {
            row,
            runner,
            settings,
            meters,
            manifests,
            contents: Default::default(),
        })
    }

    pub(super) fn program_limits(
        &self,
        tenant: &Limits,
        settings: &PluginSettings,
    ) -> ProgramLimits {
        let within = |own: Option<u64>, ceiling: u64| own.map_or(ceiling, |own| own.min(ceiling));
        ProgramLimits {
            timeout: Duration::from_millis(within(
                settings.limits.timeout_ms,
                tenant.call_timeout_ms,
            )),
            memory_bytes: within(settings.limits.memory_bytes, tenant.instance_memory_bytes)
                as usize,
            result_bytes: self.config.max_result_bytes,
            kv_bytes: tenant.kv_bytes as i64,
            tenant_stored_bytes: tenant.stored_bytes as i64,
            reuses_instances: settings.isolation == Isolation::Plugin,
        }
    }
}

/// A secret that is not set is simply not granted.
fn grants(tenant: &Tenant, settings: &PluginSettings) -> Grants {
    let secret = |name: &String| tenant.secrets.get(name)?.value.clone();
    let headers = settings.secret_headers.iter().filter_map(|injected| {
        let mut value = HeaderValue::try_from(format!(
            "{}{}",
            injected.prefix,
            secret(&injected.secret)?.trim()
        ))
        .ok()?;
        value.set_sensitive(true);
        Some(SecretHeader {
            origin: injected.origin.clone(),
            name: injected.header.parse().ok()?,
            value,
        })
    });
    Grants {
        config: settings.config.clone(),
        secrets: settings
            .secrets
            .iter()
            .filter_map(|name| Some((name.clone(), secret(name)?)))
            .collect(),
        allowed_hosts: settings.allowed_hosts.clone(),
        secret_headers: headers.collect(),
    }
}
