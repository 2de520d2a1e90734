//! `berth dev`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use http::Method;
use serde_json::json;

use super::build::{Source, write_plugin};
use crate::{
    catalog::PluginSettings,
    cli::{
        client::Client,
        component::upload,
        manage::new_log_lines,
        output::{log_line, offers, plain, printable, say},
        paths::route,
        precondition::Precondition,
    },
};

const POLL_INTERVAL: Duration = Duration::from_millis(300);
const NAMES: [&str; 3] = ["dev", "tools", "plugin"];

#[derive(clap::Args)]
pub struct Dev {
    /// Where MCP is served, with no key, at /mcp/dev/tools.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7400")]
    listen: std::net::SocketAddr,
    /// A TOML file of the plugin's settings. Its secrets come from the variables of the same names.
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    #[command(flatten)]
    source: Source,
    /// An argument that the server is started with.
    #[arg(long = "arg", value_name = "ARGUMENT", allow_hyphen_values = true)]
    server_arguments: Vec<String>,
    /// Flags of `berth serve`, like --egress-allow-network.
    #[arg(last = true)]
    serve_flags: Vec<String>,
}

impl Dev {
    pub async fn run(self) -> Result<()> {
        let flags = [
            &[
                format!("--listen={}", self.listen),
                "--drain-timeout=1s".into(),
            ],
            &self.serve_flags[..],
        ]
        .concat();
        super::with_private_daemon(&flags, false, async |client| self.serve(client).await).await
    }

    async fn serve(&self, client: &Client) -> Result<()> {
        client
            .send(Method::PUT, &route(&NAMES[..1]), &json!({}))
            .await?;
        client
            .send(Method::PUT, &route(&NAMES[..2]), &json!({"auth": "none"}))
            .await?;
        client
            .send(
                Method::PUT,
                &format!("{}/settings", route(&NAMES)),
                &json!({}),
            )
            .await?;
        tokio::try_join!(self.rebuild_forever(client), print_log_forever(client)).map(drop)
    }

    async fn rebuild_forever(&self, client: &Client) -> Result<()> {
        let mut built = None;
        loop {
            let mut sources = BTreeMap::new();
            if let Some(folder) = self.source.project() {
                scan(folder, &mut sources)
                    .with_context(|| format!("cannot read {}", folder.display()))?;
            }
            if built.as_ref() != Some(&sources) {
                built = Some(sources);
                if let Err(error) = self.rebuild(client).await {
                    eprintln!(
                        "error: {}\nwaiting for a change",
                        printable(&format!("{error:#}"))
                    );
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// The upload is what tells connected clients.
    async fn rebuild(&self, client: &Client) -> Result<()> {
        let component = self.source.build(&self.server_arguments).await?;
        if let Some(folder) = self.source.project() {
            write_plugin(&folder.join("plugin.wasm"), &component)?;
        }
        if let Some(file) = &self.settings {
            let text = std::fs::read_to_string(file)
                .with_context(|| format!("cannot read {}", file.display()))?;
            let settings: PluginSettings =
                toml::from_str(&text).with_context(|| file.display().to_string())?;
            for (name, value) in settings
                .secret_names()
                .filter_map(|name| Some((name, std::env::var(name).ok()?)))
            {
                client
                    .send(
                        Method::PUT,
                        &format!("{}/secrets/{name}", route(&NAMES[..1])),
                        &json!({"value": value}),
                    )
                    .await?;
            }
            client
                .send(
                    Method::PUT,
                    &format!("{}/settings", route(&NAMES)),
                    &settings,
                )
                .await?;
        }
        let plugin = upload(
            client,
            &NAMES.map(str::to_owned),
            component.into(),
            None,
            Default::default(),
            &Precondition::None,
        )
        .await?;
        say(format!(
            "serving version {} at {}{}",
            plugin["version"],
            plain(&plugin["url"]),
            offers(&plugin)
        ));
        Ok(())
    }
}

async fn print_log_forever(client: &Client) -> Result<()> {
    let mut after = 0;
    loop {
        // It fails only while the daemon is stopping.
        new_log_lines(client, &route(&NAMES), &mut after)
            .await
            .iter()
            .flatten()
            .for_each(|line| say(log_line(line)));
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// The files that a person edits, with when each last changed. One may vanish while it is looked
/// at.
fn scan(folder: &Path, found: &mut BTreeMap<PathBuf, SystemTime>) -> std::io::Result<()> {
    for entry in folder.read_dir()?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_generated = [
            "target",
            "node_modules",
            "__pycache__",
            "build",
            "dist",
            "venv",
            "berth-data",
        ]
        .contains(&name.as_str())
            || [".wasm", ".lock", "-lock.json", ".log", "~"]
                .iter()
                .any(|ending| name.ends_with(ending));
        match entry.metadata() {
            _ if is_generated || name.starts_with('.') => {}
            Ok(metadata) if metadata.is_dir() => drop(scan(&entry.path(), found)),
            metadata => found.extend(
                metadata
                    .and_then(|metadata| metadata.modified())
                    .map(|modified| (entry.path(), modified)),
            ),
        }
    }
    Ok(())
}
