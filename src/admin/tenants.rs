//! Tenants, their usage and the record of their changes.

use axum::{Json, extract::Path};
use http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Admin, Result, Routes,
    authority::{Administrator, Manager, Operator},
    input::{Asked, Given, Page, Paging, created_or_ok},
};
use crate::{
    catalog::{Limits, Tenant, TenantSettings},
    telemetry::format_time,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tenants))
        .routes(routes!(get_tenant, put_tenant, delete_tenant))
        .routes(routes!(get_usage))
        .routes(routes!(list_tenant_audit))
        .routes(routes!(list_audit))
}

#[derive(Serialize, ToSchema)]
struct TenantView {
    name: String,
    created_at: String,
    #[serde(flatten)]
    settings: TenantSettings,
    /// With the daemon's defaults filled in.
    effective_limits: Limits,
}

fn view(tenant: &Tenant) -> TenantView {
    TenantView {
        name: tenant.name.clone(),
        created_at: format_time(tenant.created_at),
        settings: tenant.settings.clone(),
        effective_limits: tenant.limits.clone(),
    }
}

/// List tenants. A tenant-admin key sees only its own.
#[utoipa::path(get, path = "/v1/tenants", params(Paging), responses((status = OK, body = Page<TenantView>)))]
async fn list_tenants(
    asker: Administrator,
    Asked(paging): Asked<Paging>,
) -> Json<Page<TenantView>> {
    let tenants = asker
        .key
        .map_or_else(|| asker.admin.catalog().tenants(), |(own, _)| vec![own]);
    paging.of_all(
        tenants.iter().map(|tenant| (&tenant.name, tenant)),
        |_, tenant| view(tenant),
    )
}

/// Show a tenant.
#[utoipa::path(get, path = "/v1/tenants/{tenant}", responses((status = OK, body = TenantView)))]
async fn get_tenant(manager: Manager) -> Json<TenantView> {
    Json(view(&manager.tenant))
}

/// Create a tenant, or replace its settings. For the operator only.
#[utoipa::path(put, path = "/v1/tenants/{tenant}", request_body = TenantSettings, responses((status = OK, body = TenantView), (status = CREATED, body = TenantView)))]
async fn put_tenant(
    Operator(asker): Operator,
    Path(name): Path<String>,
    Given(settings): Given<TenantSettings>,
) -> Result<(StatusCode, Json<TenantView>)> {
    let is_new = asker.editor().put_tenant(&name, &settings).await?;
    Ok((
        created_or_ok(is_new),
        Json(view(&*asker.admin.catalog().find_tenant(&name)?)),
    ))
}

/// Delete a tenant and all that it holds. For the operator only.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}", responses((status = NO_CONTENT)))]
async fn delete_tenant(Operator(asker): Operator, Path(name): Path<String>) -> Result<StatusCode> {
    asker.editor().delete_tenant(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
struct UsageView {
    stored_bytes: i64,
    unfinished_tasks: i64,
    plugins: Vec<PluginUsage>,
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
async fn get_usage(manager: Manager) -> Result<Json<UsageView>> {
    let (catalog, tenant) = (manager.admin().catalog(), &manager.tenant);
    let plugins: Vec<_> = tenant
        .servers
        .values()
        .flat_map(|server| server.plugins.values().map(move |plugin| (server, plugin)))
        .collect();
    catalog
        .sandbox
        .journals
        .flush(|id| plugins.iter().any(|(_, plugin)| plugin.id == id))
        .await;
    let (totals, (unfinished_tasks, stored_bytes)) = (
        catalog.store.usage(tenant.id).await?,
        catalog.store.task_usage(tenant.id).await?,
    );
    let plugins = plugins.into_iter().filter_map(|(server, plugin)| {
        let usage = totals.iter().find(|usage| usage.plugin_id == plugin.id)?;
        let (calls, errors, cpu_seconds) =
            (usage.calls, usage.errors, usage.cpu_micros as f64 / 1e6);
        Some(PluginUsage {
            server: server.name.clone(),
            plugin: plugin.name.clone(),
            calls,
            errors,
            cpu_seconds,
            kv_bytes: usage.kv_bytes,
        })
    });
    Ok(Json(UsageView {
        stored_bytes,
        unfinished_tasks,
        plugins: plugins.collect(),
    }))
}

#[derive(Serialize, ToSchema)]
struct AuditView {
    time: String,
    tenant: String,
    actor: String,
    action: String,
    subject: String,
}

/// List a tenant's admin changes, newest first.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/audit", params(Paging), responses((status = OK, body = Page<AuditView>)))]
async fn list_tenant_audit(
    manager: Manager,
    Asked(paging): Asked<Paging>,
) -> Result<Json<Page<AuditView>>> {
    audit(manager.admin(), Some(manager.tenant.id), paging).await
}

/// List all admin changes, newest first. For the operator only.
#[utoipa::path(get, path = "/v1/audit", params(Paging), responses((status = OK, body = Page<AuditView>)))]
async fn list_audit(
    Operator(asker): Operator,
    Asked(paging): Asked<Paging>,
) -> Result<Json<Page<AuditView>>> {
    audit(&asker.admin, None, paging).await
}

async fn audit(
    admin: &Admin,
    tenant_id: Option<i64>,
    paging: Paging,
) -> Result<Json<Page<AuditView>>> {
    let rows = admin
        .catalog()
        .store
        .audit(
            tenant_id,
            paging.after_number(i64::MAX)?,
            paging.limit() as i64,
        )
        .await?;
    Ok(paging.of_next(rows.into_iter().map(|row| {
        (
            row.revision.to_string(),
            AuditView {
                time: format_time(row.at),
                tenant: row.tenant,
                actor: row.actor,
                action: row.action,
                subject: row.subject,
            },
        )
    })))
}
