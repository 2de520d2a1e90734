//! Who a caller is, what they may use, and the values that berth seals for itself.

mod jwks;
mod keys;
mod oauth;
mod principal;
mod rates;
mod rules;
mod seal;
mod signing;

pub use keys::{ApiKey, KeyHash, KeySettings, Role};
pub use oauth::{Issuer, Issuers};
pub use principal::Principal;
pub use rates::{PrincipalRates, Rate};
use ring::rand::{SecureRandom, SystemRandom};
pub use rules::{Access, Rule};
use rustls::crypto::CryptoProvider;
pub use seal::{MasterKey, Purpose, Sealer, secret_binding};
pub use signing::SigningKey;

/// The cryptography of every TLS connection. The first call also makes it the libraries' default.
pub fn tls_provider() -> std::sync::Arc<CryptoProvider> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default()
        .expect("it was just installed")
        .clone()
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .expect("the system has random numbers");
    bytes
}

/// 128 bits that nobody can guess.
pub fn random_token() -> String {
    hex::encode(random::<16>())
}

/// A positive number, for a row whose id must never be reused.
pub fn random_id() -> i64 {
    (i64::from_le_bytes(random()) & i64::MAX).max(1)
}

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    ring::digest::digest(&ring::digest::SHA256, bytes)
        .as_ref()
        .try_into()
        .expect("it has 32 bytes")
}

/// `sha256:` and lower-case hex.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(sha256(bytes)))
}

pub fn bearer_token(headers: &http::HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(http::header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| token.trim_ascii())
}
