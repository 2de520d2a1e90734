//! `berth migrate`.

use std::{io::IsTerminal, path::PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde_json::json;

use super::output::{say, table, warn};
use crate::{
    access::{MasterKey, Purpose, Sealer},
    daemon::DataDir,
    store::{PostgresHosts, Transferred, transfer},
};

#[derive(clap::Args)]
pub struct Migrate {
    /// The data directory of a daemon that has been stopped. Its store is left as it is.
    #[arg(
        long,
        value_name = "DATA_DIR",
        env = "BERTH_DATA_DIR",
        default_value = "./berth-data"
    )]
    from: PathBuf,
    /// An empty Postgres database, as for --database-url. The variable keeps a password out of the
    /// list of processes.
    #[arg(
        long,
        value_name = "DATABASE_URL",
        env = "BERTH_DATABASE_URL",
        hide_env_values = true
    )]
    to: String,
}

impl Migrate {
    pub async fn run(self) -> Result<()> {
        // A URL may hold a password, so it must not come back as the path of a missing file.
        ensure!(
            !self.from.to_string_lossy().contains("://"),
            "--from takes a data directory, and --to a URL"
        );
        let target = PostgresHosts::parse(self.to.trim(), 1).context("--to")?;
        let data = DataDir(self.from);
        let store = data.sqlite_file();
        ensure!(
            store.is_file(),
            "there is no {}; give the daemon's data directory as --from",
            store.display()
        );
        let transferred = transfer(&store, target, show_progress).await;
        show_progress("");
        let transferred = transferred?;
        transferred.warnings.iter().for_each(warn);
        say(summary(&transferred));
        say(next_steps(&data, &transferred));
        Ok(())
    }
}

fn show_progress(step: &str) {
    if std::io::stderr().is_terminal() {
        eprint!("\r\x1b[K{step}");
    }
}

fn summary(transferred: &Transferred) -> String {
    let mut lines = Vec::new();
    let mut rows = 0;
    for (name, contents) in &transferred.tables {
        rows += contents.rows;
        lines.push(json!({
            "table": name,
            "rows": contents.rows,
            "size": ByteSize(contents.bytes).to_string(),
            "digest": format!("{:032x}", contents.digest),
        }));
    }
    format!(
        "{}\n\ncopied {rows} rows of {} tables, and verified each table's count and digest",
        table(&lines, &["table", "rows", "size", "digest"]),
        lines.len()
    )
}

fn next_steps(data: &DataDir, transferred: &Transferred) -> String {
    let folder = data.0.display();
    let master_key = if is_sealed_under_own_key(data, transferred) {
        format!(
            "the contents of {}",
            data.0.join(DataDir::MASTER_KEY).display()
        )
    } else {
        format!("the key that the daemon has had so far, which is not the one in {folder}")
    };
    let token_file = data.0.join(DataDir::ADMIN_TOKEN);
    let mut admin_token = "the token that the daemon has had so far".to_owned();
    if token_file.exists() {
        admin_token += &format!(" (by default, that in {})", token_file.display());
    }
    format!(
        "\nStart every node with:\n  \
         BERTH_DATABASE_URL  the URL that was given as --to\n  \
         BERTH_MASTER_KEY    {master_key}\n  \
         BERTH_ADMIN_TOKEN   {admin_token}\n\
         Keep {} as a backup. Whatever changes in either store from now on is not in the other.",
        data.sqlite_file().display()
    )
}

/// A daemon that is given its key ignores the file, which may then hold another.
fn is_sealed_under_own_key(data: &DataDir, transferred: &Transferred) -> bool {
    let text = data.read(DataDir::MASTER_KEY).ok().flatten();
    let Some(key) = text.and_then(|text| text.parse::<MasterKey>().ok()) else {
        return false;
    };
    let sealer = Sealer::new(&key, &[]);
    let opens = |check: &String| {
        sealer
            .open::<String>(Purpose::KeyCheck, "", check)
            .is_some()
    };
    transferred.master_key_check.as_ref().is_none_or(opens)
}
