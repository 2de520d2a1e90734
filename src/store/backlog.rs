//! The tasks that nobody has got to: those that are due, and those that have expired.

use super::{
    connection::id_list,
    deletion::TASKS,
    error::Result,
    handles::Store,
    task_row::{COLUMNS, TaskRow},
};
use crate::clock::now_ms;

/// Counting more would hold a connection for long.
const MAX_COUNTED: usize = 100_000;

#[derive(sqlx::FromRow)]
pub struct Backlog {
    pub steps: i64,
    pub oldest_due_at: Option<i64>,
}

impl Store {
    /// The steps that are due and that no node has claimed, apart from those of some tenants.
    pub async fn task_backlog(&self, left_out: Vec<i64>) -> Result<Backlog> {
        // No tenant has the id 0, and a list must not be empty.
        let left_out = id_list(left_out.into_iter().chain([0]));
        let sql = format!(
            "SELECT count(*) AS steps, min(due_at) AS oldest_due_at FROM (
               SELECT due_at FROM tasks WHERE due_at IS NOT NULL AND due_at <= $1
                 AND expires_at + 0 > $1 AND tenant_id NOT IN ({left_out})
               ORDER BY due_at LIMIT {MAX_COUNTED}
             ) AS due"
        );
        self.upkeep
            .read(async move |tx| tx.one(&sql, &[&now_ms()]).await)
            .await
    }

    /// Deletes some of the tasks that have expired, and returns them without their checkpoints.
    pub async fn delete_expired_tasks(&self) -> Result<Vec<TaskRow>> {
        let now = now_ms();
        let deleting = self.upkeep.write(async move |tx| {
            let Some(sql) = TASKS
                .batch_deletion(tx, "expires_at <= $1", &[&now])
                .await?
            else {
                return Ok(Vec::new());
            };
            let sql = format!("{sql} RETURNING {COLUMNS}, '{{}}' AS checkpoint");
            tx.all(&sql, &[&now]).await
        });
        deleting.await
    }
}
