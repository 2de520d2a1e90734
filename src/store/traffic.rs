//! The recent traffic of the whole cluster, and its nodes.

use sqlx::FromRow;

use super::{
    connection::{Tx, id_list},
    error::Result,
    handles::{Store, TenantStore},
    usage_batches::{ALL_TENANTS, Counts, NodeRow, TRAFFIC_COUNTS},
    usage_reports::sums_of,
};
use crate::clock::{MINUTE_MS, now_ms};

pub const TRAFFIC_MINUTES: i64 = 30;
const RANKED_MINUTES: i64 = 5;
const RANKED_TENANTS: usize = 10;
/// A node writes its row every five seconds.
const SILENT_NODE_MS: i64 = 20_000;

#[derive(FromRow)]
pub struct MinuteRow {
    pub minute: i64,
    #[sqlx(flatten)]
    pub counts: Counts,
}

#[derive(FromRow)]
pub struct RankedTenant {
    pub tenant: String,
    #[sqlx(flatten)]
    pub counts: Counts,
}

pub struct ClusterTraffic {
    pub minutes: Vec<MinuteRow>,
    pub nodes: Vec<NodeRow>,
    pub busiest: Vec<RankedTenant>,
    pub most_refused: Vec<RankedTenant>,
}

impl Store {
    pub async fn traffic(&self) -> Result<ClusterTraffic> {
        let nodes = "SELECT id, name, version, started_at, seen_at FROM nodes
                     WHERE seen_at > $1 AND is_leaving = 0 ORDER BY name, started_at";
        let reading = self.reports.read(async move |tx| {
            Ok(ClusterTraffic {
                minutes: minutes(tx, ALL_TENANTS).await?,
                nodes: tx.all(nodes, &[&(now_ms() - SILENT_NODE_MS)]).await?,
                busiest: rank(tx, "calls").await?,
                most_refused: rank(tx, "refused").await?,
            })
        });
        reading.await
    }
}

impl TenantStore {
    pub async fn traffic(&self) -> Result<Vec<MinuteRow>> {
        let tenant_id = self.tenant_id;
        self.pool
            .read(async move |tx| minutes(tx, tenant_id).await)
            .await
    }
}

/// One row for each minute up to the current one, also for those without traffic.
async fn minutes(tx: &mut Tx, tenant_id: i64) -> Result<Vec<MinuteRow>> {
    let current = now_ms() / MINUTE_MS;
    let all = current - TRAFFIC_MINUTES + 1..=current;
    let sql = format!(
        "SELECT minute, {TRAFFIC_COUNTS} FROM tenant_minutes
         WHERE minute IN ({}) AND tenant_id = $1",
        id_list(all.clone())
    );
    let stored: Vec<MinuteRow> = tx.all(&sql, &[&tenant_id]).await?;
    let row = |minute| {
        let found = stored.iter().find(|row| row.minute == minute);
        let counts = found.map(|row| row.counts).unwrap_or_default();
        MinuteRow { minute, counts }
    };
    Ok(all.map(row).collect())
}

async fn rank(tx: &mut Tx, column: &str) -> Result<Vec<RankedTenant>> {
    let sql = format!(
        "SELECT tenant, {} FROM tenant_minutes WHERE minute > $1 AND tenant_id <> {ALL_TENANTS}
         GROUP BY tenant HAVING sum(tenant_minutes.{column}) > 0
         ORDER BY sum(tenant_minutes.{column}) DESC, tenant LIMIT {RANKED_TENANTS}",
        sums_of(TRAFFIC_COUNTS)
    );
    tx.all(&sql, &[&(now_ms() / MINUTE_MS - RANKED_MINUTES)])
        .await
}
