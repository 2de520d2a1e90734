//! Inserts new tasks. Those of one server that wait for a writer together share a statement.

use std::{collections::HashMap, sync::Arc};

use futures_util::{FutureExt, future::Shared};
use parking_lot::Mutex;

use super::{
    connection::{ToParam, Tx},
    error::Result,
    hints::Hint,
    job::Pending,
    pool::PoolClient,
    task_row::TaskRow,
};

const MAX_BATCH: usize = 32;
/// A batch is one transaction, for which other tenants may have to wait.
const MAX_BATCH_BYTES: i64 = 1 << 20;

struct NewRow {
    task: TaskRow,
    call: String,
    size: i64,
}

/// `None` once its transaction has taken the rows, or has failed without doing so.
type Rows = Arc<Mutex<Option<Vec<NewRow>>>>;

type Committed = Shared<Pending<()>>;

struct Batch {
    rows: Rows,
    committed: Committed,
}

/// The open batch of each server, so that a server that was just deleted fails only its own tasks.
#[derive(Default)]
pub(super) struct TaskBatches(Mutex<HashMap<i64, Batch>>);

/// Closes a batch whose job is dropped without having run.
struct CloseOnDrop(Rows);

impl CloseOnDrop {
    fn take(self) -> Vec<NewRow> {
        self.0.lock().take().unwrap_or_default()
    }
}

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.lock().take();
    }
}

impl TaskBatches {
    /// Adds a task to its server's open batch, or begins one. Resolves with the batch's commit.
    pub fn join(&self, pool: &PoolClient, task: TaskRow, call: String) -> Committed {
        let server_id = task.server_id;
        let row = NewRow {
            size: task.stored_size(&call),
            task,
            call,
        };
        let mut batches = self.0.lock();
        if let Some(batch) = batches.get(&server_id)
            && let Some(rows) = batch.rows.lock().as_mut()
            && rows.len() < MAX_BATCH
            && rows.iter().map(|row| row.size).sum::<i64>() + row.size <= MAX_BATCH_BYTES
        {
            rows.push(row);
            return batch.committed.clone();
        }
        batches.retain(|_, batch| batch.rows.lock().is_some());
        let rows = Arc::new(Mutex::new(Some(vec![row])));
        let open = CloseOnDrop(rows.clone());
        let committed = pool
            .write(async move |tx| insert(tx, &open.take()).await)
            .shared();
        batches.insert(
            server_id,
            Batch {
                rows,
                committed: committed.clone(),
            },
        );
        committed
    }
}

async fn insert(tx: &mut Tx, rows: &[NewRow]) -> Result<()> {
    let mut tuples = Vec::new();
    let mut params = Vec::<&dyn ToParam>::new();
    for NewRow { task, call, size } in rows {
        let first = params.len() + 1;
        params.extend_from_slice(&[
            &task.id,
            &task.tenant_id,
            &task.server_id,
            &task.plugin_id,
            &task.plugin_version,
            &task.owner,
            &task.session,
            &task.tool,
            &task.message,
            &task.due_at,
            &task.created_at,
            &task.updated_at,
            &task.expires_at,
            &task.checkpoint,
            call,
            size,
        ]);
        let marks: Vec<_> = (first..=params.len())
            .map(|number| format!("${number}"))
            .collect();
        tuples.push(format!("({}, 'working', 0, 0, 0, 0)", marks.join(", ")));
    }
    let first_due = rows.iter().filter_map(|row| row.task.due_at).min();
    tx.hints.extend(first_due.map(Hint::TaskDue));
    let sql = format!(
        "INSERT INTO tasks (id, tenant_id, server_id, plugin_id, plugin_version, owner, session,
           tool, message, due_at, created_at, updated_at, expires_at, checkpoint, call, size,
           status, is_error, leased, fence, change)
         VALUES {}",
        tuples.join(", ")
    );
    tx.execute(&sql, &params).await.map(drop)
}
