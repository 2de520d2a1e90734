//! Changes the catalog: edits, their audit record and their announcements in one transaction.

use bytes::Bytes;

use super::{
    Hint, KeyRow, Result, SecretRow, Store, StoreError, Topic, Tx, VersionRow, catalog::BLOCKLIST,
    feed,
};
use crate::telemetry::now_ms;

/// Older versions go, unless they are live or an unfinished task runs on them.
const KEPT_VERSIONS: i64 = 20;

pub enum Edit {
    PutTenant {
        settings: String,
    },
    DeleteTenant,
    PutKey(KeyRow),
    DeleteKey(String),
    PutSecret(SecretRow),
    DeleteSecret(String),
    PutServer {
        id: i64,
        name: String,
        settings: String,
    },
    DeleteServer(i64),
    PutPlugin {
        id: i64,
        server_id: i64,
        name: String,
        settings: String,
        active: i64,
        staged: Option<(i64, i64)>,
    },
    /// Refused if the tenant would then store more than `stored_limit` bytes.
    AddVersion {
        plugin_id: i64,
        row: VersionRow,
        component: Bytes,
        stored_limit: i64,
    },
    PutManifest {
        plugin_id: i64,
        version: i64,
        manifest: String,
    },
    DeletePlugin(i64),
    Announce {
        server_id: i64,
        topics: Vec<Topic>,
    },
    Block {
        digest: String,
        reason: String,
    },
    Unblock(String),
}

impl Edit {
    /// The most that it can add to `TenantRow::bytes`.
    pub fn bytes(&self) -> usize {
        match self {
            Self::PutKey(KeyRow { settings: text, .. })
            | Self::PutSecret(SecretRow { sealed: text, .. })
            | Self::PutServer { settings: text, .. }
            | Self::PutPlugin { settings: text, .. }
            | Self::AddVersion {
                row: VersionRow { manifest: text, .. },
                ..
            }
            | Self::PutManifest { manifest: text, .. } => text.len(),
            _ => 0,
        }
    }
}

pub struct Change {
    /// Id and name. `None` for a change of the blocked digests.
    pub tenant: Option<(i64, String)>,
    /// The revision that the edits were planned against; `None` if the tenant did not exist.
    pub based_on: Option<i64>,
    pub edits: Vec<Edit>,
    /// Actor, action and subject. `None` for what a plugin does itself.
    pub audit: Option<[String; 3]>,
}

impl Store {
    /// Fails as `Outdated` if the tenant has changed since the plan was made.
    pub async fn commit(&self, change: Change) -> Result<()> {
        self.write(async move |tx| {
            let revision = next_revision(tx).await?;
            let (tenant_id, tenant) = change.tenant.map_or((None, BLOCKLIST.to_owned()), |(id, name)| (Some(id), name));
            let sql = "SELECT c.revision FROM catalog_changes c JOIN tenants t ON t.name = c.tenant WHERE c.tenant = $1";
            if tx.optional(sql, &[&tenant], |row| row.get(0)).await? != change.based_on {
                return Err(StoreError::Outdated);
            }
            for edit in change.edits {
                apply(tx, tenant_id.unwrap_or_default(), &tenant, edit).await?;
            }
            mark_changed(tx, &tenant, revision).await?;
            if let Some([actor, action, subject]) = change.audit {
                let sql = "INSERT INTO audit (revision, at, tenant_id, tenant, actor, action, subject) VALUES ($1, $2, $3, $4, $5, $6, $7)";
                tx.execute(sql, &[&revision, &now_ms(), &tenant_id, &tenant, &actor, &action, &subject]).await?;
            }
            Ok(())
        })
        .await
    }
}

/// Also the lock that puts catalog changes in one order.
pub(super) async fn next_revision(tx: &mut Tx) -> Result<i64> {
    tx.value(
        "UPDATE catalog_clock SET revision = revision + 1 RETURNING revision",
        &[],
    )
    .await
}

