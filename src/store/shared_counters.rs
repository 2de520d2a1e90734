//! The counters by which nodes tell each other what they have admitted.

use sqlx::FromRow;

use super::{connection::Tx, error::Result, handles::Store, inserts::Values};
use crate::clock::now_ms;

#[derive(Clone, FromRow)]
pub struct CounterRow {
    pub tenant_id: i64,
    pub name: String,
    pub value: i64,
    pub expires_at: i64,
}

#[derive(Clone)]
pub struct CounterChange {
    /// Its value is what to add.
    pub row: CounterRow,
    pub before: BeforeAdding,
}

#[derive(Clone)]
pub enum BeforeAdding {
    Nothing,
    /// A counter that is lower is raised to the tenant's calls since this day, less so many.
    RaiseToUsage {
        tenant: String,
        first_day: i64,
        less: i64,
    },
    /// A counter that is lower is raised to this.
    RaiseTo(i64),
}

impl Store {
    /// The counters whose names start with `prefix`.
    pub async fn shared_counters(&self, prefix: &'static str) -> Result<Vec<CounterRow>> {
        let sql = "SELECT tenant_id, name, value, expires_at FROM shared_counters
                   WHERE name LIKE $1 || '%' AND expires_at > $2";
        self.counts
            .read(async move |tx| tx.all(sql, &[&prefix, &now_ms()]).await)
            .await
    }

    /// Returns the counters as they then are. There must be a change, and none twice.
    pub async fn add_to_counters(
        &self,
        mut changes: Vec<CounterChange>,
    ) -> Result<Vec<CounterRow>> {
        // All nodes lock rows in one order.
        changes.sort_by_cached_key(|change| (change.row.tenant_id, change.row.name.clone()));
        let adding = self.counts.write(async move |tx| {
            let mut floors = Vec::new();
            for change in &changes {
                floors.push(CounterRow {
                    value: floor_of(tx, change).await?,
                    ..change.row.clone()
                });
            }
            let larger = "CASE WHEN excluded.value > shared_counters.value
                          THEN excluded.value ELSE shared_counters.value END";
            upsert(tx, floors.iter(), larger).await?;
            let rows = changes.iter().map(|change| &change.row);
            upsert(tx, rows, "shared_counters.value + excluded.value").await
        });
        adding.await
    }
}

async fn floor_of(tx: &mut Tx, change: &CounterChange) -> Result<i64> {
    match &change.before {
        BeforeAdding::Nothing => Ok(0),
        BeforeAdding::RaiseTo(floor) => Ok(*floor),
        BeforeAdding::RaiseToUsage {
            tenant,
            first_day,
            less,
        } => {
            let sql = "SELECT CAST(coalesce(sum(calls), 0) AS BIGINT) FROM tenant_days
                       WHERE tenant = $1 AND day >= $2 AND tenant_id = $3";
            let calls: i64 = tx
                .value(sql, &[tenant, first_day, &change.row.tenant_id])
                .await?;
            Ok((calls - less).max(0))
        }
    }
}

async fn upsert(
    tx: &mut Tx,
    rows: impl Iterator<Item = &CounterRow>,
    new_value: &str,
) -> Result<Vec<CounterRow>> {
    let mut values = Values::default();
    for row in rows {
        values.push(&[&row.tenant_id, &row.name, &row.value, &row.expires_at]);
    }
    let sql = format!(
        "INSERT INTO shared_counters (tenant_id, name, value, expires_at) VALUES {}
         ON CONFLICT (tenant_id, name)
         DO UPDATE SET value = {new_value}, expires_at = excluded.expires_at
         RETURNING tenant_id, name, value, expires_at",
        values.sql(tx)
    );
    tx.all(&sql, &values.params).await
}
