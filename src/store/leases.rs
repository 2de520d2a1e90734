//! The leases under which tasks' steps run.

use sqlx::FromRow;

use super::{
    connection::{Tx, id_list},
    error::Result,
    handles::Store,
    task_row::{COLUMNS, TaskRow},
    tasks,
};
use crate::clock::now_ms;

/// A node's claim on a task's step. It holds until someone raises the task's fence.
#[derive(Clone, Debug)]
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

impl Store {
    /// When the next task of any tenant but these is due.
    pub async fn next_task_due(&self, skipped_tenants: Vec<i64>) -> Result<Option<i64>> {
        let claimable = claimable(skipped_tenants);
        let sql = format!("SELECT due_at FROM tasks WHERE {claimable} ORDER BY due_at LIMIT 1");
        self.pool
            .read(async move |tx| Ok(tx.column(&sql, &[&now_ms()]).await?.pop()))
            .await
    }

    /// Leases up to `limit` tasks that are due.
    pub async fn claim_tasks(
        &self,
        skipped_tenants: Vec<i64>,
        limit: usize,
        lease_ms: i64,
    ) -> Result<Vec<ClaimedTask>> {
        let claimable = claimable(skipped_tenants);
        self.pool
            .write(async move |tx| {
                let lock = tx.lock("FOR UPDATE SKIP LOCKED");
                let sql = format!(
                    "SELECT {COLUMNS}, checkpoint, call FROM tasks
                     WHERE {claimable} AND due_at <= $1 ORDER BY due_at LIMIT {limit} {lock}"
                );
                let mut claimed: Vec<ClaimedTask> = tx.all(&sql, &[&now_ms()]).await?;
                for ClaimedTask { row, .. } in &mut claimed {
                    row.fence += 1;
                    let sql = "UPDATE tasks SET fence = $2, leased = 1, due_at = $3 WHERE id = $1";
                    tx.execute(sql, &[&row.id, &row.fence, &(now_ms() + lease_ms)])
                        .await?;
                }
                Ok(claimed)
            })
            .await
    }

    /// Returns whether the lease still held.
    pub async fn renew_lease(&self, lease: Lease, lease_ms: i64) -> Result<bool> {
        let sql = "UPDATE tasks SET due_at = $3 WHERE id = $1 AND fence = $2 AND leased = 1";
        self.pool
            .write(async move |tx| {
                Ok(tx
                    .execute(sql, &[&lease.task_id, &lease.fence, &(now_ms() + lease_ms)])
                    .await?
                    == 1)
            })
            .await
    }

    /// Replaces a task's row with what its step has made of it, if the lease with this fence still
    /// holds. Returns whether it did.
    pub async fn save_step(&self, next: TaskRow, fence: i64) -> Result<bool> {
        self.pool
            .write(async move |tx| {
                let current = tasks::lock(tx, next.server_id, &next.id).await?;
                match current.filter(|row| row.fence == fence && row.leased) {
                    Some(before) => tasks::save(tx, &before, next).await.map(|_| true),
                    None => Ok(false),
                }
            })
            .await
    }
}

fn claimable(skipped_tenants: Vec<i64>) -> String {
    // No tenant has the id 0, and the list must not be empty.
    format!(
        "due_at IS NOT NULL AND expires_at > $1 AND tenant_id NOT IN ({})",
        id_list(skipped_tenants.into_iter().chain([0]))
    )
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
