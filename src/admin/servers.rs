//! Servers: their settings and announcements.

use axum::Json;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes,
    authority::TenantScope,
    etag::Tagged,
    input::{Deletion, Filtered, JsonBody, Page, Paging, QueryParams, Search, created_or_ok},
};
use crate::{
    access::Permission,
    catalog::{Server, ServerName, ServerSettings},
    changes::{State, forbid},
    clock::format_time,
    protocol::check_uri,
    store::Topic,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_servers))
        .routes(routes!(get_server, put_server, delete_server))
        .routes(routes!(notify))
}

#[derive(Serialize, ToSchema)]
struct ServerView {
    name: String,
    /// For MCP clients.
    url: String,
    created_at: String,
    /// For `If-Match`.
    etag: String,
    plugins: Vec<String>,
    #[serde(flatten)]
    settings: ServerSettings,
    /// What of its settings the policy does not permit, and filters and mounts that are missing.
    warnings: Vec<String>,
}

fn view(scope: &TenantScope, server: &Server) -> ServerView {
    let name = server.name.clone();
    let plugins = server.plugins.keys().cloned().collect();
    let settings = server.settings.clone();
    let mut warnings = scope
        .tenant
        .policy
        .breaches_of_server(&server.tenant, &settings);
    warnings.extend(missing_filters(&settings, Some(server)));
    let catalog = &scope.admin().catalog;
    warnings.extend(catalog.mount_warnings(&server.full_name(), &settings));
    ServerView {
        name,
        warnings,
        etag: State::of_server(server.created_at, &settings).etag(),
        url: scope.admin().url_of(&server.tenant, &server.name),
        created_at: format_time(server.created_at),
        plugins,
        settings,
    }
}

/// Naming one before it is uploaded is allowed, so that a new server is never open without it.
fn missing_filters(settings: &ServerSettings, server: Option<&Server>) -> Vec<String> {
    let is_missing = |name: &&String| {
        let plugin = server.and_then(|server| server.plugins.get(*name));
        plugin.is_none_or(|plugin| plugin.active.is_none())
    };
    let missing = settings.filters.iter().filter(is_missing);
    missing
        .map(|name| format!("the filter {name} is not among its plugins, so every call fails"))
        .collect()
}

/// List a tenant's servers.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers", params(Paging, Search), responses((status = OK, body = Page<ServerView>)))]
async fn list_servers(
    scope: TenantScope,
    Filtered(paging, search): Filtered<Search>,
) -> Json<Page<ServerView>> {
    let identity = &scope.administrator.identity;
    let is_in_reach =
        |name: &str| identity.permits(&scope.tenant, Permission::ReadReleases, Some(name));
    let servers = scope
        .tenant
        .servers
        .iter()
        .filter(|(name, _)| is_in_reach(name) && search.finds(name));
    paging.of_all(servers, |_, server| view(&scope, server))
}

/// Show a server.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}", responses((status = OK, body = ServerView)))]
async fn get_server(scope: TenantScope) -> Result<Tagged<ServerView>> {
    let view = view(&scope, scope.server()?);
    Ok(Tagged(view.etag.clone(), view))
}

/// Create a server, or replace its settings.
#[utoipa::path(put, path = "/v1/tenants/{tenant}/servers/{server}", request_body = ServerSettings, responses((status = OK, body = ServerView), (status = CREATED, body = ServerView)))]
async fn put_server(
    scope: TenantScope,
    JsonBody(settings): JsonBody<ServerSettings>,
) -> Result<(StatusCode, Tagged<ServerView>)> {
    // A breach is named first, since curing anything else would not help.
    let breaches = scope
        .tenant
        .policy
        .breaches_of_server(&scope.tenant.name, &settings);
    forbid(breaches)?;
    let issuers = scope.admin().issuers.for_callers();
    let known: Vec<_> = issuers.map(|issuer| issuer.config.url.as_str()).collect();
    if settings.auth.takes_tokens() && known.is_empty() {
        return Err(ApiError::invalid(
            "auth takes OAuth tokens, but the daemon has no --oauth-issuer, nor one for callers in --access-file",
        ));
    }
    if let Some(unknown) = settings
        .oauth
        .issuers
        .iter()
        .find(|issuer| !known.contains(&issuer.as_str()))
    {
        return Err(ApiError::invalid(format!(
            "{unknown:?} is not among the daemon's issuers: {}",
            known.join(", ")
        )));
    }
    let tenant = &scope.tenant;
    let name = scope.part("server");
    let put = scope
        .editor()
        .put_server(&tenant.name, name, &settings)
        .await?;
    let earlier = tenant.servers.get(name).filter(|_| !put.is_new);
    let plugins = earlier.into_iter().flat_map(|server| server.plugins.keys());
    let mut warnings = missing_filters(&settings, earlier.map(|server| &**server));
    let full_name = ServerName::new(&tenant.name, name);
    warnings.extend(scope.admin().catalog.mount_warnings(&full_name, &settings));
    let view = ServerView {
        name: name.to_owned(),
        url: scope.admin().url_of(&tenant.name, name),
        created_at: format_time(put.at),
        plugins: plugins.cloned().collect(),
        warnings,
        etag: State::of_server(put.at, &settings).etag(),
        settings,
    };
    Ok((created_or_ok(put.is_new), Tagged(view.etag.clone(), view)))
}

/// Delete a server, with its plugins, their state and its tasks.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/servers/{server}", params(Deletion), responses((status = NO_CONTENT)))]
async fn delete_server(
    scope: TenantScope,
    QueryParams(deletion): QueryParams<Deletion>,
) -> Result<StatusCode> {
    scope
        .editor()
        .delete_server(&scope.tenant.name, scope.part("server"), deletion.if_empty)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Notice {
    uri: String,
}

/// Announce that a resource has changed. It is stored when this answers.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/servers/{server}/notify", request_body = Notice, responses((status = NO_CONTENT)))]
async fn notify(
    scope: TenantScope,
    JsonBody(Notice { uri }): JsonBody<Notice>,
) -> Result<StatusCode> {
    check_uri(&uri)?;
    let scope = scope.current()?;
    scope
        .store()
        .announce(scope.server()?.id, Topic::Resource(uri), None)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
