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
    precondition: &Precondition,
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
    let query = Query::default().with("stage", stage);
    let mut request = client
        .request(Method::PUT, &format!("{}{query}", route(names)))
        .header(header::CONTENT_TYPE, "application/wasm")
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
