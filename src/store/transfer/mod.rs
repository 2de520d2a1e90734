//! Copies a whole SQLite store into Postgres, and reads it back before it commits.
//!
//! The tables and their columns come from the schema, so a new one cannot be missed.

mod contents;
mod schema;
mod source;
mod target;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use sqlx::Connection;

use super::postgres::PostgresHosts;
use contents::Contents;
use schema::Schema;
use source::Source;

pub struct Transferred {
    /// By name, in the order in which they were copied.
    pub tables: Vec<(String, Contents)>,
    pub warnings: Vec<String>,
    /// A value that is sealed under the store's master key.
    pub master_key_check: Option<String>,
}

/// If it fails, the target has at most berth's empty tables, and can be used for another try.
pub async fn transfer(
    file: &Path,
    target: PostgresHosts,
    progress: impl Fn(&str),
) -> Result<Transferred> {
    let schema = Schema::of_this_release().await?;
    let mut source = Source::open(file, &schema).await?;
    let transferred = copy_all(&mut source, target, &schema, progress).await;
    source.close().await;
    transferred
}

async fn copy_all(
    source: &mut Source,
    target: PostgresHosts,
    schema: &Schema,
    progress: impl Fn(&str),
) -> Result<Transferred> {
    let mut transferred = Transferred {
        tables: Vec::new(),
        warnings: source.foreign_tables(schema).await?,
        master_key_check: source.master_key_check().await?,
    };
    let mut postgres = target::prepare(target, schema).await?;
    let mut transaction = postgres.begin().await?;
    target::claim(&mut transaction, schema).await?;
    for table in &schema.tables {
        let name = &table.name;
        progress(&format!("copying {name}"));
        let copying = async {
            let mut writer = target::Writer::begin(&mut transaction, table).await?;
            let write = async |row: &[u8]| writer.write(row).await;
            let contents = source.read(table, &mut transferred.warnings, write).await?;
            writer.finish().await?;
            anyhow::Ok(contents)
        };
        let copied = copying.await;
        let contents =
            copied.with_context(|| format!("cannot copy the table {name}, so nothing was kept"))?;
        transferred.tables.push((name.clone(), contents));
    }
    // Only now, since writing one table could have changed another.
    for (table, (name, sent)) in schema.tables.iter().zip(&transferred.tables) {
        progress(&format!("verifying {name}"));
        let found = target::read_back(&mut transaction, table).await;
        let found = found.with_context(|| format!("cannot read the table {name} back"))?;
        ensure!(
            found == *sent,
            "the table {name} was sent as {sent} and came back as {found}, so nothing was kept"
        );
    }
    target::analyze(&mut transaction, schema).await?;
    transaction.commit().await.context(
        "the commit failed; run this again, and if the database then holds data, it is the whole store",
    )?;
    Ok(transferred)
}
