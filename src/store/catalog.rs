//! Reads tenants and all that they hold.

use std::collections::{BTreeMap, HashMap};

use sqlx::FromRow;

use super::{
    connection::{Params, Record, Tx},
    error::Result,
    handles::Store,
    revisions::{BLOCKLIST, ChangedPart},
    versions::{self, VersionRow},
};

/// The most tenants in one update.
const BATCH: i64 = 1000;

#[derive(Debug, Default, FromRow)]
pub struct TenantRow {
    pub id: i64,
    pub name: String,
    pub revision: i64,
    pub settings: String,
    pub created_at: i64,
    /// If this is set, `servers` has only what is left of that part, and the rest is as it was.
    #[sqlx(skip)]
    pub part: Option<ChangedPart>,
    #[sqlx(skip)]
    pub keys: Vec<KeyRow>,
    #[sqlx(skip)]
    pub secrets: Vec<SecretRow>,
    #[sqlx(skip)]
    pub servers: Vec<ServerRow>,
}

impl TenantRow {
    /// The size of its keys and secrets.
    pub fn credential_bytes(&self) -> usize {
        let keys = self.keys.iter().map(|key| key.settings.len());
        let secrets = self.secrets.iter().map(|secret| secret.sealed.len());
        keys.chain(secrets).sum()
    }
}

#[derive(Clone, Debug, FromRow)]
pub struct KeyRow {
    pub id: String,
    pub hash: String,
    pub settings: String,
    pub created_at: i64,
    pub expires_at: Option<i64>,
}

#[derive(Clone, Debug, FromRow)]
pub struct SecretRow {
    pub name: String,
    pub sealed: String,
    pub updated_at: i64,
}

#[derive(Debug, FromRow)]
pub struct ServerRow {
    pub id: i64,
    pub name: String,
    pub settings: String,
    pub created_at: i64,
    #[sqlx(skip)]
    pub plugins: Vec<PluginRow>,
}

#[derive(Clone, Debug)]
pub struct PluginRow {
    pub id: i64,
    pub name: String,
    pub settings: String,
    pub latest_version: i64,
    /// `None` while it has settings but no upload.
    pub active: Option<VersionRow>,
    pub staged: Option<StagedRow>,
}

#[derive(Clone, Debug)]
pub struct StagedRow {
    pub version: VersionRow,
    /// The percentage of callers that it takes.
    pub percent: i64,
}

impl PluginRow {
    /// The active version and then the staged one, as far as it has them.
    pub fn live_versions(&self) -> impl Iterator<Item = &VersionRow> {
        let staged = self.staged.iter().map(|staged| &staged.version);
        self.active.iter().chain(staged)
    }

    /// The size of its settings and live manifests.
    pub fn bytes(&self) -> usize {
        let manifests = self.live_versions().map(|version| version.manifest.len());
        self.settings.len() + manifests.sum::<usize>()
    }
}

#[derive(Debug, Default)]
pub struct CatalogUpdate {
    pub revision: i64,
    /// Whether more changed than one update holds.
    pub is_partial: bool,
    pub tenants: Vec<TenantRow>,
    pub deleted: Vec<String>,
    /// The reason for each blocked digest, if the list has changed.
    pub blocked: Option<BTreeMap<String, String>>,
    /// As JSON. It comes with every change, so that no tenant is built without it.
    pub default_policy: Option<String>,
}

impl Store {
    /// The tenants that changed after `revision`, oldest change first. The caller has all
    /// tenants as they were at `known`, so of one that has changed once since, it gets only a part.
    pub async fn catalog_since(&self, revision: i64, known: i64) -> Result<CatalogUpdate> {
        self.pool
            .read(async move |tx| read_update(tx, revision, known).await)
            .await
    }

    /// The tenant whose latest change has this revision. `None` if it has changed again.
    pub async fn tenant_at(&self, revision: i64, known: i64) -> Result<Option<TenantRow>> {
        self.pool
            .read(async move |tx| {
                let mut changed = ChangedTenants {
                    tx,
                    after: revision - 1,
                    until: revision,
                    known,
                };
                Ok(changed.tenants().await?.into_values().next())
            })
            .await
    }
}

#[derive(FromRow)]
struct ChangeRow {
    tenant: String,
    revision: i64,
}

async fn read_update(tx: &mut Tx, after: i64, known: i64) -> Result<CatalogUpdate> {
    let sql = "SELECT tenant, revision FROM catalog_changes WHERE revision > $1
               ORDER BY revision LIMIT $2";
    let changes: Vec<ChangeRow> = tx.all(sql, &[&after, &BATCH]).await?;
    let mut update = CatalogUpdate {
        revision: changes.last().map_or(after, |newest| newest.revision),
        is_partial: changes.len() as i64 == BATCH,
        ..CatalogUpdate::default()
    };
    if changes.is_empty() {
        return Ok(update);
    }
    let sql = "SELECT value FROM meta WHERE name = 'default_policy'";
    update.default_policy = tx.column(sql, &[]).await?.pop();
    let mut changed = ChangedTenants {
        tx,
        after,
        until: update.revision,
        known,
    };
    let mut tenants = changed.tenants().await?;
    for ChangeRow { tenant: name, .. } in changes {
        match tenants.remove(&name) {
            Some(tenant) => update.tenants.push(tenant),
            None if name == BLOCKLIST => {
                let blocked = tx
                    .all("SELECT digest, reason FROM blocked_digests", &[])
                    .await?;
                update.blocked = Some(blocked.into_iter().collect());
            }
            None => update.deleted.push(name),
        }
    }
    Ok(update)
}

