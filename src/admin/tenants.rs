//! Tenants.

use axum::{Json, extract::Path};
use http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes,
    authority::{Administrator, Operator, TenantScope},
    etag::Tagged,
    input::{Deletion, Filtered, JsonBody, Page, Paging, QueryParams, Search, created_or_ok},
};
use crate::{
    catalog::{Policy, Tenant, TenantSettings},
    changes::State,
    clock::format_time,
    tenancy::Limits,
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_tenants)).routes(routes!(
        get_tenant,
        put_tenant,
        delete_tenant
    ))
}

#[derive(Serialize, ToSchema)]
struct TenantView {
    name: String,
    created_at: String,
    /// For `If-Match`.
    etag: String,
    #[serde(flatten)]
    settings: TenantSettings,
    /// With the daemon's defaults filled in.
    effective_limits: Limits,
    /// With the default policy filled in.
    effective_policy: Policy,
}

fn view(tenant: &Tenant) -> TenantView {
    TenantView {
        name: tenant.name.clone(),
        created_at: format_time(tenant.created_at),
        etag: State::of_tenant(tenant.created_at, &tenant.settings).etag(),
        settings: tenant.settings.clone(),
        effective_limits: tenant.limits.clone(),
        effective_policy: Policy::clone(&tenant.policy),
    }
}

/// List tenants. Whoever has no role in the whole daemon sees only their own.
#[utoipa::path(get, path = "/v1/tenants", params(Paging, Search), responses((status = OK, body = Page<TenantView>)))]
async fn list_tenants(
    administrator: Administrator,
    Filtered(paging, search): Filtered<Search>,
) -> Json<Page<TenantView>> {
    let Administrator {
        admin, identity, ..
    } = administrator;
    let tenants = match identity.node_role {
        Some(_) => {
            let is_found = |name: &str| search.finds(name);
            let catalog = &admin.catalog;
            catalog.tenants_after(&paging.after(), paging.limit(), is_found)
        }
        None => admin.own_tenants(&identity),
    };
    let found = tenants.iter().filter(|tenant| search.finds(&tenant.name));
    paging.of_all(found.map(|tenant| (&tenant.name, tenant)), |_, tenant| {
        view(tenant)
    })
}

/// Show a tenant.
#[utoipa::path(get, path = "/v1/tenants/{tenant}", responses((status = OK, body = TenantView)))]
async fn get_tenant(scope: TenantScope) -> Tagged<TenantView> {
    let view = view(&scope.tenant);
    Tagged(view.etag.clone(), view)
}

/// Create a tenant, or replace its settings. For the operator only.
#[utoipa::path(put, path = "/v1/tenants/{tenant}", request_body = TenantSettings, responses((status = OK, body = TenantView), (status = CREATED, body = TenantView)))]
async fn put_tenant(
    Operator(administrator): Operator,
    Path(name): Path<String>,
    JsonBody(settings): JsonBody<TenantSettings>,
) -> Result<(StatusCode, Tagged<TenantView>)> {
    let known: Vec<_> = administrator.admin.issuers.for_admins().collect();
    let is_known = |url: &String| known.iter().any(|issuer| issuer.config.url == *url);
    // One that has left the access file must not keep the tenant from being changed or suspended.
    let before = administrator.admin.catalog.tenant(&name);
    let is_kept = |binding| {
        before
            .iter()
            .any(|tenant| tenant.settings.roles.contains(binding))
    };
    let mut bindings = settings.roles.iter();
    if let Some(binding) = bindings.find(|one| !is_known(&one.issuer) && !is_kept(one)) {
        return Err(ApiError::invalid(format!(
            "roles: {:?} is not an issuer that --access-file trusts for admins",
            binding.issuer
        )));
    }
    let editor = administrator.editor();
    let put = editor.put_tenant(&name, &settings).await?;
    let view = TenantView {
        name,
        created_at: format_time(put.at),
        etag: State::of_tenant(put.at, &settings).etag(),
        effective_limits: editor.builder.config.default_limits.with(&settings.limits),
        effective_policy: Policy::clone(
            &settings.policy.over(editor.builder.default_policy.get()?),
        ),
        settings,
    };
    Ok((created_or_ok(put.is_new), Tagged(view.etag.clone(), view)))
}

/// Delete a tenant and all that it holds. For the operator only.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}", params(Deletion), responses((status = NO_CONTENT)))]
async fn delete_tenant(
    Operator(administrator): Operator,
    Path(name): Path<String>,
    QueryParams(deletion): QueryParams<Deletion>,
) -> Result<StatusCode> {
    administrator
        .editor()
        .delete_tenant(&name, deletion.if_empty)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
