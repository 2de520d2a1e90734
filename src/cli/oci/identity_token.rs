//! An identity token is an OAuth refresh token, which the registry's token server exchanges for an
//! access token. The OCI library knows only passwords and access tokens.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::{HeaderValue, StatusCode, header};
use http_auth::{ChallengeParser, ChallengeRef};
use oci_client::{Reference, secrets::RegistryAuth};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::transport::is_loopback;

/// From the registry's `Bearer` challenge.
struct TokenServer {
    realm: String,
    service: String,
}

pub async fn redeem(
    reference: &Reference,
    is_local: bool,
    token: String,
    timeout: Duration,
) -> Result<RegistryAuth> {
    // A redirect could take the token to another host.
    let http = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(timeout)
        .build()?;
    let scheme = if is_local { "http" } else { "https" };
    let root = format!("{scheme}://{}/v2/", reference.resolve_registry());
    let challenged = http.get(root).send().await?;
    let challenges = challenged.headers().get_all(header::WWW_AUTHENTICATE);
    let Some(server) = challenges.iter().find_map(token_server) else {
        return Ok(as_password(token));
    };
    let realm: Url = server.realm.parse().context("the realm is not a URL")?;
    ensure!(
        realm.scheme() == "https" || (is_local && realm.host_str().is_some_and(is_loopback)),
        "the token server {realm} does not use TLS"
    );
    let scope = format!("repository:{}:pull", reference.repository());
    let form = form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "refresh_token")
        .append_pair("refresh_token", &token)
        .append_pair("service", &server.service)
        .append_pair("scope", &scope)
        .append_pair("client_id", "berth")
        .finish();
    let request = http
        .post(realm)
        .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
    let response = request.body(form).send().await?;
    if [StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED].contains(&response.status()) {
        return Ok(as_password(token));
    }
    let answer: Value = response.error_for_status()?.json().await?;
    let access_token = answer["access_token"].as_str();
    // The library panics at one that cannot be a header.
    let access_token = access_token.filter(|token| HeaderValue::from_str(token).is_ok());
    let access_token = access_token.context("the token server gave no access token")?;
    Ok(RegistryAuth::Bearer(access_token.to_owned()))
}

/// For a registry that has no OAuth.
fn as_password(token: String) -> RegistryAuth {
    RegistryAuth::Basic("<token>".into(), token)
}

fn token_server(header: &HeaderValue) -> Option<TokenServer> {
    let is_bearer = |challenge: &ChallengeRef| challenge.scheme.eq_ignore_ascii_case("bearer");
    let mut challenges = ChallengeParser::new(header.to_str().ok()?).flatten();
    let challenge = challenges.find(is_bearer)?;
    let parameter = |wanted: &str| {
        let mut parameters = challenge.params.iter();
        let (_, value) = parameters.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        Some(value.to_unescaped())
    };
    Some(TokenServer {
        realm: parameter("realm")?,
        service: parameter("service").unwrap_or_default(),
    })
}
