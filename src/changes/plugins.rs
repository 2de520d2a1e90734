//! Changes to plugins: settings, staging, rollback and deletion.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    editor::{Action, Editor, Plan},
    error::{ChangeError, Result, check_room},
    locks::ChangeKind,
    policy::forbid,
    readings::is_live,
    resource::{PluginPath, Resource},
    trial::Draft,
};
use crate::{
    access::random_id,
    catalog::{NotFound, Plugin, PluginSettings, Server, Tenant, check_name},
    protocol::{Kind, json::to_text},
    store::{Edit, PluginRow, StagedRow, Topic},
};

/// How long a change waits for the code of a version that it must run.
pub(super) const LOAD_TIMEOUT: Duration = Duration::from_secs(120);

/// Without any of these, the staged version is withdrawn, or else the plugin goes back by one.
#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rollback {
    /// The version to make active.
    version: Option<i64>,
    /// Go back only if this version is the active one.
    from: Option<i64>,
    /// Only withdraw the staged version, and only if it is this one.
    withdraw: Option<i64>,
}

impl Rollback {
    fn check(self, plugin: &PluginRow) -> Result {
        if self.withdraw.is_some() && self.version.or(self.from).is_some() {
            return Err(ChangeError::Invalid(
                "withdraw goes without version and from".into(),
            ));
        }
        check_staged(plugin, self.withdraw)?;
        let Some(from) = self.from else { return Ok(()) };
        if plugin.active.as_ref().map(|row| row.version) != Some(from) {
            return Err(conflict(&format!("version {from} is not the active one")));
        }
        if self.version.is_none() && plugin.staged.is_some() {
            return Err(conflict("a version is staged; withdraw it first"));
        }
        Ok(())
    }
}

fn check_staged(plugin: &PluginRow, expected: Option<i64>) -> Result {
    let Some(expected) = expected else {
        return Ok(());
    };
    let instead = match &plugin.staged {
        Some(staged) if staged.version.version == expected => return Ok(()),
        Some(staged) => format!("version {} is", staged.version.version),
        None => "none is".into(),
    };
    Err(conflict(&format!(
        "version {expected} is not staged; {instead}"
    )))
}

impl Editor {
    /// Settings may come before the first upload, which then goes live under them.
    pub async fn put_plugin_settings(
        &self,
        path: &PluginPath,
        settings: &PluginSettings,
    ) -> Result<Arc<Plugin>> {
        settings.check()?;
        let draft = |tenant: Arc<Tenant>, server: Arc<Server>| async move {
            check_ceilings(&tenant, settings)?;
            forbid(tenant.policy.breaches_of_plugin(settings))?;
            let mut plugin = existing_or_new(&tenant, &server, &path.plugin)?;
            plugin.settings = to_text(settings);
            let live: Vec<_> = plugin.live_versions().map(|row| row.version).collect();
            Ok(Draft::new(plugin, live))
        };
        self.change_plugin(
            path,
            Resource::PluginSettings(path),
            "plugin.settings",
            "",
            draft,
        )
        .await
    }

    pub async fn roll_back(&self, path: &PluginPath, rollback: Rollback) -> Result<Arc<Plugin>> {
        let draft = |tenant: Arc<Tenant>, server: Arc<Server>| async move {
            let store = tenant.handle.reserved_store();
            let mut plugin = server.find_plugin(&path.plugin)?.to_row();
            rollback.check(&plugin)?;
            let was_staged = plugin.staged.take().is_some();
            let version = match rollback.version {
                Some(version) => version,
                None if was_staged => return Ok(Draft::new(plugin, [])),
                None => {
                    let active = plugin.active.as_ref().map_or(0, |row| row.version);
                    let earlier = store.versions(plugin.id, active, 1).await?.pop();
                    earlier
                        .ok_or_else(|| conflict("the plugin has no earlier version"))?
                        .version
                }
            };
            let row = store.version(plugin.id, version).await?;
            plugin.active = Some(row.ok_or_else(|| NotFound(format!("version {version}")))?);
            Ok(Draft::new(plugin, [version]))
        };
        self.change_plugin(path, Resource::Plugin(path), "plugin.rollback", "", draft)
            .await
    }

    /// Gives the staged version another percentage, or with `None` makes it the active one.
    /// `expected` is the version that the client takes for the staged one.
    pub async fn restage(
        &self,
        path: &PluginPath,
        percent: Option<i64>,
        expected: Option<i64>,
    ) -> Result<Arc<Plugin>> {
        percent.map(check_percent).transpose()?;
        let action = match percent {
            Some(_) => "plugin.stage",
            None => "plugin.promote",
        };
        let draft = |_, server: Arc<Server>| async move {
            let mut plugin = server.find_plugin(&path.plugin)?.to_row();
            check_staged(&plugin, expected)?;
            let Some(StagedRow { version, .. }) = plugin.staged.take() else {
                return Err(conflict("the plugin has no staged version"));
            };
            match percent {
                Some(percent) => plugin.staged = Some(StagedRow { version, percent }),
                None => plugin.active = Some(version),
            }
            Ok(Draft::new(plugin, []))
        };
        self.change_plugin(path, Resource::Plugin(path), action, "", draft)
            .await
    }

