//! All the issuers that the operator trusts, and the JWTs of theirs that were checked lately.

use std::sync::Arc;

use anyhow::{Context, ensure};
use jsonwebtoken::{TokenData, dangerous::insecure_decode};
use quick_cache::{Weighter, sync::Cache};
use serde_json::{Value, json};

use super::{AccessConfig, Binding, IssuerConfig, KeyHash, issuer::Issuer, token::Token};
use crate::protocol::{Refusal, json::clip};

const CACHE_ENTRIES: usize = 20_000;
const CACHE_BYTES: u64 = 128 << 20;

#[derive(Clone)]
struct ByBytes;

impl Weighter<KeyHash, Arc<Token>> for ByBytes {
    fn weight(&self, _: &KeyHash, token: &Arc<Token>) -> u64 {
        token.bytes()
    }
}

pub struct Issuers {
    issuers: Vec<Arc<Issuer>>,
    /// Who is an operator or a viewer of the whole daemon.
    pub roles: Vec<Binding>,
    verified: Cache<KeyHash, Arc<Token>, ByBytes>,
}

impl Issuers {
    pub fn new(
        from_flags: &[IssuerConfig],
        file: AccessConfig,
        groups_claim: &str,
    ) -> anyhow::Result<Self> {
        for IssuerConfig { url, .. } in from_flags {
            ensure!(
                file.issuers.iter().all(|issuer| issuer.url != *url),
                "{url} is both an --oauth-issuer and in --access-file; keep only the file's"
            );
        }
        let mut issuers = Vec::new();
        for mut config in from_flags.iter().cloned().chain(file.issuers) {
            config.claims.groups.get_or_insert(groups_claim.to_owned());
            let place = format!("the issuer {}", config.url);
            issuers.push(Issuer::new(config).context(place)?);
        }
        Ok(Self {
            issuers,
            roles: file.roles,
            verified: Cache::with_weighter(CACHE_ENTRIES, CACHE_BYTES, ByBytes),
        })
    }

    pub fn for_callers(&self) -> impl Iterator<Item = &Arc<Issuer>> {
        self.issuers
            .iter()
            .filter(|one| one.config.is_for_callers())
    }

    pub fn for_admins(&self) -> impl Iterator<Item = &Arc<Issuer>> {
        self.issuers.iter().filter(|one| one.config.is_for_admins())
    }

    pub fn find(&self, url: &str) -> Option<&Arc<Issuer>> {
        self.issuers.iter().find(|issuer| issuer.config.url == url)
    }

    /// A JWT whose signature was checked a moment ago.
    pub fn remembered(&self, hash: &KeyHash) -> Option<Arc<Token>> {
        self.verified.get(hash).filter(|token| token.is_fresh())
    }

    /// `None` if the text is no signed JWT. Its audience and its exact expiry are still to be checked.
    pub async fn verify_jwt(&self, text: &str) -> Result<Option<Arc<Token>>, Refusal> {
        let hash = KeyHash::of(text);
        if let Some(token) = self.remembered(&hash) {
            return Ok(Some(token));
        }
        // `alg: none` ends here: the library has no such algorithm.
        let Ok(TokenData { header, claims }) = insecure_decode::<Value>(text) else {
            return Ok(None);
        };
        // The unverified claims only choose the keys to verify with.
        let issuer = claims["iss"].as_str().and_then(|url| self.find(url));
        let issuer = issuer.ok_or(Refusal::InvalidToken("is from an unknown issuer"))?;
        let claims = issuer.verify_jwt(text, &header).await?;
        let token = Arc::new(Token::new(issuer, text, &claims)?);
        self.verified.insert(hash, token.clone());
        Ok(Some(token))
    }

    /// A JWT for the admin API. Its roles are still to be found.
    pub async fn verify_for_admin(&self, text: &str) -> Result<Option<Arc<Token>>, Refusal> {
        let Some(token) = self.verify_jwt(text).await? else {
            return Ok(None);
        };
        let config = &token.issuer.config;
        let is_accepted = |audience| config.admin_audiences.contains(audience);
        let fault = if !config.is_for_admins() {
            "is from an issuer that is not trusted for admins"
        } else if !token.is_own_id_token && !token.user().audiences.iter().any(is_accepted) {
            "is for another audience"
        } else if token.principal.has_expired() {
            return Err(Refusal::ExpiredToken);
        } else {
            return Ok(Some(token));
        };
        Err(Refusal::InvalidToken(fault))
    }

    /// A token that was refused, if it is known for certain to be its issuer's.
    pub fn authentic(&self, text: &str, refusal: &Refusal) -> Option<Arc<Token>> {
        let hash = KeyHash::of(text);
        let introspected = || {
            self.issuers
                .iter()
                .find_map(|issuer| issuer.last_introspected(&hash))
        };
        if let Some(token) = self.verified.get(&hash).or_else(introspected) {
            return Some(token);
        }
        // Expiry is looked at only once the signature has been verified.
        if !matches!(refusal, Refusal::ExpiredToken) {
            return None;
        }
        let claims = insecure_decode::<Value>(text).ok()?.claims;
        let issuer = self.find(claims["iss"].as_str()?)?;
        Token::new(issuer, text, &claims).ok().map(Arc::new)
    }

    /// What a refused token says of itself, for the log. None of it need be true.
    pub fn claimed_by(&self, text: &str) -> String {
        let hash = KeyHash::of(text);
        let mut issuers = self.issuers.iter();
        let claims = match issuers.find_map(|issuer| issuer.last_introspected(&hash)) {
            Some(token) => token.claims(),
            None => insecure_decode(text).map_or(json!({}), |token| token.claims),
        };
        let shown = ["iss", "sub", "aud", "client_id", "scope", "scp", "exp"].iter();
        let shown = shown.filter_map(|name| Some((*name, claims.get(name)?.clone())));
        clip(&shown.collect::<Value>().to_string(), 1024).to_owned()
    }
}
