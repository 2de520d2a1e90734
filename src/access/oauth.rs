//! Checks OAuth access tokens: JWTs from the issuers that the operator configured.

use std::{
    str::FromStr,
    sync::Arc,
    time::{Duration, Instant},
};

use jsonwebtoken::{
    DecodingKey, TokenData, Validation, dangerous::insecure_decode, errors::ErrorKind,
};
use quick_cache::sync::Cache;
use serde_json::{Value, json};
use url::Url;

use super::{KeyHash, Principal, jwks::KeyCache};
use crate::{
    clock,
    protocol::{Invalid, Refusal, Unavailable},
};

/// How long a verified token is cached. Checking a signature costs more than the rest of a call.
const CACHED_FOR: Duration = Duration::from_secs(60);
const MAX_CACHED: usize = 20_000;
const MAX_SUBJECT_BYTES: usize = 512;
/// Allowed for `nbf`, since the issuer's clock may be ahead. Expiry is exact.
const CLOCK_SKEW_SECONDS: u64 = 60;

/// An issuer of tokens, written as `ISSUER` or `ISSUER=JWKS_URL`.
#[derive(Clone, Debug)]
pub struct Issuer {
    /// Exactly as tokens have it in `iss`.
    pub url: String,
    pub(super) jwks_url: Option<Url>,
}

impl FromStr for Issuer {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parse = |text: &str| {
            Url::parse(text)
                .ok()
                .filter(|url| matches!(url.scheme(), "https" | "http"))
                .ok_or(format!("{text} is not a URL"))
        };
        let (url, jwks_url) = text
            .split_once('=')
            .map_or((text, None), |(url, jwks_url)| (url, Some(jwks_url)));
        parse(url)?;
        Ok(Self {
            url: url.to_owned(),
            jwks_url: jwks_url.map(parse).transpose()?,
        })
    }
}

struct Verified {
    at: Instant,
    issuer: String,
    audiences: Vec<String>,
    principal: Arc<Principal>,
}

pub struct Issuers {
    issuers: Vec<(Issuer, Arc<KeyCache>)>,
    groups_claim: String,
    http: std::sync::LazyLock<reqwest::Result<reqwest::Client>>,
    verified: Cache<KeyHash, Arc<Verified>>,
}

impl Issuers {
    pub fn new(issuers: Vec<Issuer>, groups_claim: String) -> Self {
        let http = std::sync::LazyLock::new(
            (|| {
                reqwest::Client::builder()
                    .timeout(Duration::from_secs(3))
                    .build()
            }) as fn() -> _,
        );
        let issuers = issuers
            .into_iter()
            .map(|issuer| (issuer, Arc::default()))
            .collect();
        Self {
            issuers,
            groups_claim,
            http,
            verified: Cache::new(MAX_CACHED),
        }
    }

    pub fn urls(&self) -> impl Iterator<Item = &str> {
        self.issuers.iter().map(|(issuer, _)| issuer.url.as_str())
    }

    /// `accepted` narrows the issuers, unless it is empty. `resource` must be among the audiences.
    pub async fn verify(
        &self,
        token: &str,
        accepted: &[String],
        resource: &str,
    ) -> Result<Arc<Principal>, Refusal> {
        let hash = KeyHash::of(token);
        let cached = self
            .verified
            .get(&hash)
            .filter(|entry| clock::elapsed(entry.at) < CACHED_FOR);
        let verified = match cached {
            Some(verified) => verified,
            None => {
                let verified = Arc::new(self.check_signature(token).await?);

                self.verified.insert(hash, verified.clone());
                verified
            }
        };
        if !accepted.is_empty() && !accepted.contains(&verified.issuer) {
            return Err(Refusal::InvalidToken(
                "is from an issuer that this server does not accept",
            ));
        }
        if !verified
            .audiences
            .iter()
            .any(|audience| audience.trim_end_matches('/') == resource)
        {
            return Err(Refusal::InvalidToken("is for another audience"));
        }
        if verified.principal.has_expired() {
            return Err(Refusal::InvalidToken("has expired"));
        }
        Ok(verified.principal.clone())
    }

    async fn check_signature(&self, token: &str) -> Result<Verified, Refusal> {
        // `alg: none` ends here: the library has no such algorithm.
        let Ok(TokenData { header, claims }) = insecure_decode::<Value>(token) else {
            return Err(Refusal::InvalidToken("is not a signed JWT"));
        };
        // The unverified claims only choose the keys to verify with.
        let issuer = self
            .issuers
            .iter()
            .find(|(issuer, _)| claims["iss"] == issuer.url.as_str());
        let (issuer, keys) = issuer.ok_or(Refusal::InvalidToken("is from an unknown issuer"))?;
        let http = self.http.as_ref().map_err(|_| Unavailable::IssuerKeys)?;
        let keys = keys
            .candidates(issuer, http, header.kid.as_deref())
            .await
            .ok_or(Unavailable::IssuerKeys)?;
        // The library refuses an algorithm of another family than the key's.
        let mut validation = Validation::new(header.alg);
        validation.validate_aud = false;
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;
        let mut fault = "has a signature that does not verify";
        for key in keys
            .iter()
            .filter_map(|key| DecodingKey::from_jwk(key).ok())
        {
            match jsonwebtoken::decode::<Value>(token, &key, &validation)
                .map_err(|error| error.into_kind())
            {
                Ok(token) => return self.read_claims(&issuer.url, &token.claims),
                Err(ErrorKind::ExpiredSignature) => fault = "has expired",
                Err(ErrorKind::ImmatureSignature) => fault = "is not valid yet",
                Err(ErrorKind::MissingRequiredClaim(_)) => fault = "has no expiry",
                Err(ErrorKind::InvalidClaimFormat(_)) => fault = "has a malformed exp or nbf",
                Err(_) => {}
            }
        }
        Err(Refusal::InvalidToken(fault))
    }

    fn read_claims(&self, issuer: &str, claims: &Value) -> Result<Verified, Refusal> {
        let is_usable = |subject: &&str| {
            (1..=MAX_SUBJECT_BYTES).contains(&subject.len()) && !subject.contains(char::is_control)
        };
        let subject = claims["sub"]
            .as_str()
            .filter(is_usable)
            .ok_or(Refusal::InvalidToken("has no usable subject"))?;
        let scopes = [&claims["scope"], &claims["scp"]]
            .into_iter()
            .flat_map(strings);
        let scopes: Vec<_> = scopes
            .flat_map(|scopes| {
                scopes
                    .split_whitespace()
                    .map(str::to_owned)
                    .collect::<Vec<_>>()
            })
            .collect();
        let id = format!("oauth:{issuer}#{subject}");
        let groups = strings(&claims[&self.groups_claim]);
        let identity = json!({
            "kind": "oauth",
            "id": id,
            "issuer": issuer,
            "subject": subject,
            "scopes": scopes,
            "groups": groups,
        });
        let expires_at = Some(
            claims["exp"]
                .as_f64()
                .map_or(0, |seconds| (seconds * 1000.0) as i64),
        );
        let principal = Arc::new(Principal {
            id,
            identity: identity.to_string().into(),
            key: None,
            scopes,
            groups,
            expires_at,
            is_administrator: false,
        });
        Ok(Verified {
            at: clock::instant(),
            issuer: issuer.to_owned(),
            audiences: strings(&claims["aud"]),
            principal,
        })
    }
}

/// A claim that is one string or a list of them.
fn strings(claim: &Value) -> Vec<String> {
    let items = claim
        .as_array()
        .map_or(std::slice::from_ref(claim), Vec::as_slice);
    items
        .iter()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}
