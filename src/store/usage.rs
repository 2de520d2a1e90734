//! What a tenant has in the store, as its limits count it.

use sqlx::FromRow;

use super::{connection::Tx, error::Result, handles::TenantStore};
use crate::clock::now_ms;

#[derive(Clone, Copy, Default, FromRow)]
pub struct TenantTotals {
    pub unfinished_tasks: i64,
    /// Of its plugin versions, key-value entries and tasks.
    pub stored_bytes: i64,
}

impl TenantStore {
    pub async fn totals(&self) -> Result<TenantTotals> {
        let tenant_id = self.tenant_id;
        let reading = self.pool.read(async move |tx| {
            let mut totals = task_totals(tx, tenant_id).await?;
            totals.stored_bytes += plugin_bytes(tx, tenant_id).await?;
            Ok(totals)
        });
        reading.await
    }

    /// The same of its tasks alone.
    pub(super) async fn task_totals(&self) -> Result<TenantTotals> {
        let tenant_id = self.tenant_id;
        self.pool
            .read(async move |tx| task_totals(tx, tenant_id).await)
            .await
    }
}

async fn task_totals(tx: &mut Tx, tenant_id: i64) -> Result<TenantTotals> {
    let sql = "SELECT count(CASE WHEN status IN ('working', 'input_required') THEN 1 END)
                        AS unfinished_tasks,
                      CAST(coalesce(sum(size), 0) AS BIGINT) AS stored_bytes
               FROM tasks WHERE tenant_id = $1 AND expires_at > $2";
    let of_tasks = tx.optional(sql, &[&tenant_id, &now_ms()]).await?;
    Ok(of_tasks.unwrap_or_default())
}

/// The bytes of a tenant's plugin versions and key-value entries.
pub(super) async fn plugin_bytes(tx: &mut Tx, tenant_id: i64) -> Result<i64> {
    let sql = "SELECT CAST(coalesce(sum(u.kv_bytes + (
                 SELECT coalesce(sum(size), 0) FROM plugin_versions WHERE plugin_id = p.id
               )), 0) AS BIGINT)
               FROM servers s JOIN plugins p ON p.server_id = s.id
               JOIN plugin_usage u ON u.plugin_id = p.id WHERE s.tenant_id = $1";
    tx.value(sql, &[&tenant_id]).await
}
