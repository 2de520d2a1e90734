//! Plugins: their settings, versions and logs.

use axum::{Json, response::IntoResponse};
use http::{StatusCode, header};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Problem, Result, Routes,
    authority::Manager,
    input::{Asked, Given, Page, Paging},
    views::{PluginView, VersionView},
};
use crate::{catalog::PluginSettings, dispatch::check_buffers, store::VersionRow};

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
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins", params(Paging), responses((status = OK, body = Page<PluginView>)))]
async fn list_plugins(
    manager: Manager,
    Asked(paging): Asked<Paging>,
) -> Result<Json<Page<PluginView>>> {
    let mut views = Vec::new();
    for (name, plugin) in manager
        .server()?
        .plugins
        .iter()
        .filter(|(name, _)| **name > paging.after())
        .take(paging.limit())
    {
        views.push((
            name.clone(),
            PluginView::of(&manager, plugin.clone()).await?.0,
        ));
    }
    Ok(paging.of_next(views.into_iter()))
}

/// Show a plugin: its active version, what that offers, and warnings.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}", responses((status = OK, body = PluginView)))]
async fn get_plugin(manager: Manager) -> Result<Json<PluginView>> {
    PluginView::of(&manager, manager.plugin()?.clone()).await
}

/// Delete a plugin, with its versions and its key-value state.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}", responses((status = NO_CONTENT)))]
async fn delete_plugin(manager: Manager) -> Result<StatusCode> {
    manager
        .editor()
        .delete_plugin(&manager.plugin_path())
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Show a plugin's settings.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/settings", responses((status = OK, body = PluginSettings)))]
async fn get_settings(manager: Manager) -> Result<Json<PluginSettings>> {
    Ok(Json(PluginSettings::clone(&manager.plugin()?.settings)))
}

/// Replace a plugin's settings. They may be set before its first upload.
#[utoipa::path(put, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/settings", request_body = PluginSettings, responses((status = OK, body = PluginView)))]
async fn put_settings(
    manager: Manager,
    Given(settings): Given<PluginSettings>,
) -> Result<Json<PluginView>> {
    PluginView::of(
        &manager,
        manager
            .editor()
            .put_plugin_settings(&manager.plugin_path(), &settings)
            .await?,
    )
    .await
}

/// List a plugin's versions, newest first.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/versions", params(Paging), responses((status = OK, body = Page<VersionView>)))]
async fn list_versions(
    manager: Manager,
    Asked(paging): Asked<Paging>,
) -> Result<Json<Page<VersionView>>> {
    let plugin = manager.plugin()?;
    let rows = manager
        .admin()
        .catalog()
        .store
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

async fn find_version(manager: &Manager) -> Result<VersionRow> {
    let number = manager.part("version");
    let row = manager
        .admin()
        .catalog()
        .store
        .version(manager.plugin()?.id, number.parse().unwrap_or(0))
        .await?;
    row.ok_or_else(|| Problem::not_found(format!("version {number}")))
}

/// Show a version.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/versions/{version}", responses((status = OK, body = VersionView)))]
async fn get_version(manager: Manager) -> Result<Json<VersionView>> {
    Ok(Json(VersionView::of(
        manager.plugin()?,
        &find_version(&manager).await?,
    )))
}

/// Download a version's component.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/versions/{version}/component", responses((status = OK, content_type = "application/wasm")))]
async fn get_component(manager: Manager) -> Result<impl IntoResponse> {
    let digest = find_version(&manager).await?.digest;
    let _place = super::uploads::wait_for_place(&manager.tenant.throttles.uploads).await?;
    check_buffers(&manager.tenant.account)?;
    let bytes = manager.admin().catalog().store.component(digest).await?;
    Ok((
        [(header::CONTENT_TYPE, "application/wasm")],
        manager.tenant.account.buffers.count_until_sent(bytes),
    ))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Rollback {
    version: Option<i64>,
}

/// Make a version active. Without one: withdraw the staged version, or else go back by one.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/rollback", request_body = Rollback, responses((status = OK, body = PluginView)))]
async fn roll_back(
    manager: Manager,
    Given(Rollback { version }): Given<Rollback>,
) -> Result<Json<PluginView>> {
    PluginView::of(
        &manager,
        manager
            .editor()
            .roll_back(&manager.plugin_path(), version)
            .await?,
    )
    .await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Stage {
    percent: i64,
}

/// Change the percentage of callers that the staged version takes.
#[utoipa::path(put, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/stage", request_body = Stage, responses((status = OK, body = PluginView)))]
async fn restage(
    manager: Manager,
    Given(Stage { percent }): Given<Stage>,
) -> Result<Json<PluginView>> {
    PluginView::of(
        &manager,
        manager
            .editor()
            .restage(&manager.plugin_path(), Some(percent))
            .await?,
    )
    .await
}

/// Make the staged version the active one.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}/promote", responses((status = OK, body = PluginView)))]
async fn promote(manager: Manager) -> Result<Json<PluginView>> {
    PluginView::of(
        &manager,
        manager
            .editor()
            .restage(&manager.plugin_path(), None)
            .await?,
    )
    .await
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
async fn list_logs(manager: Manager, Asked(paging): Asked<Paging>) -> Result<Json<Page<LogLine>>> {
    let (catalog, plugin_id) = (manager.admin().catalog(), manager.plugin()?.id);
    catalog.sandbox.journals.flush(|id| id == plugin_id).await;
    let lines = catalog
        .store
        .log_lines(plugin_id, paging.after_number(0)?)
        .await?
        .into_iter();
    Ok(paging.of_next(lines.filter_map(|(number, line)| {
        Some((
            number.to_string(),
            LogLine {
                number,
                ..serde_json::from_str(&line).ok()?
            },
        ))
    })))
}
