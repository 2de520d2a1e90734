//! A blocking HTTP client. It reaches the plugin's `allowed_hosts`, follows redirects among them, and decompresses
//! bodies.
//!
//! A plugin that never sends a request does not import `berth:runtime/http`.

#[cfg(target_family = "wasm")]
mod transport;
mod url;

use std::borrow::Cow;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
pub use url::encode;

use crate::{Error, Result};

#[derive(Clone, Debug)]
#[must_use = "nothing is sent before `send`"]
#[cfg_attr(
    not(target_family = "wasm"),
    allow(dead_code, reason = "a test host takes no options")
)]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    timeout: Option<Duration>,
    follow_redirects: bool,
    decompress: bool,
}

impl Request {
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
            timeout: None,
            follow_redirects: true,
            decompress: true,
        }
    }

    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    pub fn post(url: impl Into<String>) -> Self {
        Self::new("POST", url)
    }

    /// Appends a query parameter, encoded.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.url = url::with_query(&self.url, name, value);
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into(),
            ..self
        }
    }

    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        Ok(self
            .header("content-type", "application/json")
            .body(serde_json::to_vec(body)?))
    }

    /// Limits the wait for the response's head, and for each piece of its body.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self {
            timeout: Some(timeout),
            ..self
        }
    }

    /// With `false`, a redirect is the response.
    pub fn follow_redirects(self, follow_redirects: bool) -> Self {
        Self {
            follow_redirects,
            ..self
        }
    }

    /// With `false`, no encoding is asked for, and the body stays as the server sent it.
    pub fn decompress(self, decompress: bool) -> Self {
        Self { decompress, ..self }
    }

    /// Sends the request and reads the whole response. Every status is `Ok`; see [`Response::success`].
    pub fn send(self) -> Result<Response> {
        #[cfg(target_family = "wasm")]
        let response = transport::send(self);
        #[cfg(not(target_family = "wasm"))]
        let response = crate::testing::send(crate::testing::Sent {
            method: self.method,
            url: self.url,
            headers: self.headers,
            body: self.body,
        });
        response.map_err(Error::new)
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    /// A response without headers, for tests.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        find_header(&self.headers, name)
    }

    pub fn text(&self) -> Cow<'_, str> {
        // The strict check is several times as fast as the lossy one.
        match str::from_utf8(&self.body) {
            Ok(text) => text.into(),
            Err(_) => String::from_utf8_lossy(&self.body),
        }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .map_err(|error| Error::new(format!("unexpected response body: {error}")))
    }

    /// Turns a status outside 2xx into an error that quotes the start of the body.
    pub fn success(self) -> Result<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        Err(Error::new(format!(
            "HTTP {}: {:.500}",
            self.status,
            self.text()
        )))
    }
}

pub(crate) fn find_header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers
        .iter()
        .find(|(other, _)| other.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.as_str())
}