/// Records an admin change that is outside the catalog, in the transaction that makes it.
pub(super) async fn record(
    tx: &mut Tx,
    tenant_id: i64,
    [actor, action, subject]: &[String; 3],
) -> Result<()> {
    let revision = next_revision(tx).await?;
    let sql = "INSERT INTO audit (revision, at, tenant_id, tenant, actor, action, subject)
               SELECT $1, $2, id, name, $4, $5, $6 FROM tenants WHERE id = $3";
    tx.execute(
        sql,
        &[&revision, &now_ms(), &tenant_id, actor, action, subject],
    )
    .await
    .map(drop)
}

pub(super) async fn mark_changed(tx: &mut Tx, tenant: &str, revision: i64) -> Result<()> {
    tx.hints.push(Hint::Catalog);
    let sql = "INSERT INTO catalog_changes (tenant, revision) VALUES ($1, $2) ON CONFLICT (tenant) DO UPDATE SET revision = $2";
    tx.execute(sql, &[&tenant, &revision]).await.map(drop)
}

async fn apply(tx: &mut Tx, tenant_id: i64, tenant: &str, edit: Edit) -> Result<()> {
    match edit {
        Edit::PutTenant { settings } => {
            let sql = "INSERT INTO tenants (id, name, settings, created_at) VALUES ($1, $2, $3, $4)
                       ON CONFLICT (id) DO UPDATE SET settings = $3";
            tx.execute(sql, &[&tenant_id, &tenant, &settings, &now_ms()])
                .await?;
        }
        Edit::DeleteTenant => delete(tx, "tenants", "s.tenant_id", tenant_id).await?,
        Edit::PutKey(key) => {
            let sql = "INSERT INTO api_keys (id, tenant_id, hash, settings, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6)";
            tx.execute(
                sql,
                &[
                    &key.id,
                    &tenant_id,
                    &key.hash,
                    &key.settings,
                    &key.created_at,
                    &key.expires_at,
                ],
            )
            .await?;
        }
        Edit::DeleteKey(id) => drop(
            tx.execute("DELETE FROM api_keys WHERE id = $1", &[&id])
                .await?,
        ),
        Edit::PutSecret(secret) => {
            let sql =
                "INSERT INTO secrets (tenant_id, name, sealed, updated_at) VALUES ($1, $2, $3, $4)
                       ON CONFLICT (tenant_id, name) DO UPDATE SET sealed = $3, updated_at = $4";
            tx.execute(
                sql,
                &[&tenant_id, &secret.name, &secret.sealed, &secret.updated_at],
            )
            .await?;
        }
        Edit::DeleteSecret(name) => {
            tx.execute(
                "DELETE FROM secrets WHERE tenant_id = $1 AND name = $2",
                &[&tenant_id, &name],
            )
            .await?;
        }
        Edit::PutServer { id, name, settings } => {
            let sql = "INSERT INTO servers (id, tenant_id, name, settings, created_at) VALUES ($1, $2, $3, $4, $5)
                       ON CONFLICT (id) DO UPDATE SET settings = $4";
            tx.execute(sql, &[&id, &tenant_id, &name, &settings, &now_ms()])
                .await?;
            tx.execute(
                "INSERT INTO feeds (server_id) VALUES ($1) ON CONFLICT DO NOTHING",
                &[&id],
            )
            .await?;
        }
        Edit::DeleteServer(id) => delete(tx, "servers", "s.id", id).await?,
        Edit::PutPlugin {
            id,
            server_id,
            name,
            settings,
            active,
            staged,
        } => {
            let sql = "INSERT INTO plugins (id, server_id, name, settings, active_version, staged_version, staged_percent, latest_version)
                       VALUES ($1, $2, $3, $4, $5, $6, $7, 0)
                       ON CONFLICT (id) DO UPDATE SET settings = $4, active_version = $5, staged_version = $6, staged_percent = $7";
            let (staged, percent) = staged.unzip();
            tx.execute(
                sql,
                &[
                    &id,
                    &server_id,
                    &name,
                    &settings,
                    &active,
                    &staged,
                    &percent.unwrap_or(0),
                ],
            )
            .await?;
            tx.execute(
                "INSERT INTO plugin_usage (plugin_id) VALUES ($1) ON CONFLICT DO NOTHING",
                &[&id],
            )
            .await?;
        }
        Edit::AddVersion {
            plugin_id,
            row,
            component,
            stored_limit,
        } => {
            add_version(tx, plugin_id, &row, &component).await?;
            let stored =
                stored_bytes(tx, tenant_id).await? + super::tasks::usage(tx, tenant_id).await?.1;
            if stored > stored_limit {
                return Err(StoreError::OverLimit(format!(
                    "the tenant would store {stored} bytes; stored_bytes is {stored_limit}"
                )));
            }
        }
        Edit::PutManifest {
            plugin_id,
            version,
            manifest,
        } => {
            let sql =
                "UPDATE plugin_versions SET manifest = $3 WHERE plugin_id = $1 AND version = $2";
            if tx.execute(sql, &[&plugin_id, &version, &manifest]).await? == 0 {
                return Err(StoreError::Outdated);
            }
        }
        Edit::DeletePlugin(id) => delete(tx, "plugins", "p.id", id).await?,
        Edit::Announce { server_id, topics } => drop(feed::announce(tx, server_id, &topics).await?),
        Edit::Block { digest, reason } => {
            let sql = "INSERT INTO blocked_digests (digest, reason) VALUES ($1, $2) ON CONFLICT (digest) DO UPDATE SET reason = $2";
            tx.execute(sql, &[&digest, &reason]).await?;
        }
        Edit::Unblock(digest) => drop(
            tx.execute("DELETE FROM blocked_digests WHERE digest = $1", &[&digest])
                .await?,
        ),
    }
    Ok(())
}

