//! What a call costs with a JWT that berth has seen before, beside one with a key.

use std::{convert::Infallible, net::Ipv4Addr, time::UNIX_EPOCH};

use anyhow::{Result, anyhow};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use hyper::{Response, server::conn::http1, service::service_fn};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{
    TENANT,
    contest::{CLIENTS, Contender, Pace, compare},
};
use crate::{
    bench::Bench,
    client::{Call, Crowd, Endpoint},
    reference::accept,
    report::{Section, Target},
    servers::Launch,
};

/// They make the token about 1,000 bytes long, as companies' are.
const GROUPS: usize = 8;

struct Issuer {
    url: String,
    key: EcdsaKeyPair,
}

impl Issuer {
    fn new(url: String) -> Result<Self> {
        let random = SystemRandom::new();
        let algorithm = &ECDSA_P256_SHA256_FIXED_SIGNING;
        let document = EcdsaKeyPair::generate_pkcs8(algorithm, &random);
        let document = document.map_err(|error| anyhow!("{error}"))?;
        let key = EcdsaKeyPair::from_pkcs8(algorithm, document.as_ref(), &random);
        let key = key.map_err(|error| anyhow!("{error}"))?;
        Ok(Self { url, key })
    }

    fn key_set(&self) -> String {
        let (x, y) = self.key.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(|part| URL_SAFE_NO_PAD.encode(part));
        json!({"keys": [{"kty": "EC", "crv": "P-256", "x": x, "y": y}]}).to_string()
    }

    fn token(&self, audience: &str) -> Result<String> {
        let groups: Value = (0..GROUPS).map(|number| format!("{number:036}")).collect();
        let claims = json!({
            "iss": self.url,
            "aud": audience,
            "sub": "0".repeat(36),
            "exp": UNIX_EPOCH.elapsed()?.as_secs() + 86_400,
            "scope": "openid profile tools:use",
            "email": "user@example.com",
            "preferred_username": "user@example.com",
            "groups": groups,
        });
        let parts = [json!({"alg": "ES256", "typ": "JWT"}), claims];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
        let signed = signed.join(".");
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes());
        let signature = signature.map_err(|error| anyhow!("{error}"))?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let issuer = Issuer::new(format!("http://{}", listener.local_addr()?))?;
    let key_set = issuer.key_set();
    let publish = move |_| std::future::ready(Ok::<_, Infallible>(Response::new(key_set.clone())));
    tokio::select! {
        Err(error) = accept(listener, Some(http1::Builder::new()), service_fn(publish)) => Err(error),
        sections = measure(bench, &issuer) => sections,
    }
}

async fn measure(bench: &Bench<'_>, issuer: &Issuer) -> Result<Vec<Section>> {
    let berth = Launch::new(bench, 1)?
        .flag("--oauth-issuer", &format!("{0}={0}/keys", issuer.url))
        .variable("NO_PROXY", "127.0.0.1")
        .start(bench)
        .await?;
    let with_key = berth.host(TENANT, &bench.plugin("demo.wasm")?).await?;
    let settings = json!({"auth": "key_or_oauth"});
    berth
        .admin()
        .await?
        .put_server_settings(TENANT, settings)
        .await?;
    let with_token = Endpoint {
        key: issuer.token(&format!("http://{}{}", with_key.address, with_key.path))?,
        ..with_key.clone()
    };
    let with_jwt = format!("a JWT of {} bytes", with_token.key.len());
    let contender = |name: &str, endpoint| {
        let crowd = Crowd::new(endpoint, &Call::short_echo(), CLIENTS);
        Contender::new(name, &berth.process, crowd)
    };
    let contenders = [
        contender("a key", &with_key),
        contender(&with_jwt, &with_token),
    ];
    let [key, jwt] = compare(bench, Pace::Peak, contenders).await?;

    let figure = "echo with a remembered JWT, CPU per call over that with a key";
    let target = Target::at_most(figure, jwt.cpu_micros.over(&key.cpu_micros), 1.1);
    Ok(vec![
        Section::new("echo by credential", [key.row(), jwt.row()]).target(target),
    ])
}
