//! A plugin and its versions as the API shows them.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;
use utoipa::ToSchema;

use super::{Result, authority::TenantScope, etag::Tagged};
use crate::{
    catalog::{Plugin, PluginSettings, Release},
    changes::State,
    clock::format_time,
    manifest::Manifest,
    sandbox::Origin,
    scheduler::Work,
    store::{ReadingRow, VersionRow},
};

#[derive(Serialize, ToSchema)]
pub struct PluginView {
    name: String,
    /// Its server's, for MCP clients.
    url: String,
    /// For `If-Match`. It changes with its settings, its versions and their staging.
    etag: String,
    /// For `If-Match` on its settings. It changes only with them.
    settings_etag: String,
    /// The active version. `null` until the first upload.
    version: Option<i64>,
    digest: Option<String>,
    signature: Option<String>,
    staged: Option<StagedView>,
    settings: PluginSettings,
    /// Of the staged version if there is one, else of the active one.
    offers: Offers,
    warnings: Vec<String>,
    /// What to register at the provider of each of its user credentials.
    redirect_urls: BTreeMap<String, String>,
    /// `null` unless it is an OpenAPI document or a remote server.
    source: Option<SourceView>,
    /// What an upload with `grant` has added to `allowed_hosts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub granted: Option<Vec<Origin>>,
}

#[derive(Serialize, ToSchema)]
struct SourceView {
    /// `openapi` or `remote`.
    kind: String,
    /// Those that its calls need.
    origins: Vec<String>,
    /// Whether it is read again from time to time. The rest is `null` if not.
    live: bool,
    /// When a reading last succeeded.
    read_at: Option<String>,
    /// Why the last reading failed, if it did.
    error: Option<String>,
    /// The version that waits for approval.
    held_version: Option<i64>,
}

impl SourceView {
    async fn of(scope: &TenantScope, plugin: &Plugin) -> Option<Self> {
        let manifest = plugin.releases().last()?.manifest().await.ok()?;
        let source = manifest.source.as_ref()?;
        let mut reading = ReadingRow::default();
        if source.live {
            // A plugin can be shown while the store is down.
            reading = scope.store().reading(plugin.id).await.unwrap_or_default();
        }
        Some(Self {
            kind: source.kind.clone(),
            origins: source.origins.clone(),
            live: source.live,
            read_at: reading.read_at.map(format_time),
            error: reading.error,
            held_version: reading.held_version,
        })
    }

    fn warnings(&self, settings: &PluginSettings) -> Vec<String> {
        let is_allowed = |text: &&String| text.parse().is_ok_and(|one| settings.allows(&one));
        let denied = self.origins.iter().filter(|origin| !is_allowed(origin));
        let mut warnings: Vec<_> = denied
            .map(|origin| format!("its calls to {origin} fail, since allowed_hosts lacks it"))
            .collect();
        if let Some(error) = &self.error {
            warnings.push(format!("its catalog could not be read again: {error}"));
        }
        if let Some(version) = self.held_version {
            warnings.push(format!(
                "version {version} has a newer catalog, and waits for approval"
            ));
        }
        warnings
    }
}

#[derive(Serialize, ToSchema)]
struct StagedView {
    version: i64,
    digest: String,
    percent: i64,
}

#[derive(Default, Serialize, ToSchema)]
pub struct Offers {
    tools: Vec<String>,
    prompts: Vec<String>,
    resources: Vec<String>,
    resource_templates: Vec<String>,
    skills: Vec<String>,
    is_filter: bool,
}

impl Offers {
    pub fn of(manifest: &Manifest, prefix: &str) -> Self {
        Self {
            tools: manifest
                .tools
                .iter()
                .map(|tool| format!("{prefix}{}", tool.name))
                .collect(),
            prompts: manifest
                .prompts
                .iter()
                .map(|prompt| format!("{prefix}{}", prompt.name))
                .collect(),
            resources: manifest
                .resources
                .iter()
                .map(|resource| resource.uri.clone())
                .collect(),
            resource_templates: manifest
                .templates
                .iter()
                .map(|template| template.uri.clone())
                .collect(),
            skills: manifest
                .skills
                .iter()
                .map(|skill| skill.uri.clone())
                .collect(),
            is_filter: !manifest.filters.is_empty(),
        }
    }
}

