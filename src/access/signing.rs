//! Public keys to which a tenant's uploads can be pinned.

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde::{Deserialize, Serialize};

/// What precedes the point in the DER form of every P-256 public key (RFC 5480).
const P256_HEADER: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";

/// An ECDSA P-256 public key in PEM, like `cosign.pub`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String")]
pub struct SigningKey(String);

impl SigningKey {
    /// `signature` is Base64 of an ASN.1 signature over the bytes' SHA-256, as `cosign sign-blob`
    /// prints.
    pub fn has_signed(&self, bytes: &[u8], signature: &str) -> bool {
        let (Some(point), Ok(signature)) = (point(&self.0), STANDARD.decode(signature)) else {
            return false;
        };
        UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, point)
            .verify(bytes, &signature)
            .is_ok()
    }
}

impl TryFrom<String> for SigningKey {
    type Error = &'static str;

    fn try_from(pem: String) -> Result<Self, Self::Error> {
        let pem = pem.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        point(&pem)
            .map(|_| Self(pem))
            .ok_or("a signing key is an ECDSA P-256 public key in PEM")
    }
}

fn point(pem: &str) -> Option<Vec<u8>> {
    Some(
        SubjectPublicKeyInfoDer::from_pem_slice(pem.as_bytes())
            .ok()?
            .strip_prefix(P256_HEADER)?
            .to_vec(),
    )
}
