//! Task rows, and the leases under which their steps run.

use super::{
    Hint, Result, Store, StoreError, Topic, Tx,
    connection::Row,
    edits::{self, stored_bytes},
    feed, id_list,
};
use crate::{protocol::TaskStatus, telemetry::now_ms};

/// Counted for each task, so that small ones are not free.
const ROW_BYTES: i64 = 1024;

/// A runner's claim on a task's step. It holds until someone raises the task's fence.
#[derive(Clone, Debug)]
pub struct Lease {
    pub task_id: String,
    pub fence: i64,
}

#[derive(Clone, Debug)]
pub struct TaskRow {
    pub id: String,
    pub tenant_id: i64,
    pub server_id: i64,
    pub plugin_id: i64,
    pub plugin_version: i64,
    pub owner: String,
    pub session: Option<String>,
    pub tool: String,
    pub status: TaskStatus,
    pub is_error: bool,
    pub message: Option<String>,
    pub due_at: Option<i64>,
    pub leased: bool,
    pub fence: i64,
    /// The number of its latest change in the server's feed.
    pub change: i64,
    pub created_at: i64,
    pub updated_at: i64,
    pub expires_at: i64,
    pub checkpoint: String,
    /// Read only by `Store::task`.
    pub outcome: Option<String>,
}

pub(super) const COLUMNS: &str =
    "id, tenant_id, server_id, plugin_id, plugin_version, owner, session, tool, status, is_error, message,
    due_at, leased, fence, change, created_at, updated_at, expires_at, checkpoint";
const AFTER_COLUMNS: usize = 19;

fn read(row: &Row) -> Result<TaskRow> {
    let status: String = row.get(8)?;
    Ok(TaskRow {
        id: row.get(0)?,
        tenant_id: row.get(1)?,
        server_id: row.get(2)?,
        plugin_id: row.get(3)?,
        plugin_version: row.get(4)?,
        owner: row.get(5)?,
        session: row.get(6)?,
        tool: row.get(7)?,
        status: TaskStatus::parse(&status)
            .ok_or_else(|| StoreError::Failed(format!("a task has the status {status}")))?,
        is_error: row.get::<i64>(9)? != 0,
        message: row.get(10)?,
        due_at: row.get(11)?,
        leased: row.get::<i64>(12)? != 0,
        fence: row.get(13)?,
        change: row.get(14)?,
        created_at: row.get(15)?,
        updated_at: row.get(16)?,
        expires_at: row.get(17)?,
        checkpoint: row.get(18)?,
        outcome: None,
    })
}

/// Which of a server's tasks to list.
pub enum TaskSelection {
    /// By id, after this one.
    All {
        after: String,
    },
    Owned {
        owner: String,
        after: String,
    },
    /// By change number, after this one.
    Changed {
        session: String,
        after: i64,
    },
}

impl TaskRow {
    pub fn stored_size(&self, call: &str) -> i64 {
        ROW_BYTES + (call.len() + self.checkpoint.len()) as i64
    }
}

impl Store {
    pub async fn task(&self, server_id: i64, id: String) -> Result<Option<TaskRow>> {
        let sql = format!(
            "SELECT {COLUMNS}, outcome FROM tasks WHERE id = $1 AND server_id = $2 AND expires_at > $3"
        );
        let read = |row: &Row| {
            Ok(TaskRow {
                outcome: row.get(AFTER_COLUMNS)?,
                ..read(row)?
            })
        };
        self.read(async move |tx| tx.optional(&sql, &[&id, &server_id, &now_ms()], read).await)
            .await
    }

    /// Without their checkpoints, which can be large.
    pub async fn tasks(
        &self,
        server_id: i64,
        selection: TaskSelection,
        limit: i64,
    ) -> Result<Vec<TaskRow>> {
        let columns = COLUMNS.replace("checkpoint", "'{}'");
        let sql = move |rest| {
            format!(
                "SELECT {columns} FROM tasks WHERE server_id = $1 AND expires_at > $2 AND {rest} LIMIT {limit}"
            )
        };
        self.read(async move |tx| match selection {
            TaskSelection::All { after } => {
                tx.all(
                    &sql("id > $3 ORDER BY id"),
                    &[&server_id, &now_ms(), &after],
                    read,
                )
                .await
            }
            TaskSelection::Owned { owner, after } => {
                tx.all(
                    &sql("owner = $3 AND id > $4 ORDER BY id"),
                    &[&server_id, &now_ms(), &owner, &after],
                    read,
                )
                .await
            }
            TaskSelection::Changed { session, after } => {
                tx.all(
                    &sql("session = $3 AND change > $4 ORDER BY change"),
                    &[&server_id, &now_ms(), &session, &after],
                    read,
                )
                .await
            }
        })
        .await
    }

