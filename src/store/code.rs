//! Compiled code, which nodes with the same engine fingerprint share. The store is not trusted with
//! it: a node checks what it reads.

use super::{connection::Tx, error::Result, handles::Store};
use crate::clock::now_ms;

/// How long the code of an engine is kept after the last node that ran it.
const ENGINE_RETENTION_MS: i64 = 7 * 24 * 3_600_000;
/// Rows of code can be large, so few are deleted in one transaction.
const DELETION_BATCH: u64 = 20;

/// What a component adds to the store's code.
pub struct NewCode {
    pub engine: String,
    /// The digests of all the code that it needs.
    pub uses: Vec<String>,
    /// As much of that code as the store lacked.
    pub rows: Vec<CodeRow>,
}

pub struct CodeRow {
    pub digest: String,
    pub bytes: Vec<u8>,
}

impl Store {
    pub async fn code(&self, engine: String, digest: String) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT bytes FROM code WHERE engine = $1 AND digest = $2";
        self.upkeep
            .read(async move |tx| Ok(tx.column(sql, &[&engine, &digest]).await?.pop()))
            .await
    }

    /// Those of the digests that have no code.
    pub async fn missing_code(&self, engine: String, digests: Vec<String>) -> Result<Vec<String>> {
        self.upkeep
            .read(async move |tx| {
                let sql = "SELECT digest FROM code WHERE engine = $1 AND digest = $2";
                let mut missing = Vec::new();
                for digest in digests {
                    let found: Vec<String> = tx.column(sql, &[&engine, &digest]).await?;
                    if found.is_empty() {
                        missing.push(digest);
                    }
                }
                Ok(missing)
            })
            .await
    }

    /// Fails as `Outdated` if the component is gone.
    pub async fn add_code(&self, component: String, code: NewCode) -> Result<()> {
        self.upkeep
            .write(async move |tx| add(tx, &component, &code).await)
            .await
    }

    /// Makes room for code that replaces what has failed its check.
    pub async fn discard_code(&self, engine: String, digest: String) -> Result<()> {
        let sql = "DELETE FROM code WHERE engine = $1 AND digest = $2";
        self.upkeep
            .write(async move |tx| tx.execute(sql, &[&engine, &digest]).await.map(drop))
            .await
    }

    /// The digests of the shared modules that stored components need.
    pub async fn used_modules(&self, engine: String) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT digest FROM code_uses WHERE engine = $1 AND digest <> component";
        self.upkeep
            .read(async move |tx| tx.column(sql, &[&engine]).await)
            .await
    }

    /// Notes that `engine` is in use. Then deletes the code that no component needs, and that of
    /// the engines which no node runs any more.
    pub async fn collect_code(&self, engine: String) -> Result<()> {
        self.upkeep
            .write(async move |tx| {
                mark_seen(tx, &engine).await?;
                let before = now_ms() - ENGINE_RETENTION_MS;
                let sql = "DELETE FROM engines WHERE seen_at < $1 RETURNING engine";
                for retired in tx.column::<String>(sql, &[&before]).await? {
                    let sql = "DELETE FROM code_uses WHERE engine = $1";
                    tx.execute(sql, &[&retired]).await?;
                }
                Ok(())
            })
            .await?;
        let delete_some = async |tx: &mut Tx| {
            let sql = format!(
                "DELETE FROM code WHERE (engine, digest) IN (
                   SELECT engine, digest FROM code c WHERE NOT EXISTS (
                     SELECT 1 FROM code_uses u WHERE u.engine = c.engine AND u.digest = c.digest
                   ) LIMIT {DELETION_BATCH})"
            );
            tx.execute(&sql, &[]).await
        };
        while self.upkeep.write(delete_some).await? == DELETION_BATCH {}
        Ok(())
    }
}

pub(super) async fn add(tx: &mut Tx, component: &str, code: &NewCode) -> Result<()> {
    // This also locks the engine's row, so two nodes that add the same code cannot deadlock.
    mark_seen(tx, &code.engine).await?;
    for digest in &code.uses {
        let sql = "INSERT INTO code_uses (engine, digest, component) VALUES ($1, $2, $3)
                   ON CONFLICT DO NOTHING";
        tx.execute(sql, &[&code.engine, digest, &component]).await?;
    }
    for row in &code.rows {
        let sql = "INSERT INTO code (engine, digest, bytes) VALUES ($1, $2, $3)
                   ON CONFLICT DO NOTHING";
        tx.execute(sql, &[&code.engine, &row.digest, &row.bytes.as_slice()])
            .await?;
    }
    Ok(())
}

async fn mark_seen(tx: &mut Tx, engine: &str) -> Result<()> {
    let sql = "INSERT INTO engines (engine, seen_at) VALUES ($1, $2)
               ON CONFLICT (engine) DO UPDATE SET seen_at = $2";
    tx.execute(sql, &[&engine, &now_ms()]).await.map(drop)
}