impl PluginView {
    pub async fn of(scope: &TenantScope, plugin: Arc<Plugin>) -> Result<Tagged<Self>> {
        let catalog = &scope.admin().catalog;
        let newest = plugin.releases().last().cloned();
        let prefix = plugin.settings.prefix.clone();
        if let Some(release) = &newest {
            compile_for_warnings(scope, release.clone()).await;
        }
        let reading = async move { read(newest.as_deref(), &prefix) };
        let (offers, of_manifest) = scope.tenant.handle.run(Work::Unbounded, reading).await;
        let source = SourceView::of(scope, &plugin).await;
        let of_source = source.as_ref().map(|one| one.warnings(&plugin.settings));
        let mut warnings = of_source.unwrap_or_default();
        let unset = plugin
            .settings
            .secret_names()
            .filter(|name| !scope.tenant.secrets.contains_key(*name));
        warnings.extend(unset.map(|name| format!("the secret {name} is not set")));
        let blocks = plugin
            .releases()
            .filter_map(|release| catalog.check_not_blocked(&release.row.digest).err());
        warnings.extend(blocks.map(|blocked| blocked.to_string()));
        warnings.extend(scope.tenant.policy.breaches_of_plugin(&plugin.settings));
        let credentials = &plugin.settings.user_credentials;
        if !credentials.is_empty() && !scope.server()?.settings.auth.takes_tokens() {
            warnings
                .push("its user_credentials need a server whose auth takes OAuth tokens".into());
        }
        // These come last, since there may be hundreds.
        warnings.extend(of_manifest);
        let delegation = &scope.admin().delegation;
        let redirect_urls = credentials
            .iter()
            .filter(|one| !one.is_exchanged())
            .map(|one| {
                (
                    one.name.clone(),
                    delegation.redirect_url(&scope.tenant.name, &one.name),
                )
            });
        let active = plugin.active.as_ref().map(|release| &release.row);
        let etag = State::of_plugin(&plugin).etag();
        Ok(Tagged(
            etag.clone(),
            Self {
                etag,
                settings_etag: State::of_plugin_settings(&plugin).etag(),
                name: plugin.name.clone(),
                url: scope
                    .admin()
                    .url_of(&scope.tenant.name, &scope.server()?.name),
                version: active.map(|row| row.version),
                digest: active.map(|row| row.digest.clone()),
                signature: active.and_then(|row| row.signature.clone()),
                staged: plugin.staged.as_ref().map(|staged| StagedView {
                    version: staged.release.row.version,
                    digest: staged.release.row.digest.clone(),
                    percent: staged.percent,
                }),
                settings: PluginSettings::clone(&plugin.settings),
                offers,
                warnings,
                redirect_urls: redirect_urls.collect(),
                source,
                granted: None,
            },
        ))
    }
}

/// A node that did not take the upload has yet to do this. If it is too busy, the view goes without
/// the schemas' warnings.
async fn compile_for_warnings(scope: &TenantScope, release: Arc<Release>) {
    let tenant = &scope.tenant.handle;
    let manifest = release.manifest().await.ok();
    if let Some(manifest) = manifest.filter(|manifest| !manifest.were_schemas_compiled()) {
        let _ = tenant
            .check_manifests(move || manifest.compile_schemas())
            .await;
    }
}

fn read(release: Option<&Release>, prefix: &str) -> (Offers, Vec<String>) {
    let Some(release) = release else {
        return Default::default();
    };
    match release.contents() {
        Ok(contents) => {
            let skipped = release
                .runner
                .program
                .loaded_code()
                .map(|code| code.skipped_functions())
                .unwrap_or_default();
            (
                Offers::of(&contents.manifest, prefix),
                [&contents.manifest.warnings(prefix), skipped].concat(),
            )
        }
        Err(error) => (
            Offers::default(),
            vec![format!("its manifest is invalid: {error}")],
        ),
    }
}

#[derive(Serialize, ToSchema)]
pub struct VersionView {
    version: i64,
    digest: String,
    size: i64,
    signature: Option<String>,
    created_at: String,
    active: bool,
    staged: bool,
}

impl VersionView {
    pub fn of(plugin: &Plugin, row: &VersionRow) -> Self {
        Self {
            version: row.version,
            digest: row.digest.clone(),
            size: row.size,
            signature: row.signature.clone(),
            created_at: format_time(row.created_at),
            active: plugin
                .active
                .as_ref()
                .is_some_and(|release| release.row.version == row.version),
            staged: plugin
                .staged
                .as_ref()
                .is_some_and(|staged| staged.release.row.version == row.version),
        }
    }
}
