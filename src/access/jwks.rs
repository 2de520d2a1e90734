//! Finds, fetches and caches one issuer's signing keys.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk};
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

use super::Issuer;
use crate::clock;

/// How long a withdrawn key can still be accepted.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// How long keys are used when the issuer cannot be reached.
const USABLE_FOR: Duration = Duration::from_secs(24 * 3600);
/// Tokens with made-up key ids cause at most one fetch in this time.
const RETRY_AFTER: Duration = Duration::from_secs(2);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct KeyCache {
    keys: parking_lot::Mutex<Option<(Instant, Arc<[Jwk]>)>>,
    last_attempt: Arc<Mutex<Option<Instant>>>,
}

impl KeyCache {
    /// The keys that could have signed a token with this key id. `None` if the issuer's are
    /// unknown.
    pub async fn candidates(
        self: &Arc<Self>,
        issuer: &Issuer,
        http: &reqwest::Client,
        id: Option<&str>,
    ) -> Option<Vec<Jwk>> {
        let cached = |age| {
            let (_, keys) = self
                .keys
                .lock()
                .clone()
                .filter(|(fetched, _)| clock::elapsed(*fetched) < age)?;
            Some(
                keys.iter()
                    .filter(|key| id.is_none() || key.common.key_id.as_deref() == id)
                    .cloned()
                    .collect::<Vec<_>>(),
            )
        };
        if let Some(keys) = cached(FRESH_FOR).filter(|keys| !keys.is_empty()) {
            return Some(keys);
        }
        let mut last_attempt = self.last_attempt.clone().lock_owned().await;
        if last_attempt.is_none_or(|at| clock::elapsed(at) > RETRY_AFTER) {
            // A task of its own, so that a caller who leaves cannot waste the attempt.
            let cache = self.clone();
            let issuer = issuer.clone();
            let http = http.clone();
            let fetching = tokio::spawn(async move {
                match fetch(&issuer, &http).await {
                    Ok(keys) => *cache.keys.lock() = Some((clock::instant(), keys)),
                    Err(error) => tracing::warn!(
                        issuer = issuer.url,
                        error = format!("{error:#}"),
                        "cannot fetch an issuer's keys"
                    ),
                }
                *last_attempt = Some(clock::instant());
            });
            fetching.await.ok()?;
        }
        cached(USABLE_FOR)
    }
}

async fn fetch(issuer: &Issuer, http: &reqwest::Client) -> anyhow::Result<Arc<[Jwk]>> {
    let location = match &issuer.jwks_url {
        Some(location) => location.clone(),
        None => discover(issuer, http).await?,
    };
    let set = get(http, location).await?;
    let keys = set["keys"]
        .as_array()
        .context("the key set has no keys")?
        .iter();
    // Keys that cannot be parsed are skipped, so that the others still work. So are symmetric keys,
    // since anyone could sign with a published one.
    let keys = keys.filter_map(|key| serde_json::from_value::<Jwk>(key.clone()).ok());
    Ok(keys
        .filter(|key| !matches!(key.algorithm, AlgorithmParameters::OctetKey(_)))
        .collect())
}

/// Tries RFC 8414's location and OpenID Connect's.
async fn discover(issuer: &Issuer, http: &reqwest::Client) -> anyhow::Result<Url> {
    let base: Url = issuer.url.parse()?;
    let path = base.path().trim_end_matches('/');
    let metadata = match get(
        http,
        base.join(&format!("/.well-known/oauth-authorization-server{path}"))?,
    )
    .await
    {
        Ok(metadata) if metadata["jwks_uri"].is_string() => metadata,
        _ => {
            get(
                http,
                base.join(&format!("{path}/.well-known/openid-configuration"))?,
            )
            .await?
        }
    };
    ensure!(
        metadata["issuer"] == issuer.url.as_str(),
        "its metadata names the issuer {}",
        metadata["issuer"]
    );
    Ok(metadata["jwks_uri"]
        .as_str()
        .context("its metadata has no jwks_uri")?
        .parse()?)
}

async fn get(http: &reqwest::Client, url: Url) -> anyhow::Result<Value> {
    let body = reqwest::Body::from(http.get(url).send().await?.error_for_status()?);
    let bytes = Limited::new(body, MAX_DOCUMENT_BYTES)
        .collect()
        .await
        .map_err(anyhow::Error::from_boxed)?
        .to_bytes();
    Ok(serde_json::from_slice(&bytes)?)
}
