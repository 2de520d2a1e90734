//! Plugins' key-value state.

use std::sync::Arc;

use sqlx::FromRow;

use super::{
    connection::{Params, Tx},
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
///
/// A plugin's writes run one at a time, so each statement that can be left out raises their rate.
async fn try_write(tx: &mut Tx, tenant_id: i64, write: &KvWrite) -> Result<Option<KvWritten>> {
    let KvWrite { plugin_id, key, .. } = write;
    check_lease(tx, write.lease.as_ref()).await?;
    let usage = begin_write(tx, *plugin_id).await?;
    let has_expired = usage.first_expiry.is_some_and(|at| at <= now_ms());
    let mut used = usage.kv_bytes;
    if has_expired {
        used -= drop_expired(tx, *plugin_id).await?;
    }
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
    let refusal = |limit| Ok((!has_expired).then_some(KvWritten::OverLimit(limit)));
    if growth > 0 && used > write.plugin_limit {
        return refusal(OverLimit::KvBytes(write.plugin_limit));
    }
    if growth > 0 && plugin_bytes(tx, tenant_id).await? + growth > write.tenant_limit {
        return refusal(OverLimit::StoredBytes(write.tenant_limit as u64));
    }
    put_or_delete(tx, write, usage.version, size).await?;
    if growth != 0 {
        add_bytes(tx, *plugin_id, growth).await?;
    }
    Ok(Some(KvWritten::Version(usage.version)))
}

#[derive(FromRow)]
struct Usage {
    /// For the entry that is about to be written.
    version: i64,
    kv_bytes: i64,
    first_expiry: Option<i64>,
}

/// Locks the plugin's usage row, which puts its writes in order. The row's counter never repeats a
/// version.
async fn begin_write(tx: &mut Tx, plugin_id: i64) -> Result<Usage> {
    let sql = "UPDATE plugin_usage SET kv_writes = kv_writes + 1 WHERE plugin_id = $1
               RETURNING kv_writes AS version, kv_bytes, (
                 SELECT min(expires_at) FROM kv WHERE kv.plugin_id = $1 AND expires_at IS NOT NULL
               ) AS first_expiry";
    tx.one(sql, &[&plugin_id]).await
}

async fn put_or_delete(tx: &mut Tx, write: &KvWrite, version: i64, size: i64) -> Result<()> {
    let KvWrite {
        plugin_id,
        key,
        expires_at,
        ..
    } = write;
    let Some(value) = write.value.as_deref() else {
        let sql = "DELETE FROM kv WHERE plugin_id = $1 AND key = $2";
        return tx.execute(sql, &[plugin_id, key]).await.map(drop);
    };
    let sql = "INSERT INTO kv (plugin_id, key, version, size, expires_at, value)
               VALUES ($1, $2, $3, $4, $5, $6)
               ON CONFLICT (plugin_id, key) DO UPDATE SET version = excluded.version,
                 size = excluded.size, expires_at = excluded.expires_at, value = excluded.value";
    let params: Params = &[plugin_id, key, &version, &size, expires_at, &value];
    tx.execute(sql, params).await.map(drop)
}

async fn add_bytes(tx: &mut Tx, plugin_id: i64, bytes: i64) -> Result<()> {
    let sql = "UPDATE plugin_usage SET kv_bytes = kv_bytes + $2 WHERE plugin_id = $1";
    tx.execute(sql, &[&plugin_id, &bytes]).await.map(drop)
}

/// Deletes a batch of a plugin's expired entries, and returns their bytes. The caller holds the lock
/// on its usage row.
pub(super) async fn drop_expired(tx: &mut Tx, plugin_id: i64) -> Result<i64> {
    let now = now_ms();
    let expired = "plugin_id = $1 AND expires_at <= $2";
    let Some(sql) = KV.batch_deletion(tx, expired, &[&plugin_id, &now]).await? else {
        return Ok(0);
    };
    let sql = format!("{sql} RETURNING size");
    let sizes: Vec<i64> = tx.column(&sql, &[&plugin_id, &now]).await?;
    let freed: i64 = sizes.iter().sum();
    add_bytes(tx, plugin_id, -freed).await?;
    Ok(freed)
}
