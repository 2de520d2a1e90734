//! Pulls a component from an OCI registry, with the user's Docker credentials.

use anyhow::{Context, Result, bail, ensure};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures_util::TryStreamExt;
use oci_client::{
    Client, Reference,
    client::{ClientConfig, ClientProtocol},
    secrets::RegistryAuth,
};

use crate::access::digest;

/// The most that a daemon can be set to take.
const MAX_BYTES: i64 = 1 << 30;

/// The library checks a manifest against the digest that was asked for, and this the layer against
/// the manifest.
pub async fn pull(reference: &str) -> Result<Vec<u8>> {
    let reference: Reference = reference
        .parse()
        .context("expected oci://REGISTRY/NAME:TAG or oci://REGISTRY/NAME@sha256:...")?;
    // As Docker does, a registry on this machine is spoken to without TLS.
    let is_local = crate::transport::is_loopback(crate::transport::host_of(reference.registry()));
    let timeout = Some(std::time::Duration::from_secs(30));
    let protocol = if is_local {
        ClientProtocol::Http
    } else {
        ClientProtocol::Https
    };
    let client = Client::try_from(ClientConfig {
        protocol,
        connect_timeout: timeout,
        read_timeout: timeout,
        ..Default::default()
    })?;
    let (manifest, _) = client
        .pull_image_manifest(&reference, &credentials(&reference)?)
        .await?;
    let layers: Vec<_> = manifest
        .layers
        .iter()
        .filter(|layer| layer.media_type.ends_with("wasm"))
        .collect();
    let [layer] = layers[..] else {
        bail!("the artifact has {} wasm layers, not one", layers.len())
    };
    ensure!(
        layer.size <= MAX_BYTES,
        "its layer has {} bytes, which is too many",
        layer.size
    );
    let mut chunks = client.pull_blob_stream(&reference, layer).await?;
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

fn credentials(reference: &Reference) -> Result<RegistryAuth> {
    use CredentialRetrievalError::{
        ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured,
    };
    match docker_credential::get_credential(reference.resolve_registry()) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(RegistryAuth::Basic("<token>".into(), token))
        }
        // A helper fails when it has nothing for the registry, and a missing file is a read error.
        Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured | HelperFailure { .. }) => {
            Ok(RegistryAuth::Anonymous)
        }
        Err(error) => Err(error).context("cannot read the Docker credentials"),
    }
}
