//! The counter that numbers catalog changes, and the list of tenants that it stamps.

use super::{connection::Tx, error::Result, hints::Hint};

/// The entry of `catalog_changes` that stands for the blocked digests and the default policy.
pub(super) const BLOCKLIST: &str = "";

/// Takes the next number. The counter's row lock also puts catalog changes in one order.
pub(super) async fn next_revision(tx: &mut Tx) -> Result<i64> {
    let sql = "UPDATE catalog_clock SET revision = revision + 1 RETURNING revision";
    tx.value(sql, &[]).await
}

/// That of a tenant's last change, or of `BLOCKLIST`'s. A deleted tenant has none.
pub(super) async fn revision_of(tx: &mut Tx, tenant: &str) -> Result<Option<i64>> {
    let sql = "SELECT revision FROM catalog_changes
               WHERE tenant = $1 AND ($1 = $2 OR EXISTS (SELECT 1 FROM tenants WHERE name = $1))";
    Ok(tx.column(sql, &[&tenant, &BLOCKLIST]).await?.pop())
}

/// Makes every node read this tenant again.
pub(super) async fn mark_changed(tx: &mut Tx, tenant: &str, revision: i64) -> Result<()> {
    tx.hints.push(Hint::Catalog);
    let sql = "INSERT INTO catalog_changes (tenant, revision) VALUES ($1, $2)
               ON CONFLICT (tenant) DO UPDATE SET revision = $2";
    tx.execute(sql, &[&tenant, &revision]).await.map(drop)
}

/// Takes the lock that catalog changes take, and changes nothing.
pub(super) async fn lock_catalog(tx: &mut Tx) -> Result<()> {
    let sql = "UPDATE catalog_clock SET revision = revision";
    tx.execute(sql, &[]).await.map(drop)
}
