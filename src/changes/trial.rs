//! Tries a plugin as it would be after a change, and plans the edits only if it works.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    editor::{Editor, Plan},
    error::{ChangeError, Result},
    readings::{after_reading, at_once, is_live},
};
use crate::{
    catalog::{Plugin, Server, ServerIndex, ServerScope, Tenant, Track},
    manifest::without_refused_tools,
    protocol::{Invalid, Kind},
    sandbox::{Fault, Program},
    scheduler::Work,
    store::{Edit, NewComponent, PluginRow, Topic},
};

/// A plugin as a change would leave it.
pub(super) struct Draft {
    pub plugin: PluginRow,
    /// The versions whose stored manifests may be out of date.
    pub describe: Vec<i64>,
    /// The latest version, if that is new.
    pub new_version: Option<NewVersion>,
}

#[derive(Clone)]
pub(super) struct NewVersion {
    pub component: Bytes,
    pub to_store: Arc<NewComponent>,
    /// Whether to grant the origins that its manifest names.
    pub grants: bool,
}

impl Draft {
    pub fn new(plugin: PluginRow, describe: impl Into<Vec<i64>>) -> Self {
        Self {
            plugin,
            describe: describe.into(),
            new_version: None,
        }
    }
}

impl Editor {
    pub(super) async fn try_draft(
        &self,
        tenant: &Tenant,
        server: &Arc<Server>,
        mut draft: Draft,
    ) -> Result<Plan<Arc<Plugin>>> {
        let is_another_staged = server
            .rollout
            .is_some_and(|rollout| rollout.plugin_id != draft.plugin.id);
        if draft.plugin.staged.is_some() && is_another_staged {
            return Err(ChangeError::Conflict(
                "another plugin of this server has a staged version; \
                 promote it or roll it back first"
                    .into(),
            ));
        }
        let scope = ServerScope::of(tenant, server);
        let build = |row: &PluginRow, previous: Option<&Arc<Plugin>>| {
            let built = self.builder.plugin(&scope, row.clone(), previous);
            built.expect("berth wrote the settings")
        };
        // It is built twice: to ask it for its manifests, and then with them.
        let undescribed = build(&draft.plugin, server.plugins.get(&draft.plugin.name));
        let version_edits = self
            .describe_versions(tenant, &undescribed, &mut draft)
            .await?;
        let mut plugin = build(&draft.plugin, Some(&undescribed));
        if draft.new_version.as_ref().is_some_and(|new| new.grants) {
            let newest = plugin.releases().last().expect("it has the new version");
            let manifest = newest.manifest().await.map_err(invalid_manifest)?;
            if let Some(source) = &manifest.source {
                self.grant(tenant, &mut draft.plugin, &source.origins)?;
                plugin = build(&draft.plugin, Some(&plugin));
            }
        }

        let checked = plugin.clone();
        let within = server.clone();
        let path = [&tenant.name, &server.name, &plugin.name].map(String::as_str);
        let is_filter = server.settings.filters.contains(&plugin.name)
            || self.catalog.policy_filter_within(&path).is_some();
        let check = move || check_among(&within, &checked, is_filter);
        let topics = tenant.handle.check_manifests(check).await??;

        let row = draft.plugin;
        let mut edits = vec![Edit::PutPlugin {
            id: row.id,
            server_id: server.id,
            name: row.name,
            settings: row.settings,
            active: row.active.map_or(0, |active| active.version),
            staged: row.staged.as_ref().map(|staged| staged.version.version),
            staged_percent: row.staged.map_or(0, |staged| staged.percent),
        }];
        edits.extend(version_edits);
        if is_live(plugin.active.as_ref()).await {
            let schedule = match draft.new_version {
                Some(_) => after_reading(&plugin),
                // Other settings, or another version, may read otherwise.
                None => at_once(&plugin),
            };
            edits.push(Edit::ScheduleReading(schedule));
        }
        if topics.contains(&Topic::List(Kind::Tool)) {
            edits.push(self.tell_mounters(server));
        }
        edits.push(Edit::Announce {
            server_id: server.id,
            topics,
        });
        Ok(Plan {
            edits,
            after: None,
            output: plugin,
        })
    }

