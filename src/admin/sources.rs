//! Plugins that have a source: what it is, reading it again, and approving what has changed.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes, authority::TenantScope, etag::Tagged, input::JsonBody,
    plugins::find_version, views::PluginView,
};
use crate::{
    changes::ChangeError,
    manifest::{CatalogChange, Manifest},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(refresh))
        .routes(routes!(approve))
        .routes(routes!(list_changes))
}

/// Read a remote server's catalog now. If it has changed, that makes a version.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/refresh", responses((status = OK, body = PluginView)))]
async fn refresh(scope: TenantScope) -> Result<Tagged<PluginView>> {
    let plugin = scope.editor().refresh(&scope.plugin_path()).await?;
    PluginView::of(&scope, plugin).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Approval {
    /// The one whose changes have been reviewed.
    version: i64,
}

/// Make a remote server's held version the active one.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/approve", request_body = Approval, responses((status = OK, body = PluginView)))]
async fn approve(
    scope: TenantScope,
    JsonBody(Approval { version }): JsonBody<Approval>,
) -> Result<Tagged<PluginView>> {
    let plugin = scope
        .editor()
        .approve(&scope.plugin_path(), version)
        .await?;
    PluginView::of(&scope, plugin).await
}

#[derive(Serialize, ToSchema)]
struct Changes {
    items: Vec<CatalogChange>,
}

/// List what clients would see change if this version took the active one's place.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/versions/{version}/changes", responses((status = OK, body = Changes)))]
async fn list_changes(scope: TenantScope) -> Result<Json<Changes>> {
    let version = find_version(&scope).await?;
    let active = scope.plugin()?.active.clone();
    let active = active.ok_or_else(|| ApiError::not_found("active version"))?;
    let active = active.manifest().await?;
    let compare = move || Manifest::parse(&version.manifest).map(|next| active.changes_to(&next));
    let compared = scope.tenant.handle.check_manifests(compare).await;
    let items = compared.map_err(ChangeError::from)??;
    Ok(Json(Changes { items }))
}
