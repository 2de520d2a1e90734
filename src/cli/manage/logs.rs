//! `berth logs`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use crate::cli::{
    client::Client,
    output::{log_line, plain, say},
    paths::{Names, route},
};

#[derive(Args)]
pub struct Logs {
    /// TENANT/SERVER or TENANT/SERVER/PLUGIN.
    path: Names<2, 3>,
    /// Keep printing new lines.
    #[arg(long, short)]
    follow: bool,
}

impl Logs {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let server = route(&self.path.0[..2]);
        let mut plugins: Vec<_> = match self.path.0.get(2) {
            Some(plugin) => vec![(plugin.clone(), 0)],
            None => client.get(&server).await?["plugins"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|name| (plain(name), 0))
                .collect(),
        };
        loop {
            for (plugin, after) in &mut plugins {
                for mut line in
                    new_log_lines(client, &format!("{server}/plugins/{plugin}"), after).await?
                {
                    line["plugin"] = plugin.as_str().into();
                    say(if client.prints_json {
                        line.to_string()
                    } else {
                        format!("{plugin} {}", log_line(&line))
                    });
                }
            }
            if !self.follow {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// The lines after number `after`, which it moves on.
pub async fn new_log_lines(
    client: &Client,
    plugin_route: &str,
    after: &mut i64,
) -> Result<Vec<Value>> {
    let lines: Vec<Value> = serde_json::from_value(
        client
            .get(&format!("{plugin_route}/logs?limit=1000&after={after}"))
            .await?["items"]
            .take(),
    )?;
    *after = lines
        .last()
        .and_then(|line| line["number"].as_i64())
        .unwrap_or(*after);
    Ok(lines)
}
