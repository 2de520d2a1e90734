//! When each live source is to be read again, and how its last reading went.

use sqlx::FromRow;

use super::{
    connection::{Params, Tx},
    error::Result,
    handles::{Store, TenantStore},
};
use crate::clock::now_ms;

/// A source may ask for one reading in this time, beyond a burst.
const NOTICE_INTERVAL_MS: i64 = 5000;
const NOTICE_BURST: i64 = 4;

#[derive(Clone, Default, FromRow)]
pub struct ReadingRow {
    pub due_at: Option<i64>,
    /// Of the last reading that succeeded.
    pub read_at: Option<i64>,
    /// Why the last reading failed, if it did.
    pub error: Option<String>,
    pub held_version: Option<i64>,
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

    /// For a source that says that it has changed. Returns whether to read it now. Otherwise it has
    /// said so too often, and is made due soon.
    pub async fn note_notice(&self, plugin_id: i64) -> Result<bool> {
        let noting = self.pool.write(async move |tx| {
            let now = now_ms();
            let earliest = now - NOTICE_BURST * NOTICE_INTERVAL_MS;
            let sql = "UPDATE readings SET noticed_until = $4 +
                         CASE WHEN noticed_until > $3 THEN noticed_until ELSE $3 END
                       WHERE plugin_id = $1 AND noticed_until < $2";
            let params: Params = &[&plugin_id, &now, &earliest, &NOTICE_INTERVAL_MS];
            if tx.execute(sql, params).await? > 0 {
                return Ok(true);
            }
            let sql = "UPDATE readings SET due_at = $2
                       WHERE plugin_id = $1 AND (due_at IS NULL OR due_at > $2)";
            tx.execute(sql, &[&plugin_id, &(now + NOTICE_INTERVAL_MS)])
                .await?;
            Ok(false)
        });
        noting.await
    }

    /// Records how a reading went. The next is scheduled only if the plugin is still due at
    /// `was_due_at`, since whoever has changed that knows better.
    pub async fn end_reading(
        &self,
        was_due_at: Option<i64>,
        schedule: Schedule,
        error: Option<String>,
    ) -> Result<()> {
        let sql = "UPDATE readings SET read_at = coalesce($3, read_at), error = $4,
                     due_at = CASE WHEN coalesce(due_at, 0) = $5 THEN $2 ELSE due_at END
                   WHERE plugin_id = $1";
        let writing = self.pool.write(async move |tx| {
            let params: Params = &[
                &schedule.plugin_id,
                &schedule.due_at,
                &schedule.read_at,
                &error,
                &was_due_at.unwrap_or(0),
            ];
            tx.execute(sql, params).await.map(drop)
        });
        writing.await
    }

    pub async fn reading(&self, plugin_id: i64) -> Result<ReadingRow> {
        let sql = "SELECT due_at, read_at, error, held_version FROM readings WHERE plugin_id = $1";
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
    tx.execute(sql, params).await?;
    let sql = "UPDATE readings SET held_version = NULL WHERE plugin_id = $1
               AND held_version = (SELECT active_version FROM plugins WHERE id = $1)";
    tx.execute(sql, &[&schedule.plugin_id]).await.map(drop)
}

/// Deletes the version that was held until a newer one came, so that no rollback finds what nobody
/// has approved. Returns its digest. `held` is the newer one, if that is held in its turn.
pub(super) async fn replace_held(
    tx: &mut Tx,
    plugin_id: i64,
    held: Option<i64>,
) -> Result<Vec<String>> {
    let sql = "DELETE FROM plugin_versions WHERE plugin_id = $1
               AND version = (SELECT held_version FROM readings WHERE plugin_id = $1)
               RETURNING digest";
    let digests = tx.column(sql, &[&plugin_id]).await?;
    let sql = "UPDATE readings SET held_version = $2 WHERE plugin_id = $1";
    tx.execute(sql, &[&plugin_id, &held]).await?;
    Ok(digests)
}
