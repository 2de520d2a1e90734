//! What concerns the whole daemon: its status, its live figures and the blocked digests.

use std::collections::BTreeMap;

use axum::{Json, extract::Path};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes,
    authority::{Administrator, Operator},
    etag::Tagged,
    input::{Filtered, JsonBody, Page, Paging, Search},
};
use crate::{access::Role, changes::State, telemetry::QueueStatus};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_status))
        .routes(routes!(list_blocks))
        .routes(routes!(get_block, put_block, delete_block))
}

#[derive(Serialize, ToSchema)]
struct Status {
    version: &'static str,
    /// The name of the node that answers.
    node: String,
    /// The id of whoever is asking.
    actor: String,
    /// A person's e-mail address or user name, or a key's name.
    actor_name: Option<String>,
    roles: Vec<RoleView>,
    /// The first tenant of those roles. `null` for whoever has one in the whole daemon.
    tenant: Option<String>,
    store_is_up: bool,
    /// This node's answers since it started, by outcome: all tenants' for the operator.
    requests: BTreeMap<&'static str, u64>,
    /// This node's queues for the operator, and the tenant's own for its administrator.
    queues: Vec<QueueView>,
}

#[derive(PartialEq, Serialize, ToSchema)]
struct RoleView {
    /// `null` for the whole daemon.
    tenant: Option<String>,
    role: Role,
    /// The servers that a deployer is confined to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    servers: Vec<String>,
}

fn roles_of(
    Administrator {
        admin, identity, ..
    }: &Administrator,
) -> Vec<RoleView> {
    let mut roles = Vec::from_iter(identity.node_role.map(|role| RoleView {
        tenant: None,
        role,
        servers: Vec::new(),
    }));
    let Some(member) = &identity.member else {
        return roles;
    };
    for tenant in admin.own_tenants(identity) {
        roles.extend(tenant.roles_of(member).into_iter().map(|held| RoleView {
            tenant: Some(tenant.name.clone()),
            role: held.role,
            servers: held.servers.to_vec(),
        }));
    }
    roles.dedup();
    roles
}

#[derive(Serialize, ToSchema)]
struct QueueView {
    name: String,
    depth: i64,
    capacity: i64,
}

/// Show who is asking, and this node's live figures.
#[utoipa::path(get, path = "/v1/status", responses((status = OK, body = Status)))]
async fn get_status(administrator: Administrator) -> Json<Status> {
    let admin = &administrator.admin;
    let tenant = administrator.identity.home.as_ref();
    let actor = administrator.identity.actor();
    let queues = match tenant {
        Some(tenant) => vec![QueueStatus {
            name: "admission".into(),
            depth: tenant.handle.usage().calls_queued as i64,
            capacity: tenant.limits.queued_calls as i64,
        }],
        None => admin.metrics.queues(),
    };
    let view = |QueueStatus {
                    name,
                    depth,
                    capacity,
                }| QueueView {
        name,
        depth,
        capacity,
    };
    let tenant = tenant.map(|tenant| tenant.name.clone());
    Json(Status {
        version: env!("CARGO_PKG_VERSION"),
        node: admin.accounting.node_name.clone(),
        actor: actor.name.unwrap_or_default(),
        actor_name: actor.known_as,
        roles: roles_of(&administrator),
        store_is_up: admin.store.is_up(),
        requests: admin.request_meters.totals(tenant.as_deref()),
        queues: queues.into_iter().map(view).collect(),
        tenant,
    })
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct NewBlock {
    /// Shown to whoever uploads or calls the component.
    reason: String,
}

#[derive(Serialize, ToSchema)]
struct BlockView {
    digest: String,
    reason: String,
    /// For `If-Match`.
    etag: String,
}

fn block_view(digest: &str, reason: &str) -> BlockView {
    BlockView {
        digest: digest.to_owned(),
        reason: reason.to_owned(),
        etag: State::of_block(reason).etag(),
    }
}

/// List the blocked digests. For the operator only.
#[utoipa::path(get, path = "/v1/blocked-digests", params(Paging, Search), responses((status = OK, body = Page<BlockView>)))]
async fn list_blocks(
    Operator(administrator): Operator,
    Filtered(paging, search): Filtered<Search>,
) -> Json<Page<BlockView>> {
    let blocked = administrator.admin.catalog.blocked_digests();
    let found = blocked.iter().filter(|(digest, _)| search.finds(digest));
    paging.of_all(found, |digest, reason| block_view(digest, reason))
}

/// Show a block. For the operator only.
#[utoipa::path(get, path = "/v1/blocked-digests/{digest}", responses((status = OK, body = BlockView)))]
async fn get_block(
    Operator(administrator): Operator,
    Path(digest): Path<String>,
) -> Result<Tagged<BlockView>> {
    let reason = administrator
        .admin
        .catalog
        .blocked_digests()
        .get(&digest)
        .cloned()
        .ok_or_else(|| ApiError::not_found("such block"))?;
    let view = block_view(&digest, &reason);
    Ok(Tagged(view.etag.clone(), view))
}

/// Refuse a component's uploads and calls in every tenant. For the operator only.
#[utoipa::path(put, path = "/v1/blocked-digests/{digest}", request_body = NewBlock, responses((status = OK, body = BlockView)))]
async fn put_block(
    Operator(administrator): Operator,
    Path(digest): Path<String>,
    JsonBody(NewBlock { reason }): JsonBody<NewBlock>,
) -> Result<Tagged<BlockView>> {
    administrator.editor().block(&digest, &reason).await?;
    let view = block_view(&digest, &reason);
    Ok(Tagged(view.etag.clone(), view))
}

/// Lift a block. For the operator only.
#[utoipa::path(delete, path = "/v1/blocked-digests/{digest}", responses((status = NO_CONTENT)))]
async fn delete_block(
    Operator(administrator): Operator,
    Path(digest): Path<String>,
) -> Result<StatusCode> {
    administrator.editor().unblock(&digest).await?;
    Ok(StatusCode::NO_CONTENT)
}
