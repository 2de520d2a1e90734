//! Plugins' recent log lines and their usage totals.

use sqlx::FromRow;

use super::{
    connection::Tx,
    error::Result,
    handles::{Store, TenantStore},
    inserts::Values,
};

/// What one node saw of one plugin since it last reported.
#[derive(Debug, Default)]
pub struct JournalEntry {
    pub plugin_id: i64,
    pub calls: i64,
    pub errors: i64,
    pub cpu_micros: i64,
    pub lines: Vec<String>,
}

impl JournalEntry {
    /// The lines kept for each plugin.
    pub const KEPT_LINES: usize = 200;
}

#[derive(FromRow)]
pub struct LogRow {
    pub number: i64,
    pub line: String,
}

#[derive(Debug, FromRow)]
pub struct PluginUsage {
    pub plugin_id: i64,
    pub calls: i64,
    pub errors: i64,
    pub cpu_micros: i64,
    pub kv_bytes: i64,
}

impl Store {
    pub async fn add_to_journal(&self, entry: JournalEntry) -> Result<()> {
        self.upkeep
            .write(async move |tx| {
                let JournalEntry {
                    plugin_id,
                    calls,
                    errors,
                    cpu_micros,
                    lines,
                } = entry;
                let count = lines.len() as i64;
                let sql = "UPDATE plugin_usage SET calls = calls + $2, errors = errors + $3,
                             cpu_micros = cpu_micros + $4, log_lines = log_lines + $5
                           WHERE plugin_id = $1 RETURNING log_lines";
                let last: i64 = tx
                    .value(sql, &[&plugin_id, &calls, &errors, &cpu_micros, &count])
                    .await?;
                if count > 0 {
                    append_lines(tx, plugin_id, &lines, last).await?;
                }
                Ok(())
            })
            .await
    }
}

/// Stores the lines under the numbers up to `last`, and deletes those that are no longer kept.
///
/// They share one statement, since the plugin's key-value writes wait for this transaction.
async fn append_lines(tx: &mut Tx, plugin_id: i64, lines: &[String], last: i64) -> Result<()> {
    let first = last + 1 - lines.len() as i64;
    let numbers = Vec::from_iter(first..=last);
    let mut values = Values::default();
    for (number, line) in numbers.iter().zip(lines) {
        values.push(&[&plugin_id, number, line]);
    }
    let sql = format!(
        "INSERT INTO plugin_logs (plugin_id, number, line) VALUES {}",
        values.sql(tx)
    );
    tx.execute(&sql, &values.params).await?;
    let last_dropped = last - JournalEntry::KEPT_LINES as i64;
    let sql = "DELETE FROM plugin_logs WHERE plugin_id = $1 AND number <= $2";
    tx.execute(sql, &[&plugin_id, &last_dropped]).await?;
    Ok(())
}

impl TenantStore {
    /// A plugin's lines after a given number, oldest first.
    pub async fn log_lines(&self, plugin_id: i64, after: i64) -> Result<Vec<LogRow>> {
        let sql = "SELECT number, line FROM plugin_logs WHERE plugin_id = $1 AND number > $2
                   ORDER BY number";
        self.pool
            .read(async move |tx| tx.all(sql, &[&plugin_id, &after]).await)
            .await
    }

    pub async fn plugin_usage(&self) -> Result<Vec<PluginUsage>> {
        let tenant_id = self.tenant_id;
        let sql = "SELECT u.plugin_id, u.calls, u.errors, u.cpu_micros, u.kv_bytes
                   FROM servers s JOIN plugins p ON p.server_id = s.id
                   JOIN plugin_usage u ON u.plugin_id = p.id WHERE s.tenant_id = $1";

        self.pool
            .read(async move |tx| tx.all(sql, &[&tenant_id]).await)
            .await
    }
}
