//! Creates, reads and changes a tenant's tasks.

use super::{
    audit::{self, AuditRecord},
    conditions::Conditions,
    connection::Tx,
    error::Result,
    handles::TenantStore,
    hints::Hint,
    task_inserts::NewRow,
    task_row::{COLUMNS, TaskRow},
    topics::{self, Topic},
};
use crate::{clock::now_ms, protocol::TaskStatus};

const BY_ID: &str = "id = $1 AND server_id = $2 AND expires_at > $3";

/// Which of a server's tasks to list.
pub enum TaskSelection {
    /// By id, from the one after `after` on, or with `newest_first` from the one before it.
    Matching {
        after: Option<String>,
        newest_first: bool,
        status: Option<TaskStatus>,
        /// Text in its id, tool or owner.
        search: Option<String>,
    },
    /// By id, after this one.
    Owned { owner: String, after: String },
    /// By change number, after this one.
    Changed { session: String, after: i64 },
}

pub struct EditedTask {
    pub row: TaskRow,
    pub was_saved: bool,
}

impl TenantStore {
    /// Stores a task that is `working`, with nothing of it run yet.
    pub async fn create_task(&self, task: TaskRow, call: String) -> Result<()> {
        let server_id = task.server_id;
        let (_, inserted) = self
            .batches
            .join(&self.pool, server_id, NewRow::new(task, call));
        inserted.await
    }

    pub async fn task(&self, server_id: i64, id: String) -> Result<Option<TaskRow>> {
        let sql = format!("SELECT {COLUMNS}, checkpoint, outcome FROM tasks WHERE {BY_ID}");
        self.pool
            .read(async move |tx| tx.optional(&sql, &[&id, &server_id, &now_ms()]).await)
            .await
    }

    /// Lists tasks without their checkpoints, which can be large.
    pub async fn tasks(
        &self,
        server_id: i64,
        selection: TaskSelection,
        limit: i64,
    ) -> Result<Vec<TaskRow>> {
        let mut conditions = Conditions::default();
        conditions.add("server_id = ?", server_id);
        conditions.add("expires_at > ?", now_ms());
        let order = match selection {
            TaskSelection::Matching {
                after,
                newest_first,
                status,
                search,
            } => {
                let (follows, order) = if newest_first {
                    ("id < ?", "id DESC")
                } else {
                    ("id > ?", "id")
                };
                conditions.add_if_given(follows, after);
                conditions.add_if_given("status = ?", status.map(TaskStatus::as_str));
                conditions.add_search(&["id", "tool", "owner"], search);
                order
            }
            TaskSelection::Owned { owner, after } => {
                conditions.add("owner = ?", owner);
                conditions.add("id > ?", after);
                "id"
            }
            TaskSelection::Changed { session, after } => {
                conditions.add("session = ?", session);
                conditions.add("change > ?", after);
                "change"
            }
        };
        let sql = format!(
            "SELECT {COLUMNS}, '{{}}' AS checkpoint FROM tasks WHERE {} ORDER BY {order} LIMIT {limit}",
            conditions.sql()
        );
        self.pool
            .read(async move |tx| tx.all(&sql, &conditions.params()).await)
            .await
    }

    /// Lets `edit` change a task under its lock. `edit` returns whether to save the change, and
    /// `audit` is recorded only if it does. The answer is `None` if there is no such task.
    pub async fn edit_task(
        &self,
        server_id: i64,
        id: String,
        audit: Option<AuditRecord>,
        edit: impl FnOnce(&mut TaskRow) -> bool + Send + 'static,
    ) -> Result<Option<EditedTask>> {
        self.pool
            .write(async move |tx| {
                let Some(before) = lock(tx, server_id, &id).await? else {
                    return Ok(None);
                };
                let mut row = before.clone();
                let was_saved = edit(&mut row);
                if was_saved {
                    if let Some(record) = &audit {
                        audit::insert_apart(tx, row.tenant_id, record).await?;
                    }
                    row = save(tx, &before, row).await?;
                }
                Ok(Some(EditedTask { row, was_saved }))
            })
            .await
    }
}

/// Reads a task, and keeps others from changing it before the commit.
pub(super) async fn lock(tx: &mut Tx, server_id: i64, id: &str) -> Result<Option<TaskRow>> {
    let lock = tx.lock("FOR UPDATE");
    let sql = format!("SELECT {COLUMNS}, checkpoint FROM tasks WHERE {BY_ID} {lock}");
    tx.optional(&sql, &[&id, &server_id, &now_ms()]).await
}

/// Writes a task, announces what clients can see of the change, and returns the row as stored.
pub(super) async fn save(tx: &mut Tx, before: &TaskRow, mut task: TaskRow) -> Result<TaskRow> {
    let asks_less =
        task.status == TaskStatus::InputRequired && task.checkpoint != before.checkpoint;
    if task.status != before.status || task.message != before.message || asks_less {
        let mut topics = vec![Topic::Task(task.id.clone())];
        topics.extend(task.session.clone().map(Topic::Session));
        task.change = topics::announce(tx, task.server_id, &topics).await?;
        task.updated_at = now_ms().max(task.updated_at);
    }
    let size = task.checkpoint.len() + task.outcome.as_ref().map_or(0, String::len);
    let growth = size as i64 - before.checkpoint.len() as i64;
    let sql = "UPDATE tasks SET status = $2, is_error = $3, message = $4, due_at = $5, leased = $6,
           fence = $7, change = $8, updated_at = $9, checkpoint = $10, outcome = $11, size =
           size + $12
         WHERE id = $1";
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
    } = &task;
    tx.hints.extend(due_at.map(Hint::TaskDue));
    let status = task.status.as_str();
    tx.execute(
        sql,
        &[
            id, &status, is_error, message, due_at, leased, fence, change, updated_at, checkpoint,
            outcome, &growth,
        ],
    )
    .await?;
    Ok(task)
}
