//! Reads tenants and all that they hold.

use std::collections::HashMap;

use super::{
    Result, Store, Tx,
    connection::{Params, Row},
};

/// The entry of `catalog_changes` that stands for the blocked digests.
pub(super) const BLOCKLIST: &str = "";

#[derive(Debug)]
pub struct TenantRow {
    pub id: i64,
    pub name: String,
    pub revision: i64,
    pub settings: String,
    pub created_at: i64,
    pub keys: Vec<KeyRow>,
    pub secrets: Vec<SecretRow>,
    pub servers: Vec<ServerRow>,
}

impl TenantRow {
    /// Of its keys, secrets, settings and live manifests.
    pub fn bytes(&self) -> usize {
        let plugins = || self.servers.iter().flat_map(|server| &server.plugins);
        let versions = plugins().flat_map(|plugin| {
            plugin
                .active
                .iter()
                .chain(plugin.staged.iter().map(|(row, _)| row))
        });
        let texts = (self.keys.iter().map(|key| &key.settings))
            .chain(self.secrets.iter().map(|secret| &secret.sealed))
            .chain(self.servers.iter().map(|server| &server.settings))
            .chain(plugins().map(|plugin| &plugin.settings))
            .chain(versions.map(|version| &version.manifest));
        texts.map(String::len).sum()
    }
}

