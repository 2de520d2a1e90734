//! `berth push`, and the reading and sending of components that other commands share.

use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use bytesize::ByteSize;
use http::{Method, header};
use serde_json::{Value, json};

use super::{
    client::Client,
    oci,
    output::{offers, plain},
    paths::{Names, route},
    plugin_options::PluginOptions,
};
use crate::catalog::{Auth, check_name};

#[derive(clap::Args)]
pub struct Push {
    /// TENANT/SERVER or TENANT/SERVER/PLUGIN.
    path: Names<2, 3>,
    /// A file, oci://REGISTRY/NAME:TAG or oci://REGISTRY/NAME@sha256:...
    #[arg(default_value = "plugin.wasm")]
    source: String,
    /// The plugin's name [default: that of the file, or of the folder for a plugin.wasm].
    #[arg(long)]
    name: Option<String>,
    /// How callers authenticate, if the server is created.
    #[arg(long)]
    auth: Option<Auth>,
    /// Give the version to this percentage of callers, until it is promoted or rolled back.
    #[arg(long, value_name = "PERCENT")]
    stage: Option<u8>,
    /// The output of `cosign sign-blob --key`.
    #[arg(long, value_name = "FILE")]
    signature: Option<PathBuf>,
    /// Add the doc comments of this WIT file or folder to a plain component, as its tools'
    /// descriptions.
    #[arg(long, value_name = "PATH", conflicts_with = "signature")]
    wit: Option<PathBuf>,
    #[command(flatten)]
    settings: PluginOptions,
}

impl Push {
    pub async fn run(self, client: &Client) -> Result<()> {
        // A variable that is missing is reported before anything is created.
        self.settings.secret_values()?;
        let mut component = load(&self.source, Path::new("")).await?;
        if let Some(wit) = &self.wit {
            component = crate::sandbox::with_wit_docs(&component, wit)
                .with_context(|| format!("cannot read {}", wit.display()))?
                .into();
        }
        let signature = self
            .signature
            .as_ref()
            .map(|file| {
                std::fs::read_to_string(file)
                    .with_context(|| format!("cannot read {}", file.display()))
            })
            .transpose()?;
        let name = self
            .path
            .0
            .get(2)
            .or(self.name.as_ref())
            .cloned()
            .map_or_else(|| default_name(&self.source), Ok)?;
        check_name(&name).map_err(|error| anyhow!("{error}; give another with --name"))?;
        let names = [self.path.0[0].clone(), self.path.0[1].clone(), name];
        for (depth, settings) in [
            (1, json!({})),
            (2, json!({"auth": self.auth.unwrap_or_default()})),
        ] {
            if !client.exists(&route(&names[..depth])).await? {
                client
                    .send(Method::PUT, &route(&names[..depth]), &settings)
                    .await?;
                eprintln!("created {}", names[..depth].join("/"));
            }
        }
        let server = client.get(&route(&names[..2])).await?;
        ensure!(
            self.auth.is_none_or(|auth| json!(auth) == server["auth"]),
            "the server exists, with auth {}",
            server["auth"]
        );
        self.settings.apply(client, &names).await?;
        let plugin = upload(client, &names, component, signature.as_deref(), self.stage).await?;
        let hint = if server["auth"] == "key" {
            format!("\nCallers need a key: berth key create {}", names[0])
        } else {
            String::new()
        };
        client.print(
            &plugin,
            format!(
                "{}{}\n{}{hint}",
                headline(&names, &plugin),
                offers(&plugin),
                plain(&plugin["url"])
            ),
        );
        Ok(())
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

pub fn headline(names: &[String], plugin: &Value) -> String {
    let staged = &plugin["staged"];
    let staged = if staged.is_null() {
        String::new()
    } else {
        format!(
            ", and version {} is staged for {}% of callers",
            staged["version"], staged["percent"]
        )
    };
    format!(
        "{} version {} is active{staged}",
        names.join("/"),
        plugin["version"]
    )
}

/// A file's path is taken from `folder`.
pub async fn load(source: &str, folder: &Path) -> Result<Bytes> {
    let bytes = match source.strip_prefix("oci://") {
        Some(reference) => oci::pull(reference)
            .await
            .with_context(|| format!("cannot pull {source}"))?,
        None => std::fs::read(folder.join(source))
            .with_context(|| format!("cannot read {}", folder.join(source).display()))?,
    };
    Ok(bytes.into())
}

/// Shows its progress on standard error.
pub async fn upload(
    client: &Client,
    names: &[String],
    component: Bytes,
    signature: Option<&str>,
    stage: Option<u8>,
) -> Result<Value> {
    const CHUNK: usize = 256 << 10;
    let size = component.len();
    let sent = Arc::new(AtomicUsize::new(0));
    let counter = sent.clone();
    let chunks = (0..size).step_by(CHUNK).map(move |start| {
        let end = size.min(start + CHUNK);
        counter.store(end, Relaxed);
        Ok::<_, std::convert::Infallible>(component.slice(start..end))
    });
    let query = stage
        .map(|percent| format!("?stage={percent}"))
        .unwrap_or_default();
    let mut request = client
        .request(Method::PUT, &format!("{}{query}", route(names)))
        .header(header::CONTENT_TYPE, "application/wasm")
        .header(header::CONTENT_LENGTH, size);
    if let Some(signature) = signature {
        request = request.header(
            "Berth-Signature",
            signature
                .trim_start_matches('\u{feff}')
                .split_whitespace()
                .collect::<String>(),
        );
    }
    let started = Instant::now();
    let is_terminal = std::io::stderr().is_terminal();
    eprintln!(
        "uploading and compiling {} ({})",
        names.join("/"),
        ByteSize(size as u64)
    );
    let progress = async {
        loop {
            tokio::time::sleep(Duration::from_millis(200)).await;
            match sent.load(Relaxed) {
                sent if sent < size => eprint!("\r\x1b[Ksent {}%", sent * 100 / size),
                _ => eprint!("\r\x1b[Kcompiling, {} s", started.elapsed().as_secs()),
            }
        }
    };
    let answer = tokio::select! {
        answer = client.answer(request.body(reqwest::Body::wrap_stream(futures_util::stream::iter(chunks)))) => answer,
        never = progress, if is_terminal => never,
    };
    if is_terminal {
        eprint!("\r\x1b[K");
    }
    answer
}
