//! Reads a component, and sends it to the daemon.

use std::{
    io::IsTerminal,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use bytes::Bytes;
use bytesize::ByteSize;
use http::{Method, header};
use serde_json::Value;

use super::{
    client::Client,
    oci,
    paths::{Query, route},
    precondition::Precondition,
};
use crate::sandbox::SourceKind;

pub fn is_url(source: &str) -> bool {
    source.starts_with("http://") || source.starts_with("https://")
}

/// A file's path is taken from `folder`. A remote server's URL is itself what is uploaded.
pub async fn load(source: &str, folder: &Path) -> Result<Bytes> {
    let bytes = match source.strip_prefix("oci://") {
        Some(reference) => oci::pull(reference)
            .await
            .with_context(|| format!("cannot pull {source}"))?,
        None if is_url(source) => source.into(),
        None => std::fs::read(folder.join(source))
            .with_context(|| format!("cannot read {}", folder.join(source).display()))?,
    };
    Ok(bytes.into())
}

#[derive(Clone, Copy, Default)]
pub struct UploadOptions {
    pub stage: Option<u8>,
    /// Whether to allow the origins that a document or a URL names.
    pub grants: bool,
}

/// Shows its progress on standard error.
pub async fn upload(
    client: &Client,
    names: &[String],
    component: Bytes,
    signature: Option<&str>,
    options: UploadOptions,
    precondition: &Precondition,
) -> Result<Value> {
    const CHUNK: usize = 256 << 10;
    let is_source = SourceKind::of(&component).is_some();
    let size = component.len();
    let sent = Arc::new(AtomicUsize::new(0));
    let counter = sent.clone();
    let chunks = (0..size).step_by(CHUNK).map(move |start| {
        let end = size.min(start + CHUNK);
        counter.store(end, Relaxed);
        Ok::<_, std::convert::Infallible>(component.slice(start..end))
    });
    let query = Query::default()
        .with("stage", options.stage)
        .with("grant", (options.grants && is_source).then_some(true));
    let media_type = if is_source {
        "application/octet-stream"
    } else {
        "application/wasm"
    };
    let mut request = client
        .request(Method::PUT, &format!("{}{query}", route(names)))
        .header(header::CONTENT_TYPE, media_type)
        .header(header::CONTENT_LENGTH, size);
    if let Some(signature) = signature {
        request = request.header("Berth-Signature", signature);
    }
    let body = reqwest::Body::wrap_stream(futures_util::stream::iter(chunks));
    let request = precondition.add_to(request).body(body);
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
        answer = client.answer(request) => answer,
        never = progress, if is_terminal => never,
    };
    if is_terminal {
        eprint!("\r\x1b[K");
    }
    answer
}
