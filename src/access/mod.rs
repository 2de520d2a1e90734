//! Who a caller is, what they may use, and the values that berth seals for itself.

mod claims;
mod config;
mod discovery;
mod introspection;
mod issuer;
mod issuers;
mod jwt;
mod keys;
mod oauth_client;
mod pattern;
mod principal;
mod rates;
mod roles;
mod rules;
mod seal;
mod sign_in;
mod signing;
mod token;

pub use claims::ClaimPaths;
pub use config::{AccessConfig, IssuerConfig, read_trimmed};
pub use issuer::Issuer;
pub use issuers::Issuers;
pub use keys::{ApiKey, KeyHash, KeyRole, KeySettings};
pub use oauth_client::{
    ClientAuth, Form, Issued, MAX_ANSWER_BYTES, OAuthClient, OAuthError, Pkce, RESERVED_PARAMETERS,
    is_safe_url,
};
pub use pattern::matches;
pub use principal::{Principal, User};
pub use rates::{PrincipalRates, Rate};
use ring::rand::{SecureRandom, SystemRandom};
pub use roles::{Binding, Permission, Role};
pub use rules::{Access, Rule};
use rustls::crypto::CryptoProvider;
pub use seal::{MasterKey, Purpose, Sealer, secret_binding};
pub use sign_in::SignInError;
pub use signing::SigningKey;
pub use token::Token;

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

/// The token or key that a request presents.
pub fn credential(headers: &http::HeaderMap) -> Option<&str> {
    bearer_token(headers).or_else(|| headers.get("x-api-key")?.to_str().ok())
}

fn bearer_token(headers: &http::HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(http::header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| token.trim_ascii())
}
