//! Plugins' key-value state.

use super::{Lease, Result, Store, Tx, connection::Row, edits::stored_bytes, tasks::check_lease};
use crate::telemetry::now_ms;

const MAX_LISTED: i64 = 1000;
/// Counted for each entry, so that empty ones are not free.
const ROW_BYTES: i64 = 64;
const LIVE: &str = "(expires_at IS NULL OR expires_at > $3)";

pub struct KvEntry {
    pub value: Vec<u8>,
    pub version: i64,
}

pub struct KvWrite {
    pub tenant_id: i64,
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
    OverLimit(String),
}

impl Store {
    pub async fn kv_get(&self, plugin_id: i64, key: String) -> Result<Option<KvEntry>> {
        let sql =
            format!("SELECT value, version FROM kv WHERE plugin_id = $1 AND key = $2 AND {LIVE}");
        let read = |row: &Row| {
            row.pair()
                .map(|(value, version)| KvEntry { value, version })
        };
        self.read(async move |tx| {
            tx.optional(&sql, &[&plugin_id, &key, &now_ms()], read)
                .await
        })
        .await
    }

    pub async fn kv_keys(
        &self,
        plugin_id: i64,
        prefix: String,
        after: String,
    ) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT key FROM kv WHERE plugin_id = $1 AND key >= $2 AND {LIVE} AND key > $4 ORDER BY key LIMIT {MAX_LISTED}"
        );
        self.read(async move |tx| {
            let keys: Vec<String> = tx
                .all(&sql, &[&plugin_id, &prefix, &now_ms(), &after], |row| {
                    row.get(0)
                })
                .await?;
            Ok(keys
                .into_iter()
                .take_while(|key| key.starts_with(&prefix))
                .collect())
        })
        .await
    }

    pub async fn kv_write(&self, write: KvWrite) -> Result<KvWritten> {
        self.write(async move |tx| {
            let KvWrite { plugin_id, key, .. } = &write;
            check_lease(tx, write.lease.as_ref()).await?;
            // This row's lock puts a plugin's writes in order, and its counter never repeats a version.
            let sql = "UPDATE plugin_usage SET kv_writes = kv_writes + 1 WHERE plugin_id = $1 RETURNING kv_writes";
            let version: i64 = tx.value(sql, &[plugin_id]).await?;
            let mut used = drop_expired(tx, *plugin_id).await?;
            let sql = "SELECT version, size FROM kv WHERE plugin_id = $1 AND key = $2";
            let (old_version, old_size) = tx.optional(sql, &[plugin_id, key], Row::pair::<i64, i64>).await?.unzip();
            if write.expected.is_some_and(|expected| expected != old_version) {
                return Ok(KvWritten::Conflict);
            }
            let size = write.value.as_ref().map_or(0, |value| (key.len() + value.len()) as i64 + ROW_BYTES);
            let growth = size - old_size.unwrap_or(0);
            used += growth;
            if growth > 0 && used > write.plugin_limit {
                return Ok(KvWritten::OverLimit(format!(
                    "the plugin's key-value quota is {} bytes",
                    write.plugin_limit
                )));
            }
            if growth > 0 && stored_bytes(tx, write.tenant_id).await? + growth > write.tenant_limit {
                return Ok(KvWritten::OverLimit(format!("the tenant's stored_bytes limit is {}", write.tenant_limit)));
            }
            tx.execute("DELETE FROM kv WHERE plugin_id = $1 AND key = $2", &[plugin_id, key]).await?;
            if let Some(value) = &write.value {
                let sql =
                    "INSERT INTO kv (plugin_id, key, version, size, expires_at, value) VALUES ($1, $2, $3, $4, $5, $6)";
                tx.execute(sql, &[plugin_id, key, &version, &size, &write.expires_at, &value.as_slice()]).await?;
            }
            tx.execute("UPDATE plugin_usage SET kv_bytes = $2 WHERE plugin_id = $1", &[plugin_id, &used]).await?;
            Ok(KvWritten::Version(version))
        })
        .await
    }
}

/// Returns the bytes that the plugin still uses. The caller holds the lock on its usage row.
pub(super) async fn drop_expired(tx: &mut Tx, plugin_id: i64) -> Result<i64> {
    let sql = "DELETE FROM kv WHERE plugin_id = $1 AND expires_at <= $2 RETURNING size";
    let freed: i64 = tx
        .all(sql, &[&plugin_id, &now_ms()], |row| row.get::<i64>(0))
        .await?
        .iter()
        .sum();
    tx.value(
        "UPDATE plugin_usage SET kv_bytes = kv_bytes - $2 WHERE plugin_id = $1 RETURNING kv_bytes",
        &[&plugin_id, &freed],
    )
    .await
}
