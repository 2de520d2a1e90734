//! Care of the store as a whole: expiry, the master key's check value, and backups.

use std::path::Path;

use sqlx::FromRow;

use super::{
    connection::Location,
    deletion::{
        self, AUDIT, CALL_RECORDS, EXCHANGES, NODES, SHARED_COUNTERS, SUBSCRIPTIONS, TENANT_DAYS,
        TENANT_MINUTES, TOPICS, USAGE_DAYS, USED_STATES, USER_CONNECTIONS,
    },
    error::Result,
    handles::Store,
    kv, revisions,
    traffic::TRAFFIC_MINUTES,
};
use crate::clock::{DAY_MS, MINUTE_MS, now_ms};

/// A node that comes back within this time still has none of its usage added twice.
const SILENT_NODE_AGE_MS: i64 = 7 * DAY_MS;

/// For how long things are kept that have no expiry of their own.
#[derive(Clone, Copy)]
pub struct Ages {
    pub topic_ms: i64,
    pub audit_ms: i64,
    pub usage_ms: i64,
}

#[derive(FromRow)]
struct SealedSecret {
    tenant_id: i64,
    tenant: String,
    name: String,
    sealed: String,
}

impl Store {
    /// Deletes some of what has expired, apart from tasks, and returns whether more may be left.
    pub async fn sweep(&self, ages: Ages) -> Result<bool> {
        let now = now_ms();
        let mut more = deletion::purge_leftover(&self.upkeep).await?;
        let expired = "expires_at <= $1";
        let first_day = (now - ages.usage_ms) / DAY_MS;
        for (table, condition, value) in [
            (EXCHANGES, expired, now),
            (SUBSCRIPTIONS, expired, now),
            (USER_CONNECTIONS, expired, now),
            (USED_STATES, expired, now),
            (CALL_RECORDS, expired, now),
            (SHARED_COUNTERS, expired, now),
            (AUDIT, "at <= $1", now - ages.audit_ms),
            (USAGE_DAYS, "day < $1", first_day),
            (TENANT_DAYS, "day < $1", first_day),
            (
                TENANT_MINUTES,
                "minute < $1",
                now / MINUTE_MS - TRAFFIC_MINUTES,
            ),
            (NODES, "seen_at <= $1", now - SILENT_NODE_AGE_MS),
        ] {
            more |= table.delete_some(&self.upkeep, condition, value).await?;
        }
        let sql = "SELECT DISTINCT server_id FROM topics WHERE changed_at <= $1 LIMIT 100";
        let before = now - ages.topic_ms;
        for server_id in self
            .upkeep
            .read(async move |tx| tx.column::<i64>(sql, &[&before]).await)
            .await?
        {
            self.drop_old_topics(server_id, before).await?;
            more = true;
        }
        let sql = "SELECT DISTINCT plugin_id FROM kv WHERE expires_at <= $1 LIMIT 100";
        for plugin_id in self
            .upkeep
            .read(async move |tx| tx.column::<i64>(sql, &[&now]).await)
            .await?
        {
            self.upkeep
                .write(async move |tx| {
                    // This takes the lock that the plugin's writes take.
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
        self.upkeep
            .write(async move |tx| {
                let recount =
                    "UPDATE feeds SET resource_topics = resource_topics - $2 WHERE server_id = $1";
                // This changes nothing. It locks the feed's row before the topics, as announcements
                // do, so that the two cannot deadlock.
                tx.execute(recount, &[&server_id, &0]).await?;
                let old = "server_id = $1 AND changed_at <= $2";
                let Some(sql) = TOPICS
                    .batch_deletion(tx, old, &[&server_id, &before])
                    .await?
                else {
                    return Ok(());
                };
                let sql = format!("{sql} RETURNING topic");
                let dropped: Vec<String> = tx.column(&sql, &[&server_id, &before]).await?;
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

    /// Passes the check value, which is `new_check` in a new store, and every secret through
    /// `reseal`, and stores what changed. Changes nothing and returns false if one does not open.
    /// `reseal` gets a secret's tenant id and name, or `None` for the check value.
    pub async fn reseal(
        &self,
        new_check: String,
        reseal: impl Fn(Option<(i64, &str)>, &str) -> Option<String> + Send + 'static,
    ) -> Result<bool> {
        self.pool
            .write(async move |tx| {
                revisions::lock_catalog(tx).await?;
                tx.execute(
                    "INSERT INTO meta (name, value) VALUES ('master_key_check', $1)
                 ON CONFLICT DO NOTHING",
                    &[&new_check],
                )
                .await?;
                let check: String = tx
                    .value(
                        "SELECT value FROM meta WHERE name = 'master_key_check'",
                        &[],
                    )
                    .await?;
                let Some(check) = reseal(None, &check) else {
                    return Ok(false);
                };
                let sql = "SELECT t.id AS tenant_id, t.name AS tenant, x.name, x.sealed
                           FROM secrets x JOIN tenants t ON t.id = x.tenant_id";
                let mut changed = Vec::new();
                for secret in tx.all::<SealedSecret>(sql, &[]).await? {
                    match reseal(Some((secret.tenant_id, &secret.name)), &secret.sealed) {
                        None => return Ok(false),
                        Some(sealed) if sealed == secret.sealed => {}
                        Some(sealed) => changed.push(SealedSecret { sealed, ..secret }),
                    }
                }
                tx.execute(
                    "UPDATE meta SET value = $1 WHERE name = 'master_key_check'",
                    &[&check],
                )
                .await?;
                for SealedSecret {
                    tenant_id,
                    tenant,
                    name,
                    sealed,
                } in changed
                {
                    let sql = "UPDATE secrets SET sealed = $3 WHERE tenant_id = $1 AND name = $2";
                    tx.execute(sql, &[&tenant_id, &name, &sealed]).await?;
                    let revision = revisions::next_revision(tx).await?;
                    revisions::mark_changed(tx, &tenant, revision).await?;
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
