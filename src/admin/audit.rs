//! The record of admin changes.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Result, Routes,
    authority::{Operator, TenantScope},
    input::{Filtered, Page, Paging, Time},
};
use crate::{
    changes::Difference,
    clock::format_time,
    store::{AuditRow, AuditSearch, Found},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tenant_audit))
        .routes(routes!(list_audit))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct AuditFilter {
    tenant: Option<String>,
    /// An id or a name.
    actor: Option<String>,
    /// Like `plugin.upload`, or `plugin` for all of that kind.
    action: Option<String>,
    /// The start of the subject.
    subject: Option<String>,
    /// Text in the subject, the actor or the changes.
    search: Option<String>,
    #[param(value_type = Option<String>, format = DateTime)]
    from: Option<Time>,
    #[param(value_type = Option<String>, format = DateTime)]
    to: Option<Time>,
}

impl AuditFilter {
    fn search(self, paging: &Paging) -> Result<AuditSearch> {
        Ok(AuditSearch {
            before: paging.after_number(i64::MAX)?,
            limit: paging.limit(),
            tenant: self.tenant,
            actor: self.actor,
            action: self.action,
            subject: self.subject,
            text: self.search,
            from: self.from.map(Time::ms),
            to: self.to.map(Time::ms),
        })
    }
}

#[derive(Serialize, ToSchema)]
struct AuditView {
    time: String,
    tenant: String,
    actor: String,
    /// A person's e-mail address or user name, or a key's name.
    actor_name: Option<String>,
    action: String,
    subject: String,
    /// `null` in the records of releases that kept none.
    changes: Option<Vec<Difference>>,
}

/// List a tenant's admin changes, newest first.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/audit", params(Paging, AuditFilter), responses((status = OK, body = Page<AuditView>)))]
async fn list_tenant_audit(
    scope: TenantScope,
    Filtered(paging, filter): Filtered<AuditFilter>,
) -> Result<Json<Page<AuditView>>> {
    let found = scope.store().audit(filter.search(&paging)?).await?;
    Ok(page(&paging, found))
}

/// List all admin changes, newest first. For the operator only.
#[utoipa::path(get, path = "/v1/audit", params(Paging, AuditFilter), responses((status = OK, body = Page<AuditView>)))]
async fn list_audit(
    Operator(administrator): Operator,
    Filtered(paging, filter): Filtered<AuditFilter>,
) -> Result<Json<Page<AuditView>>> {
    let store = &administrator.admin.store;
    let found = store.audit(filter.search(&paging)?).await?;
    Ok(page(&paging, found))
}

fn page(paging: &Paging, found: Found<AuditRow, i64>) -> Json<Page<AuditView>> {
    paging.of_found(found, |row| {
        let changes = row.record.changes;
        let view = AuditView {
            time: format_time(row.at),
            tenant: row.tenant,
            actor: row.record.actor,
            actor_name: row.record.actor_name,
            action: row.record.action,
            subject: row.record.subject,
            changes: changes.and_then(|text| serde_json::from_str(&text).ok()),
        };
        (row.revision.to_string(), view)
    })
}