    /// Puts fresh manifests into the draft, and returns the edits that store them.
    async fn describe_versions(
        &self,
        tenant: &Tenant,
        plugin: &Plugin,
        draft: &mut Draft,
    ) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        let staged = draft
            .plugin
            .staged
            .iter_mut()
            .map(|staged| &mut staged.version);
        let rows = draft.plugin.active.iter_mut().chain(staged);
        for (row, release) in rows.zip(plugin.releases()) {
            if !draft.describe.contains(&row.version) {
                continue;
            }
            self.catalog.check_not_blocked(&row.digest)?;
            let is_latest = row.version == plugin.latest_version;
            let new_version = draft.new_version.as_ref().filter(|_| is_latest);
            // A live source's changes become versions of their own, which may need approval.
            if new_version.is_none() && is_live(Some(release)).await {
                continue;
            }
            let component = new_version.map(|new| new.component.clone());
            let program = release.runner.program.clone();
            if program.loaded_code().is_none() {
                return Err(ChangeError::NeedsCode(program.code_slot().clone()));
            }
            if let Some(manifest) = describe(tenant, program, component).await? {
                row.manifest = manifest.into();
            }
            edits.push(match new_version {
                Some(new) => Edit::AddVersion {
                    plugin_id: plugin.id,
                    row: row.clone(),
                    component: new.to_store.clone(),
                    stored_limit: tenant.limits.stored_bytes as i64,
                },
                None => Edit::PutManifest {
                    plugin_id: plugin.id,
                    version: row.version,
                    manifest: row.manifest.clone(),
                },
            });
        }
        Ok(edits)
    }
}

/// Runs `Program::describe` on a compute thread.
pub(super) async fn describe(
    tenant: &Tenant,
    program: Arc<Program>,
    component: Option<Bytes>,
) -> Result<Option<String>> {
    let is_adapter = program.loaded_code().is_some_and(|code| code.is_adapter());
    let describing = async move { program.describe(component.as_deref()).await };
    let described = tenant.handle.run(Work::Unbounded, describing).await;
    match described.map_err(explain)? {
        Some(text) if is_adapter => {
            let pruning = move || without_refused_tools(text);
            Ok(Some(tenant.handle.check_manifests(pruning).await?))
        }
        other => Ok(other),
    }
}

fn explain(fault: Fault) -> ChangeError {
    match fault {
        Fault::Store(error) => ChangeError::Store(error),
        Fault::NoInstance | Fault::NoRoom(_) | Fault::Shed(_) => {
            ChangeError::Busy(fault.to_string())
        }
        Fault::BadSource(message) => ChangeError::DescribeFailed(message.into()),
        _ => ChangeError::DescribeFailed(
            Invalid::new(fault).within("the plugin failed to start and describe itself"),
        ),
    }
}

pub(super) fn invalid_manifest(error: Invalid) -> ChangeError {
    ChangeError::DescribeFailed(error.within("the plugin's manifest is invalid"))
}

/// Checks the plugin's manifests, alone and beside the server's other plugins. Returns the lists
/// that the change touches.
fn check_among(server: &Server, plugin: &Arc<Plugin>, is_filter: bool) -> Result<Vec<Topic>> {
    let mut manifests = Vec::new();
    for release in plugin.releases() {
        let manifest = &release.contents().map_err(invalid_manifest)?.manifest;
        manifest.compile_schemas().map_err(invalid_manifest)?;
        let code = release.runner.program.loaded_code();
        if manifest.source.is_some() && code.is_some_and(|code| !code.is_adapter()) {
            return Err(invalid_manifest("only an adapter's has a source".into()));
        }
        manifests.push(manifest);
    }
    let has_rollout = server.rollout.is_some() || plugin.staged.is_some();
    for track in std::iter::once(Track::Active).chain(has_rollout.then_some(Track::Staged)) {
        let others = server
            .plugins
            .values()
            .filter(|other| other.name != plugin.name);
        ServerIndex::check_names(&track.releases(others.chain([plugin])))?;
    }
    if is_filter && manifests.iter().any(|manifest| manifest.filters.is_empty()) {
        return Err(ChangeError::Conflict(
            "the server or a policy uses the plugin as a filter, but this version declares none"
                .into(),
        ));
    }
    // A list also changes when the plugin no longer has anything in it.
    let previous = server
        .plugins
        .get(&plugin.name)
        .into_iter()
        .flat_map(|previous| previous.releases());
    manifests.extend(previous.filter_map(|release| Some(&release.contents().ok()?.manifest)));
    let is_touched = |kind: &Kind| manifests.iter().any(|manifest| manifest.has_any(*kind));
    Ok(Kind::ALL
        .into_iter()
        .filter(is_touched)
        .map(Topic::List)
        .collect())
}
