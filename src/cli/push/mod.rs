//! `berth push`.

mod created;
mod options;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http::StatusCode;
use serde_json::{Value, json};

use super::{
    client::{Client, is_refusal},
    component::{UploadOptions, is_url, load, upload},
    confirm::Confirmation,
    output::{headline, items, offers, plain},
    paths::{Names, route},
    precondition::Precondition,
    signature,
};
use crate::catalog::{Auth, check_name};
use created::{Created, create};
use options::PluginOptions;

const ATTEMPTS: usize = 3;

#[derive(clap::Args)]
pub struct Push {
    /// TENANT/SERVER or TENANT/SERVER/PLUGIN.
    path: Names<2, 3>,
    /// A component or an OpenAPI document, as a file, oci://REGISTRY/NAME:TAG or
    /// oci://REGISTRY/NAME@sha256:...; or the URL of a remote MCP server.
    #[arg(default_value = "plugin.wasm")]
    source: String,
    /// The plugin's name [default: that of the file, of the folder for a plugin.wasm, or the
    /// URL's host].
    #[arg(long)]
    name: Option<String>,
    /// How callers authenticate, if the server is created.
    #[arg(long)]
    auth: Option<Auth>,
    /// Give the version to this percentage of callers, until it is promoted or rolled back.
    #[arg(long, value_name = "PERCENT")]
    stage: Option<u8>,
    /// The bundle or the signature that `cosign sign-blob --key` wrote.
    #[arg(long, value_name = "FILE")]
    signature: Option<PathBuf>,
    /// Add the doc comments of this WIT file or folder to a plain component, as its tools'
    /// descriptions.
    #[arg(long, value_name = "PATH", conflicts_with = "signature")]
    wit: Option<PathBuf>,
    #[command(flatten)]
    confirmation: Confirmation,
    #[command(flatten)]
    settings: PluginOptions,
}

/// All that is read before the daemon is asked to change anything.
struct NewVersion {
    /// Of the tenant, the server and the plugin.
    names: [String; 3],
    component: Bytes,
    signature: Option<String>,
}

struct Pushed {
    server: Value,
    plugin: Value,
}

impl Push {
    pub async fn run(self, client: &Client) -> Result<()> {
        let version = self.read().await?;
        let Pushed { server, plugin } = self.push_or_undo(client, &version).await?;
        let mut text = format!(
            "{}{}\n{}",
            headline(&version.names, &plugin),
            offers(&plugin),
            plain(&plugin["url"])
        );
        for origin in items(&plugin["granted"]) {
            text += &format!(
                "\ngranted {}, which is now in its allowed_hosts",
                plain(origin)
            );
        }
        if server["auth"] == "key" {
            let tenant = &version.names[0];
            text += &format!("\nCallers need a key: berth key create {tenant}");
        }
        client.print(&plugin, text);
        Ok(())
    }

    async fn read(&self) -> Result<NewVersion> {
        self.settings.secret_values()?;
        let mut component = load(&self.source, Path::new("")).await?;
        if let Some(wit) = &self.wit {
            component = crate::sandbox::with_wit_docs(&component, wit)
                .with_context(|| format!("cannot read {}", wit.display()))?
                .into();
        }
        let name = match self.path.0.get(2).or(self.name.as_ref()) {
            Some(name) => name.clone(),
            None => default_name(&self.source)?,
        };
        check_name(&name).map_err(|error| anyhow!("{error}; give another with --name"))?;
        Ok(NewVersion {
            names: [self.path.0[0].clone(), self.path.0[1].clone(), name],
            component,
            signature: self.signature.as_deref().map(signature::read).transpose()?,
        })
    }

    async fn push_or_undo(&self, client: &Client, version: &NewVersion) -> Result<Pushed> {
        let mut attempts = 1;
        loop {
            let mut created = Created::default();
            let error = match self.push(client, version, &mut created).await {
                Ok(pushed) => return Ok(pushed),
                Err(error) => error,
            };
            created.undo(client, &version.names).await;
            // Another push may have created the server, failed, and removed it under this one.
            if !is_refusal(&error, StatusCode::NOT_FOUND) || attempts == ATTEMPTS {
                return Err(error);
            }
            attempts += 1;
        }
    }

    async fn push(
        &self,
        client: &Client,
        version: &NewVersion,
        created: &mut Created,
    ) -> Result<Pushed> {
        let names = &version.names;
        if client.find(&route(&names[..1])).await?.is_none() {
            let question = format!("There is no tenant {}. Create it?", names[0]);
            self.confirmation.ask(&question)?;
            created.tenant = create(client, &names[..1], &json!({})).await?;
        }
        if client.find(&route(&names[..2])).await?.is_none() {
            let settings = json!({"auth": self.auth.unwrap_or_default()});
            created.server = create(client, &names[..2], &settings).await?;
        }
        let server = client.get(&route(&names[..2])).await?;
        ensure!(
            self.auth.is_none_or(|auth| json!(auth) == server["auth"]),
            "the server exists, with auth {}",
            server["auth"]
        );
        self.settings.apply(client, names, created).await?;
        let plugin = upload(
            client,
            names,
            version.component.clone(),
            version.signature.as_deref(),
            UploadOptions {
                stage: self.stage,
                grants: true,
            },
            &Precondition::None,
        )
        .await?;
        Ok(Pushed { server, plugin })
    }
}

fn default_name(source: &str) -> Result<String> {
    if let Some(reference) = source.strip_prefix("oci://") {
        return Ok(reference
            .split('@')
            .next()
            .and_then(|name| name.rsplit('/').next()?.split(':').next())
            .unwrap_or_default()
            .to_owned());
    }
    if is_url(source) {
        let url = url::Url::parse(source).with_context(|| format!("{source} is not a URL"))?;
        let host = url.host_str().filter(|host| check_name(host).is_ok());
        return Ok(host.unwrap_or("remote").to_owned());
    }
    let file = Path::new(source).canonicalize()?;
    let name = file
        .file_stem()
        .filter(|stem| *stem != "plugin")
        .or_else(|| file.parent()?.file_name());
    Ok(name
        .and_then(|name| name.to_str())
        .filter(|name| check_name(name).is_ok() || !source.ends_with("plugin.wasm"))
        .unwrap_or("plugin")
        .to_owned())
}
