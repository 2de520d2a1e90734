//! The flags of `berth push` that change a plugin's settings before its upload.

use anyhow::{Context, Result};
use http::Method;
use serde_json::{Value, json};

use super::created::Created;
use crate::{
    cli::{
        client::Client,
        paths::route,
        precondition::{Precondition, retry_on_conflict},
    },
    sandbox::Origin,
};

/// A server may need these in order to start, and so to be uploaded. They add to what is set.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Settings, which are changed first")]
pub struct PluginOptions {
    /// The prefix of the plugin's tool and prompt names.
    #[arg(long)]
    prefix: Option<String>,
    /// A config value, which an existing server reads as a variable.
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_pair)]
    config: Vec<(String, String)>,
    /// Grant one of the tenant's secrets.
    #[arg(long, value_name = "NAME")]
    secret: Vec<String>,
    /// Store this variable's value as the tenant's secret of that name, and grant it.
    #[arg(long, value_name = "NAME")]
    secret_from_env: Vec<String>,
    /// Add an origin, like https://api.example.com, to allowed_hosts.
    #[arg(long, value_name = "ORIGIN")]
    allow_host: Vec<Origin>,
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, value) = pair.ok_or("it is not NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl PluginOptions {
    /// The secrets to store, by name. A variable that is not set is an error.
    pub fn secret_values(&self) -> Result<Vec<(&String, String)>> {
        let values = self.secret_from_env.iter().map(|name| {
            crate::catalog::check_name(name)?;
            let value = std::env::var(name).with_context(|| format!("cannot read ${name}"))?;
            Ok((name, value))
        });
        values.collect()
    }

    /// `names` are those of the tenant, the server and the plugin.
    pub async fn apply(
        &self,
        client: &Client,
        names: &[String],
        created: &mut Created,
    ) -> Result<()> {
        if *self == Self::default() {
            return Ok(());
        }
        for (name, value) in self.secret_values()? {
            let route = format!("{}/secrets/{name}", route(&names[..1]));
            let secret = json!({"value": value});
            let stored = client.send(Method::PUT, &route, &secret).await?;
            created.secrets.push(stored);
        }
        let route = format!("{}/settings", route(names));
        created.plugin = retry_on_conflict(async || {
            let (mut settings, precondition) = match client.find(&route).await? {
                Some(found) => (found.view, found.unchanged),
                None => (json!({}), Precondition::Absent),
            };
            self.add_to(&mut settings);
            let plugin = client.put_if(&precondition, &route, &settings).await?.view;
            let is_new = precondition == Precondition::Absent;
            Ok(is_new.then(|| Precondition::unchanged(plugin["etag"].as_str())))
        })
        .await?;
        Ok(())
    }

    fn add_to(&self, settings: &mut Value) {
        if let Some(prefix) = &self.prefix {
            settings["prefix"] = prefix.as_str().into();
        }
        for (name, value) in &self.config {
            settings["config"][name] = value.as_str().into();
        }
        for name in self.secret.iter().chain(&self.secret_from_env) {
            add_once(&mut settings["secrets"], json!(name));
        }
        for origin in &self.allow_host {
            add_once(&mut settings["allowed_hosts"], json!(origin));
        }
    }
}

fn add_once(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) if items.contains(&item) => {}
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}
