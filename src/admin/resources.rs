//! Who is using what of this node, in the detail that `/metrics` may fold together.

use std::collections::BTreeMap;

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Routes,
    authority::{Operator, TenantScope},
    input::{Page, Paging, QueryParams},
};
use crate::{
    budget::{BudgetStatus, Standing},
    telemetry::Totals,
};

const MAX_HOLDERS: usize = 100;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_budgets))
        .routes(routes!(get_resources))
        .routes(routes!(list_requests))
}

#[derive(Serialize, ToSchema)]
struct BudgetsView {
    budgets: Vec<BudgetStatus>,
}

/// Show this node's shared resources, each with its 100 largest holders. For the operator only.
#[utoipa::path(get, path = "/v1/budgets", responses((status = OK, body = BudgetsView)))]
async fn list_budgets(Operator(administrator): Operator) -> Json<BudgetsView> {
    Json(BudgetsView {
        budgets: administrator.admin.budgets.status(MAX_HOLDERS),
    })
}

/// Times and counts are since this node started.
#[derive(Serialize, ToSchema)]
struct ResourcesView {
    standing: Standing,
    cpu_seconds: f64,
    store_seconds: f64,
    calls_in_flight: usize,
    calls_queued: usize,
    streams: usize,
    /// What counts against the tenant's `memory_bytes`.
    memory_bytes: usize,
    /// What it holds of the node's budgets, by resource.
    held: BTreeMap<&'static str, usize>,
    versions: Vec<VersionCalls>,
}

#[derive(Serialize, ToSchema)]
struct VersionCalls {
    server: String,
    plugin: String,
    version: i64,
    outcomes: BTreeMap<&'static str, u64>,
}

/// Show what a tenant is using of this node, and how its live plugin versions' calls have ended.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/resources", responses((status = OK, body = ResourcesView)))]
async fn get_resources(scope: TenantScope) -> Json<ResourcesView> {
    let handle = &scope.tenant.handle;
    let usage = handle.usage();
    let versions = scope
        .tenant
        .live_runners()
        .map(|(server, runner)| VersionCalls {
            server: server.name.clone(),
            plugin: runner.plugin.clone(),
            version: runner.version,
            outcomes: runner.meter.totals().outcomes().collect(),
        });
    let shares = handle.shares().all();
    Json(ResourcesView {
        standing: handle.standing(),
        cpu_seconds: usage.cpu_time.as_secs_f64(),
        store_seconds: usage.store_time.as_secs_f64(),
        calls_in_flight: usage.calls_in_flight,
        calls_queued: usage.calls_queued,
        streams: usage.streams,
        memory_bytes: usage.memory_bytes,
        held: shares.map(|share| (share.resource(), share.used())).into(),
        versions: versions.collect(),
    })
}

#[derive(Serialize, ToSchema)]
struct RequestsView {
    method: String,
    /// Empty unless the request was a call of a tool that exists.
    tool: String,
    outcomes: BTreeMap<&'static str, u64>,
    /// The time that they took together.
    seconds: f64,
}

/// List the requests that this node has answered for a server, by method and tool.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/requests", params(Paging), responses((status = OK, body = Page<RequestsView>)))]
async fn list_requests(
    scope: TenantScope,
    QueryParams(paging): QueryParams<Paging>,
) -> super::Result<Json<Page<RequestsView>>> {
    let mut all = BTreeMap::<String, (&'static str, String, Totals)>::new();
    scope.server()?.meters.visit(|method, tool, meter| {
        all.insert(
            format!("{method}:{tool}"),
            (method, tool.to_owned(), meter.totals()),
        );
    });
    Ok(
        paging.of_all(all.iter(), |_, (method, tool, totals)| RequestsView {
            method: (*method).to_owned(),
            tool: tool.clone(),
            outcomes: totals.outcomes().collect(),
            seconds: totals.seconds(),
        }),
    )
}
