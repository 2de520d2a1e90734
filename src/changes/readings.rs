//! Reads a live source again. Each catalog that differs from the last becomes a version.

use std::{sync::Arc, time::Duration};

use super::{
    actor::{Actor, Authority},
    editor::{Action, Editor},
    error::{ChangeError, Result},
    locks::ChangeKind,
    plugins::{LOAD_TIMEOUT, conflict},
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
const NOTICE_WAIT: Duration = Duration::from_secs(2);
const RETRY_MS: i64 = 5000;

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

fn soon(plugin: &Plugin) -> Schedule {
    Schedule {
        due_at: Some(now_ms() + RETRY_MS),
        ..after_failure(plugin)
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

    /// For a live source that has said during a call that it has changed. The call waits a moment,
    /// so that its client finds the new catalog afterwards.
    pub(super) async fn refresh_on_notice(
        &self,
        tenant: &Tenant,
        plugin_id: i64,
        path: &PluginPath,
    ) -> Result {
        if tenant.handle.store().note_notice(plugin_id).await? {
            let editor = self.acting_by_itself(tenant);
            let path = path.clone();
            // It records a failure itself, which is not that of the call.
            let reading = tokio::spawn(async move { editor.refresh(&path).await.is_ok() });
            let _ = tokio::time::timeout(NOTICE_WAIT, reading).await;
        }
        Ok(())
    }

    /// Whether an upload of this digest is the URL of a source whose changes need approval.
    pub(super) async fn is_held_source(&self, path: &PluginPath, digest: &str) -> bool {
        let Ok((_, plugin)) = self.plugin_at(path) else {
            return false;
        };
        let active = plugin.active.as_ref();
        plugin.settings.refresh.hold && is_live(active.filter(|one| one.row.digest == digest)).await
    }

    pub(super) fn plugin_at(&self, path: &PluginPath) -> Result<(Arc<Tenant>, Arc<Plugin>)> {
        let tenant = self.catalog.find_tenant(&path.tenant)?;
        let plugin = tenant
            .find_server(&path.server)?
            .find_plugin(&path.plugin)?
            .clone();
        Ok((tenant, plugin))
    }

    /// The tenant's other changes do not wait while the source is read.
    pub async fn refresh(&self, path: &PluginPath) -> Result<Arc<Plugin>> {
        let (tenant, plugin) = self.plugin_at(path)?;
        let store = tenant.handle.reserved_store();
        // It is read first, so the plugin is at least as new.
        let before = store.reading(plugin.id).await?;
        self.follower.sync().await?;
        let (current, plugin) = self.plugin_at(path)?;
        self.check_precondition(&current, Resource::Plugin(path))?;
        if !is_live(plugin.active.as_ref()).await {
            return Err(conflict("only a remote server can be read again"));
        }
        let reading = self.read_and_store(&current, &plugin, path, before.held_version);
        let refreshed = Box::pin(reading).await;
        let (schedule, error) = match &refreshed {
            Ok(_) => (after_reading(&plugin), None),
            // Its text is for the log.
            Err(ChangeError::Store(_)) => return refreshed,
            // It has lost a race, which is no fault of the source's.
            Err(ChangeError::Busy(_)) => (soon(&plugin), before.error),
            Err(error) => {
                let text = clip(&error.to_string(), MAX_ERROR_BYTES).replace('\0', "");
                (after_failure(&plugin), Some(text))
            }
        };
        store.end_reading(before.due_at, schedule, error).await?;
        refreshed
    }

    async fn read_and_store(
        &self,
        tenant: &Tenant,
        plugin: &Arc<Plugin>,
        path: &PluginPath,
        held_version: Option<i64>,
    ) -> Result<Arc<Plugin>> {
        if plugin.staged.is_some() {
            return Err(conflict("it is not read again while a version is staged"));
        }
        let active = plugin.active.as_ref().expect("it is live");
        let holds = plugin.settings.refresh.hold;
        let manifest = self.read_source(tenant, active).await?;
        if self.is_last_reading(tenant, plugin, &manifest).await? {
            return match held_version {
                Some(version) if !holds => Box::pin(self.approve(path, version)).await,
                _ => Ok(plugin.clone()),
            };
        }
        let row = VersionRow {
            version: plugin.latest_version + 1,
            created_at: now_ms(),
            manifest: manifest.into(),
            ..active.row.clone()
        };
        let is_held = holds && self.shows(tenant, active, &row).await?;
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
            return Ok(*active.manifest == *manifest);
        }
        let store = tenant.handle.reserved_store();
        let latest = store.version(plugin.id, plugin.latest_version).await?;
        let last = latest.as_ref().filter(|row| row.digest == active.digest);
        Ok(*last.unwrap_or(active).manifest == *manifest)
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
            let mut next = current.to_row();
            next.latest_version = row.version;
            next.active = Some(row.clone());
            // A version that is to be held is tried too, so that it can be approved.
            let mut plan = self
                .try_draft(&tenant, server, Draft::new(next, []))
                .await?;
            // `refresh` schedules the next reading.
            plan.edits
                .retain(|edit| !is_held && !matches!(edit, Edit::ScheduleReading(_)));
            if is_held {
                plan.output = current.clone();
            }
            plan.edits.push(Edit::AddReading {
                plugin_id: read.id,
                row: row.clone(),
                is_held,
            });
            plan.after = Some(State::of_plugin(&plan.output));
            Ok(plan)
        };
        self.change(&path.tenant, action, plan).await
    }

    /// Makes the held version the active one. `version` is the one that its approver has seen.
    pub async fn approve(&self, path: &PluginPath, version: i64) -> Result<Arc<Plugin>> {
        let draft = |tenant: Arc<Tenant>, server: Arc<Server>| async move {
            let current = server.find_plugin(&path.plugin)?;
            let store = tenant.handle.reserved_store();
            if store.reading(current.id).await?.held_version != Some(version) {
                return Err(conflict(&format!("version {version} is not the held one")));
            }
            let held = store.version(current.id, version).await?;
            let mut plugin = current.to_row();
            plugin.active = Some(held.ok_or_else(|| conflict("the held version is gone"))?);
            Ok(Draft::new(plugin, [version]))
        };
        self.change_plugin(path, Resource::Plugin(path), "plugin.approve", "", draft)
            .await
    }
}
