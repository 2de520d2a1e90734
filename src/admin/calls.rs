//! The records of calls.

use axum::{Json, extract::Path};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes,
    authority::{Operator, TenantScope},
    input::{Filtered, Page, Paging, Time},
};
use crate::{
    clock::format_time,
    protocol::LogLevel,
    store::{CallRow, CallSearch, Found},
    telemetry::{Outcome, Reason},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tenant_calls))
        .routes(routes!(get_tenant_call))
        .routes(routes!(list_calls))
        .routes(routes!(get_call))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct CallFilter {
    tenant: Option<String>,
    server: Option<String>,
    tool: Option<String>,
    /// An id or a name.
    principal: Option<String>,
    #[param(inline)]
    reason: Option<Reason>,
    #[param(inline)]
    outcome: Option<Outcome>,
    trace_id: Option<String>,
    #[param(value_type = Option<String>, format = DateTime)]
    from: Option<Time>,
    #[param(value_type = Option<String>, format = DateTime)]
    to: Option<Time>,
}

impl CallFilter {
    fn search(self, paging: &Paging) -> CallSearch {
        CallSearch {
            id: None,
            before: Some(paging.after()).filter(|id| !id.is_empty()),
            limit: paging.limit(),
            from: self.from.map(Time::ms),
            to: self.to.map(Time::ms),
            tenant: self.tenant,
            server: self.server,
            tool: self.tool,
            principal: self.principal,
            reason: self.reason.map(Reason::as_str),
            outcome: self.outcome.map(Outcome::as_str),
            trace_id: self.trace_id,
        }
    }
}

/// It has no arguments and no result.
#[derive(Serialize, ToSchema)]
struct CallView {
    id: String,
    /// When it began.
    time: String,
    duration_ms: f64,
    tenant: String,
    server: String,
    /// `null` if it was refused before it was read.
    method: Option<String>,
    tool: Option<String>,
    /// `null` for a stranger.
    principal: Option<String>,
    principal_name: Option<String>,
    plugin: Option<String>,
    version: Option<i64>,
    node: String,
    outcome: String,
    /// `null` if it succeeded.
    reason: Option<String>,
    detail: Option<String>,
    trace_id: Option<String>,
    /// For a task: `completed`, `failed`, `cancelled` or `expired`.
    task_status: Option<String>,
    logs: Vec<CallLogLine>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct CallLogLine {
    level: LogLevel,
    source: String,
    message: String,
}

fn view(row: CallRow) -> CallView {
    let logs = row.logs.and_then(|text| serde_json::from_str(&text).ok());
    CallView {
        id: row.id,
        time: format_time(row.at),
        duration_ms: row.duration_micros as f64 / 1000.0,
        tenant: row.tenant,
        server: row.server,
        method: row.method,
        tool: row.tool,
        principal: row.principal,
        principal_name: row.principal_name,
        plugin: row.plugin,
        version: row.version,
        node: row.node,
        outcome: row.outcome,
        reason: row.reason,
        detail: row.detail,
        trace_id: row.trace_id,
        task_status: row.task_status,
        logs: logs.unwrap_or_default(),
    }
}

fn page(paging: &Paging, found: Found<CallRow, String>) -> Json<Page<CallView>> {
    paging.of_found(found, |row| (row.id.clone(), view(row)))
}

/// People paste ids, with whatever is around them.
fn by_id(id: &str) -> CallSearch {
    CallSearch {
        id: Some(id.trim().replace('\0', "").to_lowercase()),
        limit: 1,
        ..CallSearch::default()
    }
}

fn only(mut found: Found<CallRow, String>) -> Result<Json<CallView>> {
    let row = found.rows.pop().ok_or_else(|| {
        ApiError::not_found(
            "record with this id; it may have expired or been dropped, and a new one takes a second",
        )
    })?;
    Ok(Json(view(row)))
}

/// Search a tenant's failed, refused and sampled calls, newest first.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/calls", params(Paging, CallFilter), responses((status = OK, body = Page<CallView>)))]
async fn list_tenant_calls(
    scope: TenantScope,
    Filtered(paging, filter): Filtered<CallFilter>,
) -> Result<Json<Page<CallView>>> {
    let found = scope.store().call_records(filter.search(&paging)).await?;
    Ok(page(&paging, found))
}

/// Show one of a tenant's calls, by the id that its caller got or by its task's.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/calls/{call}", responses((status = OK, body = CallView)))]
async fn get_tenant_call(scope: TenantScope) -> Result<Json<CallView>> {
    only(
        scope
            .store()
            .call_records(by_id(scope.part("call")))
            .await?,
    )
}

/// Search all tenants' calls, newest first. For the operator only.
#[utoipa::path(get, path = "/v1/calls", params(Paging, CallFilter), responses((status = OK, body = Page<CallView>)))]
async fn list_calls(
    Operator(administrator): Operator,
    Filtered(paging, filter): Filtered<CallFilter>,
) -> Result<Json<Page<CallView>>> {
    let admin = &administrator.admin;
    let tenant = filter
        .tenant
        .as_ref()
        .and_then(|name| admin.catalog.tenant(name));
    let search = filter.search(&paging);
    let found = admin
        .store
        .call_records(tenant.map(|tenant| tenant.id), search);
    Ok(page(&paging, found.await?))
}

/// Show any tenant's call. For the operator only.
#[utoipa::path(get, path = "/v1/calls/{call}", responses((status = OK, body = CallView)))]
async fn get_call(
    Operator(administrator): Operator,
    Path(id): Path<String>,
) -> Result<Json<CallView>> {
    let store = &administrator.admin.store;
    only(store.call_records(None, by_id(&id)).await?)
}
