//! Writes and searches the records of calls.

use sqlx::FromRow;

use super::{
    conditions::{Conditions, Found},
    connection::Tx,
    error::Result,
    handles::{Store, TenantStore},
    inserts::Values,
};
use crate::clock::now_ms;

const COLUMNS: &str = "id, tenant_id, source, at, expires_at, tenant, server, method, tool,
    principal, principal_name, plugin, version, node, duration_micros, outcome, reason, trace_id,
    task_status, detail, logs";

#[derive(Clone, Default, FromRow)]
pub struct CallRow {
    pub id: String,
    pub tenant_id: i64,
    /// Whose part of the tenant's room it takes.
    pub source: i64,
    pub at: i64,
    pub expires_at: i64,
    pub tenant: String,
    pub server: String,
    pub method: Option<String>,
    pub tool: Option<String>,
    pub principal: Option<String>,
    pub principal_name: Option<String>,
    pub plugin: Option<String>,
    pub version: Option<i64>,
    pub node: String,
    pub duration_micros: i64,
    pub outcome: String,
    pub reason: Option<String>,
    pub trace_id: Option<String>,
    pub task_status: Option<String>,
    pub detail: Option<String>,
    /// A JSON list.
    pub logs: Option<String>,
}

impl CallRow {
    /// The id of a call's record in the nth tenant that it entered through a mount.
    pub fn id_in_tenant(id: &str, number: usize) -> String {
        match number {
            0 => id.to_owned(),
            _ => format!("{id}-{number}"),
        }
    }

    /// How the ids of the calls of this millisecond start.
    pub fn id_prefix(at: i64) -> String {
        format!("{at:012x}")
    }
}

#[derive(Default)]
pub struct CallSearch {
    pub id: Option<String>,
    /// An id.
    pub before: Option<String>,
    pub limit: usize,
    pub from: Option<i64>,
    pub to: Option<i64>,
    pub tenant: Option<String>,
    pub server: Option<String>,
    pub tool: Option<String>,
    /// An id or a name.
    pub principal: Option<String>,
    pub reason: Option<&'static str>,
    pub outcome: Option<&'static str>,
    pub trace_id: Option<String>,
}

impl Store {
    /// A row that is there already is left as it is, so a batch can be sent again.
    pub async fn add_call_records(&self, rows: Vec<CallRow>) -> Result<()> {
        self.records
            .write(async move |tx| insert(tx, &rows).await)
            .await
    }

    /// `tenant_id` is that of the search's tenant, if it names one that exists.
    pub async fn call_records(
        &self,
        tenant_id: Option<i64>,
        search: CallSearch,
    ) -> Result<Found<CallRow, String>> {
        self.reports
            .read(async move |tx| find(tx, tenant_id, search).await)
            .await
    }
}

impl TenantStore {
    pub async fn call_records(&self, search: CallSearch) -> Result<Found<CallRow, String>> {
        let tenant_id = Some(self.tenant_id);
        self.pool
            .read(async move |tx| find(tx, tenant_id, search).await)
            .await
    }
}

async fn insert(tx: &mut Tx, rows: &[CallRow]) -> Result<()> {
    let mut values = Values::default();
    for row in rows {
        values.push(&[
            &row.id,
            &row.tenant_id,
            &row.source,
            &row.at,
            &row.expires_at,
            &row.tenant,
            &row.server,
            &row.method,
            &row.tool,
            &row.principal,
            &row.principal_name,
            &row.plugin,
            &row.version,
            &row.node,
            &row.duration_micros,
            &row.outcome,
            &row.reason,
            &row.trace_id,
            &row.task_status,
            &row.detail,
            &row.logs,
        ]);
    }
    let sql = format!(
        "INSERT INTO call_records ({COLUMNS}) VALUES {} ON CONFLICT DO NOTHING",
        values.sql(tx)
    );
    tx.execute(&sql, &values.params).await.map(drop)
}

async fn find(
    tx: &mut Tx,
    tenant_id: Option<i64>,
    search: CallSearch,
) -> Result<Found<CallRow, String>> {
    let end = search.to.map(|to| CallRow::id_prefix(to + 1));
    let mut conditions = Conditions::default();
    conditions.add_if_given("tenant_id = ?", tenant_id);
    // The id that a caller quotes also finds what `id_in_tenant` has made of it.
    conditions.add_if_given("id >= ? AND id < ? || '.'", search.id);
    conditions.add_if_given("id < ?", search.before.into_iter().chain(end).min());
    let start = search.from.map(CallRow::id_prefix);
    let window_end = conditions
        .limit_to_window(tx, "call_records", "id", start)
        .await?;
    // The addition keeps the index on this column from being chosen.
    conditions.add("expires_at + 0 > ?", now_ms());
    conditions.add_if_given("tenant = ?", search.tenant);
    conditions.add_if_given("server = ?", search.server);
    conditions.add_if_given("tool = ?", search.tool);
    conditions.add_if_given(IS_PRINCIPAL, search.principal);
    conditions.add_if_given("reason = ?", search.reason);
    conditions.add_if_given("outcome = ?", search.outcome);
    conditions.add_if_given("trace_id = lower(?)", search.trace_id);
    let sql = format!(
        "SELECT {COLUMNS} FROM call_records WHERE {} ORDER BY id DESC LIMIT {}",
        conditions.sql(),
        search.limit
    );
    let rows = tx.all(&sql, &conditions.params()).await?;
    Ok(Found { rows, window_end })
}

/// A key is also found by its bare id, which is how the API shows it elsewhere.
pub(super) const IS_PRINCIPAL: &str =
    "principal = ? OR principal = 'key:' || ? OR lower(principal_name) = lower(?)";
