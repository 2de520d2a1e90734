//! A task as it is stored.

use sqlx::FromRow;

use crate::protocol::TaskStatus;

/// Counted for each task, so that small ones are not free.
const ROW_BYTES: i64 = 1024;

/// All but the checkpoint, the call and the outcome, which can be large.
pub(super) const COLUMNS: &str = "id, tenant_id, server_id, plugin_id, plugin_version, owner,
    owner_name, session, tool, status, is_error, message, due_at, leased, fence, change,
    created_at, updated_at, expires_at";

#[derive(Clone, Debug, FromRow)]
pub struct TaskRow {
    pub id: String,
    pub tenant_id: i64,
    pub server_id: i64,
    pub plugin_id: i64,
    pub plugin_version: i64,
    pub owner: String,
    /// For the record of how it ends.
    pub owner_name: Option<String>,
    pub session: Option<String>,
    pub tool: String,
    #[sqlx(try_from = "String")]
    pub status: TaskStatus,
    #[sqlx(try_from = "i64")]
    pub is_error: bool,
    pub message: Option<String>,
    /// When its next step is to run or, while it is leased, when the lease ends.
    pub due_at: Option<i64>,
    #[sqlx(try_from = "i64")]
    pub leased: bool,
    /// Rises with each claim, so that an earlier claim's holder can write nothing more.
    pub fence: i64,
    /// The number of its latest change in the server's feed.
    pub change: i64,
    pub created_at: i64,
    pub updated_at: i64,
    pub expires_at: i64,
    pub checkpoint: String,
    /// Only `TenantStore::task` reads it.
    #[sqlx(default)]
    pub outcome: Option<String>,
}

impl TaskRow {
    pub fn stored_size(&self, call: &str) -> i64 {
        ROW_BYTES + (call.len() + self.checkpoint.len()) as i64
    }
}
