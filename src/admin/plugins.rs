//! Plugins: their settings, versions and logs.

use axum::{Json, response::IntoResponse};
use http::{StatusCode, header};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes,
    authority::TenantScope,
    etag::Tagged,
    input::{Filtered, JsonBody, Page, Paging, QueryParams, Search},
    views::{PluginView, VersionView},
};
use crate::{
    catalog::PluginSettings,
    changes::{ChangeError, Rollback, State},
    sandbox::{LoadError, SourceKind, unpack},
    scheduler::Work,
    store::VersionRow,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_plugins))
        .routes(routes!(
            get_plugin,
            super::uploads::upload_plugin,
            delete_plugin
        ))
        .routes(routes!(get_settings, put_settings))
        .routes(routes!(list_versions))
        .routes(routes!(get_version))
        .routes(routes!(get_component))
        .routes(routes!(roll_back))
        .routes(routes!(restage))
        .routes(routes!(promote))
        .routes(routes!(list_logs))
}

/// List a server's plugins.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins", params(Paging, Search), responses((status = OK, body = Page<PluginView>)))]
async fn list_plugins(
    scope: TenantScope,
    Filtered(paging, search): Filtered<Search>,
) -> Result<Json<Page<PluginView>>> {
    let mut views = Vec::new();
    for (name, plugin) in scope
        .server()?
        .plugins
        .iter()
        .filter(|(name, _)| **name > paging.after() && search.finds(name))
        .take(paging.limit())
    {
        views.push((
            name.clone(),
            PluginView::of(&scope, plugin.clone()).await?.1,
        ));
    }
    Ok(paging.of_next(views.into_iter()))
}

/// Show a plugin: its active version, what that offers, and warnings.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}", responses((status = OK, body = PluginView)))]
async fn get_plugin(scope: TenantScope) -> Result<Tagged<PluginView>> {
    PluginView::of(&scope, scope.plugin()?.clone()).await
}

