//! A server's tasks and stored subscriptions.

use axum::Json;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Problem, Result, Routes,
    authority::Manager,
    input::{Asked, Page, Paging},
};
use crate::{
    protocol::TaskStatus,
    store::{TaskRow, TaskSelection},
    telemetry::format_time,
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
    let [created_at, updated_at, expires_at] =
        [row.created_at, row.updated_at, row.expires_at].map(format_time);
    let TaskRow {
        id,
        tool,
        plugin_version,
        owner,
        status,
        is_error,
        message,
        ..
    } = row;
    TaskView {
        id,
        tool,
        plugin_version,
        owner,
        status,
        is_error,
        message,
        created_at,
        updated_at,
        expires_at,
    }
}

fn found(row: Option<TaskRow>) -> Result<Json<TaskView>> {
    row.map(view)
        .map(Json)
        .ok_or_else(|| Problem::not_found("such task"))
}

/// List a server's tasks, oldest first.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/tasks", params(Paging), responses((status = OK, body = Page<TaskView>)))]
async fn list_tasks(
    manager: Manager,
    Asked(paging): Asked<Paging>,
) -> Result<Json<Page<TaskView>>> {
    let rows = manager
        .admin()
        .catalog()
        .store
        .tasks(
            manager.server()?.id,
            TaskSelection::All {
                after: paging.after(),
            },
            paging.limit() as i64,
        )
        .await?;
    Ok(paging.of_next(rows.into_iter().map(|row| (row.id.clone(), view(row)))))
}

/// Show a task.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/tasks/{task}", responses((status = OK, body = TaskView)))]
async fn get_task(manager: Manager) -> Result<Json<TaskView>> {
    found(
        manager
            .admin()
            .catalog()
            .store
            .task(manager.server()?.id, manager.part("task").into())
            .await?,
    )
}

/// Cancel a task. One that has ended stays as it is.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/servers/{server}/tasks/{task}", responses((status = OK, body = TaskView)))]
async fn cancel_task(manager: Manager) -> Result<Json<TaskView>> {
    let (server, id) = (manager.server()?, manager.part("task"));
    let audit = [
        manager.asker.actor(),
        "task.cancel".into(),
        format!("{}/{id}", server.name),
    ];
    found(
        manager
            .admin()
            .dispatcher
            .tasks
            .cancel_any(server.id, id.into(), audit)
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
    manager: Manager,
    Asked(paging): Asked<Paging>,
) -> Result<Json<Page<SubscriptionView>>> {
    let rows = manager
        .admin()
        .catalog()
        .store
        .subscriptions(manager.server()?.id, paging.after(), paging.limit() as i64)
        .await?;
    Ok(paging.of_next(rows.into_iter().map(|row| {
        let (interests, expires_at) = (
            serde_json::from_str(&row.interests).unwrap_or_default(),
            format_time(row.expires_at),
        );
        (
            row.id.clone(),
            SubscriptionView {
                id: row.id,
                principal: row.principal,
                interests,
                caught_up_to: row.caught_up_to,
                expires_at,
            },
        )
    })))
}
