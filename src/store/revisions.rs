//! The counter that numbers catalog changes, and the list of tenants that it stamps.

use super::{
    connection::{Params, Tx},
    error::Result,
    hints::Hint,
};

/// The entry of `catalog_changes` that stands for the blocked digests and the default policy.
pub(super) const BLOCKLIST: &str = "";

/// The one server, and the one plugin in it, that a change may have touched. Beside those it may have
/// touched the tenant's settings, keys and secrets.
#[derive(Clone, Debug, Default)]
pub struct ChangedPart {
    pub server: Option<String>,
    pub plugin: Option<String>,
}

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

/// Tells the nodes that have the revision `based_on` how little of the tenant they need read. Call it
/// after `mark_changed`.
pub(super) async fn mark_part(
    tx: &mut Tx,
    tenant: &str,
    based_on: i64,
    part: &ChangedPart,
) -> Result<()> {
    let sql =
        "UPDATE catalog_changes SET part_of = revision, based_on = $2, server = $3, plugin = $4
               WHERE tenant = $1";
    let params: Params = &[&tenant, &based_on, &part.server, &part.plugin];
    tx.execute(sql, params).await.map(drop)
}

/// Takes the lock that catalog changes take, and changes nothing.
pub(super) async fn lock_catalog(tx: &mut Tx) -> Result<()> {
    let sql = "UPDATE catalog_clock SET revision = revision";
    tx.execute(sql, &[]).await.map(drop)
}
