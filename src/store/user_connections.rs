//! Users' sealed tokens for plugins' providers, and the lease under which one node refreshes them.

use sqlx::FromRow;

use super::{
    audit::{self, AuditRecord},
    conditions::{Conditions, search_clause},
    connection::{Params, id_list},
    deletion::BATCH_ROWS,
    error::Result,
    handles::{Store, TenantStore},
};
use crate::{clock::now_ms, protocol::OverLimit};

const DESCRIPTION: &str =
    "id, plugin_id, name, origin, principal, user_name, fingerprint, version, leased_until,
     connected_at, renewed_at, expires_at";

#[derive(Clone, FromRow)]
pub struct ConnectionRow {
    pub id: String,
    pub plugin_id: i64,
    pub name: String,
    pub origin: String,
    pub principal: String,
    pub user_name: Option<String>,
    pub fingerprint: String,
    pub version: i64,
    pub leased_until: i64,
    pub connected_at: i64,
    pub renewed_at: i64,
    pub expires_at: Option<i64>,
    /// Empty in a list.
    pub sealed: String,
}

pub enum ConnectionSelection {
    /// The tenant's, in the order of their ids.
    Page {
        after: String,
        limit: i64,
        /// Text in its user or principal.
        search: Option<String>,
        /// The plugins whose connections match that search anyway.
        matching_plugins: Vec<i64>,
    },
    /// One principal's at some plugins.
    Own {
        principal: String,
        plugin_ids: Vec<i64>,
    },
}

impl TenantStore {
    pub async fn user_connection(&self, id: String) -> Result<Option<ConnectionRow>> {
        let tenant_id = self.tenant_id;
        let sql = format!(
            "SELECT {DESCRIPTION}, sealed FROM user_connections WHERE id = $1 AND tenant_id = $2"
        );
        self.pool
            .read(async move |tx| tx.optional(&sql, &[&id, &tenant_id]).await)
            .await
    }

    pub async fn user_connections(
        &self,
        selection: ConnectionSelection,
    ) -> Result<Vec<ConnectionRow>> {
        let mut conditions = Conditions::default();
        conditions.add("tenant_id = ?", self.tenant_id);
        let order = match selection {
            ConnectionSelection::Page {
                after,
                limit,
                search,
                matching_plugins,
            } => {
                conditions.add("id > ?", after);
                let mut matches = search_clause(&["user_name", "principal"]);
                if !matching_plugins.is_empty() {
                    matches += &format!(" OR plugin_id IN ({})", id_list(matching_plugins));
                }
                conditions.add_if_given(&matches, search.filter(|text| !text.is_empty()));
                format!("id LIMIT {limit}")
            }
            ConnectionSelection::Own { plugin_ids, .. } if plugin_ids.is_empty() => {
                return Ok(Vec::new());
            }
            ConnectionSelection::Own {
                principal,
                plugin_ids,
            } => {
                let ids = id_list(plugin_ids);
                conditions.add(
                    &format!("principal = ? AND plugin_id IN ({ids})"),
                    principal,
                );
                "connected_at".into()
            }
        };
        let sql = format!(
            "SELECT {DESCRIPTION}, '' AS sealed FROM user_connections WHERE {} ORDER BY {order}",
            conditions.sql()
        );
        self.pool
            .read(async move |tx| tx.all(&sql, &conditions.params()).await)
            .await
    }

    /// Replaces the row of that id, or adds it if the tenant has fewer than `limit`.
    pub async fn put_user_connection(&self, row: ConnectionRow, limit: u64) -> Result<()> {
        let tenant_id = self.tenant_id;
        let putting = self.pool.write(async move |tx| {
            let sql = "SELECT count(*) FROM user_connections WHERE id = $1";
            if tx.value::<i64>(sql, &[&row.id]).await? == 0 {
                let sql = "SELECT count(*) FROM user_connections WHERE tenant_id = $1";
                if tx.value::<i64>(sql, &[&tenant_id]).await? as u64 >= limit {
                    return Err(OverLimit::UserConnections(limit).into());
                }
            }
            let sql = format!(
                "INSERT INTO user_connections ({DESCRIPTION}, sealed, tenant_id)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, $9, $9, $10, $11, $12)
                 ON CONFLICT (id) DO UPDATE SET origin = $4, user_name = $6, fingerprint = $7,
                   version = $8, leased_until = 0, connected_at = $9, renewed_at = $9,
                   expires_at = $10, sealed = $11"
            );
            let params: Params = &[
                &row.id,
                &row.plugin_id,
                &row.name,
                &row.origin,
                &row.principal,
                &row.user_name,
                &row.fingerprint,
                &row.version,
                &row.connected_at,
                &row.expires_at,
                &row.sealed,
                &tenant_id,
            ];
            tx.execute(&sql, params).await.map(drop)
        });
        putting.await
    }

