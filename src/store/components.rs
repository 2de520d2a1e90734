//! The components that plugin versions were uploaded as.

use bytes::Bytes;
use sqlx::FromRow;

use super::{
    connection::Tx,
    error::Result,
    handles::{Store, TenantStore},
    revisions,
};

pub enum StoredComponent {
    /// The one form that store format 1 had.
    Whole(Bytes),
    Parts(Vec<PartRow>),
}

#[derive(FromRow)]
pub struct PartRow {
    /// The digest of the bytes before they were compressed.
    pub digest: String,
    pub bytes: Vec<u8>,
}

impl Store {
    pub async fn component(&self, digest: String) -> Result<StoredComponent> {
        self.upkeep
            .read(async move |tx| read(tx, &digest).await)
            .await
    }

    /// When this store learnt to keep parts, if nodes that cannot read them were then using it.
    pub async fn parts_added_at(&self) -> Result<Option<i64>> {
        let sql = "SELECT CAST(value AS BIGINT) FROM meta WHERE name = 'parts_added_at'";
        let mut times = self
            .upkeep
            .read(async |tx| tx.column(sql, &[]).await)
            .await?;
        Ok(times.pop())
    }

    /// The digests of the components that are stored whole.
    pub async fn whole_components(&self) -> Result<Vec<String>> {
        let sql = "SELECT digest FROM components WHERE length(bytes) > 0";
        self.upkeep.read(async |tx| tx.column(sql, &[]).await).await
    }

    /// Does nothing if the component is gone, or if another node was first.
    pub async fn replace_with_parts(&self, digest: String, parts: Vec<PartRow>) -> Result<()> {
        self.upkeep
            .write(async move |tx| {
                // Otherwise a deletion could take away a part that this relies on.
                revisions::lock_catalog(tx).await?;
                let sql = "UPDATE components SET bytes = $2
                           WHERE digest = $1 AND length(bytes) > 0";
                if tx.execute(sql, &[&digest, &NO_BYTES]).await? == 0 {
                    return Ok(());
                }
                add_parts(tx, &digest, &parts).await
            })
            .await
    }

    /// Deletes the parts that a node which knows nothing of them has left behind.
    pub async fn drop_orphaned_parts(&self) -> Result<()> {
        let sql = "SELECT digest FROM parts p
                   WHERE NOT EXISTS (SELECT 1 FROM component_parts WHERE part = p.digest)";
        let orphans: Vec<String> = self
            .upkeep
            .read(async |tx| tx.column(sql, &[]).await)
            .await?;
        for part in orphans {
            let dropping = self.upkeep.write(async move |tx| {
                revisions::lock_catalog(tx).await?;
                drop_part_if_unused(tx, &part).await
            });
            dropping.await?;
        }
        Ok(())
    }
}

impl TenantStore {
    pub async fn component(&self, digest: String) -> Result<StoredComponent> {
        self.pool
            .read(async move |tx| read(tx, &digest).await)
            .await
    }
}

const NO_BYTES: &[u8] = &[];

async fn read(tx: &mut Tx, digest: &str) -> Result<StoredComponent> {
    let sql = "SELECT bytes FROM components WHERE digest = $1";
    let whole: Vec<u8> = tx.value(sql, &[&digest]).await?;
    if !whole.is_empty() {
        return Ok(StoredComponent::Whole(whole.into()));
    }
    let sql = "SELECT p.digest, p.bytes FROM component_parts c JOIN parts p ON p.digest = c.part
               WHERE c.component = $1 ORDER BY c.position";
    Ok(StoredComponent::Parts(tx.all(sql, &[&digest]).await?))
}

/// Does nothing if the store has the component.
pub(super) async fn add(tx: &mut Tx, digest: &str, component: &StoredComponent) -> Result<()> {
    let sql = "SELECT digest FROM components WHERE digest = $1";
    if !tx.column::<String>(sql, &[&digest]).await?.is_empty() {
        return Ok(());
    }
    let (whole, parts): (&[u8], &[PartRow]) = match component {
        StoredComponent::Whole(bytes) => (bytes, &[]),
        StoredComponent::Parts(parts) => (NO_BYTES, parts),
    };
    let sql = "INSERT INTO components (digest, bytes) VALUES ($1, $2)";
    tx.execute(sql, &[&digest, &whole]).await?;
    add_parts(tx, digest, parts).await
}

async fn add_parts(tx: &mut Tx, component: &str, parts: &[PartRow]) -> Result<()> {
    for (part, position) in parts.iter().zip(0_i64..) {
        // Asking first spares sending an interpreter to a store that has it.
        let sql = "SELECT digest FROM parts WHERE digest = $1";
        if tx.column::<String>(sql, &[&part.digest]).await?.is_empty() {
            let sql = "INSERT INTO parts (digest, bytes) VALUES ($1, $2)";
            tx.execute(sql, &[&part.digest, &part.bytes.as_slice()])
                .await?;
        }
        let sql = "INSERT INTO component_parts (component, position, part) VALUES ($1, $2, $3)";
        tx.execute(sql, &[&component, &position, &part.digest])
            .await?;
    }
    Ok(())
}

/// Deletes those of the components that no version has, and the parts that only they had.
pub(super) async fn drop_unused(tx: &mut Tx, digests: Vec<String>) -> Result<()> {
    for digest in digests {
        let sql = "SELECT part FROM component_parts WHERE component = $1";
        let parts: Vec<String> = tx.column(sql, &[&digest]).await?;
        let sql = "DELETE FROM components WHERE digest = $1
                   AND NOT EXISTS (SELECT 1 FROM plugin_versions WHERE digest = $1)";
        if tx.execute(sql, &[&digest]).await? == 0 {
            continue;
        }
        for part in parts {
            drop_part_if_unused(tx, &part).await?;
        }
    }
    Ok(())
}

async fn drop_part_if_unused(tx: &mut Tx, part: &str) -> Result<()> {
    let sql = "DELETE FROM parts WHERE digest = $1
               AND NOT EXISTS (SELECT 1 FROM component_parts WHERE part = $1)";
    tx.execute(sql, &[&part]).await.map(drop)
}
