//! Plugins' key-value state.

use sqlx::FromRow;

use super::{
    connection::Tx,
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
        self.pool
            .write(async move |tx| {
                let KvWrite { plugin_id, key, .. } = &write;
                check_lease(tx, write.lease.as_ref()).await?;
                // This row's lock puts a plugin's writes in order, and its counter never repeats a
                // version.
                let sql = "UPDATE plugin_usage SET kv_writes = kv_writes + 1
                           WHERE plugin_id = $1 RETURNING kv_writes";
                let version: i64 = tx.value(sql, &[plugin_id]).await?;
                let mut used = drop_expired(tx, *plugin_id).await?;
                let sql = "SELECT version, size FROM kv WHERE plugin_id = $1 AND key = $2";
                let (old_version, old_size) = tx
                    .optional::<(i64, i64)>(sql, &[plugin_id, key])
                    .await?
                    .unzip();
                if write
                    .expected
                    .is_some_and(|expected| expected != old_version)
                {
                    return Ok(KvWritten::Conflict);
                }
                let size = write
                    .value
                    .as_ref()
                    .map_or(0, |value| (key.len() + value.len()) as i64 + ROW_BYTES);
                let growth = size - old_size.unwrap_or(0);
                used += growth;
                if growth > 0 && used > write.plugin_limit {
                    return Ok(KvWritten::OverLimit(OverLimit::KvBytes(write.plugin_limit)));
                }
                if growth > 0 && plugin_bytes(tx, tenant_id).await? + growth > write.tenant_limit {
                    return Ok(KvWritten::OverLimit(OverLimit::StoredBytes(
                        write.tenant_limit as u64,
                    )));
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
                Ok(KvWritten::Version(version))
            })
            .await
    }
}

/// Deletes a plugin's expired entries, and returns the bytes that it still uses.
/// The caller holds the lock on its usage row.
pub(super) async fn drop_expired(tx: &mut Tx, plugin_id: i64) -> Result<i64> {
    let sql = "DELETE FROM kv WHERE plugin_id = $1 AND expires_at <= $2 RETURNING size";
    let freed: i64 = tx
        .column::<i64>(sql, &[&plugin_id, &now_ms()])
        .await?
        .iter()
        .sum();
    tx.value(
        "UPDATE plugin_usage SET kv_bytes = kv_bytes - $2 WHERE plugin_id = $1 RETURNING kv_bytes",
        &[&plugin_id, &freed],
    )
    .await
}