    /// Lets `edit` change a task under its lock, and announces what clients can see of the change.
    /// `edit` returns whether to save. `audit` is recorded with a saved change.
    pub async fn edit_task(
        &self,
        server_id: i64,
        id: String,
        audit: Option<[String; 3]>,
        edit: impl FnOnce(&mut TaskRow) -> bool + Send + 'static,
    ) -> Result<Option<(TaskRow, bool)>> {
        self.write(async move |tx| {
            let sql = format!(
                "SELECT {COLUMNS} FROM tasks WHERE id = $1 AND server_id = $2 AND expires_at > $3 {}",
                tx.lock("FOR UPDATE")
            );
            let Some(before) = tx.optional(&sql, &[&id, &server_id, &now_ms()], read).await? else { return Ok(None) };
            let mut task = before.clone();
            let saved = edit(&mut task);
            if saved {
                if let Some(audit) = &audit {
                    edits::record(tx, task.tenant_id, audit).await?;
                }
                save(tx, &before, &mut task).await?;
            }
            Ok(Some((task, saved)))
        })
        .await
    }

    /// When the next task of any tenant but these is due.
    pub async fn next_task_due(&self, skipped_tenants: Vec<i64>) -> Result<Option<i64>> {
        let sql = format!(
            "SELECT due_at FROM tasks WHERE {} ORDER BY due_at LIMIT 1",
            claimable(skipped_tenants)
        );
        self.read(async move |tx| tx.optional(&sql, &[&now_ms()], |row| row.get(0)).await)
            .await
    }

    /// Leases up to `limit` due tasks. Each comes with its call, and with `leased` still showing
    /// whether an earlier lease ran out.
    pub async fn claim_tasks(
        &self,
        skipped_tenants: Vec<i64>,
        limit: usize,
        lease_ms: i64,
    ) -> Result<Vec<(TaskRow, String)>> {
        self.write(async move |tx| {
            let (claimable, lock) = (claimable(skipped_tenants), tx.lock("FOR UPDATE SKIP LOCKED"));
            let sql = format!("SELECT {COLUMNS}, call FROM tasks WHERE {claimable} AND due_at <= $1 ORDER BY due_at LIMIT {limit} {lock}");
            let mut claimed = tx.all(&sql, &[&now_ms()], |row| Ok((read(row)?, row.get(AFTER_COLUMNS)?))).await?;
            for (task, _) in &mut claimed {
                task.fence += 1;
                let sql = "UPDATE tasks SET fence = $2, leased = 1, due_at = $3 WHERE id = $1";
                tx.execute(sql, &[&task.id, &task.fence, &(now_ms() + lease_ms)]).await?;
            }
            Ok(claimed)
        })
        .await
    }

    /// Returns whether the lease still held.
    pub async fn renew_lease(&self, lease: Lease, lease_ms: i64) -> Result<bool> {
        let sql = "UPDATE tasks SET due_at = $3 WHERE id = $1 AND fence = $2 AND leased = 1";
        self.write(async move |tx| {
            Ok(tx
                .execute(sql, &[&lease.task_id, &lease.fence, &(now_ms() + lease_ms)])
                .await?
                == 1)
        })
        .await
    }

    /// A tenant's unfinished tasks, and all the bytes that it stores.
    pub async fn task_usage(&self, tenant_id: i64) -> Result<(i64, i64)> {
        self.read(async move |tx| {
            let (unfinished, bytes) = usage(tx, tenant_id).await?;
            Ok((unfinished, bytes + stored_bytes(tx, tenant_id).await?))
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

async fn save(tx: &mut Tx, before: &TaskRow, task: &mut TaskRow) -> Result<()> {
    let asks_less =
        task.status == TaskStatus::InputRequired && task.checkpoint != before.checkpoint;
    if task.status != before.status || task.message != before.message || asks_less {
        let mut topics = vec![Topic::Task(task.id.clone())];
        topics.extend(task.session.clone().map(Topic::Session));
        task.change = feed::announce(tx, task.server_id, &topics).await?;
        task.updated_at = now_ms().max(task.updated_at);
    }
    let growth = (task.checkpoint.len() + task.outcome.as_ref().map_or(0, String::len)) as i64
        - before.checkpoint.len() as i64;
    let sql =
        "UPDATE tasks SET status = $2, is_error = $3, message = $4, due_at = $5, leased = $6, fence = $7, change = $8,
               updated_at = $9, checkpoint = $10, outcome = $11, size = size + $12 WHERE id = $1";
    let TaskRow {
        id,
        is_error,
        message,
        due_at,
        leased,
        fence,
        change,
        updated_at,
        checkpoint,
        outcome,
        ..
    } = &*task;
    tx.hints.extend(due_at.map(Hint::TaskDue));
    let status = task.status.as_str();
    tx.execute(
        sql,
        &[
            id, &status, is_error, message, due_at, leased, fence, change, updated_at, checkpoint,
            outcome, &growth,
        ],
    )
    .await
    .map(drop)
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

/// A tenant's unfinished tasks, and the bytes of all its tasks.
pub(super) async fn usage(tx: &mut Tx, tenant_id: i64) -> Result<(i64, i64)> {
    let sql = "SELECT count(CASE WHEN status IN ('working', 'input_required') THEN 1 END), CAST(coalesce(sum(size), 0) AS BIGINT)
               FROM tasks WHERE tenant_id = $1 AND expires_at > $2";
    Ok(tx
        .optional(sql, &[&tenant_id, &now_ms()], Row::pair)
        .await?
        .unwrap_or_default())
}
