//! Inserts new tasks. Those of one server that wait for a writer together share a statement.

use std::{collections::HashMap, sync::Arc};

use futures_util::{FutureExt, future::Shared};
use parking_lot::Mutex;

use super::{Hint, Pending, Result, Store, TaskRow, Tx, connection::ToParam, tasks::COLUMNS};

const MAX_BATCH: usize = 32;
const PARAMS_PER_ROW: usize = 15;

/// A task, its call and its size.
type NewRow = (TaskRow, String, i64);
/// `None` once its transaction has taken it, or has failed without doing so.
type Rows = Arc<Mutex<Option<Vec<NewRow>>>>;

type Committed = Shared<Pending<()>>;

/// By server, so that one that was just deleted fails only its own tasks.
#[derive(Default)]
pub(super) struct Batches(Mutex<HashMap<i64, (Rows, Committed)>>);

struct CloseOnDrop(Rows);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.lock().take();
    }
}

impl Store {
    /// The task is `working`, with nothing of it run yet.
    pub async fn create_task(&self, task: TaskRow, call: String) -> Result<()> {
        self.join_batch(task, call).await
    }

    fn join_batch(&self, task: TaskRow, call: String) -> Committed {
        let (server_id, size) = (task.server_id, task.stored_size(&call));
        let mut batches = self.0.new_tasks.0.lock();
        if let Some((rows, committed)) = batches.get(&server_id)
            && let Some(rows) = rows.lock().as_mut().filter(|rows| rows.len() < MAX_BATCH)
        {
            rows.push((task, call, size));
            return committed.clone();
        }
        batches.retain(|_, (rows, _)| rows.lock().is_some());
        let rows = Arc::new(Mutex::new(Some(vec![(task, call, size)])));
        let taken = CloseOnDrop(rows.clone());
        let committed = self.write(async move |tx| {
            let rows = { taken }.0.lock().take().unwrap_or_default();
            insert(tx, &rows).await
        });
        batches
            .entry(server_id)
            .insert_entry((rows, committed.shared()))
            .get()
            .1
            .clone()
    }
}

async fn insert(tx: &mut Tx, rows: &[NewRow]) -> Result<()> {
    let (mut tuples, mut params) = (Vec::new(), Vec::<&dyn ToParam>::new());
    for (task, call, size) in rows {
        let marks: [String; PARAMS_PER_ROW] =
            std::array::from_fn(|index| format!("${}", params.len() + index + 1));
        let (identity, [message, due_at, created_at], rest) = (
            marks[..8].join(", "),
            [&marks[8], &marks[9], &marks[10]],
            marks[11..].join(", "),
        );
        tuples.push(format!(
            "({identity}, 'working', 0, {message}, {due_at}, 0, 0, 0, {created_at}, {created_at}, {rest})"
        ));
        let TaskRow {
            id,
            tenant_id,
            server_id,
            plugin_id,
            plugin_version,
            owner,
            session,
            tool,
            message,
            due_at,
            ..
        } = task;
        params.extend::<[&dyn ToParam; 8]>([
            id,
            tenant_id,
            server_id,
            plugin_id,
            plugin_version,
            owner,
            session,
            tool,
        ]);
        params.extend::<[&dyn ToParam; 7]>([
            message,
            due_at,
            &task.created_at,
            &task.expires_at,
            &task.checkpoint,
            call,
            size,
        ]);
    }
    tx.hints.extend(
        rows.iter()
            .filter_map(|(task, ..)| task.due_at)
            .min()
            .map(Hint::TaskDue),
    );
    tx.execute(
        &format!(
            "INSERT INTO tasks ({COLUMNS}, call, size) VALUES {}",
            tuples.join(", ")
        ),
        &params,
    )
    .await
    .map(drop)
}
