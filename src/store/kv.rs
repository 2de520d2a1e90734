//! Plugins' key-value state.

use std::sync::Arc;

use sqlx::FromRow;

use super::{
    connection::Tx,
    deletion::KV,
    error::Result,
    handles::TenantStore,
    leases::{Lease, check_lease},
    usage::plugin_bytes,
};
use crate::{clock::now_ms, protocol::OverLimit};

const MAX_LISTED: i64 = 1000;
/// Counted for each entry, so that empty ones are not free.
const ROW_BYTES: i64 = 64;
const LIVE: &str = "(expires_at IS NULL OR expires_at > $3)";

#[derive(FromRow)]
pub struct KvEntry {
    pub value: Vec<u8>,
    pub version: i64,
}

pub struct KvWrite {
    pub plugin_id: i64,
    pub key: String,
    /// `None` deletes.
    pub value: Option<Vec<u8>>,
    pub expires_at: Option<i64>,
    /// If given, the version that the key must be at; `Some(None)` means absent.
    pub expected: Option<Option<i64>>,
    pub lease: Option<Lease>,
    pub plugin_limit: i64,
    pub tenant_limit: i64,
}

pub enum KvWritten {
    Version(i64),
    Conflict,
    OverLimit(OverLimit),
}

impl TenantStore {
    pub async fn kv_get(&self, plugin_id: i64, key: String) -> Result<Option<KvEntry>> {
        let sql =
            format!("SELECT value, version FROM kv WHERE plugin_id = $1 AND key = $2 AND {LIVE}");

        self.pool
            .read(async move |tx| tx.optional(&sql, &[&plugin_id, &key, &now_ms()]).await)
            .await
    }

    pub async fn kv_keys(
        &self,
        plugin_id: i64,
        prefix: String,
        after: String,
    ) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT key FROM kv WHERE plugin_id = $1 AND key >= $2 AND {LIVE} AND key > $4
             ORDER BY key LIMIT {MAX_LISTED}"
        );
        self.pool
            .read(async move |tx| {
                let keys: Vec<String> = tx
                    .column(&sql, &[&plugin_id, &prefix, &now_ms(), &after])
                    .await?;
                Ok(keys
                    .into_iter()
                    .take_while(|key| key.starts_with(&prefix))
                    .collect())
            })
            .await
    }

    pub async fn kv_write(&self, write: KvWrite) -> Result<KvWritten> {
        let tenant_id = self.tenant_id;
        let write = Arc::new(write);
        loop {
            let write = write.clone();
            let writing = self
                .pool
                .write(async move |tx| try_write(tx, tenant_id, &write).await);
            if let Some(written) = writing.await? {
                return Ok(written);
            }
        }
    }
}

/// `None` if the entry does not fit yet, but may once more of the expired ones have been deleted.
async fn try_write(tx: &mut Tx, tenant_id: i64, write: &KvWrite) -> Result<Option<KvWritten>> {
    let KvWrite { plugin_id, key, .. } = write;
    check_lease(tx, write.lease.as_ref()).await?;
    // This row's lock puts a plugin's writes in order, and its counter never repeats a
    // version.
    let sql = "UPDATE plugin_usage SET kv_writes = kv_writes + 1
                           WHERE plugin_id = $1 RETURNING kv_writes";
    let version: i64 = tx.value(sql, &[plugin_id]).await?;
    let Pruned {
        mut used,
        was_needed,
    } = drop_expired(tx, *plugin_id).await?;
    let sql = format!(
        "SELECT CASE WHEN {LIVE} THEN version END, size FROM kv
         WHERE plugin_id = $1 AND key = $2"
    );
    let (old_version, old_size) = tx
        .optional::<(Option<i64>, i64)>(&sql, &[plugin_id, key, &now_ms()])
        .await?
        .unzip();
    if write
        .expected
        .is_some_and(|expected| expected != old_version.flatten())
    {
        return Ok(Some(KvWritten::Conflict));
    }
    let size = write
        .value
        .as_ref()
        .map_or(0, |value| (key.len() + value.len()) as i64 + ROW_BYTES);
    let growth = size - old_size.unwrap_or(0);
    used += growth;
    let refusal = |limit| Ok((!was_needed).then_some(KvWritten::OverLimit(limit)));
    if growth > 0 && used > write.plugin_limit {
        return refusal(OverLimit::KvBytes(write.plugin_limit));
    }
    if growth > 0 && plugin_bytes(tx, tenant_id).await? + growth > write.tenant_limit {
        return refusal(OverLimit::StoredBytes(write.tenant_limit as u64));
    }
    tx.execute(
        "DELETE FROM kv WHERE plugin_id = $1 AND key = $2",
        &[plugin_id, key],
    )
    .await?;
    if let Some(value) = &write.value {
        let sql = "INSERT INTO kv (plugin_id, key, version, size, expires_at, value)
                     VALUES ($1, $2, $3, $4, $5, $6)";
        tx.execute(
            sql,
            &[
                plugin_id,
                key,
                &version,
                &size,
                &write.expires_at,
                &value.as_slice(),
            ],
        )
        .await?;
    }
    tx.execute(
        "UPDATE plugin_usage SET kv_bytes = $2 WHERE plugin_id = $1",
        &[plugin_id, &used],
    )
    .await?;
    Ok(Some(KvWritten::Version(version)))
}

pub(super) struct Pruned {
    /// The bytes that the plugin still uses.
    used: i64,
    /// Whether anything had expired.
    was_needed: bool,
}

/// Deletes a batch of a plugin's expired entries. The caller holds the lock on its usage row.
pub(super) async fn drop_expired(tx: &mut Tx, plugin_id: i64) -> Result<Pruned> {
    let now = now_ms();
    let expired = "plugin_id = $1 AND expires_at <= $2";
    let mut freed: Vec<i64> = Vec::new();
    if let Some(sql) = KV.batch_deletion(tx, expired, &[&plugin_id, &now]).await? {
        let sql = format!("{sql} RETURNING size");
        freed = tx.column(&sql, &[&plugin_id, &now]).await?;
    }
    let sql =
        "UPDATE plugin_usage SET kv_bytes = kv_bytes - $2 WHERE plugin_id = $1 RETURNING kv_bytes";
    let freed_bytes: i64 = freed.iter().sum();
    Ok(Pruned {
        used: tx.value(sql, &[&plugin_id, &freed_bytes]).await?,
        was_needed: !freed.is_empty(),
    })
}
