//! Changes the catalog: edits, their audit record and their announcements in one transaction.

use std::sync::Arc;

use super::{
    audit::{self, AuditRecord},
    catalog::{KeyRow, SecretRow},
    connection::Tx,
    deletion::{Detached, detach_plugin, detach_servers},
    error::{Result, StoreError},
    handles::{Store, TenantStore},
    readings::{self, Schedule},
    revisions::{BLOCKLIST, ChangedPart, mark_changed, mark_part, next_revision, revision_of},
    topics::{self, Topic},
    usage,
    versions::{NewComponent, VersionRow, add_row, add_version},
};
use crate::protocol::OverLimit;

pub enum Edit {
    PutTenant {
        created_at: i64,
        settings: String,
    },
    DeleteTenant,
    PutKey(KeyRow),
    DeleteKey(String),
    PutSecret(SecretRow),
    DeleteSecret(String),
    PutServer {
        created_at: i64,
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
        staged: Option<i64>,
        staged_percent: i64,
    },
    /// Refused if the tenant would then store more than `stored_limit` bytes.
    AddVersion {
        plugin_id: i64,
        row: VersionRow,
        component: Arc<NewComponent>,
        stored_limit: i64,
    },
    /// A version that has the active one's component, and another manifest.
    AddReading {
        plugin_id: i64,
        row: VersionRow,
        is_held: bool,
    },
    ScheduleReading(Schedule),
    PutManifest {
        plugin_id: i64,
        version: i64,
        manifest: Arc<String>,
    },
    DeletePlugin(i64),
    Announce {
        server_id: i64,
        topics: Vec<Topic>,
    },
    /// The tool lists of these servers, which may be other tenants', have changed.
    AnnounceTools(Vec<i64>),
    Block {
        digest: String,
        reason: String,
    },
    Unblock(String),
    PutDefaultPolicy(String),
}

impl Edit {
    /// The most that it can add to its tenant's `catalog_bytes`.
    pub fn bytes(&self) -> usize {
        match self {
            Self::PutKey(KeyRow { settings: text, .. })
            | Self::PutSecret(SecretRow { sealed: text, .. })
            | Self::PutServer { settings: text, .. }
            | Self::PutPlugin { settings: text, .. } => text.len(),
            Self::AddVersion {
                row: VersionRow { manifest: text, .. },
                ..
            }
            | Self::AddReading {
                row: VersionRow { manifest: text, .. },
                ..
            }
            | Self::PutManifest { manifest: text, .. } => text.len(),
            _ => 0,
        }
    }
}

pub struct Change {
    /// `None` for a change of the blocked digests or the default policy.
    pub tenant: Option<ChangedTenant>,
    /// The revision that the edits were planned against; `None` if there was none.
    pub based_on: Option<i64>,
    pub edits: Vec<Edit>,
    /// What the edits keep to, if the tenant exists already.
    pub part: Option<ChangedPart>,
    /// `None` for what a plugin does itself.
    pub audit: Option<AuditRecord>,
}

pub struct ChangedTenant {
    pub id: i64,
    pub name: String,
}

/// What is left to do of a committed change: to purge what it deleted.
pub struct Leftovers(Vec<Detached>);

impl Store {
    /// The revision of the blocked digests and the default policy.
    pub async fn shared_revision(&self) -> Result<Option<i64>> {
        self.pool
            .read(async |tx| revision_of(tx, BLOCKLIST).await)
            .await
    }

    /// Commits a change that is no existing tenant's: a new tenant, a block or the default policy.
    pub async fn commit(&self, change: Change) -> Result<()> {
        self.pool
            .write(async move |tx| commit(tx, change, 0).await.map(drop))
            .await
    }
}

impl TenantStore {
    /// Fails as `Outdated` if the tenant has changed since the plan was made.
    pub async fn commit(&self, change: Change) -> Result<Leftovers> {
        // Adding up a tenant's tasks can take too long for a transaction that writes.
        let adds_version = |edit: &Edit| matches!(edit, Edit::AddVersion { .. });
        let mut task_bytes = 0;
        if change.edits.iter().any(adds_version) {
            task_bytes = self.task_totals().await?.stored_bytes;
        }
        self.pool
            .write(async move |tx| commit(tx, change, task_bytes).await)
            .await
    }

    pub async fn finish_change(&self, leftovers: Leftovers) {
        self.purge(leftovers.0).await;
    }
}

/// What the edits of one change have in common.
struct Scope<'a> {
    tenant_id: i64,
    tenant: &'a str,
    task_bytes: i64,
    detached: Vec<Detached>,
}

