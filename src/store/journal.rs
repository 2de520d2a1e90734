//! Plugins' recent log lines and their usage totals.

use sqlx::FromRow;

use super::{
    error::Result,
    handles::{Store, TenantStore},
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
                for (line, number) in lines.iter().zip(last - count + 1..) {
                    let sql =
                        "INSERT INTO plugin_logs (plugin_id, number, line) VALUES ($1, $2, $3)";
                    tx.execute(sql, &[&plugin_id, &number, line]).await?;
                }
                if count > 0 {
                    let sql = "DELETE FROM plugin_logs WHERE plugin_id = $1 AND number <= $2";
                    tx.execute(
                        sql,
                        &[&plugin_id, &(last - JournalEntry::KEPT_LINES as i64)],
                    )
                    .await?;
                }
                Ok(())
            })
            .await
    }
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
