//! Reads a live source again. Each catalog that differs from the last becomes a version.

use std::sync::Arc;

use super::{
    actor::{Actor, Authority},
    editor::{Action, Editor},
    error::{ChangeError, Result},
    locks::ChangeKind,
    plugins::{LOAD_TIMEOUT, conflict, row_of},
    resource::{PluginPath, Resource, State},
    trial::{Draft, describe, invalid_manifest},
};
use crate::{
    catalog::{Plugin, Release, Server, Tenant},
    clock::now_ms,
    protocol::json::clip,
    store::{Edit, Schedule, VersionRow},
};

const MAX_ERROR_BYTES: usize = 2000;

pub(super) async fn is_live(release: Option<&Arc<Release>>) -> bool {
    match release {
        Some(release) => release.manifest().await.is_ok_and(|one| one.is_live()),
        None => false,
    }
}

/// The schedule of a plugin whose source has just been read.
pub(super) fn after_reading(plugin: &Plugin) -> Schedule {
    Schedule {
        read_at: Some(now_ms()),
        ..after_failure(plugin)
    }
}

pub(super) fn after_failure(plugin: &Plugin) -> Schedule {
    let interval_ms = i64::from(plugin.settings.refresh.every_seconds) * 1000;
    Schedule {
        plugin_id: plugin.id,
        due_at: (interval_ms > 0).then(|| now_ms() + interval_ms),
        read_at: None,
    }
}

pub(super) fn at_once(plugin: &Plugin) -> Schedule {
    let later = after_failure(plugin);
    Schedule {
        due_at: later.due_at.map(|_| now_ms()),
        ..later
    }
}

impl Editor {
    /// For a reading that no administrator has asked for.
    pub(super) fn acting_by_itself(&self, tenant: &Tenant) -> Self {
        self.acting_as(Actor {
            name: Some("refresh".into()),
            known_as: None,
            authority: Some(Authority {
                tenant_id: tenant.id,
                request: None,
            }),
        })
    }

    /// The tenant's other changes do not wait while the source is read.
    pub async fn refresh(&self, path: &PluginPath) -> Result<Arc<Plugin>> {
        let tenant = self.catalog.find_tenant(&path.tenant)?;
        let plugin = tenant
            .find_server(&path.server)?
            .find_plugin(&path.plugin)?;
        self.check_precondition(&tenant, Resource::Plugin(path))?;
        if !is_live(plugin.active.as_ref()).await {
            return Err(conflict("only a remote server can be read again"));
        }
        let refreshed = Box::pin(self.read_and_store(&tenant, plugin, path)).await;
        let (schedule, error) = match &refreshed {
            Ok(_) => (after_reading(plugin), None),
            // Its text is for the log.
            Err(ChangeError::Store(_)) => return refreshed,
            Err(error) => {
                let text = clip(&error.to_string(), MAX_ERROR_BYTES).replace('\0', "");
                (after_failure(plugin), Some(text))
            }
        };
        let store = tenant.handle.reserved_store();
        store.end_reading(schedule, error).await?;
        refreshed
    }

    async fn read_and_store(
        &self,
        tenant: &Tenant,
        plugin: &Arc<Plugin>,
        path: &PluginPath,
    ) -> Result<Arc<Plugin>> {
        if plugin.staged.is_some() {
            return Err(conflict("it is not read again while a version is staged"));
        }
        let active = plugin.active.as_ref().expect("it is live");
        let manifest = self.read_source(tenant, active).await?;
        if self.is_last_reading(tenant, plugin, &manifest).await? {
            return Ok(plugin.clone());
        }
        let row = VersionRow {
            version: plugin.latest_version + 1,
            created_at: now_ms(),
            manifest,
            ..active.row.clone()
        };
        let is_held = plugin.settings.refresh.hold && self.shows(tenant, active, &row).await?;
        self.add_reading(path, plugin, &row, is_held).await
    }

    async fn read_source(&self, tenant: &Tenant, release: &Release) -> Result<String> {
        self.catalog.check_not_blocked(&release.row.digest)?;
        let program = release.runner.program.clone();
        let code = program.code_slot().clone();
        let loading = self.code_cache.load(&code, &tenant.handle);
        match tokio::time::timeout(LOAD_TIMEOUT, loading).await {
            Ok(loaded) => loaded?,
            Err(_) => return Err(ChangeError::NeedsCode(code)),
        }
        Ok(describe(tenant, program, None).await?.unwrap_or_default())
    }

