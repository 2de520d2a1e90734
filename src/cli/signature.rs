//! Finds the Base64 signature in what `cosign sign-blob` has written.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::access::read_trimmed;

pub fn read(file: &Path) -> Result<String> {
    let path = file.display();
    let signature = parse(&read_trimmed(file)?).with_context(|| path.to_string())?;
    ensure!(
        !signature.is_empty() && STANDARD.decode(&signature).is_ok(),
        "{path} is neither a Base64 signature nor a bundle; make one with `cosign sign-blob --bundle`"
    );
    Ok(signature)
}

/// Takes a signature or a bundle, or else the path of one from `folder`.
pub fn parse_or_read(text: &str, folder: &Path) -> Result<String> {
    let file = folder.join(text);
    // Base64 has no dots, so a missing file is reported as one.
    if !is_bundle(text) && (text.contains('.') || file.is_file()) {
        return read(&file);
    }
    parse(text)
}

fn is_bundle(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

fn parse(text: &str) -> Result<String> {
    let signature = if is_bundle(text) {
        in_bundle(text)?
    } else {
        text.to_owned()
    };
    Ok(signature.split_whitespace().collect())
}

/// Only the signature counts, since the tenant's keys decide. A bundle's certificate, timestamps
/// and log entries are not looked at.
fn in_bundle(text: &str) -> Result<String> {
    let bundle: Value = serde_json::from_str(text).context("the bundle is not JSON")?;
    // Sigstore's format, which is the default from cosign 3 on, and cosign's earlier one.
    let mut places = ["/messageSignature/signature", "/base64Signature"].into_iter();
    match places.find_map(|place| bundle.pointer(place)?.as_str()) {
        Some(signature) => Ok(signature.to_owned()),
        None if bundle.get("dsseEnvelope").is_some() => {
            bail!("the bundle holds an attestation; sign the component with `cosign sign-blob`")
        }
        None => bail!("the bundle holds no signature of a file"),
    }
}
