//! The connections of a tenant's users to its plugins' providers.

use axum::Json;
use http::StatusCode;
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes,
    authority::TenantScope,
    input::{Filtered, Page, Paging, Search},
};
use crate::{
    delegation::ConnectionView,
    store::{ConnectionRow, ConnectionSelection},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_connections))
        .routes(routes!(revoke_connection))
}

/// List the accounts that a tenant's users have connected.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/connections", params(Paging, Search), responses((status = OK, body = Page<ConnectionView>)))]
async fn list_connections(
    scope: TenantScope,
    Filtered(paging, search): Filtered<Search>,
) -> Result<Json<Page<ConnectionView>>> {
    let mut matching_plugins = Vec::new();
    for server in scope
        .tenant
        .servers
        .values()
        .filter(|_| search.search.is_some())
    {
        let plugins = server.plugins.values();
        let found =
            plugins.filter(|plugin| search.finds(&server.name) || search.finds(&plugin.name));
        matching_plugins.extend(found.map(|plugin| plugin.id));
    }
    let page = ConnectionSelection::Page {
        search: search.search,
        matching_plugins,
        after: paging.after(),
        limit: paging.limit() as i64,
    };
    let rows = scope.store().user_connections(page).await?;
    let views = ConnectionView::of_rows(&scope.tenant, rows).into_iter();
    Ok(paging.of_next(views.map(|view| (view.id.clone(), view))))
}

/// Revoke a connection: at once on this node, and within a second on the others.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/connections/{connection}", responses((status = NO_CONTENT)))]
async fn revoke_connection(scope: TenantScope) -> Result<StatusCode> {
    let actor = scope.actor();
    let audit = move |row: &ConnectionRow| {
        let subject = format!("{} of {}", row.name, row.principal);
        actor.audit_record("connection.revoke", &subject)
    };
    let id = scope.part("connection");
    let delegation = &scope.admin().delegation;
    if !delegation
        .revoke(&scope.tenant, scope.store(), id, audit)
        .await?
    {
        return Err(ApiError::not_found("such connection"));
    }
    Ok(StatusCode::NO_CONTENT)
}
