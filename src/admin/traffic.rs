//! The last half hour of the whole cluster, whichever node answers.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Result, Routes,
    authority::{Operator, TenantScope},
};
use crate::{
    clock::{MINUTE_MS, format_time},
    store::{Counts, MinuteRow, NodeRow, RankedTenant},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_tenant_traffic))
        .routes(routes!(get_traffic))
}

#[derive(Serialize, ToSchema)]
struct TrafficCounts {
    calls: i64,
    errors: i64,
    refused: i64,
}

impl From<Counts> for TrafficCounts {
    fn from(
        Counts {
            calls,
            errors,
            refused,
            ..
        }: Counts,
    ) -> Self {
        Self {
            calls,
            errors,
            refused,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct MinuteView {
    time: String,
    #[serde(flatten)]
    counts: TrafficCounts,
}

#[derive(Serialize, ToSchema)]
struct TrafficView {
    /// The oldest is first, and the last is still filling.
    minutes: Vec<MinuteView>,
}

impl TrafficView {
    fn of(rows: Vec<MinuteRow>) -> Self {
        let view = |row: MinuteRow| MinuteView {
            time: format_time(row.minute * MINUTE_MS),
            counts: row.counts.into(),
        };
        Self {
            minutes: rows.into_iter().map(view).collect(),
        }
    }
}

/// Show a tenant's calls in each of the last 30 minutes, on all nodes.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/traffic", responses((status = OK, body = TrafficView)))]
async fn get_tenant_traffic(scope: TenantScope) -> Result<Json<TrafficView>> {
    Ok(Json(TrafficView::of(scope.store().traffic().await?)))
}

#[derive(Serialize, ToSchema)]
struct ClusterView {
    #[serde(flatten)]
    traffic: TrafficView,
    /// Those that have been seen in the last 20 seconds.
    nodes: Vec<NodeView>,
    /// This and the next are of the last five minutes.
    busiest: Vec<RankedView>,
    most_refused: Vec<RankedView>,
}

#[derive(Serialize, ToSchema)]
struct NodeView {
    name: String,
    version: String,
    started_at: String,
    seen_at: String,
}

#[derive(Serialize, ToSchema)]
struct RankedView {
    tenant: String,
    #[serde(flatten)]
    counts: TrafficCounts,
}

/// Show the cluster's traffic, its nodes, and its busiest and most refused tenants. For the operator only.
#[utoipa::path(get, path = "/v1/traffic", responses((status = OK, body = ClusterView)))]
async fn get_traffic(Operator(administrator): Operator) -> Result<Json<ClusterView>> {
    let cluster = administrator.admin.store.traffic().await?;
    let node = |row: NodeRow| NodeView {
        name: row.name,
        version: row.version,
        started_at: format_time(row.started_at),
        seen_at: format_time(row.seen_at),
    };
    let ranked = |row: RankedTenant| RankedView {
        tenant: row.tenant,
        counts: row.counts.into(),
    };
    Ok(Json(ClusterView {
        traffic: TrafficView::of(cluster.minutes),
        nodes: cluster.nodes.into_iter().map(node).collect(),
        busiest: cluster.busiest.into_iter().map(ranked).collect(),
        most_refused: cluster.most_refused.into_iter().map(ranked).collect(),
    }))
}