    /// Moves the end of the lease, unless the row has changed since it was read. Returns whether it did.
    pub async fn lease_user_connection(&self, row: &ConnectionRow, until: i64) -> Result<bool> {
        let id = row.id.clone();
        let version = row.version;
        let before = row.leased_until;
        let sql = "UPDATE user_connections SET leased_until = $4
                   WHERE id = $1 AND version = $2 AND leased_until = $3";
        let leasing = self
            .pool
            .write(async move |tx| tx.execute(sql, &[&id, &version, &before, &until]).await);
        Ok(leasing.await? == 1)
    }

    /// Stores new tokens in place of those of `version`, and ends the lease. Nothing happens if
    /// those have been revoked or replaced.
    pub async fn renew_user_connection(&self, next: ConnectionRow, version: i64) -> Result<()> {
        let sql = "UPDATE user_connections SET version = $3, sealed = $4, expires_at = $5,
                     renewed_at = $6, leased_until = 0
                   WHERE id = $1 AND version = $2";
        let renewing = self.pool.write(async move |tx| {
            let params: Params = &[
                &next.id,
                &version,
                &next.version,
                &next.sealed,
                &next.expires_at,
                &now_ms(),
            ];
            tx.execute(sql, params).await.map(drop)
        });
        renewing.await
    }

    /// With a `version`, only if the row is still at it. Returns the row that it has deleted.
    pub async fn delete_user_connection(
        &self,
        id: String,
        version: Option<i64>,
        audit: impl FnOnce(&ConnectionRow) -> Option<AuditRecord> + Send + 'static,
    ) -> Result<Option<ConnectionRow>> {
        let tenant_id = self.tenant_id;
        let sql = format!(
            "DELETE FROM user_connections
             WHERE id = $1 AND tenant_id = $2 AND version = coalesce($3, version)
             RETURNING {DESCRIPTION}, sealed"
        );
        let deleting = self.pool.write(async move |tx| {
            let row = tx.optional(&sql, &[&id, &tenant_id, &version]).await?;
            if let Some(record) = row.as_ref().and_then(audit) {
                audit::insert_apart(tx, tenant_id, &record).await?;
            }
            Ok(row)
        });
        deleting.await
    }
}

impl Store {
    /// Passes each row whose tokens do not begin with `current_prefix` through `reseal`, and stores
    /// what that gives. Returns how many it gave nothing for.
    pub async fn reseal_user_connections(
        &self,
        current_prefix: &str,
        reseal: impl Fn(&ConnectionRow) -> Option<String>,
    ) -> Result<usize> {
        let mut after = String::new();
        let mut unopened = 0;
        loop {
            let sql = format!(
                "SELECT {DESCRIPTION}, sealed FROM user_connections
                 WHERE id > $1 AND sealed NOT LIKE $2 ORDER BY id LIMIT {BATCH_ROWS}"
            );
            let current = format!("{current_prefix}%");
            let reading = self
                .upkeep
                .read(async move |tx| tx.all(&sql, &[&after, &current]).await);
            let rows: Vec<ConnectionRow> = reading.await?;
            let Some(last) = rows.last() else {
                return Ok(unopened);
            };
            after = last.id.clone();
            unopened += rows.len();
            let resealed = rows
                .into_iter()
                .filter_map(|row| Some((reseal(&row)?, row)));
            let resealed: Vec<_> = resealed.collect();
            unopened -= resealed.len();
            let writing = self.upkeep.write(async move |tx| {
                let sql = "UPDATE user_connections SET sealed = $3 WHERE id = $1 AND version = $2";
                for (sealed, row) in &resealed {
                    tx.execute(sql, &[&row.id, &row.version, sealed]).await?;
                }
                Ok(())
            });
            writing.await?;
        }
    }
}
