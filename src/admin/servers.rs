//! Servers: their settings, announcements, and trying their tools.

use std::{collections::BTreeMap, sync::Arc};

use axum::Json;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Admin, Problem, Result, Routes,
    authority::Manager,
    input::{Asked, Given, Page, Paging, created_or_ok},
};
use crate::{
    access::Principal,
    catalog::{Auth, Caller, Server, ServerSettings},
    protocol::{ListKind, Request, check_uri},
    store::Topic,
    telemetry::format_time,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_servers))
        .routes(routes!(get_server, put_server, delete_server))
        .routes(routes!(notify))
        .routes(routes!(list_tools))
        .routes(routes!(call_tool))
}

#[derive(Serialize, ToSchema)]
struct ServerView {
    name: String,
    /// For MCP clients.
    url: String,
    created_at: String,
    plugins: Vec<String>,
    #[serde(flatten)]
    settings: ServerSettings,
}

fn view(admin: &Admin, server: &Server) -> ServerView {
    let (name, plugins, settings) = (
        server.name.clone(),
        server.plugins.keys().cloned().collect(),
        server.settings.clone(),
    );
    ServerView {
        name,
        url: admin.url_of(server),
        created_at: format_time(server.created_at),
        plugins,
        settings,
    }
}

/// List a tenant's servers.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers", params(Paging), responses((status = OK, body = Page<ServerView>)))]
async fn list_servers(manager: Manager, Asked(paging): Asked<Paging>) -> Json<Page<ServerView>> {
    paging.of_all(manager.tenant.servers.iter(), |_, server| {
        view(manager.admin(), server)
    })
}

/// Show a server.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}", responses((status = OK, body = ServerView)))]
async fn get_server(manager: Manager) -> Result<Json<ServerView>> {
    Ok(Json(view(manager.admin(), manager.server()?)))
}

/// Create a server, or replace its settings.
#[utoipa::path(put, path = "/v1/tenants/{tenant}/servers/{server}", request_body = ServerSettings, responses((status = OK, body = ServerView), (status = CREATED, body = ServerView)))]
async fn put_server(
    manager: Manager,
    Given(settings): Given<ServerSettings>,
) -> Result<(StatusCode, Json<ServerView>)> {
    let known: Vec<_> = manager.admin().dispatcher.issuers.urls().collect();
    if settings.auth == Auth::Oauth && known.is_empty() {
        return Err(Problem::invalid(
            "auth is oauth, but the daemon was started without --oauth-issuer",
        ));
    }
    if let Some(unknown) = settings
        .oauth
        .issuers
        .iter()
        .find(|issuer| !known.contains(&issuer.as_str()))
    {
        return Err(Problem::invalid(format!(
            "{unknown:?} is not among the daemon's issuers: {}",
            known.join(", ")
        )));
    }
    let is_new = manager
        .editor()
        .put_server(&manager.tenant.name, manager.part("server"), &settings)
        .await?;
    Ok((
        created_or_ok(is_new),
        get_server(manager.refreshed()?).await?,
    ))
}

/// Delete a server, with its plugins, their state and its tasks.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/servers/{server}", responses((status = NO_CONTENT)))]
async fn delete_server(manager: Manager) -> Result<StatusCode> {
    manager
        .editor()
        .delete_server(&manager.tenant.name, manager.part("server"))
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
async fn notify(manager: Manager, Given(Notice { uri }): Given<Notice>) -> Result<StatusCode> {
    check_uri(&uri).map_err(Problem::invalid)?;
    manager
        .admin()
        .catalog()
        .store
        .announce(manager.server()?.id, Topic::Resource(uri), None)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

fn as_caller(manager: &Manager) -> Result<Caller> {
    let principal = Arc::new(Principal::administrator(&manager.asker.actor()));
    Ok(Caller {
        tenant: manager.tenant.clone(),
        server: manager.server()?.clone(),
        principal,
    })
}

/// List a server's tools, as MCP defines them.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/tools", params(Paging), responses((status = OK, body = Page<Value>)))]
async fn list_tools(manager: Manager, Asked(paging): Asked<Paging>) -> Result<Json<Page<Value>>> {
    let caller = as_caller(&manager)?;
    Ok(paging.of_all(
        manager
            .admin()
            .catalog()
            .offer(&caller)
            .await?
            .definitions(ListKind::Tools),
        |_, tool| json!(tool),
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ToolCall {
    name: String,
    #[serde(default)]
    #[schema(value_type = Object)]
    arguments: Map<String, Value>,
}

/// Call a tool, past the server's rules but through its filters and limits. The answer is MCP's `CallToolResult`.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/servers/{server}/call", request_body = ToolCall, responses((status = OK, body = Value)))]
async fn call_tool(manager: Manager, Given(call): Given<ToolCall>) -> Result<Json<Box<RawValue>>> {
    let request = Request::plain_tool_call(call.name, json!(call.arguments).to_string());
    let answer = manager
        .admin()
        .dispatcher
        .answer(as_caller(&manager)?, request.into(), None)
        .await;
    if let Some(error) = answer.error {
        return Err(error.into());
    }
    let mut response: BTreeMap<&str, Box<RawValue>> =
        serde_json::from_str(&answer.text).expect("berth wrote it");
    Ok(Json(response.remove("result").expect("it is no error")))
}
