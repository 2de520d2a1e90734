//! When each live source is to be read again, and how its last reading went.

use sqlx::FromRow;

use super::{
    connection::{Params, Tx},
    error::Result,
    handles::{Store, TenantStore},
};
use crate::clock::now_ms;

#[derive(Clone, Default, FromRow)]
pub struct ReadingRow {
    /// Of the last reading that succeeded.
    pub read_at: Option<i64>,
    /// Why the last reading failed, if it did.
    pub error: Option<String>,
}

/// When to read a plugin's source next.
pub struct Schedule {
    pub plugin_id: i64,
    /// `None` means only on request.
    pub due_at: Option<i64>,
    /// Present if it has just been read.
    pub read_at: Option<i64>,
}

impl Store {
    /// Those that have waited longest come first.
    pub async fn tenants_with_due_readings(&self, limit: i64) -> Result<Vec<i64>> {
        let sql = "SELECT tenant_id FROM readings WHERE due_at <= $1
                   GROUP BY tenant_id ORDER BY min(due_at) LIMIT $2";
        self.pool
            .read(async move |tx| tx.column(sql, &[&now_ms(), &limit]).await)
            .await
    }
}

impl TenantStore {
    /// Returns the id of a plugin that is due, and puts it off until `until` so that no other node
    /// reads it too.
    pub async fn claim_reading(&self, until: i64) -> Result<Option<i64>> {
        let tenant_id = self.tenant_id;
        // The condition is repeated for a row that another node claims meanwhile.
        let sql = "UPDATE readings SET due_at = $3 WHERE due_at <= $2 AND plugin_id = (
                     SELECT plugin_id FROM readings WHERE tenant_id = $1 AND due_at <= $2
                     ORDER BY due_at LIMIT 1
                   ) RETURNING plugin_id";
        let claiming = self
            .pool
            .write(async move |tx| tx.column(sql, &[&tenant_id, &now_ms(), &until]).await);
        Ok(claiming.await?.pop())
    }

    /// Records how a reading went, and when the next is due.
    pub async fn end_reading(&self, schedule: Schedule, error: Option<String>) -> Result<()> {
        let sql = "UPDATE readings SET due_at = $2, read_at = coalesce($3, read_at), error = $4
                   WHERE plugin_id = $1";
        let writing = self.pool.write(async move |tx| {
            let params: Params = &[
                &schedule.plugin_id,
                &schedule.due_at,
                &schedule.read_at,
                &error,
            ];
            tx.execute(sql, params).await.map(drop)
        });
        writing.await
    }

    pub async fn reading(&self, plugin_id: i64) -> Result<ReadingRow> {
        let sql = "SELECT read_at, error FROM readings WHERE plugin_id = $1";
        let reading = self
            .pool
            .read(async move |tx| tx.optional(sql, &[&plugin_id]).await);
        Ok(reading.await?.unwrap_or_default())
    }
}

pub(super) async fn schedule(tx: &mut Tx, tenant_id: i64, schedule: &Schedule) -> Result<()> {
    let sql = "INSERT INTO readings (plugin_id, tenant_id, due_at, read_at) VALUES ($1, $2, $3, $4)
               ON CONFLICT (plugin_id) DO UPDATE SET due_at = excluded.due_at,
                 read_at = coalesce(excluded.read_at, readings.read_at),
                 error = CASE WHEN excluded.read_at IS NULL THEN readings.error END";
    let params: Params = &[
        &schedule.plugin_id,
        &tenant_id,
        &schedule.due_at,
        &schedule.read_at,
    ];
    tx.execute(sql, params).await.map(drop)
}
