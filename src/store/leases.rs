//! The leases under which tasks' steps run.

use std::{collections::HashMap, sync::Arc};

use sqlx::FromRow;

use super::{
    connection::{ToParam, Tx, placeholders},
    deletion::count_within,
    error::Result,
    handles::{Store, TenantStore},
    task_row::{COLUMNS, TaskRow},
    tasks,
};
use crate::clock::now_ms;

/// The most tasks of one tenant that are counted as due, and so claimed, at once.
const MAX_CLAIM: usize = 32;
/// The most bytes of one claim, unless one task is larger.
const MAX_CLAIM_BYTES: i64 = 1 << 20;
/// With more due than this, one tenant's backlog may hide the others' tasks.
const BACKLOG: usize = 64;
const UNFINISHED: &str = "due_at IS NOT NULL AND expires_at > $1";

/// A node's claim on a task's step. It holds until someone raises the task's fence.
#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct Lease {
    pub task_id: String,
    pub fence: i64,
}

#[derive(FromRow)]
pub struct ClaimedTask {
    /// Its `leased` is the value from before this claim. If that is true, an earlier attempt at the
    /// step was interrupted.
    #[sqlx(flatten)]
    pub row: TaskRow,
    pub call: String,
}

#[derive(Default)]
pub struct DueTasks {
    /// How many are due of each tenant, by its id.
    pub counts: HashMap<i64, usize>,
    /// When the next of the others is due.
    pub next_at: Option<i64>,
}

impl Store {
    pub async fn due_tasks(&self) -> Result<DueTasks> {
        self.pool
            .read(async |tx| due_tasks(tx, now_ms()).await)
            .await
    }
}

async fn due_tasks(tx: &mut Tx, now: i64) -> Result<DueTasks> {
    let sql = format!(
        "SELECT tenant_id, due_at FROM tasks WHERE {UNFINISHED} ORDER BY due_at LIMIT {BACKLOG}"
    );
    let earliest: Vec<(i64, i64)> = tx.all(&sql, &[&now]).await?;
    let mut due = DueTasks::default();
    for &(tenant_id, due_at) in &earliest {
        if due_at > now {
            due.next_at = Some(due_at);
            return Ok(due);
        }
        let count = due.counts.entry(tenant_id).or_default();
        *count = MAX_CLAIM.min(*count + 1);
    }
    if earliest.len() == BACKLOG {
        due.counts = count_by_tenant(tx, now).await?;
        let sql = "SELECT due_at FROM tasks WHERE due_at IS NOT NULL AND due_at > $1
                   ORDER BY due_at LIMIT 1";
        due.next_at = tx.column(sql, &[&now]).await?.pop();
    }
    Ok(due)
}

/// Jumps through the index from one tenant to the next, so the size of a backlog costs nothing.
async fn count_by_tenant(tx: &mut Tx, now: i64) -> Result<HashMap<i64, usize>> {
    let sql = format!(
        "WITH RECURSIVE waiting (id) AS (
           SELECT CAST(0 AS BIGINT)
           UNION ALL
           SELECT (SELECT tenant_id FROM tasks WHERE due_at IS NOT NULL AND tenant_id > waiting.id
                   ORDER BY tenant_id, due_at LIMIT 1)
           FROM waiting WHERE id IS NOT NULL
         )
         SELECT id, (SELECT count(*) FROM (
           SELECT 1 FROM tasks WHERE tenant_id = waiting.id AND {UNFINISHED} AND due_at <= $1
           ORDER BY due_at LIMIT {MAX_CLAIM}
         ) AS due)
         FROM waiting WHERE id > 0"
    );
    let counts: Vec<(i64, i64)> = tx.all(&sql, &[&now]).await?;
    let due = counts.into_iter().filter(|(_, count)| *count > 0);
    Ok(due.map(|(id, count)| (id, count as usize)).collect())
}

impl TenantStore {
    /// Leases up to `limit` of the tenant's tasks that are due.
    pub async fn claim_tasks(&self, limit: usize, lease_ms: i64) -> Result<Vec<ClaimedTask>> {
        let due = format!(
            "FROM tasks WHERE tenant_id = {} AND {UNFINISHED} AND due_at <= $1 ORDER BY due_at",
            self.tenant_id
        );
        self.pool
            .write(async move |tx| {
                let lock = tx.lock("FOR UPDATE SKIP LOCKED");
                let sql = format!("SELECT size {due} LIMIT {limit} {lock}");
                let limit = count_within(tx.column(&sql, &[&now_ms()]).await?, MAX_CLAIM_BYTES);
                let sql = format!("SELECT {COLUMNS}, checkpoint, call {due} LIMIT {limit} {lock}");
                let mut claimed: Vec<ClaimedTask> = tx.all(&sql, &[&now_ms()]).await?;
                if claimed.is_empty() {
                    return Ok(claimed);
                }
                let due_at = now_ms() + lease_ms;
                let mut params: Vec<&dyn ToParam> = vec![&due_at];
                params.extend(claimed.iter().map(|task| &task.row.id as &dyn ToParam));
                let sql = format!(
                    "UPDATE tasks SET fence = fence + 1, leased = 1, due_at = $1 WHERE id IN ({})",
                    placeholders(2..=params.len())
                );
                tx.execute(&sql, &params).await?;
                claimed.iter_mut().for_each(|task| task.row.fence += 1);
                Ok(claimed)
            })
            .await
    }

    /// Returns those that still held. There must be at least one to renew.
    pub async fn renew_leases(&self, leases: Vec<Lease>, lease_ms: i64) -> Result<Vec<Lease>> {
        self.pool
            .write(async move |tx| {
                let due_at = now_ms() + lease_ms;
                let mut params: Vec<&dyn ToParam> = vec![&due_at];
                let mut conditions = Vec::new();
                for Lease { task_id, fence } in &leases {
                    params.extend([task_id as &dyn ToParam, fence]);
                    let last = params.len();
                    conditions.push(format!("(id = ${} AND fence = ${last})", last - 1));
                }
                let sql = format!(
                    "UPDATE tasks SET due_at = $1 WHERE leased = 1 AND ({})
                     RETURNING id AS task_id, fence",
                    conditions.join(" OR ")
                );
                tx.all(&sql, &params).await
            })
            .await
    }

    /// Replaces a task's row with what its step has made of it, if the lease with this fence still
    /// holds. Returns whether it did.
    pub async fn save_step(&self, next: Arc<TaskRow>, fence: i64) -> Result<bool> {
        self.pool
            .write(async move |tx| {
                let current = tasks::lock(tx, next.server_id, &next.id).await?;
                match current.filter(|row| row.fence == fence && row.leased) {
                    Some(before) => tasks::save(tx, &before, TaskRow::clone(&next))
                        .await
                        .map(|_| true),
                    None => Ok(false),
                }
            })
            .await
    }
}

/// Fails unless the lease holds, and keeps it from being taken before the commit.
pub(super) async fn check_lease(tx: &mut Tx, lease: Option<&Lease>) -> Result<()> {
    let Some(lease) = lease else { return Ok(()) };
    let sql = format!(
        "SELECT fence FROM tasks WHERE id = $1 AND fence = $2 {}",
        tx.lock("FOR SHARE")
    );
    tx.value::<i64>(&sql, &[&lease.task_id, &lease.fence])
        .await
        .map(drop)
}
