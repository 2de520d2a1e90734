//! Adds up the usage of a period.

use serde::Deserialize;
use sqlx::FromRow;

use super::{
    call_records::IS_PRINCIPAL,
    conditions::Conditions,
    connection::Tx,
    error::Result,
    handles::{Store, TenantStore},
    usage_batches::{COUNTS, Counts},
};

/// Adding up more would hold a connection for many seconds.
const MAX_ADDED_ROWS: usize = 2_000_000;

/// What a report can be broken down by.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dimension {
    Tenant,
    Day,
    Server,
    Tool,
    Principal,
}

impl Dimension {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tenant => "tenant",
            Self::Day => "day",
            Self::Server => "server",
            Self::Tool => "tool",
            Self::Principal => "principal",
        }
    }
}

pub struct UsageQuery {
    /// Both are included.
    pub first_day: i64,
    pub last_day: i64,
    pub by: Vec<Dimension>,
    pub tenant: Option<String>,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub principal: Option<String>,
    pub limit: usize,
}

/// It has the members that the report is broken down by.
#[derive(Default, FromRow)]
#[sqlx(default)]
pub struct UsageRow {
    pub tenant: Option<String>,
    pub day: Option<i64>,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub principal: Option<String>,
    pub principal_name: Option<String>,
    #[sqlx(flatten)]
    pub counts: Counts,
}

impl Store {
    /// A tenant's name also stands for the deleted tenants that had it. `None` if the period has
    /// too many rows to add up.
    pub async fn usage_report(&self, query: UsageQuery) -> Result<Option<Vec<UsageRow>>> {
        self.reports
            .read(async move |tx| report(tx, None, query).await)
            .await
    }
}

impl TenantStore {
    /// The query must have the tenant's name, by which its rows are indexed.
    pub async fn usage_report(&self, query: UsageQuery) -> Result<Option<Vec<UsageRow>>> {
        let tenant_id = Some(self.tenant_id);
        self.pool
            .read(async move |tx| report(tx, tenant_id, query).await)
            .await
    }
}

/// A `SELECT` list with the sum of each column.
pub(super) fn sums_of(columns: &str) -> String {
    let sum = |column| format!("CAST(coalesce(sum({column}), 0) AS BIGINT) AS {column}");
    let sums: Vec<_> = columns.split(", ").map(sum).collect();
    sums.join(", ")
}

async fn report(
    tx: &mut Tx,
    tenant_id: Option<i64>,
    query: UsageQuery,
) -> Result<Option<Vec<UsageRow>>> {
    let is_coarse = |by: &Dimension| matches!(by, Dimension::Tenant | Dimension::Day);
    let filters = [&query.server, &query.tool, &query.principal];
    let table = if query.by.iter().all(is_coarse) && filters.iter().all(|one| one.is_none()) {
        "tenant_days"
    } else {
        "usage_days"
    };
    let mut conditions = Conditions::default();
    conditions.add_if_given("tenant = ?", query.tenant);
    conditions.add("day >= ?", query.first_day);
    conditions.add("day <= ?", query.last_day);
    let probe = format!(
        "SELECT day FROM {table} WHERE {} LIMIT 1 OFFSET {MAX_ADDED_ROWS}",
        conditions.sql()
    );
    if table == "usage_days"
        && !tx
            .column::<i64>(&probe, &conditions.params())
            .await?
            .is_empty()
    {
        return Ok(None);
    }
    conditions.add_if_given("tenant_id = ?", tenant_id);
    conditions.add_if_given("server = ?", query.server);
    conditions.add_if_given("tool = ?", query.tool);
    conditions.add_if_given(IS_PRINCIPAL, query.principal);
    let names: Vec<_> = query.by.iter().map(|by| by.name()).collect();
    let keys = names.join(", ");
    let mut selected = format!("{keys}, {}", sums_of(COUNTS));
    if query.by.contains(&Dimension::Principal) {
        selected += ", max(principal_name) AS principal_name";
    }
    let sql = format!(
        "SELECT {selected} FROM {table} WHERE {} GROUP BY {keys} ORDER BY {keys} LIMIT {}",
        conditions.sql(),
        query.limit
    );
    tx.all(&sql, &conditions.params()).await.map(Some)
}