#[derive(Clone, Debug)]
pub struct KeyRow {
    pub id: String,
    pub hash: String,
    pub settings: String,
    pub created_at: i64,
    pub expires_at: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct SecretRow {
    pub name: String,
    pub sealed: String,
    pub updated_at: i64,
}

#[derive(Debug)]
pub struct ServerRow {
    pub id: i64,
    pub name: String,
    pub settings: String,
    pub created_at: i64,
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
    /// With the percentage of callers that it takes.
    pub staged: Option<(VersionRow, i64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct VersionRow {
    pub version: i64,
    pub digest: String,
    pub size: i64,
    pub signature: Option<String>,
    pub created_at: i64,
    pub manifest: String,
}

impl VersionRow {
    const COLUMNS: &str = "v.version, v.digest, v.size, v.signature, v.created_at";

    fn read(row: &Row) -> Result<Self> {
        let (version, digest) = row.pair()?;
        Ok(Self {
            version,
            digest,
            size: row.get(2)?,
            signature: row.get(3)?,
            created_at: row.get(4)?,
            manifest: row.get(5)?,
        })
    }
}

#[derive(Debug)]
pub struct AuditRow {
    pub revision: i64,
    pub at: i64,
    pub tenant: String,
    pub actor: String,
    pub action: String,
    pub subject: String,
}

#[derive(Debug, Default)]
pub struct CatalogUpdate {
    pub revision: i64,
    /// Whether more changed than one update holds.
    pub is_partial: bool,
    pub tenants: Vec<TenantRow>,
    pub deleted: Vec<String>,
    /// Digests and reasons, if they changed.
    pub blocked: Option<Vec<(String, String)>>,
}

impl Store {
    /// The tenants that changed after `revision`, oldest change first.
    pub async fn catalog_since(&self, revision: i64) -> Result<CatalogUpdate> {
        const BATCH: i64 = 1000;
        self.read(async move |tx| {
            let sql = "SELECT tenant, revision FROM catalog_changes WHERE revision > $1 ORDER BY revision LIMIT $2";
            let changed: Vec<(String, i64)> = tx.all(sql, &[&revision, &BATCH], Row::pair).await?;
            let Some((_, newest)) = changed.last() else { return Ok(CatalogUpdate { revision, ..Default::default() }) };
            let mut tenants = tenants_between(tx, revision, *newest).await?;
            let mut update =
                CatalogUpdate { revision: *newest, is_partial: changed.len() as i64 == BATCH, ..Default::default() };
            for (name, _) in changed {
                match tenants.remove(&name) {
                    Some(tenant) => update.tenants.push(tenant),
                    None if name == BLOCKLIST => {
                        update.blocked =
                            Some(tx.all("SELECT digest, reason FROM blocked_digests", &[], Row::pair).await?);
                    }
                    None => update.deleted.push(name),
                }
            }
            Ok(update)
        })
        .await
    }

    pub async fn component(&self, digest: String) -> Result<Vec<u8>> {
        self.read(async move |tx| {
            tx.value("SELECT bytes FROM components WHERE digest = $1", &[&digest])
                .await
        })
        .await
    }

    pub async fn version(&self, plugin_id: i64, version: i64) -> Result<Option<VersionRow>> {
        let columns = VersionRow::COLUMNS;
        let sql = format!(
            "SELECT {columns}, v.manifest FROM plugin_versions v WHERE plugin_id = $1 AND version = $2"
        );
        self.read(async move |tx| {
            tx.optional(&sql, &[&plugin_id, &version], VersionRow::read)
                .await
        })
        .await
    }

    /// Newest first, without their manifests.
    pub async fn versions(
        &self,
        plugin_id: i64,
        before: i64,
        limit: i64,
    ) -> Result<Vec<VersionRow>> {
        let columns = VersionRow::COLUMNS;
        let sql = format!(
            "SELECT {columns}, '' FROM plugin_versions v WHERE plugin_id = $1 AND version < $2 ORDER BY version DESC LIMIT $3"
        );
        self.read(async move |tx| {
            tx.all(&sql, &[&plugin_id, &before, &limit], VersionRow::read)
                .await
        })
        .await
    }

    /// Newest first.
    pub async fn audit(
        &self,
        tenant_id: Option<i64>,
        before: i64,
        limit: i64,
    ) -> Result<Vec<AuditRow>> {
        let of_tenant = tenant_id
            .map(|id| format!("AND tenant_id = {id}"))
            .unwrap_or_default();
        let sql = format!(
            "SELECT revision, at, tenant, actor, action, subject FROM audit WHERE revision < $1 {of_tenant}
             ORDER BY revision DESC LIMIT $2"
        );
        let read = |row: &Row| {
            let (revision, at) = row.pair()?;
            Ok(AuditRow {
                revision,
                at,
                tenant: row.get(2)?,
                actor: row.get(3)?,
                action: row.get(4)?,
                subject: row.get(5)?,
            })
        };
        self.read(async move |tx| tx.all(&sql, &[&before, &limit], read).await)
            .await
    }
}

async fn tenants_between(
    tx: &mut Tx,
    after: i64,
    until: i64,
) -> Result<HashMap<String, TenantRow>> {
    let select = |columns: &str, joins: &str| {
        format!(
            "SELECT {columns} FROM catalog_changes c JOIN tenants t ON t.name = c.tenant {joins}
             WHERE c.revision > $1 AND c.revision <= $2"
        )
    };
    let range: Params = &[&after, &until];
    let plugins_joined =
        "JOIN servers s ON s.tenant_id = t.id JOIN plugins p ON p.server_id = s.id";

    let columns = format!("{}, v.manifest, p.id", VersionRow::COLUMNS);
    // SQLite keeps the order of a CROSS JOIN. Left to itself, it would scan every tenant's versions.
    let sql = select(
        &columns,
        &format!("{plugins_joined} CROSS JOIN plugin_versions v"),
    ) + " AND v.plugin_id = p.id AND v.version IN (p.active_version, p.staged_version)";
    let read = |row: &Row| Ok(((row.get(6)?, row.get(0)?), VersionRow::read(row)?));
    let mut versions: HashMap<(i64, i64), _> =
        tx.all(&sql, range, read).await?.into_iter().collect();

    let columns = "s.id, p.id, p.name, p.settings, p.latest_version, p.active_version, p.staged_version, p.staged_percent";
    let read = |row: &Row| {
        let id = row.get(1)?;
        let mut version = |number| versions.remove(&(id, number));
        let active = version(row.get(5)?);
        let staged = row
            .get::<Option<i64>>(6)?
            .and_then(version)
            .zip(Some(row.get(7)?));
        Ok((
            row.get(0)?,
            PluginRow {
                id,
                name: row.get(2)?,
                settings: row.get(3)?,
                latest_version: row.get(4)?,
                active,
                staged,
            },
        ))
    };
    let mut plugins = grouped(
        tx.all(&select(columns, plugins_joined), range, read)
            .await?,
    );

    let sql = select(
        "t.id, s.id, s.name, s.settings, s.created_at",
        "JOIN servers s ON s.tenant_id = t.id",
    );
    let read = |row: &Row| {
        let (tenant_id, id) = row.pair()?;
        Ok((
            tenant_id,
            ServerRow {
                id,
                name: row.get(2)?,
                settings: row.get(3)?,
                created_at: row.get(4)?,
                plugins: plugins(id),
            },
        ))
    };
    let mut servers = grouped(tx.all(&sql, range, read).await?);

    let sql = select(
        "t.id, k.id, k.hash, k.settings, k.created_at, k.expires_at",
        "JOIN api_keys k ON k.tenant_id = t.id",
    );
    let read = |row: &Row| {
        let (tenant_id, id) = row.pair()?;
        Ok((
            tenant_id,
            KeyRow {
                id,
                hash: row.get(2)?,
                settings: row.get(3)?,
                created_at: row.get(4)?,
                expires_at: row.get(5)?,
            },
        ))
    };
    let mut keys = grouped(tx.all(&sql, range, read).await?);

    let sql = select(
        "t.id, x.name, x.sealed, x.updated_at",
        "JOIN secrets x ON x.tenant_id = t.id",
    );
    let read = |row: &Row| {
        Ok((
            row.get(0)?,
            SecretRow {
                name: row.get(1)?,
                sealed: row.get(2)?,
                updated_at: row.get(3)?,
            },
        ))
    };
    let mut secrets = grouped(tx.all(&sql, range, read).await?);

    let read = |row: &Row| {
        let (id, name): (i64, String) = row.pair()?;
        let (revision, settings, created_at) = (row.get(2)?, row.get(3)?, row.get(4)?);
        let (keys, secrets, servers) = (keys(id), secrets(id), servers(id));
        Ok((
            name.clone(),
            TenantRow {
                id,
                name,
                revision,
                settings,
                created_at,
                keys,
                secrets,
                servers,
            },
        ))
    };
    Ok(tx
        .all(
            &select("t.id, t.name, c.revision, t.settings, t.created_at", ""),
            range,
            read,
        )
        .await?
        .into_iter()
        .collect())
}

/// A function that gives up the rows of one parent.
fn grouped<T>(rows: Vec<(i64, T)>) -> impl FnMut(i64) -> Vec<T> {
    let mut groups: HashMap<i64, Vec<T>> = HashMap::new();
    rows.into_iter()
        .for_each(|(parent, row)| groups.entry(parent).or_default().push(row));
    move |parent| groups.remove(&parent).unwrap_or_default()
}