async fn add_version(
    tx: &mut Tx,
    plugin_id: i64,
    row: &VersionRow,
    component: &[u8],
) -> Result<()> {
    if tx
        .all(
            "SELECT digest FROM components WHERE digest = $1",
            &[&row.digest],
            |_| Ok(()),
        )
        .await?
        .is_empty()
    {
        tx.execute(
            "INSERT INTO components (digest, bytes) VALUES ($1, $2)",
            &[&row.digest, &component],
        )
        .await?;
    }
    let sql = "INSERT INTO plugin_versions (plugin_id, version, digest, size, signature, created_at, manifest)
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
                 AND version NOT IN (SELECT t.plugin_version FROM tasks t JOIN plugins p ON p.server_id = t.server_id
                                     WHERE p.id = $1 AND t.plugin_id = $1 AND t.status IN ('working', 'input_required'))
               RETURNING digest";
    let pruned = tx
        .all(sql, &[&plugin_id, &(row.version - KEPT_VERSIONS)], |row| {
            row.get(0)
        })
        .await?;
    drop_unused_components(tx, pruned).await
}

/// Deletes a row and, by cascade, all that it holds. `owner` finds its plugins.
async fn delete(tx: &mut Tx, table: &str, owner: &str, id: i64) -> Result<()> {
    let sql = format!(
        "SELECT DISTINCT v.digest FROM servers s JOIN plugins p ON p.server_id = s.id
         JOIN plugin_versions v ON v.plugin_id = p.id WHERE {owner} = $1"
    );
    let digests = tx.all(&sql, &[&id], |row| row.get(0)).await?;
    tx.execute(&format!("DELETE FROM {table} WHERE id = $1"), &[&id])
        .await?;
    drop_unused_components(tx, digests).await
}

async fn drop_unused_components(tx: &mut Tx, digests: Vec<String>) -> Result<()> {
    let sql = "DELETE FROM components WHERE digest = $1 AND NOT EXISTS (SELECT 1 FROM plugin_versions WHERE digest = $1)";
    for digest in digests {
        tx.execute(sql, &[&digest]).await?;
    }
    Ok(())
}

/// The bytes of a tenant's plugin versions and key-value entries.
pub(super) async fn stored_bytes(tx: &mut Tx, tenant_id: i64) -> Result<i64> {
    let sql = "SELECT CAST(coalesce(sum(u.kv_bytes + (SELECT coalesce(sum(size), 0) FROM plugin_versions WHERE plugin_id = p.id)), 0) AS BIGINT)
               FROM servers s JOIN plugins p ON p.server_id = s.id JOIN plugin_usage u ON u.plugin_id = p.id
               WHERE s.tenant_id = $1";
    tx.value(sql, &[&tenant_id]).await
}
