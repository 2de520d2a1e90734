//! New versions of plugins. An upload is compiled first, and changes the catalog afterwards.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    editor::Editor,
    error::{ChangeError, Result},
    plugins::{check_percent, conflict, existing_or_new},
    resource::{PluginPath, Resource},
    trial::{Draft, NewVersion},
};
use crate::{
    access::{SigningKey, digest},
    catalog::{Plugin, Server, Tenant},
    clock::now_ms,
    sandbox::{CodeSlot, LoadError, SourceKind, pack},
    scheduler::Work,
    store::{NewComponent, StagedRow, StoredComponent, VersionRow},
};

#[derive(Clone)]
pub struct Upload {
    pub component: Bytes,
    /// The signature as `cosign sign-blob` prints it.
    pub signature: Option<String>,
    /// The percentage of callers to stage it for. `None` makes it active.
    pub stage: Option<i64>,
    /// Whether to add the origins that its source names to `allowed_hosts`.
    pub grants: bool,
}

pub struct CompiledUpload {
    upload: Upload,
    digest: String,
    code: Arc<CodeSlot>,
    to_store: Arc<NewComponent>,
    /// The tenant's signing keys when the upload was checked against them.
    checked_keys: Vec<SigningKey>,
}

impl Editor {
    /// Spares an upload its compilation, if its precondition has failed already.
    pub fn check_upload_is_expected(&self, tenant: &Tenant, path: &PluginPath) -> Result {
        self.check_precondition(tenant, Resource::Plugin(path))
            .map(drop)
    }

    /// The first half of an upload. Dropping the future stops the compiler, and leaves nothing.
    pub async fn compile_upload(&self, tenant: &Tenant, upload: Upload) -> Result<CompiledUpload> {
        upload.stage.map(check_percent).transpose()?;
        let digest = self.check_provenance(tenant, &upload).await?;
        let component = upload.component.clone();
        let code = self.compile(tenant, &digest, component.clone()).await?;
        let handle = &tenant.handle;
        let new_code = self
            .code_cache
            .code_to_store(handle, &code, Some(component.clone()))
            .await?;
        let stored = if now_ms() < self.stores_whole_until {
            StoredComponent::Whole(component)
        } else {
            let parts = handle.in_background(move || pack(&component)).await?;
            StoredComponent::Parts(parts.map_err(LoadError::from)?)
        };
        Ok(CompiledUpload {
            upload,
            digest,
            code,
            checked_keys: tenant.settings.signing_keys.clone(),
            to_store: Arc::new(NewComponent {
                stored,
                code: new_code,
            }),
        })
    }

    /// Compiles for as long as the tenant exists, and the key that asked is valid.
    pub(super) async fn compile(
        &self,
        tenant: &Tenant,
        digest: &str,
        component: Bytes,
    ) -> Result<Arc<CodeSlot>> {
        let loading = self
            .code_cache
            .load_upload(&tenant.handle, digest, component);
        tokio::select! {
            loaded = loading => Ok(loaded?),
            error = self.disallowed(tenant), if tenant.is_stored() => Err(error),
        }
    }

    /// Resolves, with the reason, once this actor may no longer change the tenant.
    async fn disallowed(&self, tenant: &Tenant) -> ChangeError {
        loop {
            let found = self.catalog.tenant(&tenant.name);
            let Some(current) = found.filter(|found| found.id == tenant.id) else {
                return conflict("the tenant was deleted meanwhile");
            };
            if let Err(error) = self.check_authority(&current) {
                return error;
            }
            current.superseded.cancelled().await;
        }
    }

    /// The second half, which tries the new version and commits it.
    pub async fn add_version(
        &self,
        path: &PluginPath,
        compiled: CompiledUpload,
    ) -> Result<Arc<Plugin>> {
        let CompiledUpload {
            upload,
            digest,
            code,
            to_store,
            checked_keys,
        } = compiled;
        // Or a job that pushes on every run would approve each of a vendor's changes unseen.
        if self.is_held_source(path, &digest).await {
            return Box::pin(self.refresh(path)).await;
        }
        let upload = &upload;
        let checked_keys = &checked_keys;
        let Upload {
            component,
            signature,
            stage,
            grants,
        } = upload;
        let new_version = &NewVersion {
            component: component.clone(),
            to_store,
            grants: *grants,
        };
        // A remote server can be read only once its origin is granted.
        let needed_first = &match SourceKind::of(component) {
            Some(SourceKind::Remote(url)) if *grants => vec![url.origin().ascii_serialization()],
            _ => Vec::new(),
        };
        let detail = format!(" {digest}");
        let unnumbered = &VersionRow {
            version: 0,
            digest,
            size: component.len() as i64,
            signature: signature.clone(),
            created_at: now_ms(),
            manifest: Arc::default(),
        };
        let draft = |tenant: Arc<Tenant>, server: Arc<Server>| async move {
            if tenant.settings.signing_keys != *checked_keys {
                self.check_provenance(&tenant, upload).await?;
            }
            let mut plugin = existing_or_new(&tenant, &server, &path.plugin)?;
            self.grant(&tenant, &mut plugin, needed_first)?;
            plugin.latest_version += 1;
            let version = VersionRow {
                version: plugin.latest_version,
                ..unnumbered.clone()
            };
            match *stage {
                None => {
                    plugin.active = Some(version);
                    plugin.staged = None;
                }
                Some(percent) if plugin.active.is_some() => {
                    plugin.staged = Some(StagedRow { version, percent })
                }
                Some(_) => return Err(conflict("a plugin's first version cannot be staged")),
            }
            Ok(Draft {
                describe: vec![plugin.latest_version],
                new_version: Some(new_version.clone()),
                plugin,
            })
        };
        let plugin = self
            .change_plugin(
                path,
                Resource::Plugin(path),
                "plugin.upload",
                &detail,
                draft,
            )
            .await?;
        self.code_cache.keep(&code).await;
        Ok(plugin)
    }

    /// Returns the upload's digest, unless that is blocked or a signature that it needs is missing.
    async fn check_provenance(&self, tenant: &Tenant, upload: &Upload) -> Result<String> {
        let Upload {
            component,
            signature,
            ..
        } = upload.clone();
        let keys = tenant.settings.signing_keys.clone();
        let hashing = async move {
            let is_signed = signature.is_some_and(|signature| {
                keys.iter()
                    .any(|key| key.has_signed(&component, &signature))
            });
            (digest(&component), is_signed)
        };
        let (digest, is_signed) = tenant.handle.run(Work::Unbounded, hashing).await;
        self.catalog.check_not_blocked(&digest)?;
        if is_signed || tenant.settings.signing_keys.is_empty() {
            return Ok(digest);
        }
        let fault = match upload.signature {
            Some(_) => "the signature is not of this file by any of them",
            None => "the upload has no signature",
        };
        Err(ChangeError::Forbidden(format!(
            "the tenant takes only plugins signed by its pinned keys, and {fault}"
        )))
    }
}
