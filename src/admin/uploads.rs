//! The routes that take a component.

use std::time::Duration;

use axum::{Json, body::Body};
use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use tokio::sync::SemaphorePermit;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Admin, Problem, Result, Routes,
    authority::{Administrator, Manager},
    input::{Asked, read_body},
    views::{Offers, PluginView},
};
use crate::{catalog::Upload, shard::Gate};

const QUEUE_PATIENCE: Duration = Duration::from_secs(300);
const BODY_PATIENCE: Duration = Duration::from_secs(300);
const MAX_SIGNATURE_BYTES: usize = 256;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(inspect_component))
}

pub(super) async fn wait_for_place(gate: &Gate) -> Result<SemaphorePermit<'_>> {
    gate.enter(QUEUE_PATIENCE).await.ok_or_else(|| {
        Problem::new(
            StatusCode::TOO_MANY_REQUESTS,
            "too many uploads are waiting",
        )
    })
}

/// The tenant's place first, so that its backlog cannot hold the node's. Both before the body is read.
async fn receive<'a>(
    admin: &'a Admin,
    of_tenant: Option<&'a Gate>,
    body: Body,
) -> Result<(Bytes, Vec<SemaphorePermit<'a>>)> {
    let mut places = Vec::new();
    for gate in of_tenant.into_iter().chain([&admin.uploads]) {
        places.push(wait_for_place(gate).await?);
    }
    Ok((
        read_body(body, admin.max_upload_bytes, BODY_PATIENCE).await?,
        places,
    ))
}

/// A compilation cannot be stopped, so it keeps its places even if the client goes away.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work)
        .await
        .map_err(|panic| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, panic))?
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
    manager: Manager,
    Asked(options): Asked<UploadOptions>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<PluginView>> {
    manager.server()?;
    let signature = headers.get("berth-signature").map(|value| {
        value
            .to_str()
            .ok()
            .filter(|text| text.len() <= MAX_SIGNATURE_BYTES)
    });
    let signature = signature
        .map(|text| {
            text.map(str::to_owned)
                .ok_or_else(|| Problem::invalid("Berth-Signature is not a Base64 signature"))
        })
        .transpose()?;
    to_the_end(async move {
        let (component, _places) = receive(
            manager.admin(),
            Some(&manager.tenant.throttles.uploads),
            body,
        )
        .await?;
        let plugin = manager
            .editor()
            .upload(
                &manager.plugin_path(),
                Upload {
                    component,
                    signature,
                    stage: options.stage,
                },
            )
            .await?;
        PluginView::of(&manager, plugin).await
    })
    .await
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
async fn inspect_component(asker: Administrator, body: Body) -> Result<Json<Inspection>> {
    to_the_end(async move {
        let tenant = asker.key.as_ref().map(|(tenant, _)| &**tenant);
        let (component, _places) = receive(
            &asker.admin,
            tenant.map(|tenant| &tenant.throttles.uploads),
            body,
        )
        .await?;
        let (size, found) = (
            component.len(),
            asker.admin.catalog().inspect(tenant, component).await?,
        );
        let warnings = [found.manifest.warnings(""), found.skipped_functions].concat();
        Ok(Json(Inspection {
            digest: found.digest,
            size,
            offers: Offers::of(&found.manifest, ""),
            imports: found.imports,
            warnings,
        }))
    })
    .await
}
