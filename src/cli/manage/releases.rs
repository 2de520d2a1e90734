//! `berth rollback`, `berth stage` and `berth promote`.

use anyhow::{Result, ensure};
use clap::Args;
use http::Method;
use serde_json::{Value, json};

use crate::cli::{client::Client, output::headline, paths::PluginName};

#[derive(Args)]
pub struct Rollback {
    /// TENANT/SERVER/PLUGIN.
    plugin: PluginName,
    /// The version to make active.
    #[arg(long, value_name = "VERSION")]
    to: Option<i64>,
    /// Go back only if this version is the active one.
    #[arg(long, value_name = "VERSION")]
    from: Option<i64>,
    /// Only withdraw the staged version, and only if it is this one.
    #[arg(long, value_name = "VERSION", conflicts_with_all = ["to", "from"])]
    withdraw: Option<i64>,
}

#[derive(Args)]
pub struct Stage {
    /// TENANT/SERVER/PLUGIN.
    plugin: PluginName,
    percent: u8,
    /// Change it only if this version is the staged one.
    #[arg(long)]
    version: Option<i64>,
}

#[derive(Args)]
pub struct Promote {
    /// TENANT/SERVER/PLUGIN.
    plugin: PluginName,
    /// Promote it only if this version is the staged one.
    #[arg(long)]
    version: Option<i64>,
}

impl Rollback {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let body = json!({"version": self.to, "from": self.from, "withdraw": self.withdraw});
        release(client, Method::POST, &self.plugin, "rollback", body).await
    }
}

impl Stage {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let body = json!({"percent": self.percent, "version": self.version});
        release(client, Method::PUT, &self.plugin, "stage", body).await
    }
}

impl Promote {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        if let Some(version) = self.version {
            // A daemon that gives no tags also ignores the version, and promotes whatever is staged.
            let plugin = client.get(&self.plugin.route()).await?;
            ensure!(
                plugin["etag"].is_string() || plugin["staged"]["version"] == version,
                "version {version} is not staged"
            );
        }
        let body = json!({"version": self.version});
        release(client, Method::POST, &self.plugin, "promote", body).await
    }
}

async fn release(
    client: &Client,
    method: Method,
    plugin: &PluginName,
    action: &str,
    mut body: Value,
) -> Result<()> {
    // A daemon of an earlier release refuses a member that it does not know, even a null.
    if let Some(members) = body.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    let route = format!("{}/{action}", plugin.route());
    let answer = client.send(method, &route, &body).await?;
    client.print(&answer, headline(&plugin.0, &answer));
    Ok(())
}
