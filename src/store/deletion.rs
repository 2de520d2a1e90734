//! Deletes large things in small transactions, so that other tenants' writes need not wait.
//!
//! Deleting a server or a plugin only detaches it: its row moves under a placeholder tenant or
//! server, which no node loads. What it holds is then purged bit by bit. The node that deleted it
//! does that at once, and any node's sweep finishes what a crash has left.

use super::{
    components,
    connection::{ToParam, Tx},
    error::Result,
    handles::TenantStore,
    pool::PoolClient,
};

/// The id of the placeholder tenant, and of its placeholder server. Real ids are positive.
const PLACEHOLDER: i64 = -1;
/// The most that one transaction deletes, unless one row is larger.
pub(super) const BATCH_ROWS: usize = 256;
const BATCH_BYTES: i64 = 2 << 20;

/// A table whose rows are deleted in batches.
#[derive(Clone, Copy)]
pub(super) struct Table {
    pub name: &'static str,
    /// What identifies a row.
    pub key: &'static str,
    /// A row's bytes, or `0` if they are few.
    pub size: &'static str,
}

const fn small(name: &'static str, key: &'static str) -> Table {
    Table {
        name,
        key,
        size: "0",
    }
}

pub(super) const TASKS: Table = Table {
    size: "size",
    ..small("tasks", "id")
};
pub(super) const KV: Table = Table {
    size: "size",
    ..small("kv", "plugin_id, key")
};
pub(super) const EXCHANGES: Table = Table {
    size: "coalesce(octet_length(message), 0)",
    ..small("exchanges", "id")
};
pub(super) const SUBSCRIPTIONS: Table = Table {
    size: "octet_length(interests)",
    ..small("subscriptions", "server_id, id")
};
pub(super) const TOPICS: Table = small("topics", "server_id, topic");
pub(super) const USER_CONNECTIONS: Table = Table {
    size: "octet_length(sealed)",
    ..small("user_connections", "id")
};
pub(super) const USED_STATES: Table = small("used_states", "id");
pub(super) const AUDIT: Table = Table {
    size: "coalesce(octet_length(changes), 0)",
    ..small("audit", "revision")
};
pub(super) const CALL_RECORDS: Table = small("call_records", "id");
pub(super) const USAGE_DAYS: Table = small(
    "usage_days",
    "tenant, day, tenant_id, server, tool, principal",
);
pub(super) const TENANT_DAYS: Table = small("tenant_days", "day, tenant_id");
pub(super) const TENANT_MINUTES: Table = small("tenant_minutes", "minute, tenant_id");
pub(super) const SHARED_COUNTERS: Table = small("shared_counters", "tenant_id, name");
pub(super) const NODES: Table = small("nodes", "id");

impl Table {
    /// A statement that deletes one batch of the rows that meet `condition`. `None` if there are
    /// none.
    pub async fn batch_deletion(
        self,
        tx: &mut Tx,
        condition: &str,
        params: &[&dyn ToParam],
    ) -> Result<Option<String>> {
        let batch = self.batch(tx, condition, params).await?;
        Ok(batch.map(|batch| format!("DELETE FROM {} WHERE {batch}", self.name)))
    }

    /// A condition that only one batch of those rows meets.
    async fn batch(
        self,
        tx: &mut Tx,
        condition: &str,
        params: &[&dyn ToParam],
    ) -> Result<Option<String>> {
        let Self { name, key, size } = self;
        let rows = format!("FROM {name} WHERE {condition} LIMIT");
        let sql = format!("SELECT CAST({size} AS BIGINT) {rows} {BATCH_ROWS}");
        let count = count_within(tx.column(&sql, params).await?, BATCH_BYTES);
        // The condition is repeated for a row that another node changes meanwhile.
        let batch = format!("({key}) IN (SELECT {key} {rows} {count}) AND {condition}");
        Ok((count > 0).then_some(batch))
    }

    /// Makes `assignment` in one batch of the rows that meet `condition`, after which they must no
    /// longer meet it. Returns whether there were any.
    pub async fn update_some(
        self,
        pool: &PoolClient,
        assignment: String,
        condition: String,
    ) -> Result<bool> {
        let updating = pool.write(async move |tx| {
            let Some(batch) = self.batch(tx, &condition, &[]).await? else {
                return Ok(false);
            };
            let sql = format!("UPDATE {} SET {assignment} WHERE {batch}", self.name);
            tx.execute(&sql, &[]).await.map(|_| true)
        });
        updating.await
    }

    /// Deletes one batch of the rows that meet `condition` on `$1`. Returns whether there were any.
    pub async fn delete_some(
        self,
        pool: &PoolClient,
        condition: impl AsRef<str> + Send + 'static,
        value: impl ToParam + Send + 'static,
    ) -> Result<bool> {
        let deleting = pool.write(async move |tx| {
            match self
                .batch_deletion(tx, condition.as_ref(), &[&value])
                .await?
            {
                Some(sql) => tx.execute(&sql, &[&value]).await.map(|_| true),
                None => Ok(false),
            }
        });
        deleting.await
    }
}

