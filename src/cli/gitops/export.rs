//! `berth export`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use http::Method;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    part::Part,
    policy::fetch_default,
    selection::Selection,
    state::{self, Plugin, differences, has_selection},
};
use crate::{
    access::digest,
    cli::{
        client::Client,
        component::is_url,
        output::write_raw,
        paths::{Names, route},
    },
    sandbox::SourceKind,
};

#[derive(clap::Args)]
pub struct Export {
    /// TENANT or TENANT/SERVER [default: all that the credential reaches].
    part: Option<Names<1, 2>>,
    /// Where to write [default: standard output]. Components go into plugins/ beside it.
    #[arg(long, short, short_alias = 'o', alias = "output")]
    file: Option<PathBuf>,
}

impl Export {
    pub async fn run(self, client: &Client) -> Result<()> {
        let folder = self
            .file
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""));
        let part = Part::of(client, Selection::new(self.part)).await?;
        let selection = &part.selection;
        let tenants = state::fetch(client, selection, |_| true).await?;
        ensure!(
            has_selection(&tenants, selection),
            "there is no {selection}"
        );
        let mut document = json!({});
        if part.is_whole()
            && let Some(default) = fetch_default(client).await?
            && !default.policy.is_empty()
        {
            document["policy"] = json!(default.policy);
        }
        document["tenants"] = json!({});
        for (tenant_name, tenant) in tenants {
            let tenant_table = &mut document["tenants"][&tenant_name];
            // With these in it, a team's file would be refused once the operator changed them.
            *tenant_table = if part.is_teams || selection.server().is_some() {
                json!({})
            } else {
                unusual(&tenant.settings)
            };
            for (server_name, server) in tenant.servers {
                let server_table = &mut tenant_table["servers"][&server_name];
                *server_table = unusual(&server.settings);
                for (name, plugin) in server.plugins {
                    let mut table = unusual(&plugin.settings);
                    if let Some(source) = save_component(
                        client,
                        &[&tenant_name, &server_name, &name],
                        &plugin,
                        folder,
                    )
                    .await?
                    {
                        table["source"] = source.into();
                    }
                    if let Some(signature) = plugin.signature {
                        table["signature"] = signature.into();
                    }
                    server_table["plugins"][&name] = table;
                }
            }
        }
        let text = toml::to_string_pretty(&document)?;
        match &self.file {
            Some(file) => write(file, text.as_bytes()),
            None => {
                write_raw(text.as_bytes());
                Ok(())
            }
        }
    }
}

/// The settings that are not at their defaults.
fn unusual<T: Default + Serialize>(settings: &T) -> Value {
    differences(&T::default(), settings)
        .into_iter()
        .map(|(key, _, value)| (key, value))
        .collect::<Map<_, _>>()
        .into()
}

/// Returns its path from `folder`, or a remote server's URL.
async fn save_component(
    client: &Client,
    names: &[&String],
    plugin: &Plugin,
    folder: &Path,
) -> Result<Option<String>> {
    let Some(wanted) = &plugin.digest else {
        return Ok(None);
    };
    let stem = format!(
        "plugins/{}-{}",
        plugin.view["name"].as_str().unwrap_or_default(),
        &wanted.trim_start_matches("sha256:")[..32]
    );
    let paths = ["wasm", "json", "yaml", "url"].map(|extension| format!("{stem}.{extension}"));
    let is_saved = |path: &&String| {
        std::fs::read(folder.join(path)).is_ok_and(|bytes| digest(&bytes) == *wanted)
    };
    if let Some(saved) = paths.iter().find(is_saved) {
        return Ok(Some(saved.clone()));
    }
    let version = &plugin.view["version"];
    let route = format!("{}/versions/{version}/component", route(names));
    let bytes = client.fetch(client.request(Method::GET, &route)).await?;
    let extension = match (SourceKind::of(&bytes), str::from_utf8(&bytes)) {
        (None, _) => "wasm",
        (Some(SourceKind::Remote(_)), Ok(url)) if is_url(url) && url == url.trim() => {
            return Ok(Some(url.to_owned()));
        }
        // It was uploaded as a file, whose line ending is part of its digest.
        (Some(SourceKind::Remote(_)), _) => "url",
        _ if bytes.trim_ascii_start().starts_with(b"{") => "json",
        _ => "yaml",
    };
    let path = format!("{stem}.{extension}");
    write(&folder.join(&path), &bytes)?;
    Ok(Some(path))
}

fn write(file: &Path, bytes: &[u8]) -> Result<()> {
    let written = std::fs::create_dir_all(file.parent().unwrap_or(Path::new("")))
        .and_then(|()| std::fs::write(file, bytes));
    written.with_context(|| format!("cannot write {}", file.display()))
}