    /// Stores a version's manifest again, after one of its steps has said that it changed.
    pub async fn describe_again(&self, path: &PluginPath, version: i64) -> Result {
        let (tenant, plugin) = self.plugin_at(path)?;
        if is_live(plugin.active.as_ref()).await {
            return self.refresh_on_notice(&tenant, plugin.id, path).await;
        }
        let draft = |_, server: Arc<Server>| async move {
            let plugin = server.find_plugin(&path.plugin)?.to_row();
            Ok(Draft::new(plugin, [version]))
        };
        self.change_plugin(path, Resource::Plugin(path), "plugin.describe", "", draft)
            .await
            .map(drop)
    }

    pub async fn delete_plugin(&self, path: &PluginPath) -> Result {
        let subject = format!("{}/{}", path.server, path.plugin);
        let plan = |tenant: Arc<Tenant>| async move {
            let server = tenant.find_server(&path.server)?;
            if server.settings.filters.contains(&path.plugin) {
                return Err(conflict(
                    "the plugin is among the server's filters; take it out of them first",
                ));
            }
            self.check_no_policy_names(&[&path.tenant, &path.server, &path.plugin])?;
            let delete = Edit::DeletePlugin(server.find_plugin(&path.plugin)?.id);
            let announce = Edit::Announce {
                server_id: server.id,
                topics: Kind::ALL.map(Topic::List).into(),
            };
            Ok(Plan::of([delete, announce, self.tell_mounters(server)]))
        };
        let action = Action::quick("plugin.delete", &subject, Resource::Plugin(path));
        self.change(&path.tenant, action, plan).await
    }

    /// `detail` follows the plugin's name in the audit record.
    pub(super) async fn change_plugin<Drafting>(
        &self,
        path: &PluginPath,
        resource: Resource<'_>,
        action: &'static str,
        detail: &str,
        draft: impl Fn(Arc<Tenant>, Arc<Server>) -> Drafting,
    ) -> Result<Arc<Plugin>>
    where
        Drafting: Future<Output = Result<Draft>>,
    {
        let action = Action {
            name: action,
            subject: &format!("{}/{}{detail}", path.server, path.plugin),
            resource,
            kind: ChangeKind::RunsPlugin,
        };
        let draft = &draft;
        let plan = |tenant: Arc<Tenant>| async move {
            let server = tenant.find_server(&path.server)?;
            let draft = draft(tenant.clone(), server.clone()).await?;
            let mut plan = self.try_draft(&tenant, server, draft).await?;
            plan.after = Some(resource.state_as(&plan.output));
            Ok(plan)
        };
        // Held here, since an earlier version's code may have no other holder yet.
        let mut loaded = Vec::new();
        loop {
            let code = match self.change(&path.tenant, action, plan).await {
                Err(ChangeError::NeedsCode(code)) => code,
                other => return other,
            };
            // The tenant's lock is free again, so its other changes do not wait for this.
            let tenant = self.catalog.find_tenant(&path.tenant)?;
            let loading = self.code_cache.load(&code, &tenant.handle);
            match tokio::time::timeout(LOAD_TIMEOUT, loading).await {
                Ok(result) => result?,
                Err(_) => return Err(ChangeError::NeedsCode(code)),
            }
            loaded.push(code);
        }
    }
}

pub(super) fn conflict(reason: &str) -> ChangeError {
    ChangeError::Conflict(reason.to_owned())
}

pub(super) fn check_percent(percent: i64) -> Result {
    if !(0..=100).contains(&percent) {
        return Err(ChangeError::Invalid("a percentage is from 0 to 100".into()));
    }
    Ok(())
}

fn check_ceilings(tenant: &Tenant, settings: &PluginSettings) -> Result {
    let time = tenant.limits.call_timeout_ms;
    let memory = tenant.limits.instance_memory_bytes;
    if settings.limits.timeout_ms > Some(time) || settings.limits.memory_bytes > Some(memory) {
        return Err(ChangeError::Forbidden(format!(
            "the tenant's ceilings are call_timeout_ms {time} and instance_memory_bytes {memory}"
        )));
    }
    Ok(())
}

pub(super) fn existing_or_new(tenant: &Tenant, server: &Server, name: &str) -> Result<PluginRow> {
    if let Some(plugin) = server.plugins.get(name) {
        return Ok(plugin.to_row());
    }
    check_name(name)?;
    check_room(
        "plugins_per_server",
        server.plugins.len(),
        tenant.limits.plugins_per_server,
    )?;
    Ok(PluginRow {
        id: random_id(),
        name: name.to_owned(),
        settings: "{}".into(),
        latest_version: 0,
        active: None,
        staged: None,
    })
}
