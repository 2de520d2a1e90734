//! Care of the store as a whole: expiry, the master key's check value, and backups.

use std::{collections::HashSet, path::Path};

use super::{Location, Result, Store, connection::Row, edits, kv};
use crate::telemetry::now_ms;

/// Rows deleted from one table in one transaction.
const BATCH: u64 = 2000;

impl Store {
    /// Deletes some of what has expired, and returns whether more may be left.
    pub async fn sweep(&self, topic_age_ms: i64, audit_age_ms: i64) -> Result<bool> {
        let now = now_ms();
        let mut more = false;
        for (table, key, column, before) in [
            ("tasks", "id", "expires_at", now),
            ("exchanges", "id", "expires_at", now),
            ("subscriptions", "server_id, id", "expires_at", now),
            ("audit", "revision", "at", now - audit_age_ms),
        ] {
            let old = format!("{column} <= $1");
            let sql = format!(
                "DELETE FROM {table} WHERE {old} AND ({key}) IN (SELECT {key} FROM {table} WHERE {old} LIMIT {BATCH})"
            );
            more |= self
                .write(async move |tx| tx.execute(&sql, &[&before]).await)
                .await?
                == BATCH;
        }
        let sql = "SELECT DISTINCT server_id FROM topics WHERE changed_at <= $1 LIMIT 100";
        let before = now - topic_age_ms;
        for server_id in self
            .read(async move |tx| tx.all(sql, &[&before], |row| row.get::<i64>(0)).await)
            .await?
        {
            self.drop_old_topics(server_id, before).await?;
            more = true;
        }
        let sql = "SELECT DISTINCT plugin_id FROM kv WHERE expires_at <= $1 LIMIT 100";
        for plugin_id in self
            .read(async move |tx| tx.all(sql, &[&now], |row| row.get::<i64>(0)).await)
            .await?
        {
            self.write(async move |tx| {
                tx.execute(
                    "UPDATE plugin_usage SET kv_bytes = kv_bytes WHERE plugin_id = $1",
                    &[&plugin_id],
                )
                .await?;
                kv::drop_expired(tx, plugin_id).await
            })
            .await?;
            more = true;
        }
        Ok(more)
    }

    async fn drop_old_topics(&self, server_id: i64, before: i64) -> Result<()> {
        self.write(async move |tx| {
            let recount =
                "UPDATE feeds SET resource_topics = resource_topics - $2 WHERE server_id = $1";
            // First, to take the feed's lock in the order that announcements do.
            tx.execute(recount, &[&server_id, &0]).await?;
            let sql =
                "DELETE FROM topics WHERE server_id = $1 AND changed_at <= $2 RETURNING topic";
            let dropped: Vec<String> = tx
                .all(sql, &[&server_id, &before], |row| row.get(0))
                .await?;
            let resources = dropped
                .iter()
                .filter(|topic| topic.starts_with("resource:"))
                .count() as i64;
            tx.execute(recount, &[&server_id, &resources])
                .await
                .map(drop)
        })
        .await
    }

    pub async fn component_digests(&self) -> Result<HashSet<String>> {
        self.read(async |tx| {
            Ok(tx
                .all("SELECT digest FROM components", &[], |row| row.get(0))
                .await?
                .into_iter()
                .collect())
        })
        .await
    }

    /// Passes the check value, which is `new_check` in a new store, and every secret through
    /// `reseal`, and stores what changed. Changes nothing and returns false if one does not open.
    /// `reseal` gets a secret's tenant id and name, or `None` for the check value.
    pub async fn reseal(
        &self,
        new_check: String,
        reseal: impl Fn(Option<(i64, &str)>, &str) -> Option<String> + Send + 'static,
    ) -> Result<bool> {
        self.write(async move |tx| {
            tx.execute("UPDATE catalog_clock SET revision = revision", &[]).await?;
            tx.execute(
                "INSERT INTO meta (name, value) VALUES ('master_key_check', $1) ON CONFLICT DO NOTHING",
                &[&new_check],
            )
            .await?;
            let check: String = tx.value("SELECT value FROM meta WHERE name = 'master_key_check'", &[]).await?;
            let sql = "SELECT t.id, t.name, x.name, x.sealed FROM secrets x JOIN tenants t ON t.id = x.tenant_id";
            let read = |row: &Row| {
                let ((tenant_id, tenant), name, old): ((i64, String), String, String) =
                    (row.pair()?, row.get(2)?, row.get(3)?);
                Ok(reseal(Some((tenant_id, &name)), &old)
                    .map(|new| (tenant_id, tenant, name, (new != old).then_some(new))))
            };
            let secrets: Option<Vec<_>> = tx.all(sql, &[], read).await?.into_iter().collect();
            let (Some(check), Some(secrets)) = (reseal(None, &check), secrets) else { return Ok(false) };
            tx.execute("UPDATE meta SET value = $1 WHERE name = 'master_key_check'", &[&check]).await?;
            for (tenant_id, tenant, name, sealed) in secrets.into_iter().filter(|secret| secret.3.is_some()) {
                tx.execute(
                    "UPDATE secrets SET sealed = $3 WHERE tenant_id = $1 AND name = $2",
                    &[&tenant_id, &name, &sealed],
                )
                .await?;
                let revision = edits::next_revision(tx).await?;
                edits::mark_changed(tx, &tenant, revision).await?;
            }
            Ok(true)
        })
        .await
    }
}

/// Copies a SQLite store, which may be in use, to an empty or new file.
pub async fn back_up(store: &Path, copy: &str) -> Result<()> {
    Location::Sqlite(store.to_owned())
        .connect()
        .await?
        .execute("VACUUM INTO $1", &[&copy])
        .await
        .map(drop)
}
