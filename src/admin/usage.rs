//! What a tenant stores, what its plugins have done, and how much of its quotas it has used.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Result, Routes, authority::TenantScope};
use crate::{
    accounting::Span,
    clock::{DAY_MS, format_time, now_ms},
    store::{Dimension, UsageQuery},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_usage))
}

#[derive(Serialize, ToSchema)]
struct UsageView {
    stored_bytes: i64,
    unfinished_tasks: i64,
    plugins: Vec<PluginUsage>,
    /// Those that are set.
    quotas: Vec<QuotaView>,
}

#[derive(Serialize, ToSchema)]
struct QuotaView {
    name: &'static str,
    limit: u64,
    used: i64,
    resets_at: String,
}

/// Totals over all nodes. Other nodes' latest ten seconds may be missing.
#[derive(Serialize, ToSchema)]
struct PluginUsage {
    server: String,
    plugin: String,
    calls: i64,
    errors: i64,
    cpu_seconds: f64,
    kv_bytes: i64,
}

/// Show what a tenant stores, and its plugins' calls, errors and CPU time.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/usage", responses((status = OK, body = UsageView)))]
async fn get_usage(scope: TenantScope) -> Result<Json<UsageView>> {
    let tenant = &scope.tenant;
    let plugins: Vec<_> = tenant
        .servers
        .values()
        .flat_map(|server| server.plugins.values().map(move |plugin| (server, plugin)))
        .collect();
    scope
        .admin()
        .journals
        .flush(|id| plugins.iter().any(|(_, plugin)| plugin.id == id))
        .await;
    let by_plugin = scope.store().plugin_usage().await?;
    let totals = scope.store().totals().await?;
    let plugins = plugins.into_iter().filter_map(|(server, plugin)| {
        let usage = by_plugin
            .iter()
            .find(|usage| usage.plugin_id == plugin.id)?;

        Some(PluginUsage {
            server: server.name.clone(),
            plugin: plugin.name.clone(),
            calls: usage.calls,
            errors: usage.errors,
            cpu_seconds: usage.cpu_micros as f64 / 1e6,
            kv_bytes: usage.kv_bytes,
        })
    });
    Ok(Json(UsageView {
        stored_bytes: totals.stored_bytes,
        unfinished_tasks: totals.unfinished_tasks,
        plugins: plugins.collect(),
        quotas: quotas(&scope).await?,
    }))
}

async fn quotas(scope: &TenantScope) -> Result<Vec<QuotaView>> {
    let tenant = &scope.tenant;
    let mut views = Vec::new();
    for span in Span::ALL {
        let limit = span.limit_in(&tenant.limits);
        if limit == 0 {
            continue;
        }
        scope.admin().accounting.flush_usage(Some(tenant.id)).await;
        let (starts_at, ends_at) = span.around(now_ms());
        let query = UsageQuery {
            first_day: starts_at / DAY_MS,
            last_day: ends_at / DAY_MS,
            by: vec![Dimension::Tenant],
            tenant: Some(tenant.name.clone()),
            server: None,
            tool: None,
            principal: None,
            limit: 1,
        };
        let total = scope
            .store()
            .usage_report(query)
            .await?
            .and_then(|mut rows| rows.pop());
        views.push(QuotaView {
            name: span.limit_name(),
            limit,
            used: total.map_or(0, |row| row.counts.calls),
            resets_at: format_time(ends_at),
        });
    }
    Ok(views)
}