/// Delete a plugin, with its versions and its key-value state.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}", responses((status = NO_CONTENT)))]
async fn delete_plugin(scope: TenantScope) -> Result<StatusCode> {
    scope.editor().delete_plugin(&scope.plugin_path()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Show a plugin's settings.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/settings", responses((status = OK, body = PluginSettings)))]
async fn get_settings(scope: TenantScope) -> Result<Tagged<PluginSettings>> {
    let plugin = scope.plugin()?;
    let etag = State::of_plugin_settings(plugin).etag();
    Ok(Tagged(etag, PluginSettings::clone(&plugin.settings)))
}

/// Replace a plugin's settings. They may be set before its first upload.
#[utoipa::path(put, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/settings", request_body = PluginSettings, responses((status = OK, body = PluginView)))]
async fn put_settings(
    scope: TenantScope,
    JsonBody(settings): JsonBody<PluginSettings>,
) -> Result<Tagged<PluginView>> {
    let path = scope.plugin_path();
    let plugin = scope.editor().put_plugin_settings(&path, &settings).await?;
    let etag = State::of_plugin_settings(&plugin).etag();
    let Tagged(_, view) = PluginView::of(&scope, plugin).await?;
    Ok(Tagged(etag, view))
}

/// List a plugin's versions, newest first.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/versions", params(Paging), responses((status = OK, body = Page<VersionView>)))]
async fn list_versions(
    scope: TenantScope,
    QueryParams(paging): QueryParams<Paging>,
) -> Result<Json<Page<VersionView>>> {
    let plugin = scope.plugin()?;
    let rows = scope
        .store()
        .versions(
            plugin.id,
            paging.after_number(i64::MAX)?,
            paging.limit() as i64,
        )
        .await?;
    Ok(paging.of_next(
        rows.iter()
            .map(|row| (row.version.to_string(), VersionView::of(plugin, row))),
    ))
}

pub(super) async fn find_version(scope: &TenantScope) -> Result<VersionRow> {
    let number = scope.part("version");
    let row = scope
        .store()
        .version(scope.plugin()?.id, number.parse().unwrap_or(0))
        .await?;
    row.ok_or_else(|| ApiError::not_found(format!("version {number}")))
}

/// Show a version.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/versions/{version}", responses((status = OK, body = VersionView)))]
async fn get_version(scope: TenantScope) -> Result<Json<VersionView>> {
    Ok(Json(VersionView::of(
        scope.plugin()?,
        &find_version(&scope).await?,
    )))
}

/// Download what was uploaded as a version.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/versions/{version}/component", responses((status = OK, content_type = "application/wasm")))]
async fn get_component(scope: TenantScope) -> Result<impl IntoResponse> {
    let version = find_version(&scope).await?;
    let digest = version.digest;
    let handle = &scope.tenant.handle;
    let _permit = handle.transfer_permit().await?;
    // It is in memory both as it is stored and whole.
    let _memory = handle.memory().try_take(2 * version.size as usize)?;
    let stored = scope.store().component(digest.clone()).await?;
    let unpacking = async move { unpack(stored, &digest).map_err(LoadError::from) };
    let unpacked = handle.run(Work::Unbounded, unpacking).await;
    let bytes = unpacked.map_err(ChangeError::from)?;
    let media_type = match SourceKind::of(&bytes) {
        None => "application/wasm",
        // A browser must not take a tenant's document for a page.
        Some(_) => "application/octet-stream",
    };
    Ok(([(header::CONTENT_TYPE, media_type)], bytes))
}

/// Make a version active. Without one: withdraw the staged version, or else go back by one.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/rollback", request_body = Rollback, responses((status = OK, body = PluginView)))]
async fn roll_back(
    scope: TenantScope,
    JsonBody(rollback): JsonBody<Rollback>,
) -> Result<Tagged<PluginView>> {
    let path = scope.plugin_path();
    let plugin = scope.editor().roll_back(&path, rollback).await?;
    PluginView::of(&scope, plugin).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Stage {
    percent: i64,
    /// Change it only if this is the staged version.
    version: Option<i64>,
}

/// Change the percentage of callers that the staged version takes.
#[utoipa::path(put, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/stage", request_body = Stage, responses((status = OK, body = PluginView)))]
async fn restage(
    scope: TenantScope,
    JsonBody(Stage { percent, version }): JsonBody<Stage>,
) -> Result<Tagged<PluginView>> {
    let path = scope.plugin_path();
    let plugin = scope
        .editor()
        .restage(&path, Some(percent), version)
        .await?;
    PluginView::of(&scope, plugin).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Promotion {
    /// Promote it only if this is the staged version.
    version: Option<i64>,
}

/// Make the staged version the active one.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/promote", request_body = Option<Promotion>, responses((status = OK, body = PluginView)))]
async fn promote(
    scope: TenantScope,
    JsonBody(Promotion { version }): JsonBody<Promotion>,
) -> Result<Tagged<PluginView>> {
    let path = scope.plugin_path();
    let plugin = scope.editor().restage(&path, None, version).await?;
    PluginView::of(&scope, plugin).await
}

#[derive(Serialize, Deserialize, ToSchema)]
struct LogLine {
    /// Pass it as `after` to get only newer lines.
    #[serde(default)]
    number: i64,
    time: String,
    level: String,
    source: String,
    message: String,
    #[schema(value_type = Option<String>)]
    trace_id: Value,
}

/// List a plugin's latest 200 log lines, oldest first.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/logs", params(Paging), responses((status = OK, body = Page<LogLine>)))]
async fn list_logs(
    scope: TenantScope,
    QueryParams(paging): QueryParams<Paging>,
) -> Result<Json<Page<LogLine>>> {
    let plugin_id = scope.plugin()?.id;
    scope.admin().journals.flush(|id| id == plugin_id).await;
    let rows = scope
        .store()
        .log_lines(plugin_id, paging.after_number(0)?)
        .await?;
    let lines = rows.into_iter().filter_map(|row| {
        let line = LogLine {
            number: row.number,
            ..serde_json::from_str(&row.line).ok()?
        };
        Some((row.number.to_string(), line))
    });
    Ok(paging.of_next(lines))
}
