//! A server's tasks and stored subscriptions.

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes,
    authority::TenantScope,
    input::{Filtered, Page, Paging, QueryParams},
};
use crate::{
    clock::format_time,
    protocol::TaskStatus,
    store::{SubscriptionRow, TaskRow, TaskSelection},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tasks))
        .routes(routes!(get_task, cancel_task))
        .routes(routes!(list_subscriptions))
}

/// Without its arguments or result, which are its owner's.
#[derive(Serialize, ToSchema)]
struct TaskView {
    id: String,
    tool: String,
    plugin_version: i64,
    owner: String,
    status: TaskStatus,
    is_error: bool,
    message: Option<String>,
    created_at: String,
    updated_at: String,
    expires_at: String,
}

fn view(row: TaskRow) -> TaskView {
    TaskView {
        id: row.id,
        tool: row.tool,
        plugin_version: row.plugin_version,
        owner: row.owner,
        status: row.status,
        is_error: row.is_error,
        message: row.message,
        created_at: format_time(row.created_at),
        updated_at: format_time(row.updated_at),
        expires_at: format_time(row.expires_at),
    }
}

fn found(row: Option<TaskRow>) -> Result<Json<TaskView>> {
    row.map(view)
        .map(Json)
        .ok_or_else(|| ApiError::not_found("such task"))
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Order {
    Oldest,
    Newest,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct TaskFilter {
    /// Which come first; by default the oldest.
    #[param(inline)]
    order: Option<Order>,
    status: Option<TaskStatus>,
    /// Text in the id, the tool or the owner.
    search: Option<String>,
}

/// List a server's tasks.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/tasks", params(Paging, TaskFilter), responses((status = OK, body = Page<TaskView>)))]
async fn list_tasks(
    scope: TenantScope,
    Filtered(paging, filter): Filtered<TaskFilter>,
) -> Result<Json<Page<TaskView>>> {
    let selection = TaskSelection::Matching {
        after: Some(paging.after()).filter(|id| !id.is_empty()),
        newest_first: filter.order == Some(Order::Newest),
        status: filter.status,
        search: filter.search,
    };
    let rows = scope
        .store()
        .tasks(scope.server()?.id, selection, paging.limit() as i64)
        .await?;
    Ok(paging.of_next(rows.into_iter().map(|row| (row.id.clone(), view(row)))))
}

/// Show a task.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/tasks/{task}", responses((status = OK, body = TaskView)))]
async fn get_task(scope: TenantScope) -> Result<Json<TaskView>> {
    found(
        scope
            .store()
            .task(scope.server()?.id, scope.part("task").into())
            .await?,
    )
}

/// Cancel a task. One that has ended stays as it is.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/servers/{server}/tasks/{task}", responses((status = OK, body = TaskView)))]
async fn cancel_task(scope: TenantScope) -> Result<Json<TaskView>> {
    let server = scope.server()?;
    let id = scope.part("task");
    let audit = scope
        .actor()
        .audit_record("task.cancel", &format!("{}/{id}", server.name));
    let audit = audit.expect("an administrator has a name");
    let tasks = &scope.admin().tasks;
    found(
        tasks
            .cancel_any(scope.store(), server.id, id.into(), audit)
            .await?,
    )
}

#[derive(Serialize, ToSchema)]
struct SubscriptionView {
    id: String,
    principal: String,
    /// A listen filter, or a session's log level and resources.
    interests: Value,
    /// The server's change number up to which it is known to have been told.
    caught_up_to: i64,
    expires_at: String,
}

/// List a server's stored subscriptions.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/subscriptions", params(Paging), responses((status = OK, body = Page<SubscriptionView>)))]
async fn list_subscriptions(
    scope: TenantScope,
    QueryParams(paging): QueryParams<Paging>,
) -> Result<Json<Page<SubscriptionView>>> {
    let rows = scope
        .store()
        .subscriptions(scope.server()?.id, paging.after(), paging.limit() as i64)
        .await?;
    Ok(paging.of_next(
        rows.into_iter()
            .map(|row| (row.id.clone(), subscription_view(row))),
    ))
}

fn subscription_view(row: SubscriptionRow) -> SubscriptionView {
    SubscriptionView {
        id: row.id,
        principal: row.principal,
        interests: serde_json::from_str(&row.interests).unwrap_or_default(),
        caught_up_to: row.caught_up_to,
        expires_at: format_time(row.expires_at),
    }
}
