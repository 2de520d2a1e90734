//! Plugin versions.

use std::sync::Arc;

use sqlx::FromRow;

use super::{
    code::{self, NewCode},
    components::{self, StoredComponent},
    connection::Tx,
    error::Result,
    handles::TenantStore,
    readings::replace_held,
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
    pub manifest: Arc<String>,
}

/// An upload, as the store keeps it. Its code is committed with it, so that no other node hears of
/// a version that it would have to compile.
pub struct NewComponent {
    pub stored: StoredComponent,
    pub code: NewCode,
}

impl TenantStore {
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

pub(super) async fn add_version(
    tx: &mut Tx,
    plugin_id: i64,
    row: &VersionRow,
    component: &NewComponent,
) -> Result<()> {
    components::add(tx, &row.digest, &component.stored).await?;
    code::add(tx, &row.digest, &component.code).await?;
    add_row(tx, plugin_id, row, false).await
}

/// Adds a version whose component the store has.
pub(super) async fn add_row(
    tx: &mut Tx,
    plugin_id: i64,
    row: &VersionRow,
    is_held: bool,
) -> Result<()> {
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
    let mut dropped = replace_held(tx, plugin_id, is_held.then_some(row.version)).await?;
    let sql = "DELETE FROM plugin_versions WHERE plugin_id = $1 AND version NOT IN (
                 SELECT version FROM plugin_versions WHERE plugin_id = $1
                 ORDER BY version DESC LIMIT $2
               )
               AND version NOT IN (SELECT active_version FROM plugins WHERE id = $1)
               AND version NOT IN (SELECT t.plugin_version FROM tasks t
               JOIN plugins p ON p.server_id = t.server_id WHERE p.id = $1 AND t.plugin_id = $1
               AND t.status IN ('working', 'input_required')) RETURNING digest";
    dropped.extend(tx.column(sql, &[&plugin_id, &KEPT_VERSIONS]).await?);
    components::drop_unused(tx, dropped).await
}