    /// The last reading may be held or rolled back, and then stays so until the source changes.
    async fn is_last_reading(
        &self,
        tenant: &Tenant,
        plugin: &Plugin,
        manifest: &str,
    ) -> Result<bool> {
        let active = &plugin.active.as_ref().expect("it is live").row;
        if active.version == plugin.latest_version {
            return Ok(active.manifest == manifest);
        }
        let store = tenant.handle.reserved_store();
        let latest = store.version(plugin.id, plugin.latest_version).await?;
        let last = latest.as_ref().filter(|row| row.digest == active.digest);
        Ok(last.unwrap_or(active).manifest == manifest)
    }

    /// Whether clients would see a difference between the two.
    async fn shows(&self, tenant: &Tenant, old: &Arc<Release>, new: &VersionRow) -> Result<bool> {
        let old = old.manifest().await.map_err(invalid_manifest)?;
        let manifests = self.builder.manifests.clone();
        let text = new.manifest.clone();
        let compare = move || manifests.parse(&text).map(|new| old.changes_to(&new));
        let changes = tenant.handle.check_manifests(compare).await?;
        Ok(!changes.map_err(invalid_manifest)?.is_empty())
    }

    /// `read` is the plugin as it was when its source was read.
    async fn add_reading(
        &self,
        path: &PluginPath,
        read: &Plugin,
        row: &VersionRow,
        is_held: bool,
    ) -> Result<Arc<Plugin>> {
        let action = Action {
            name: if is_held {
                "plugin.hold"
            } else {
                "plugin.refresh"
            },
            subject: &format!("{}/{} version {}", path.server, path.plugin, row.version),
            resource: Resource::Plugin(path),
            kind: ChangeKind::RunsPlugin,
        };
        let plan = |tenant: Arc<Tenant>| async move {
            let server = tenant.find_server(&path.server)?;
            let current = server.find_plugin(&path.plugin)?;
            let is_unchanged = current.latest_version == read.latest_version
                && State::of_plugin(current).etag() == State::of_plugin(read).etag();
            if !is_unchanged {
                return Err(ChangeError::Busy(
                    "the plugin was changed while its source was read".into(),
                ));
            }
            let mut next = row_of(current);
            next.latest_version = row.version;
            next.active = Some(row.clone());
            // A version that is to be held is tried too, so that it can be approved.
            let mut plan = self
                .try_draft(&tenant, server, Draft::new(next, []))
                .await?;
            if is_held {
                plan.edits.clear();
                plan.output = current.clone();
            }
            plan.edits.push(Edit::AddReading {
                plugin_id: read.id,
                row: row.clone(),
            });
            plan.edits.push(Edit::ScheduleReading(after_reading(read)));
            plan.after = Some(State::of_plugin(&plan.output));
            Ok(plan)
        };
        let planned = self.change(&path.tenant, action, plan).await?;
        // Only the catalog's snapshot knows of a version that is held.
        let server = self.catalog.server(&path.tenant, &path.server);
        let stored = server.and_then(|(_, server)| server.plugins.get(&path.plugin).cloned());
        Ok(stored.filter(|_| is_held).unwrap_or(planned))
    }

    /// Makes the held version the active one. `version` is the one that its approver has seen.
    pub async fn approve(&self, path: &PluginPath, version: i64) -> Result<Arc<Plugin>> {
        let draft = |tenant: Arc<Tenant>, server: Arc<Server>| async move {
            let current = server.find_plugin(&path.plugin)?;
            if !is_live(current.active.as_ref()).await || current.held_version() != Some(version) {
                return Err(conflict(&format!("version {version} is not the held one")));
            }
            let store = tenant.handle.reserved_store();
            let held = store.version(current.id, version).await?;
            let mut plugin = row_of(current);
            plugin.active = Some(held.ok_or_else(|| conflict("the held version is gone"))?);
            Ok(Draft::new(plugin, [version]))
        };
        self.change_plugin(path, Resource::Plugin(path), "plugin.approve", "", draft)
            .await
    }
}