async fn commit(tx: &mut Tx, change: Change, task_bytes: i64) -> Result<Leftovers> {
    let revision = next_revision(tx).await?;
    let tenant_id = change.tenant.as_ref().map(|tenant| tenant.id);
    let tenant = change
        .tenant
        .as_ref()
        .map_or(BLOCKLIST, |tenant| &tenant.name);
    if revision_of(tx, tenant).await? != change.based_on {
        return Err(StoreError::Outdated);
    }
    let mut scope = Scope {
        tenant_id: tenant_id.unwrap_or_default(),
        tenant,
        task_bytes,
        detached: Vec::new(),
    };
    for edit in change.edits {
        apply(tx, &mut scope, edit).await?;
    }
    mark_changed(tx, tenant, revision).await?;
    if let Some((based_on, part)) = change.based_on.zip(change.part) {
        mark_part(tx, tenant, based_on, &part).await?;
    }
    if let Some(record) = &change.audit {
        audit::insert(tx, revision, tenant_id, tenant, record).await?;
    }
    Ok(Leftovers(scope.detached))
}

async fn apply(tx: &mut Tx, scope: &mut Scope<'_>, edit: Edit) -> Result<()> {
    let Scope {
        tenant_id, tenant, ..
    } = *scope;
    match edit {
        Edit::PutTenant {
            created_at,
            settings,
        } => {
            let sql = "INSERT INTO tenants (id, name, settings, created_at) VALUES ($1, $2, $3, $4)
                       ON CONFLICT (id) DO UPDATE SET settings = $3";
            tx.execute(sql, &[&tenant_id, &tenant, &settings, &created_at])
                .await?;
        }
        Edit::DeleteTenant => {
            let servers = detach_servers(tx, "tenant_id", tenant_id).await?;
            scope.detached.extend(servers);
            tx.execute("DELETE FROM tenants WHERE id = $1", &[&tenant_id])
                .await?;
        }
        Edit::PutKey(key) => {
            let sql = "INSERT INTO api_keys (id, tenant_id, hash, settings, created_at,
                         expires_at)
                       VALUES ($1, $2, $3, $4, $5, $6)";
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
        Edit::DeleteKey(id) => {
            tx.execute("DELETE FROM api_keys WHERE id = $1", &[&id])
                .await?;
        }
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
        Edit::PutServer {
            created_at,
            id,
            name,
            settings,
        } => {
            let sql = "INSERT INTO servers (id, tenant_id, name, settings, created_at)
                       VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO UPDATE SET settings = $4";
            tx.execute(sql, &[&id, &tenant_id, &name, &settings, &created_at])
                .await?;
            tx.execute(
                "INSERT INTO feeds (server_id) VALUES ($1) ON CONFLICT DO NOTHING",
                &[&id],
            )
            .await?;
        }
        Edit::DeleteServer(id) => scope.detached.extend(detach_servers(tx, "id", id).await?),
        Edit::PutPlugin {
            id,
            server_id,
            name,
            settings,
            active,
            staged,
            staged_percent,
        } => {
            let sql = "INSERT INTO plugins (id, server_id, name, settings, active_version,
                         staged_version, staged_percent, latest_version)
                       VALUES ($1, $2, $3, $4, $5, $6, $7, 0) ON CONFLICT (id)
                       DO UPDATE SET settings = $4, active_version = $5, staged_version = $6,
                         staged_percent = $7";

            tx.execute(
                sql,
                &[
                    &id,
                    &server_id,
                    &name,
                    &settings,
                    &active,
                    &staged,
                    &staged_percent,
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
            let total = usage::plugin_bytes(tx, tenant_id).await? + scope.task_bytes;
            if total > stored_limit {
                return Err(OverLimit::UploadedBytes {
                    total,
                    limit: stored_limit,
                }
                .into());
            }
        }
        Edit::AddReading {
            plugin_id,
            row,
            is_held,
        } => add_row(tx, plugin_id, &row, is_held).await?,
        Edit::ScheduleReading(schedule) => readings::schedule(tx, tenant_id, &schedule).await?,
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
        Edit::DeletePlugin(id) => scope.detached.push(detach_plugin(tx, id).await?),
        Edit::Announce { server_id, topics } => {
            topics::announce(tx, server_id, &topics).await?;
        }
        Edit::AnnounceTools(server_ids) => topics::announce_tools(tx, &server_ids).await?,
        Edit::Block { digest, reason } => {
            let sql = "INSERT INTO blocked_digests (digest, reason) VALUES ($1, $2)
                       ON CONFLICT (digest) DO UPDATE SET reason = $2";
            tx.execute(sql, &[&digest, &reason]).await?;
        }
        Edit::PutDefaultPolicy(policy) => {
            let sql = "INSERT INTO meta (name, value) VALUES ('default_policy', $1)
                       ON CONFLICT (name) DO UPDATE SET value = $1";
            tx.execute(sql, &[&policy]).await?;
        }
        Edit::Unblock(digest) => {
            tx.execute("DELETE FROM blocked_digests WHERE digest = $1", &[&digest])
                .await?;
        }
    }
    Ok(())
}
