//! The record of admin changes.

use sqlx::FromRow;

use super::{
    conditions::{Conditions, Found},
    connection::Tx,
    error::Result,
    handles::{Store, TenantStore},
    revisions::next_revision,
};
use crate::clock::{DAY_MS, now_ms};

/// Of the large old and new values that a tenant's own administrators cause.
const DAILY_BYTES: i64 = 1 << 20;

/// Who did what to which thing.
#[derive(Debug, FromRow)]
pub struct AuditRecord {
    pub actor: String,
    /// A person's e-mail address or user name, or a key's name.
    pub actor_name: Option<String>,
    pub action: String,
    pub subject: String,
    /// The old and new values, as JSON.
    pub changes: Option<String>,
    /// If present, it is stored instead once the tenant has used its day's room for those.
    #[sqlx(skip)]
    pub brief_changes: Option<String>,
}

#[derive(Debug, FromRow)]
pub struct AuditRow {
    pub revision: i64,
    pub at: i64,
    pub tenant: String,
    #[sqlx(flatten)]
    pub record: AuditRecord,
}

pub struct AuditSearch {
    /// A revision.
    pub before: i64,
    pub limit: usize,
    pub tenant: Option<String>,
    pub actor: Option<String>,
    pub action: Option<String>,
    pub subject: Option<String>,
    pub text: Option<String>,
    pub from: Option<i64>,
    pub to: Option<i64>,
}

impl Store {
    /// All tenants' changes.
    pub async fn audit(&self, search: AuditSearch) -> Result<Found<AuditRow, i64>> {
        self.reports
            .read(async move |tx| find(tx, None, search).await)
            .await
    }
}

impl TenantStore {
    pub async fn audit(&self, search: AuditSearch) -> Result<Found<AuditRow, i64>> {
        let tenant_id = Some(self.tenant_id);
        self.pool
            .read(async move |tx| find(tx, tenant_id, search).await)
            .await
    }
}

async fn find(
    tx: &mut Tx,
    tenant_id: Option<i64>,
    search: AuditSearch,
) -> Result<Found<AuditRow, i64>> {
    let mut conditions = Conditions::default();
    conditions.add_if_given("tenant_id = ?", tenant_id);
    conditions.add("revision < ?", search.before);
    let window_end = conditions
        .limit_to_window(tx, "audit", "revision", None)
        .await?;
    conditions.add_if_given("tenant = ?", search.tenant);
    conditions.add_if_given("actor = ? OR lower(actor_name) = lower(?)", search.actor);
    conditions.add_prefix("action || '.'", search.action.map(|action| action + "."));
    conditions.add_prefix("subject", search.subject);
    let searched = ["subject", "actor", "actor_name", "substr(changes, 1, 4096)"];
    conditions.add_search(&searched, search.text);
    conditions.add_if_given("at >= ?", search.from);
    conditions.add_if_given("at <= ?", search.to);
    let sql = format!(
        "SELECT revision, at, tenant, actor, actor_name, action, subject, changes FROM audit
         WHERE {} ORDER BY revision DESC LIMIT {}",
        conditions.sql(),
        search.limit
    );
    let rows = tx.all(&sql, &conditions.params()).await?;
    Ok(Found { rows, window_end })
}

pub(super) async fn insert(
    tx: &mut Tx,
    revision: i64,
    tenant_id: Option<i64>,
    tenant: &str,
    record: &AuditRecord,
) -> Result<()> {
    let AuditRecord {
        actor,
        actor_name,
        action,
        subject,
        changes,
        brief_changes,
    } = record;
    let mut changes = changes;
    if let (Some(tenant_id), Some(whole), Some(_)) = (tenant_id, changes, brief_changes)
        && add_to_todays_bytes(tx, tenant_id, whole.len()).await? > DAILY_BYTES
    {
        changes = brief_changes;
    }
    let sql = "INSERT INTO audit (revision, at, tenant_id, tenant, actor, actor_name, action,
                 subject, changes)
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    tx.execute(
        sql,
        &[
            &revision,
            &now_ms(),
            &tenant_id,
            &tenant,
            actor,
            actor_name,
            action,
            subject,
            changes,
        ],
    )
    .await
    .map(drop)
}

/// Returns the sum.
async fn add_to_todays_bytes(tx: &mut Tx, tenant_id: i64, bytes: usize) -> Result<i64> {
    let day = now_ms() / DAY_MS;
    let sql = "INSERT INTO shared_counters (tenant_id, name, value, expires_at)
               VALUES ($1, $2, $3, $4) ON CONFLICT (tenant_id, name)
               DO UPDATE SET value = shared_counters.value + $3 RETURNING value";
    let name = format!("audit:{day}");
    let ends_at = (day + 1) * DAY_MS;
    tx.value(sql, &[&tenant_id, &name, &(bytes as i64), &ends_at])
        .await
}

/// Records an admin change that is outside the catalog, in the transaction that makes it.
pub(super) async fn insert_apart(tx: &mut Tx, tenant_id: i64, record: &AuditRecord) -> Result<()> {
    let revision = next_revision(tx).await?;
    let tenant: String = tx
        .value("SELECT name FROM tenants WHERE id = $1", &[&tenant_id])
        .await?;
    insert(tx, revision, Some(tenant_id), &tenant, record).await
}
