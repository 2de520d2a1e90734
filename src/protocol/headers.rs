//! MCP's HTTP headers, most of which mirror parts of a 2026-07-28 request's body.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::{Mirrored, RpcError, Version, json::clip};
use crate::telemetry::TraceHeaders;

pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(super) const PARAM_PREFIX: &str = "mcp-param-";

/// The headers of a request that the codecs read, found in one pass.
pub struct McpHeaders<'a> {
    all: &'a HeaderMap,
    pub(super) version: Field<'a>,
    pub(super) session_id: Field<'a>,
    method: Field<'a>,
    name: Field<'a>,
    has_params: bool,
    has_trace: bool,
}

impl<'a> McpHeaders<'a> {
    pub fn of(all: &'a HeaderMap) -> Self {
        let [mut version, mut session_id, mut method, mut name] = [Field::default(); 4];
        let mut has_params = false;
        let mut has_trace = false;
        for (header, value) in all {
            match header.as_str().strip_prefix("mcp-") {
                Some("protocol-version") => version.add(value),
                Some("session-id") => session_id.add(value),
                Some("method") => method.add(value),
                Some("name") => name.add(value),
                Some(_) => has_params = true,
                None => has_trace |= TraceHeaders::NAMES.contains(&header.as_str()),
            }
        }
        Self {
            all,
            version,
            session_id,
            method,
            name,
            has_params,
            has_trace,
        }
    }

    /// The revision that they claim, for errors that precede decoding.
    pub fn claimed_version(&self) -> Version {
        self.version
            .first
            .and_then(|value| Version::parse(value.to_str().ok()?))
            .unwrap_or(Version::V2025_03_26)
    }

    pub(super) fn expect_version(&self, body: &str) -> Result<(), RpcError> {
        self.version.expect(&PROTOCOL_VERSION, plain, body)
    }

    pub(super) fn expect_method(&self, body: &str) -> Result<(), RpcError> {
        self.method.expect(&METHOD, plain, body)
    }

    pub(super) fn expect_name(&self, body: &str) -> Result<(), RpcError> {
        self.name.expect(&NAME, decode, body)
    }

    pub(super) fn mirrored(&self) -> Mirrored {
        if !self.has_params {
            return Mirrored(Vec::new());
        }
        let params = self
            .all
            .iter()
            .filter(|(name, _)| name.as_str().starts_with(PARAM_PREFIX));
        Mirrored(
            params
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
        )
    }

    /// Adds the trace context that `_meta` did not give.
    pub(super) fn fill(&self, trace: &mut TraceHeaders) {
        if self.has_trace {
            trace.fill_from(self.all);
        }
    }
}

/// What was sent under one header name.
#[derive(Clone, Copy, Default)]
pub(super) struct Field<'a> {
    first: Option<&'a HeaderValue>,
    is_repeated: bool,
}

impl<'a> Field<'a> {
    pub fn add(&mut self, value: &'a HeaderValue) {
        self.is_repeated = self.first.is_some();
        self.first.get_or_insert(value);
    }

    pub fn lossy(self) -> Option<Cow<'a, str>> {
        self.first
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    pub fn only(self, name: &HeaderName) -> Result<Option<&'a HeaderValue>, RpcError> {
        if self.is_repeated {
            return Err(RpcError::header_mismatch(format!(
                "the {name} header is repeated"
            )));
        }
        Ok(self.first)
    }

    /// Checks that it is there once and says what the body says.
    fn expect(
        self,
        name: &HeaderName,
        read: fn(&HeaderName, &'a HeaderValue) -> Result<Cow<'a, str>, RpcError>,
        body: &str,
    ) -> Result<(), RpcError> {
        let text = read(name, self.only(name)?.ok_or_else(|| missing(name))?)?;
        if text == body {
            Ok(())
        } else {
            Err(differs(name, &text, body))
        }
    }
}

/// A value as a client must send it.
pub fn encode(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text;
    if is_plain && unwrap_base64(text).is_none() {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", STANDARD.encode(text))
    }
}

fn plain<'a>(name: &HeaderName, value: &'a HeaderValue) -> Result<Cow<'a, str>, RpcError> {
    let invalid =
        |_| RpcError::header_mismatch(format!("the {name} header has characters outside ASCII"));
    value
        .to_str()
        .map(|text| text.trim_ascii().into())
        .map_err(invalid)
}

pub(super) fn decode<'a>(
    name: &HeaderName,
    value: &'a HeaderValue,
) -> Result<Cow<'a, str>, RpcError> {
    let text = plain(name, value)?;
    let Some(encoded) = unwrap_base64(&text) else {
        return Ok(text);
    };
    let decoded = STANDARD
        .decode(encoded)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    decoded.map(Cow::Owned).ok_or_else(|| {
        RpcError::header_mismatch(format!("the {name} header is not Base64 of UTF-8"))
    })
}

fn unwrap_base64(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

pub(super) fn missing(name: &HeaderName) -> RpcError {
    RpcError::header_mismatch(format!("the {name} header is missing"))
}

pub(super) fn differs(name: &HeaderName, header: &str, body: &str) -> RpcError {
    let header = clip(header, 128);
    let body = clip(body, 128);
    RpcError::header_mismatch(format!(
        "the {name} header says {header} but the body says {body}"
    ))
}
