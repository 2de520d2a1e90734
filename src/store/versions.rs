//! Plugin versions, and the components that they were uploaded as.

use std::collections::HashSet;

use sqlx::FromRow;

use super::{
    connection::Tx,
    error::Result,
    handles::{Store, TenantStore},
};

/// Older versions go, unless they are live or an unfinished task runs on them.
const KEPT_VERSIONS: i64 = 20;
/// All but the manifest, which can be large.
pub(super) const COLUMNS: &str = "v.version, v.digest, v.size, v.signature, v.created_at";

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct VersionRow {
    pub version: i64,
    pub digest: String,
    pub size: i64,
    pub signature: Option<String>,
    pub created_at: i64,
    pub manifest: String,
}

impl Store {
    pub async fn component(&self, digest: String) -> Result<Vec<u8>> {
        self.pool
            .read(async move |tx| component(tx, &digest).await)
            .await
    }

    pub async fn component_digests(&self) -> Result<HashSet<String>> {
        let sql = "SELECT digest FROM components";
        let digests = self.pool.read(async |tx| tx.column(sql, &[]).await).await?;
        Ok(digests.into_iter().collect())
    }
}

impl TenantStore {
    pub async fn component(&self, digest: String) -> Result<Vec<u8>> {
        self.pool
            .read(async move |tx| component(tx, &digest).await)
            .await
    }

    pub async fn version(&self, plugin_id: i64, version: i64) -> Result<Option<VersionRow>> {
        let sql = format!(
            "SELECT {COLUMNS}, v.manifest FROM plugin_versions v
             WHERE plugin_id = $1 AND version = $2"
        );
        self.pool
            .read(async move |tx| tx.optional(&sql, &[&plugin_id, &version]).await)
            .await
    }

    /// The versions before a given one, newest first, without their manifests.
    pub async fn versions(
        &self,
        plugin_id: i64,
        before: i64,
        limit: i64,
    ) -> Result<Vec<VersionRow>> {
        let sql = format!(
            "SELECT {COLUMNS}, '' AS manifest FROM plugin_versions v
             WHERE plugin_id = $1 AND version < $2 ORDER BY version DESC LIMIT $3"
        );
        self.pool
            .read(async move |tx| tx.all(&sql, &[&plugin_id, &before, &limit]).await)
            .await
    }
}

async fn component(tx: &mut Tx, digest: &str) -> Result<Vec<u8>> {
    tx.value("SELECT bytes FROM components WHERE digest = $1", &[&digest])
        .await
}

pub(super) async fn add_version(
    tx: &mut Tx,
    plugin_id: i64,
    row: &VersionRow,
    component: &[u8],
) -> Result<()> {
    let sql = "SELECT digest FROM components WHERE digest = $1";
    let stored: Vec<String> = tx.column(sql, &[&row.digest]).await?;
    if stored.is_empty() {
        tx.execute(
            "INSERT INTO components (digest, bytes) VALUES ($1, $2)",
            &[&row.digest, &component],
        )
        .await?;
    }
    let sql = "INSERT INTO plugin_versions (plugin_id, version, digest, size, signature,
                 created_at, manifest)
               VALUES ($1, $2, $3, $4, $5, $6, $7)";
    tx.execute(
        sql,
        &[
            &plugin_id,
            &row.version,
            &row.digest,
            &row.size,
            &row.signature,
            &row.created_at,
            &row.manifest,
        ],
    )
    .await?;
    tx.execute(
        "UPDATE plugins SET latest_version = $2 WHERE id = $1",
        &[&plugin_id, &row.version],
    )
    .await?;
    let sql = "DELETE FROM plugin_versions WHERE plugin_id = $1 AND version <= $2
               AND version NOT IN (SELECT active_version FROM plugins WHERE id = $1)
               AND version NOT IN (SELECT t.plugin_version FROM tasks t
               JOIN plugins p ON p.server_id = t.server_id WHERE p.id = $1 AND t.plugin_id = $1
               AND t.status IN ('working', 'input_required')) RETURNING digest";
    let pruned = tx
        .column(sql, &[&plugin_id, &(row.version - KEPT_VERSIONS)])
        .await?;
    drop_unused_components(tx, pruned).await
}

pub(super) async fn drop_unused_components(tx: &mut Tx, digests: Vec<String>) -> Result<()> {
    let sql = "DELETE FROM components WHERE digest = $1 AND NOT EXISTS (SELECT 1
               FROM plugin_versions WHERE digest = $1)";
    for digest in digests {
        tx.execute(sql, &[&digest]).await?;
    }
    Ok(())
}
