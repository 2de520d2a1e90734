//! `berth refresh` and `berth approve`.

use anyhow::Result;
use clap::Args;
use http::Method;
use serde_json::{Value, json};

use crate::cli::{
    client::Client,
    output::{headline, items, plain},
    paths::PluginName,
};

#[derive(Args)]
pub struct Refresh {
    /// TENANT/SERVER/PLUGIN.
    plugin: PluginName,
}

#[derive(Args)]
pub struct Approve {
    /// TENANT/SERVER/PLUGIN.
    plugin: PluginName,
    /// The held version, whose changes `berth refresh` shows.
    #[arg(value_name = "VERSION")]
    held: i64,
}

impl Refresh {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let route = self.plugin.route();
        let request = client.request(Method::POST, &format!("{route}/refresh"));
        let plugin = client.answer(request).await?;
        let mut text = headline(&self.plugin.0, &plugin);
        if let Some(held) = plugin["source"]["held_version"].as_i64() {
            let changes = client
                .get(&format!("{route}/versions/{held}/changes"))
                .await?;
            text += &format!("\nversion {held} is held:");
            text.extend(items(&changes["items"]).iter().map(describe));
            text += &format!(
                "\nTo serve it: berth approve {} {held}",
                self.plugin.0.join("/")
            );
        }
        client.print(&plugin, text);
        Ok(())
    }
}

impl Approve {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let route = format!("{}/approve", self.plugin.route());
        let body = json!({"version": self.held});
        let plugin = client.send(Method::POST, &route, &body).await?;
        client.print(&plugin, headline(&self.plugin.0, &plugin));
        Ok(())
    }
}

/// Values are shown as JSON, so that nothing in them can pass for a line of its own.
fn describe(change: &Value) -> String {
    let subject = format!("{} {}", plain(&change["kind"]), plain(&change["name"]));
    let subject = subject.trim_end();
    match (&change["before"], &change["after"]) {
        (Value::Null, after) => format!("\n  + {subject}: {after}"),
        (_, Value::Null) => format!("\n  - {subject}"),
        (before @ Value::Object(old), after @ Value::Object(new)) => {
            let added = new.keys().filter(|key| !old.contains_key(*key));
            let changed = old
                .keys()
                .chain(added)
                .filter(|key| before[key] != after[key]);
            let line = |key| format!("\n  ~ {subject}, {key}: {} -> {}", before[key], after[key]);
            changed.map(line).collect()
        }
        (before, after) => format!("\n  ~ {subject}: {before} -> {after}"),
    }
}