/// A row, with the id of the tenant, server or plugin that holds it.
#[derive(FromRow)]
struct Child<T> {
    parent_id: i64,
    #[sqlx(flatten)]
    row: T,
}

/// Rows by the id of what holds them.
struct Children<T>(HashMap<i64, Vec<T>>);

impl<T> Children<T> {
    fn take(&mut self, parent_id: i64) -> Vec<T> {
        self.0.remove(&parent_id).unwrap_or_default()
    }
}

#[derive(FromRow)]
struct PluginColumns {
    id: i64,
    name: String,
    settings: String,
    latest_version: i64,
    active_version: i64,
    staged_version: Option<i64>,
    staged_percent: i64,
}

impl PluginColumns {
    fn with_versions(self, mut versions: Vec<VersionRow>) -> PluginRow {
        let mut take = |number| versions.extract_if(.., |row| row.version == number).next();
        let active = take(self.active_version);
        let staged = self.staged_version.and_then(take);
        PluginRow {
            id: self.id,
            name: self.name,
            settings: self.settings,
            latest_version: self.latest_version,
            active,
            staged: staged.map(|version| StagedRow {
                version,
                percent: self.staged_percent,
            }),
        }
    }
}

/// Reads the tenants whose latest change is in a range of revisions, with one query for each table.
struct ChangedTenants<'a> {
    tx: &'a mut Tx,
    after: i64,
    until: i64,
    known: i64,
}

/// The changes in the range. `is_whole` says whether a tenant is read whole, and is never NULL.
const CHANGES: &str =
    "SELECT *, NOT coalesce(part_of = revision AND based_on <= $3, false) AS is_whole
                       FROM catalog_changes WHERE revision > $1 AND revision <= $2";

#[derive(FromRow)]
struct TenantColumns {
    #[sqlx(flatten)]
    row: TenantRow,
    is_whole: i64,
    server: Option<String>,
    plugin: Option<String>,
}

impl ChangedTenants<'_> {
    async fn tenants(&mut self) -> Result<HashMap<String, TenantRow>> {
        let servers_joined =
            "JOIN servers s ON s.tenant_id = t.id AND (s.name = c.server OR c.is_whole)";
        let plugins_joined = format!(
            "{servers_joined}
             JOIN plugins p ON p.server_id = s.id AND (p.name = c.plugin OR c.is_whole)"
        );

        let columns = format!("p.id AS parent_id, {}, v.manifest", versions::COLUMNS);
        // SQLite keeps the order of a CROSS JOIN. Left to itself, it would scan all versions.
        let joins = format!(
            "{plugins_joined} CROSS JOIN plugin_versions v
             WHERE v.plugin_id = p.id AND v.version IN (p.active_version, p.staged_version)"
        );
        let mut versions = self.children(&columns, &joins).await?;

        let columns = "s.id AS parent_id, p.id, p.name, p.settings, p.latest_version,
                       p.active_version, p.staged_version, p.staged_percent";
        let mut plugins: Children<PluginColumns> = self.children(columns, &plugins_joined).await?;

        let columns = "t.id AS parent_id, s.id, s.name, s.settings, s.created_at";
        let mut servers: Children<ServerRow> = self.children(columns, servers_joined).await?;
        for server in servers.0.values_mut().flatten() {
            for plugin in plugins.take(server.id) {
                let versions = versions.take(plugin.id);
                server.plugins.push(plugin.with_versions(versions));
            }
        }

        let columns = "t.id AS parent_id, k.id, k.hash, k.settings, k.created_at, k.expires_at";
        let mut keys = self
            .children(columns, "JOIN api_keys k ON k.tenant_id = t.id")
            .await?;

        let columns = "t.id AS parent_id, x.name, x.sealed, x.updated_at";
        let mut secrets = self
            .children(columns, "JOIN secrets x ON x.tenant_id = t.id")
            .await?;

        let columns = "t.id, t.name, c.revision, t.settings, t.created_at, c.server, c.plugin,
                       CAST(CASE WHEN c.is_whole THEN 1 ELSE 0 END AS BIGINT) AS is_whole";
        let mut tenants = HashMap::new();
        for columns in self.select::<TenantColumns>(columns, "").await? {
            let TenantColumns {
                row: mut tenant,
                is_whole,
                server,
                plugin,
            } = columns;
            tenant.part = (is_whole == 0).then_some(ChangedPart { server, plugin });
            tenant.keys = keys.take(tenant.id);
            tenant.secrets = secrets.take(tenant.id);
            tenant.servers = servers.take(tenant.id);
            tenants.insert(tenant.name.clone(), tenant);
        }
        Ok(tenants)
    }

    async fn children<T>(&mut self, columns: &str, joins: &str) -> Result<Children<T>>
    where
        Child<T>: Record,
    {
        let mut children: HashMap<i64, Vec<T>> = HashMap::new();
        for child in self.select::<Child<T>>(columns, joins).await? {
            children.entry(child.parent_id).or_default().push(child.row);
        }
        Ok(Children(children))
    }

    async fn select<T: Record>(&mut self, columns: &str, joins: &str) -> Result<Vec<T>> {
        let sql = format!(
            "SELECT {columns} FROM ({CHANGES}) c JOIN tenants t ON t.name = c.tenant {joins}"
        );
        let params: Params = &[&self.after, &self.until, &self.known];
        self.tx.all(&sql, params).await
    }
}