/// How many of the first sizes fit in `limit` together. The first always does.
pub(super) fn count_within(sizes: Vec<i64>, limit: i64) -> usize {
    let mut total = 0;
    let fits = |(index, size): &(usize, i64)| {
        total += size;
        *index == 0 || total <= limit
    };
    sizes.into_iter().enumerate().take_while(fits).count()
}

/// What a change has deleted, and is still to be purged.
#[derive(Clone, Copy)]
pub(super) enum Detached {
    Server(i64),
    Plugin(i64),
}

/// Detaches the servers whose `column` has this id.
pub(super) async fn detach_servers(tx: &mut Tx, column: &str, id: i64) -> Result<Vec<Detached>> {
    add_placeholders(tx).await?;
    let sql = format!(
        "UPDATE servers SET tenant_id = {PLACEHOLDER}, name = CAST(id AS TEXT), settings = '{{}}'
         WHERE {column} = $1 RETURNING id"
    );
    let ids: Vec<i64> = tx.column(&sql, &[&id]).await?;
    Ok(ids.into_iter().map(Detached::Server).collect())
}

pub(super) async fn detach_plugin(tx: &mut Tx, id: i64) -> Result<Detached> {
    add_placeholders(tx).await?;
    let sql = format!(
        "UPDATE plugins SET server_id = {PLACEHOLDER}, name = CAST(id AS TEXT), settings = '{{}}'
         WHERE id = $1"
    );
    tx.execute(&sql, &[&id]).await?;
    Ok(Detached::Plugin(id))
}

/// No real tenant can have this name, and with no row in `catalog_changes` no node reads it.
async fn add_placeholders(tx: &mut Tx) -> Result<()> {
    let sql = format!(
        "INSERT INTO tenants (id, name, settings, created_at)
         VALUES ({PLACEHOLDER}, '(deleted)', '{{}}', 0) ON CONFLICT DO NOTHING;
         INSERT INTO servers (id, tenant_id, name, settings, created_at)
         VALUES ({PLACEHOLDER}, {PLACEHOLDER}, '(deleted)', '{{}}', 0) ON CONFLICT DO NOTHING"
    );
    tx.script(&sql).await
}

impl TenantStore {
    /// Purges on the tenant's time. What a failure leaves, the sweep finishes.
    pub(super) async fn purge(&self, detached: Vec<Detached>) {
        for one in detached {
            if purge(&self.pool, one).await.is_err() {
                return;
            }
        }
    }
}

/// Purges one thing that is still detached. Returns whether there was one.
pub(super) async fn purge_leftover(pool: &PoolClient) -> Result<bool> {
    let finding = pool.read(async |tx| {
        let sql =
            format!("SELECT id FROM servers WHERE tenant_id = {PLACEHOLDER} AND id > 0 LIMIT 1");
        let server = tx.column(&sql, &[]).await?.pop().map(Detached::Server);
        let sql = format!("SELECT id FROM plugins WHERE server_id = {PLACEHOLDER} LIMIT 1");
        let plugin = tx.column(&sql, &[]).await?.pop().map(Detached::Plugin);
        Ok(server.or(plugin))
    });
    match finding.await? {
        Some(detached) => purge(pool, detached).await.map(|()| true),
        None => Ok(false),
    }
}

async fn purge(pool: &PoolClient, detached: Detached) -> Result<()> {
    let id = match detached {
        Detached::Server(id) => id,
        Detached::Plugin(id) => return purge_plugin(pool, id).await,
    };
    for table in [TASKS, EXCHANGES, SUBSCRIPTIONS, TOPICS] {
        while table.delete_some(pool, "server_id = $1", id).await? {}
    }
    let sql = "SELECT id FROM plugins WHERE server_id = $1";
    for plugin_id in pool
        .read(async move |tx| tx.column(sql, &[&id]).await)
        .await?
    {
        purge_plugin(pool, plugin_id).await?;
    }
    delete_row(pool, "DELETE FROM servers WHERE id = $1", id).await
}

async fn purge_plugin(pool: &PoolClient, id: i64) -> Result<()> {
    for table in [USER_CONNECTIONS, KV] {
        while table.delete_some(pool, "plugin_id = $1", id).await? {}
    }
    while pool
        .write(async move |tx| delete_a_version(tx, id).await)
        .await?
    {}
    delete_row(pool, "DELETE FROM plugins WHERE id = $1", id).await
}

async fn delete_a_version(tx: &mut Tx, plugin_id: i64) -> Result<bool> {
    // Uploads hold this lock, so none can begin to use a component while it is found unused.
    super::revisions::lock_catalog(tx).await?;
    let sql = "DELETE FROM plugin_versions WHERE plugin_id = $1 AND version =
               (SELECT min(version) FROM plugin_versions WHERE plugin_id = $1) RETURNING digest";
    let digests: Vec<String> = tx.column(sql, &[&plugin_id]).await?;
    let was_found = !digests.is_empty();
    components::drop_unused(tx, digests).await?;
    Ok(was_found)
}

async fn delete_row(pool: &PoolClient, sql: &'static str, id: i64) -> Result<()> {
    pool.write(async move |tx| tx.execute(sql, &[&id]).await.map(drop))
        .await
}
