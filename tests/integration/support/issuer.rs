//! An OAuth issuer on loopback: metadata, keys and tokens.

use std::sync::Arc;

use axum::{Json, response::IntoResponse};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;

use super::*;

pub struct Issuer {
    pub mock: Mock,
    /// The last one signs.
    keys: Arc<Mutex<Vec<rcgen::KeyPair>>>,
}

impl Issuer {
    pub async fn start() -> Self {
        let keys = Arc::new(Mutex::new(vec![
            rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(),
        ]));
        let published = keys.clone();
        let mock = Mock::start(move |request| {
            let url = format!("http://{}", request.headers()["host"].to_str().unwrap());
            let jwk = |(id, key): (usize, &rcgen::KeyPair)| {
                let (x, y) = key.public_key_raw()[1..].split_at(32);
                json!({"kty": "EC", "crv": "P-256", "kid": id.to_string(), "x": URL_SAFE_NO_PAD.encode(x), "y": URL_SAFE_NO_PAD.encode(y)})
            };
            Json(match request.uri().path() {
                "/keys" => json!({"keys": published.lock().iter().enumerate().map(jwk).collect::<Vec<_>>()}),
                _ => json!({"issuer": url, "jwks_uri": format!("{url}/keys")}),
            })
            .into_response()
        });
        Self {
            mock: mock.await,
            keys,
        }
    }

    pub fn rotate(&self) {
        self.keys
            .lock()
            .push(rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap());
    }

    fn claims(&self, audience: &str, overrides: Value) -> Value {
        let mut claims = json!({"iss": self.mock.url, "aud": audience, "sub": "user-1", "exp": Self::now() + 600});
        claims
            .as_object_mut()
            .unwrap()
            .extend(overrides.as_object().unwrap().clone());
        claims
    }

    pub fn now() -> i64 {
        let since_1970 = std::time::UNIX_EPOCH.elapsed().unwrap();
        since_1970.as_secs() as i64
    }

    pub fn token(&self, audience: &str, overrides: Value) -> String {
        let keys = self.keys.lock();
        let header = Header {
            kid: Some((keys.len() - 1).to_string()),
            ..Header::new(Algorithm::ES256)
        };
        jsonwebtoken::encode(
            &header,
            &self.claims(audience, overrides),
            &EncodingKey::from_ec_der(keys.last().unwrap().serialized_der()),
        )
        .unwrap()
    }

    pub fn unsigned_token(&self, audience: &str) -> String {
        let [header, claims] = [json!({"alg": "none"}), self.claims(audience, json!({}))]
            .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
        format!("{header}.{claims}.")
    }
}
