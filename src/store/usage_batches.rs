//! Adds a node's counts to the usage by day, and to the recent traffic by minute.

use std::{collections::BTreeMap, ops::AddAssign, sync::Arc};

use sqlx::FromRow;

use super::{
    connection::{Params, Tx},
    error::Result,
    handles::Store,
    inserts::{Values, adding},
};
use crate::clock::now_ms;

pub(super) const COUNTS: &str = "calls, errors, refused, cpu_micros, bytes_in, bytes_out";
pub(super) const TRAFFIC_COUNTS: &str = "calls, errors, refused";
/// The id under which all tenants' traffic is added up.
pub(super) const ALL_TENANTS: i64 = 0;

#[derive(Clone, Copy, Default, FromRow)]
pub struct Counts {
    pub calls: i64,
    pub errors: i64,
    pub refused: i64,
    #[sqlx(default)]
    pub cpu_micros: i64,
    #[sqlx(default)]
    pub bytes_in: i64,
    #[sqlx(default)]
    pub bytes_out: i64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.errors += other.errors;
        self.refused += other.refused;
        self.cpu_micros += other.cpu_micros;
        self.bytes_in += other.bytes_in;
        self.bytes_out += other.bytes_out;
    }
}

#[derive(Clone, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct UsageKey {
    pub period: Period,
    pub server: String,
    pub tool: String,
    pub principal: String,
}

/// One day or one minute of a tenant's, counted from 1970.
#[derive(Clone, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period {
    pub number: i64,
    pub tenant_id: i64,
    pub tenant: String,
}

#[derive(Default)]
pub struct UsageValue {
    pub principal_name: Option<String>,
    pub counts: Counts,
}

/// A running process.
#[derive(Clone, FromRow)]
pub struct NodeRow {
    pub id: i64,
    pub name: String,
    pub version: String,
    pub started_at: i64,
    pub seen_at: i64,
}

/// The maps are sorted, so that all nodes lock rows in one order.
pub struct UsageBatch {
    pub node: NodeRow,
    pub is_leaving: bool,
    /// It is higher than that of the node's previous batch.
    pub number: i64,
    pub days: BTreeMap<UsageKey, UsageValue>,
    pub minutes: BTreeMap<Period, Counts>,
}

impl Store {
    /// Adds nothing if it has added this batch before, as when the answer to a commit was lost.
    pub async fn add_usage(&self, batch: Arc<UsageBatch>) -> Result<()> {
        let adding = self.counts.write(async move |tx| {
            if is_new(tx, &batch).await? {
                add_days(tx, &batch.days).await?;
                add_minutes(tx, &batch.minutes).await?;
            }
            Ok(())
        });
        adding.await
    }
}

async fn is_new(tx: &mut Tx, batch: &UsageBatch) -> Result<bool> {
    let sql = "INSERT INTO nodes (id, name, version, started_at, seen_at, is_leaving, last_batch)
               VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id)
               DO UPDATE SET seen_at = $5, is_leaving = $6, last_batch = $7
               WHERE nodes.last_batch < $7";
    let node = &batch.node;
    let now = now_ms();
    let params: Params = &[
        &node.id,
        &node.name,
        &node.version,
        &node.started_at,
        &now,
        &batch.is_leaving,
        &batch.number,
    ];
    Ok(tx.execute(sql, params).await? > 0)
}

async fn add_days(tx: &mut Tx, days: &BTreeMap<UsageKey, UsageValue>) -> Result<()> {
    if days.is_empty() {
        return Ok(());
    }
    let mut sums = BTreeMap::<&Period, Counts>::new();
    let mut values = Values::default();
    for (
        key,
        UsageValue {
            principal_name,
            counts,
        },
    ) in days
    {
        let day = &key.period;
        *sums.entry(day).or_default() += *counts;
        values.push(&[
            &day.tenant,
            &day.number,
            &day.tenant_id,
            &key.server,
            &key.tool,
            &key.principal,
            principal_name,
            &counts.calls,
            &counts.errors,
            &counts.refused,
            &counts.cpu_micros,
            &counts.bytes_in,
            &counts.bytes_out,
        ]);
    }
    let key = "tenant, day, tenant_id, server, tool, principal";
    let sql = format!(
        "INSERT INTO usage_days ({key}, principal_name, {COUNTS}) VALUES {} ON CONFLICT ({key})
         DO UPDATE SET {},
           principal_name = coalesce(excluded.principal_name, usage_days.principal_name)",
        values.sql(tx),
        adding("usage_days", COUNTS)
    );
    tx.execute(&sql, &values.params).await?;

    let mut values = Values::default();
    for (day, counts) in &sums {
        values.push(&[
            &day.number,
            &day.tenant_id,
            &day.tenant,
            &counts.calls,
            &counts.errors,
            &counts.refused,
            &counts.cpu_micros,
            &counts.bytes_in,
            &counts.bytes_out,
        ]);
    }
    let sql = format!(
        "INSERT INTO tenant_days (day, tenant_id, tenant, {COUNTS}) VALUES {}
         ON CONFLICT (day, tenant_id) DO UPDATE SET {}",
        values.sql(tx),
        adding("tenant_days", COUNTS)
    );
    tx.execute(&sql, &values.params).await.map(drop)
}

async fn add_minutes(tx: &mut Tx, minutes: &BTreeMap<Period, Counts>) -> Result<()> {
    if minutes.is_empty() {
        return Ok(());
    }
    let mut with_sums = minutes.clone();
    for (minute, counts) in minutes {
        let of_all = Period {
            number: minute.number,
            tenant_id: ALL_TENANTS,
            tenant: String::new(),
        };
        *with_sums.entry(of_all).or_default() += *counts;
    }
    let mut values = Values::default();
    for (minute, counts) in &with_sums {
        values.push(&[
            &minute.number,
            &minute.tenant_id,
            &minute.tenant,
            &counts.calls,
            &counts.errors,
            &counts.refused,
        ]);
    }
    let sql = format!(
        "INSERT INTO tenant_minutes (minute, tenant_id, tenant, {TRAFFIC_COUNTS}) VALUES {}
         ON CONFLICT (minute, tenant_id) DO UPDATE SET {}",
        values.sql(tx),
        adding("tenant_minutes", TRAFFIC_COUNTS)
    );
    tx.execute(&sql, &values.params).await.map(drop)
}
