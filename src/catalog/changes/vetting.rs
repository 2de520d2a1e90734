//! Tries a plugin as it would be after a change, and writes the edits only if it works there.

use std::sync::Arc;

use bytes::Bytes;

use super::{ChangeError, Changed};
use crate::{
    catalog::{Catalog, Offer, Plugin, Server, Tenant, assemble::Home, snapshot::serving},
    protocol::Kind,
    sandbox::{Fault, Program},
    store::{Edit, PluginRow, Topic},
};

pub(super) struct Draft {
    pub plugin: PluginRow,
    /// The versions whose stored manifests may be out of date.
    pub describe: Vec<i64>,
    /// The component of the latest version, if that is new.
    pub upload: Option<Bytes>,
}

impl Catalog {
    pub(super) async fn vet(
        &self,
        tenant: &Tenant,
        server: &Arc<Server>,
        draft: Draft,
    ) -> Changed<(Vec<Edit>, Arc<Plugin>)> {
        let Draft {
            plugin: mut row,
            describe,
            upload,
        } = draft;
        if row.staged.is_some() && server.staged.is_some_and(|(staged, _)| staged != row.id) {
            return Err(ChangeError::Conflict(
                "another plugin of this server has a staged version; promote it or roll it back first".into(),
            ));
        }
        let home = Home::of(tenant, server);
        let assemble = |row: &PluginRow, previous: Option<&Arc<Plugin>>| {
            self.assemble_plugin(&home, row.clone(), previous)
                .expect("berth wrote the settings")
        };
        let trial = assemble(&row, server.plugins.get(&row.name));
        let mut version_edits = Vec::new();
        let versions = row
            .active
            .iter_mut()
            .chain(row.staged.iter_mut().map(|(version, _)| version));
        for (version, release) in versions.zip(trial.releases()) {
            if !describe.contains(&version.version) {
                continue;
            }
            let component = upload
                .clone()
                .filter(|_| version.version == trial.latest_version);
            self.check_not_blocked(&version.digest)
                .map_err(ChangeError::Forbidden)?;
            if let Some(manifest) = self
                .compute
                .run(
                    &tenant.account,
                    manifest_of(release.runner.program.clone(), component.clone()),
                )
                .await?
            {
                version.manifest = manifest;
            }
            version_edits.push(match component {
                Some(component) => Edit::AddVersion {
                    plugin_id: trial.id,
                    row: version.clone(),
                    component,
                    stored_limit: tenant.limits.stored_bytes as i64,
                },
                None => Edit::PutManifest {
                    plugin_id: trial.id,
                    version: version.version,
                    manifest: version.manifest.clone(),
                },
            });
        }
        let plugin = assemble(&row, Some(&trial));
        let (checked, within) = (plugin.clone(), server.clone());
        let turn = tenant.throttles.checking.clone().lock_owned().await;
        let topics = self
            .sandbox
            .library
            .in_background(move || (check_among(&within, &checked), turn).0)
            .await??;
        let mut edits = vec![Edit::PutPlugin {
            id: row.id,
            server_id: server.id,
            name: row.name,
            settings: row.settings,
            active: row.active.map_or(0, |version| version.version),
            staged: row
                .staged
                .map(|(version, percent)| (version.version, percent)),
        }];
        edits.extend(version_edits);
        edits.push(Edit::Announce {
            server_id: server.id,
            topics,
        });
        Ok((edits, plugin))
    }
}

/// Starts an instance, and returns its manifest. That of a component that knows nothing of berth
/// is derived from its bytes, and so is `None` without them.
pub(super) async fn manifest_of(
    program: Arc<Program>,
    component: Option<Bytes>,
) -> Changed<Option<String>> {
    let described = async {
        let derive = program.code().await?.derived_manifest();
        Ok(program
            .describe()
            .await?
            .or_else(|| Some(derive?(&component?))))
    };
    described.await.map_err(|fault| match fault {
        Fault::Store(error) => ChangeError::Store(error),
        Fault::NoInstance => ChangeError::Busy(fault.to_string()),
        _ => ChangeError::Invalid(format!(
            "the plugin failed to start and describe itself: {fault}"
        )),
    })
}

pub(super) fn invalid_manifest(error: String) -> ChangeError {
    ChangeError::Invalid(format!("the plugin's manifest is invalid: {error}"))
}

/// Checks the plugin's manifests, alone and beside the server's others. Returns the lists that it touches.
fn check_among(server: &Server, plugin: &Arc<Plugin>) -> Changed<Vec<Topic>> {
    for release in plugin.releases() {
        let checked = release
            .contents()
            .and_then(|contents| contents.manifest.compile_schemas());
        checked.map_err(invalid_manifest)?;
    }
    let plugins = || {
        server
            .plugins
            .values()
            .filter(|other| other.name != plugin.name)
            .chain([plugin])
    };
    for staged in [false, true] {
        Offer::merge(&serving(plugins(), staged), &[])?;
    }
    let releases = server
        .plugins
        .get(&plugin.name)
        .into_iter()
        .chain([plugin])
        .flat_map(|plugin| plugin.releases());
    let manifests: Vec<_> = releases
        .filter_map(|release| release.contents().ok())
        .map(|contents| &contents.manifest)
        .collect();
    if server.settings.filters.contains(&plugin.name)
        && plugin
            .releases()
            .flat_map(|release| release.contents())
            .any(|contents| contents.manifest.filters.is_empty())
    {
        return Err(ChangeError::Conflict(
            "the server uses the plugin as a filter, but this version declares none".into(),
        ));
    }
    Ok(Kind::ALL
        .into_iter()
        .filter(|kind| manifests.iter().any(|manifest| manifest.has_any(*kind)))
        .map(Topic::List)
        .collect())
}
