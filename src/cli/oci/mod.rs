//! Pulls a component from an OCI registry, with the user's Docker credentials.

mod credentials;
mod identity_token;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use docker_credential::DockerCredential;
use futures_util::TryStreamExt;
use oci_client::{
    Client, Reference,
    annotations::ORG_OPENCONTAINERS_IMAGE_TITLE,
    client::{ClientConfig, ClientProtocol},
    manifest::{ImageIndexEntry, OciDescriptor, OciManifest},
    secrets::RegistryAuth,
};

use crate::{
    access::digest,
    transport::{host_of, is_loopback},
};

/// The most that a daemon can be set to take.
const MAX_BYTES: i64 = 1 << 30;
const TIMEOUT: Duration = Duration::from_secs(30);

/// The library checks a manifest against the digest that was asked for, and this the layer against
/// the manifest.
pub async fn pull(reference: &str) -> Result<Vec<u8>> {
    let reference: Reference = reference
        .parse()
        .context("expected oci://REGISTRY/NAME:TAG or oci://REGISTRY/NAME@sha256:...")?;
    // As Docker does, a registry on this machine is spoken to without TLS.
    let is_local = is_loopback(host_of(reference.registry()));
    let protocol = if is_local {
        ClientProtocol::Http
    } else {
        ClientProtocol::Https
    };
    let client = Client::try_from(ClientConfig {
        protocol,
        connect_timeout: Some(TIMEOUT),
        read_timeout: Some(TIMEOUT),
        ..Default::default()
    })?;
    let auth = match credentials::find(reference.resolve_registry()) {
        None => RegistryAuth::Anonymous,
        Some(DockerCredential::UsernamePassword(user, password)) => {
            RegistryAuth::Basic(user, password)
        }
        Some(DockerCredential::IdentityToken(token)) => {
            let redeemed = identity_token::redeem(&reference, is_local, token, TIMEOUT).await;
            redeemed.context("cannot sign in with the identity token of `docker login`")?
        }
    };
    let manifest = match client.pull_manifest(&reference, &auth).await?.0 {
        OciManifest::Image(manifest) => manifest,
        OciManifest::ImageIndex(index) => {
            let entry = wasm_entry(&index.manifests)?;
            let chosen = reference.clone_with_digest(entry.digest.clone());
            client.pull_image_manifest(&chosen, &auth).await?.0
        }
    };
    download(&client, &reference, wasm_layer(&manifest.layers)?).await
}

/// Like `wasip2/wasm`.
fn platform_of(entry: &ImageIndexEntry) -> Option<String> {
    let platform = entry.platform.as_ref()?;
    Some(format!("{}/{}", platform.os, platform.architecture))
}

fn wasm_entry(entries: &[ImageIndexEntry]) -> Result<&ImageIndexEntry> {
    let first_with = |part: &str| {
        let has_part = |platform: String| platform.contains(part);
        let mut entries = entries.iter();
        entries.find(|entry| platform_of(entry).is_some_and(has_part))
    };
    // Beside a component for wasip2 there may be a core module for wasip1.
    if let Some(entry) = first_with("wasip2/wasm").or_else(|| first_with("/wasm")) {
        return Ok(entry);
    }
    match entries {
        [only] if only.platform.is_none() => Ok(only),
        _ => {
            let platforms: Vec<_> = entries.iter().filter_map(platform_of).collect();
            bail!("its index has no wasm platform, only {platforms:?}")
        }
    }
}

fn wasm_layer(layers: &[OciDescriptor]) -> Result<&OciDescriptor> {
    let has_wasm_type = |layer: &&OciDescriptor| layer.media_type.ends_with("wasm");
    // Unless it is told a type, oras calls a file a tar layer, and gives its name as the title.
    let has_wasm_name = |layer: &&OciDescriptor| {
        let annotations = layer.annotations.as_ref();
        let title = annotations.and_then(|all| all.get(ORG_OPENCONTAINERS_IMAGE_TITLE));
        title.is_some_and(|title| title.ends_with(".wasm"))
    };
    let mut found: Vec<_> = layers.iter().filter(has_wasm_type).collect();
    if found.is_empty() {
        found.extend(layers.iter().filter(has_wasm_name));
    }
    let [layer] = found[..] else {
        bail!(
            "the artifact has {} wasm layers, not one; those have the type application/wasm, \
             or a title that ends in .wasm",
            found.len()
        )
    };
    Ok(layer)
}

async fn download(
    client: &Client,
    reference: &Reference,
    layer: &OciDescriptor,
) -> Result<Vec<u8>> {
    ensure!(
        layer.size <= MAX_BYTES,
        "its layer has {} bytes, which is too many",
        layer.size
    );
    let mut chunks = client.pull_blob_stream(reference, layer).await?;
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks
        .try_next()
        .await
        .context("its layer does not match its digest, or broke off")?
    {
        bytes.extend_from_slice(&chunk);
        ensure!(
            bytes.len() as i64 <= layer.size,
            "its layer is longer than its manifest says"
        );
    }
    ensure!(
        digest(&bytes) == layer.digest,
        "its layer has the digest {}, not {}",
        digest(&bytes),
        layer.digest
    );
    Ok(bytes)
}
