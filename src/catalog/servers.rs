//! Builds a tenant's servers: all of them, or only those that one change concerns.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;

use super::{
    builder::{ServerScope, SnapshotBuilder},
    rollout::Rollout,
    settings::ServerSettings,
    snapshot::{Plugin, Server, Tenant, are_same},
};
use crate::{
    protocol::{Version, json::to_text},
    store::{ChangedPart, ServerRow},
};

type Servers = BTreeMap<String, Arc<Server>>;

impl SnapshotBuilder {
    pub(super) fn all_servers(
        &self,
        tenant: &Tenant,
        rows: Vec<ServerRow>,
        previous: Option<&Tenant>,
    ) -> anyhow::Result<Servers> {
        let mut servers = Servers::new();
        for row in rows {
            let previous = previous.and_then(|previous| previous.servers.get(&row.name));
            let server = self.server(tenant, row, previous, BTreeMap::new())?;
            servers.insert(server.name.clone(), server);
        }
        Ok(servers)
    }

    /// `rows` has the changed part's server with its plugin, as far as they still exist.
    pub(super) fn servers_after(
        &self,
        tenant: &Tenant,
        previous: &Tenant,
        part: &ChangedPart,
        mut rows: Vec<ServerRow>,
    ) -> anyhow::Result<Servers> {
        let mut servers = previous.servers.clone();
        let before = part.server.as_ref().and_then(|name| servers.remove(name));
        if let Some(row) = rows.pop() {
            let mut others = BTreeMap::new();
            if let Some(before) = &before {
                others.clone_from(&before.plugins);
                others.retain(|name, _| Some(name) != part.plugin.as_ref());
            }
            let server = self.server(tenant, row, before.as_ref(), others)?;
            servers.insert(server.name.clone(), server);
        }
        self.renew_plugins(tenant, previous, &mut servers)?;
        Ok(servers)
    }

    /// Builds again the plugins whose rows are as they were, but whose limits or secrets are not, or
    /// whose code has become ready.
    fn renew_plugins(
        &self,
        tenant: &Tenant,
        previous: &Tenant,
        servers: &mut Servers,
    ) -> anyhow::Result<()> {
        let has_new_limits = tenant.limits != previous.limits;
        let is_new_secret =
            |name: &String| tenant.secret_value(name) != previous.secret_value(name);
        let mut names = tenant.secrets.keys().chain(previous.secrets.keys());
        let has_new_secrets = names.any(is_new_secret);
        let is_outdated = |plugin: &&Arc<Plugin>| {
            has_new_limits
                || plugin.can_switch_over()
                || plugin.settings.secret_names().any(is_new_secret)
        };
        for server in servers.values_mut() {
            if !has_new_limits && !has_new_secrets && !server.has_stand_ins {
                continue;
            }
            let outdated = server.plugins.values().filter(is_outdated);
            let plugins: Vec<_> = outdated.map(|plugin| plugin.to_row()).collect();
            if !plugins.is_empty() {
                let row = ServerRow {
                    id: server.id,
                    name: server.name.clone(),
                    settings: to_text(&server.settings),
                    created_at: server.created_at,
                    plugins,
                };
                *server = self.server(tenant, row, Some(server), server.plugins.clone())?;
            }
        }
        Ok(())
    }

    /// The row's plugins are added to `plugins`.
    fn server(
        &self,
        tenant: &Tenant,
        row: ServerRow,
        previous: Option<&Arc<Server>>,
        mut plugins: BTreeMap<String, Arc<Plugin>>,
    ) -> anyhow::Result<Arc<Server>> {
        let previous = previous.filter(|previous| previous.id == row.id);
        let settings: ServerSettings = serde_json::from_str(&row.settings)?;
        let meters = self.request_meters.server(&tenant.name, &row.name);
        let scope = ServerScope {
            tenant,
            id: row.id,
            name: &row.name,
            meters: &meters,
        };
        for row in row.plugins {
            let previous = previous.and_then(|previous| previous.plugins.get(&row.name));
            plugins.insert(row.name.clone(), self.plugin(&scope, row, previous)?);
        }
        if let Some(previous) = previous
            && previous.settings == settings
            && are_same(previous.plugins.values(), plugins.values())
        {
            return Ok(previous.clone());
        }
        let chosen = &settings.protocol_versions;
        let is_spoken = |version: &Version| chosen.is_empty() || chosen.contains(version);
        let name = format!("{}/{}", tenant.name, row.name);
        let info = json!({"name": name, "version": env!("CARGO_PKG_VERSION")});
        Ok(Arc::new(Server {
            bytes: row.settings.len() + plugins.values().map(|one| one.bytes).sum::<usize>(),
            has_stand_ins: plugins.values().any(|plugin| plugin.stand_ins.is_some()),
            id: row.id,
            tenant: tenant.name.clone(),
            name: row.name,
            created_at: row.created_at,
            versions: Version::ALL.into_iter().filter(is_spoken).collect(),
            first_rule_scopes: settings.first_rule_scopes(),
            info: info.to_string().into(),
            rollout: plugins.values().find_map(|plugin| Rollout::of(plugin)),
            active_index: Default::default(),
            staged_index: Default::default(),
            settings,
            plugins,
            meters,
        }))
    }
}
