//! Checks a JWT's signature and times.

use std::sync::Arc;

use jsonwebtoken::{DecodingKey, Header, Validation, errors::ErrorKind};
use serde_json::Value;

use super::issuer::Issuer;
use crate::protocol::{Refusal, Unavailable};

/// Allowed for `nbf`, since the issuer's clock may be ahead. Expiry is exact.
pub(super) const CLOCK_SKEW_SECONDS: u64 = 60;

impl Issuer {
    /// The token's claims, if one of this issuer's keys has signed it.
    pub(super) async fn verify_jwt(
        self: &Arc<Self>,
        token: &str,
        header: &Header,
    ) -> Result<Value, Refusal> {
        let keys = self.keys_for(header.kid.as_deref()).await;
        let keys = keys.ok_or(Unavailable::IssuerKeys)?;
        // The library refuses an algorithm of another family than the key's.
        let mut validation = Validation::new(header.alg);
        validation.validate_aud = false;
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;
        let mut fault = "has a signature that does not verify";
        for key in keys.iter().flat_map(DecodingKey::from_jwk) {
            let decoded = jsonwebtoken::decode::<Value>(token, &key, &validation);
            match decoded.map_err(|error| error.into_kind()) {
                Ok(token) => return Ok(token.claims),
                Err(ErrorKind::ExpiredSignature) => return Err(Refusal::ExpiredToken),
                Err(ErrorKind::ImmatureSignature) => fault = "is not valid yet",
                Err(ErrorKind::MissingRequiredClaim(_)) => fault = "has no expiry",
                Err(ErrorKind::InvalidClaimFormat(_)) => fault = "has a malformed exp or nbf",
                Err(_) => {}
            }
        }
        Err(Refusal::InvalidToken(fault))
    }
}
