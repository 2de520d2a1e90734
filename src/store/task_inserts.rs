//! Inserts new tasks. Those of one server that wait for a writer together share a statement.

use super::{
    account::Kind,
    batches::Batched,
    connection::{ToParam, Tx, placeholders},
    error::Result,
    hints::Hint,
    task_row::TaskRow,
};

pub(super) struct NewRow {
    task: TaskRow,
    call: String,
    size: i64,
}

impl NewRow {
    pub fn new(task: TaskRow, call: String) -> Self {
        Self {
            size: task.stored_size(&call),
            task,
            call,
        }
    }
}

impl Batched for NewRow {
    type Output = ();
    const KIND: Kind = Kind::Write;
    const MAX_JOBS: usize = 32;

    fn bytes(&self) -> usize {
        self.size as usize
    }

    async fn run(tx: &mut Tx, _: i64, rows: Vec<Self>) -> Result<()> {
        insert(tx, &rows).await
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
            &task.owner_name,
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
        let marks = placeholders(first..=params.len());
        tuples.push(format!("({marks}, 'working', 0, 0, 0, 0)"));
    }
    let first_due = rows.iter().filter_map(|row| row.task.due_at).min();
    tx.hints.extend(first_due.map(Hint::TaskDue));
    let sql = format!(
        "INSERT INTO tasks (id, tenant_id, server_id, plugin_id, plugin_version, owner,
           owner_name, session, tool, message, due_at, created_at, updated_at, expires_at,
           checkpoint, call, size, status, is_error, leased, fence, change)
         VALUES {}",
        tuples.join(", ")
    );
    tx.execute(&sql, &params).await.map(drop)
}
