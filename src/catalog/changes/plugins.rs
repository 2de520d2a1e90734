//! Changes to plugins: uploads, settings, staging, rollback and deletion.

use std::sync::Arc;

use bytes::Bytes;

use super::{ChangeError, Changed, Editor, Intent, PluginPath, check_room, vetting::Draft};
use crate::{
    access::{digest, random_id},
    catalog::{Plugin, PluginSettings, Server, Tenant, check_name},
    protocol::{Kind, json::to_text},
    store::{Edit, PluginRow, Topic, VersionRow},
    telemetry::now_ms,
};

pub struct Upload {
    pub component: Bytes,
    /// As `cosign sign-blob` prints it.
    pub signature: Option<String>,
    /// The percentage of callers to stage it for. `None` makes it active.
    pub stage: Option<i64>,
}

impl Editor {
    pub async fn upload(&self, path: &PluginPath, upload: Upload) -> Changed<Arc<Plugin>> {
        let (library, tenant) = (
            &self.catalog.sandbox.library,
            self.catalog.find_tenant(&path.tenant)?,
        );
        let Upload {
            component,
            signature,
            stage,
        } = &upload;
        stage.map(check_percent).transpose()?;
        let (bytes, signed, keys) = (
            component.clone(),
            signature.clone(),
            tenant.settings.signing_keys.clone(),
        );
        let (digest, is_signed) = self
            .catalog
            .compute
            .run(&tenant.account, async move {
                (
                    digest(&bytes),
                    keys.is_empty()
                        || signed.is_some_and(|signed| {
                            keys.iter().any(|key| key.has_signed(&bytes, &signed))
                        }),
                )
            })
            .await;
        self.catalog
            .check_not_blocked(&digest)
            .map_err(ChangeError::Forbidden)?;
        if !is_signed {
            let fault = if signature.is_some() {
                "the signature is not of this file by any of them"
            } else {
                "the upload has no signature"
            };
            return Err(ChangeError::Forbidden(format!(
                "the tenant takes only plugins signed by its pinned keys, and {fault}"
            )));
        }
        let shelf = library.load_upload(&digest, component.clone()).await?;
        let row = VersionRow {
            version: 0,
            digest,
            size: component.len() as i64,
            signature: signature.clone(),
            created_at: now_ms(),
            manifest: String::new(),
        };
        let (row, detail) = (&row, &format!(" {}", row.digest));
        let uploaded =
            self.change_plugin(path, "plugin.upload", detail, |tenant, server| async move {
                let mut plugin = existing_or_new(&tenant, &server, &path.plugin)?;
                plugin.latest_version += 1;
                let row = VersionRow {
                    version: plugin.latest_version,
                    ..row.clone()
                };
                (plugin.active, plugin.staged) = match (stage, plugin.active) {
                    (None, _) => (Some(row), None),
                    (Some(percent), Some(active)) => (Some(active), Some((row, *percent))),
                    (Some(_), None) => {
                        return Err(ChangeError::Conflict(
                            "a plugin's first version cannot be staged".into(),
                        ));
                    }
                };
                Ok(Draft {
                    describe: vec![plugin.latest_version],
                    upload: Some(component.clone()),
                    plugin,
                })
            });
        let plugin = uploaded.await?;
        library.keep(&shelf).await;
        Ok(plugin)
    }

    /// Settings may come before the first upload, which then goes live under them.
    pub async fn put_plugin_settings(
        &self,
        path: &PluginPath,
        settings: &PluginSettings,
    ) -> Changed<Arc<Plugin>> {
        settings.check().map_err(ChangeError::Invalid)?;
        self.change_plugin(path, "plugin.settings", "", |tenant, server| async move {
            let (own, ceilings) = (&settings.limits, &tenant.limits);
            if own.timeout_ms > Some(ceilings.call_timeout_ms)
                || own.memory_bytes > Some(ceilings.instance_memory_bytes)
            {
                let (time, memory) = (ceilings.call_timeout_ms, ceilings.instance_memory_bytes);
                return Err(ChangeError::Forbidden(format!(
                    "the tenant's ceilings are call_timeout_ms {time} and instance_memory_bytes {memory}"
                )));
            }
            let plugin = PluginRow { settings: to_text(settings), ..existing_or_new(&tenant, &server, &path.plugin)? };
            let describe =
                plugin.active.iter().chain(plugin.staged.iter().map(|(row, _)| row)).map(|row| row.version).collect();
            Ok(Draft { plugin, describe, upload: None })
        })
        .await
    }

