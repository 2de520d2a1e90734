//! The routes that take a component.

use std::time::Duration;

use axum::{Json, body::Body};

use http::HeaderMap;
use serde::{Deserialize, Serialize};

use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes,
    authority::{Administrator, TenantScope},
    input::{QueryParams, read_body},
    views::{Offers, PluginView},
};
use crate::changes::Upload;

const BODY_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_SIGNATURE_BYTES: usize = 256;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(inspect_component))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct UploadOptions {
    /// Stage the version for this percentage of callers, and leave the active one in place.
    stage: Option<i64>,
}

/// Upload a version. It is validated, compiled and started once before it goes live.
#[utoipa::path(
    put, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}",
    params(UploadOptions, ("Berth-Signature" = Option<String>, Header, description = "What `cosign sign-blob` printed for the component.")),
    request_body(content_type = "application/wasm"), responses((status = OK, body = PluginView)),
)]
pub(super) async fn upload_plugin(
    scope: TenantScope,
    QueryParams(options): QueryParams<UploadOptions>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<PluginView>> {
    scope.server()?;
    let signature = headers
        .get("berth-signature")
        .map(read_signature)
        .transpose()?;
    let permit = scope.tenant.handle.upload_permit().await?;
    let limit = scope.admin().config.max_upload_bytes;
    let upload = Upload {
        component: read_body(body, limit, BODY_TIMEOUT).await?,
        signature,
        stage: options.stage,
    };
    let editor = scope.editor();
    let compiled = editor.compile_upload(&scope.tenant, upload).await?;
    // A client that leaves stops the compiler. But what follows goes to its end, so that a version
    // which is committed also has its code kept.
    let finishing = tokio::spawn(async move {
        let _permit = permit;
        let plugin = editor.add_version(&scope.plugin_path(), compiled).await?;
        PluginView::of(&scope, plugin).await
    });
    finishing.await?
}

fn read_signature(header: &http::HeaderValue) -> Result<String> {
    match header.to_str() {
        Ok(text) if text.len() <= MAX_SIGNATURE_BYTES => Ok(text.to_owned()),
        _ => Err(ApiError::invalid(
            "Berth-Signature is not a Base64 signature",
        )),
    }
}

#[derive(Serialize, ToSchema)]
struct Inspection {
    digest: String,
    size: usize,
    offers: Offers,
    /// The interfaces that it needs.
    imports: Vec<String>,
    warnings: Vec<String>,
}

/// Check a component as an upload would, without settings, and store nothing.
#[utoipa::path(post, path = "/v1/inspect", request_body(content_type = "application/wasm"), responses((status = OK, body = Inspection)))]
async fn inspect_component(administrator: Administrator, body: Body) -> Result<Json<Inspection>> {
    let Administrator { admin, key } = administrator;
    let is_operator = key.is_none();
    let tenant = match key {
        Some(key) => key.tenant,
        None => admin.editor.unstored_tenant(),
    };
    let _permit = tenant.handle.upload_permit().await?;
    let component = read_body(body, admin.config.max_upload_bytes, BODY_TIMEOUT).await?;
    let size = component.len();
    let found = admin
        .editor
        .inspect(&tenant, component, is_operator)
        .await?;
    let warnings = [found.manifest.warnings(""), found.skipped_functions].concat();
    Ok(Json(Inspection {
        digest: found.digest,
        size,
        offers: Offers::of(&found.manifest, ""),
        imports: found.imports,
        warnings,
    }))
}
