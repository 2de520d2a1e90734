//! Tells whether a handler that runs again is making a request that it made before.
//!
//! A rerun reads another time, and so may write other timestamps, signatures and ids. Nearly all of
//! those have a digit. So two requests are alike if they differ only in words that have one.

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use crate::sandbox::bindings::http::Request;

type Digest = [u8; 32];

/// Digests of a request, each of less than the one before. Headers count in none.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub exact: Digest,
    pub alike: Digest,
    /// Without its query and its body.
    pub endpoint: Digest,
}

impl Fingerprint {
    pub fn of(request: &Request) -> Self {
        let url = Url::parse(&request.url);
        let (origin, path, query) = match &url {
            Ok(url) => (
                &url[..Position::BeforePath],
                url.path(),
                url.query().unwrap_or_default(),
            ),
            Err(_) => (request.url.as_str(), "", ""),
        };
        let target = format!("{} {origin}\n", request.method);
        let mut exact = Context::new(&SHA256);
        let mut alike = Context::new(&SHA256);
        exact.update(format!("{target}{path}?{query}\n").as_bytes());
        exact.update(&request.body);
        alike.update(target.as_bytes());
        alike.update(&without_numbered_words(path.as_bytes()));
        let endpoint = alike.clone();
        alike.update(&without_numbered_words(format!("?{query}\n").as_bytes()));
        alike.update(&without_numbered_words(&request.body));
        Self {
            exact: finish(exact),
            alike: finish(alike),
            endpoint: finish(endpoint),
        }
    }
}

fn finish(context: Context) -> Digest {
    let digest = context.finish();
    digest.as_ref().try_into().expect("it is SHA-256")
}

/// Each word that has a digit becomes `0`. A UUID is one word.
fn without_numbered_words(text: &[u8]) -> Vec<u8> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let mut kept = Vec::new();
    for run in text.chunk_by(|a, b| is_in_word(a) == is_in_word(b)) {
        let has_digit = run.iter().any(u8::is_ascii_digit);
        kept.extend_from_slice(if has_digit { b"0" } else { run });
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn post(url: &str, body: &str) -> Fingerprint {
        Fingerprint::of(&Request {
            method: "POST".into(),
            url: url.into(),
            headers: Vec::new(),
            body: body.into(),
            follow_redirects: true,
            decompress: true,
            timeout_ms: None,
        })
    }

    #[test]
    fn requests_are_alike_if_only_their_times_ids_and_signatures_differ() {
        let first = post(
            "https://a.test/orders/01HX3?at=17.5&sig=9fab",
            "id: 1f-abcd",
        );
        let rerun = post("https://a.test/orders/01HY7?at=18&sig=c0de", "id: aa-77c2");
        assert!(first.alike == rerun.alike && first.exact != rerun.exact);
        let other_body = post("https://a.test/orders/01HX3?at=17.5&sig=9fab", "cancel");
        assert!(first.endpoint == other_body.endpoint && first.alike != other_body.alike);
        for other in ["https://a.test:8443/orders/1", "https://a.test/token"] {
            assert_ne!(first.endpoint, post(other, "").endpoint);
        }
    }
}