    /// Without a version: withdraws the staged one if there is one, else goes to the one before the active.
    pub async fn roll_back(&self, path: &PluginPath, version: Option<i64>) -> Changed<Arc<Plugin>> {
        let store = &self.catalog.store;
        self.change_plugin(path, "plugin.rollback", "", |_, server| async move {
            let mut plugin = row_of(server.find_plugin(&path.plugin)?);
            let version = match (version, plugin.staged.take()) {
                (Some(version), _) => version,
                (None, Some(_)) => {
                    return Ok(Draft {
                        plugin,
                        describe: Vec::new(),
                        upload: None,
                    });
                }
                (None, None) => {
                    let earlier = store
                        .versions(
                            plugin.id,
                            plugin.active.as_ref().map_or(0, |row| row.version),
                            1,
                        )
                        .await?;
                    earlier
                        .first()
                        .ok_or_else(|| {
                            ChangeError::Conflict("the plugin has no earlier version".into())
                        })?
                        .version
                }
            };
            plugin.active = Some(
                store
                    .version(plugin.id, version)
                    .await?
                    .ok_or_else(|| ChangeError::NotFound(format!("version {version}")))?,
            );
            Ok(Draft {
                plugin,
                describe: vec![version],
                upload: None,
            })
        })
        .await
    }

    /// Gives the staged version another percentage, or with `None` makes it the active one.
    pub async fn restage(&self, path: &PluginPath, percent: Option<i64>) -> Changed<Arc<Plugin>> {
        percent.map(check_percent).transpose()?;
        self.change_plugin(
            path,
            if percent.is_some() {
                "plugin.stage"
            } else {
                "plugin.promote"
            },
            "",
            |_, server| async move {
                let mut plugin = row_of(server.find_plugin(&path.plugin)?);
                let (row, _) = plugin.staged.take().ok_or_else(|| {
                    ChangeError::Conflict("the plugin has no staged version".into())
                })?;
                match percent {
                    Some(percent) => plugin.staged = Some((row, percent)),
                    None => plugin.active = Some(row),
                }
                Ok(Draft {
                    plugin,
                    describe: Vec::new(),
                    upload: None,
                })
            },
        )
        .await
    }

    /// After a step of that version has said that its manifest changed.
    pub async fn describe_again(&self, path: &PluginPath, version: i64) -> Changed {
        let draft = |_, server: Arc<Server>| async move {
            Ok(Draft {
                plugin: row_of(server.find_plugin(&path.plugin)?),
                describe: vec![version],
                upload: None,
            })
        };
        self.change_plugin(path, "plugin.describe", "", draft)
            .await
            .map(drop)
    }

    pub async fn delete_plugin(&self, path: &PluginPath) -> Changed {
        self.change(
            &path.tenant,
            Intent::quick("plugin.delete", &format!("{}/{}", path.server, path.plugin)),
            |tenant| async move {
                let server = tenant.find_server(&path.server)?;
                if server.settings.filters.contains(&path.plugin) {
                    return Err(ChangeError::Conflict(
                        "the plugin is among the server's filters; take it out of them first"
                            .into(),
                    ));
                }
                let announce = Edit::Announce {
                    server_id: server.id,
                    topics: Kind::ALL.map(Topic::List).into(),
                };
                Ok((
                    vec![
                        Edit::DeletePlugin(server.find_plugin(&path.plugin)?.id),
                        announce,
                    ],
                    (),
                ))
            },
        )
        .await
    }

    async fn change_plugin<Drafting>(
        &self,
        path: &PluginPath,
        action: &'static str,
        detail: &str,
        draft: impl Fn(Arc<Tenant>, Arc<Server>) -> Drafting,
    ) -> Changed<Arc<Plugin>>
    where
        Drafting: Future<Output = Changed<Draft>>,
    {
        let (subject, draft) = (format!("{}/{}{detail}", path.server, path.plugin), &draft);
        self.change(
            &path.tenant,
            Intent {
                action,
                subject: &subject,
                runs_plugin: true,
            },
            |tenant| async move {
                let server = tenant.find_server(&path.server)?.clone();
                let draft = draft(tenant.clone(), server.clone()).await?;
                self.catalog.vet(&tenant, &server, draft).await
            },
        )
        .await
    }
}

fn check_percent(percent: i64) -> Changed {
    if (0..=100).contains(&percent) {
        Ok(())
    } else {
        Err(ChangeError::Invalid("a percentage is from 0 to 100".into()))
    }
}

fn existing_or_new(tenant: &Tenant, server: &Server, name: &str) -> Changed<PluginRow> {
    if let Some(plugin) = server.plugins.get(name) {
        return Ok(row_of(plugin));
    }
    check_name(name).map_err(ChangeError::Invalid)?;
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

fn row_of(plugin: &Plugin) -> PluginRow {
    PluginRow {
        id: plugin.id,
        name: plugin.name.clone(),
        settings: to_text(&plugin.settings),
        latest_version: plugin.latest_version,
        active: plugin.active.as_ref().map(|release| release.row.clone()),
        staged: plugin
            .staged
            .as_ref()
            .map(|(release, percent)| (release.row.clone(), *percent)),
    }
}
