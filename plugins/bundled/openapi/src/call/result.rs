//! Makes a tool's result of an HTTP response.

use base64::{Engine, prelude::BASE64_STANDARD};
use encoding_rs::{Encoding, UTF_8};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    Credentials,
    json::{depth_of, json_of},
    styles::Escape,
};
use crate::{media, plan::Plan, text::clip};

const MAX_ERROR_BYTES: usize = 8 << 10;
const MAX_HEADER_BYTES: usize = 4 << 10;
/// A larger object is only given as text, since both forms together might pass the host's limit.
const MAX_STRUCTURED_BYTES: usize = 4 << 20;
/// The host refuses a result that is much deeper.
const MAX_STRUCTURED_DEPTH: usize = 100;

/// They tell a caller what to do next: fetch another page, look at what was made, or wait.
const SHOWN_HEADERS: [&str; 3] = ["link", "location", "retry-after"];
/// The answer to these methods is in its headers.
const HEADER_METHODS: [&str; 2] = ["HEAD", "OPTIONS"];
const DESCRIBING_HEADERS: [&str; 5] = [
    "allow",
    "content-length",
    "content-type",
    "etag",
    "last-modified",
];

#[derive(Default)]
pub struct Response {
    pub status: u16,
    /// Their names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn is_error(&self) -> bool {
        self.status >= 400
    }

    fn media_type(&self) -> &str {
        let header = self.headers.iter().find(|(name, _)| name == "content-type");
        header.map_or("", |(_, value)| value)
    }

    /// The body as text, unless it is something else.
    fn text(&self) -> Option<String> {
        let media_type = self.media_type();
        let essence = media::essence(media_type);
        let charset = media::parameter(media_type, "charset");
        let encoding = charset.and_then(|label| Encoding::for_label(label.as_bytes()));
        if media::is_text(media_type) {
            return Some(encoding.unwrap_or(UTF_8).decode(&self.body).0.into_owned());
        }
        // APIs also send text under types of their own, or under none.
        let is_known_binary = [
            "image/",
            "audio/",
            "video/",
            "application/pdf",
            media::OCTET_STREAM,
        ]
        .iter()
        .any(|prefix| essence.starts_with(prefix));
        if is_known_binary {
            return None;
        }
        let (text, _, is_malformed) = encoding.unwrap_or(UTF_8).decode(&self.body);
        let is_binary = |letter: char| letter.is_ascii_control() && !letter.is_ascii_whitespace();
        (!is_malformed && !text.contains(is_binary)).then(|| text.into_owned())
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    content: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<Box<RawValue>>,
    is_error: bool,
}

impl ToolResult {
    fn add_text(&mut self, text: String) {
        let mut block = json!({"type": "text"});
        block["text"] = text.into();
        self.content.push(block);
    }

    fn into_json(self) -> String {
        serde_json::to_string(&self).expect("it has only text for keys")
    }
}

/// For a call that got no whole response.
pub fn of_failure(message: &str, credentials: &Credentials) -> String {
    let message = credentials.redact_text(message.to_owned());
    let mut result = ToolResult {
        is_error: true,
        ..ToolResult::default()
    };
    result.add_text(clip(&message, MAX_ERROR_BYTES).into_owned());
    result.into_json()
}

pub fn of_response(plan: &Plan, response: Response, credentials: &Credentials) -> String {
    let mut result = ToolResult {
        is_error: response.is_error(),
        ..ToolResult::default()
    };
    let status = response.status;
    let headers = credentials.redact_text(shown_headers(plan, &response));
    match response.text().map(|text| credentials.redact_text(text)) {
        _ if response.body.is_empty() => result.add_text(format!("HTTP {status}, with no body")),
        Some(text) if result.is_error => {
            result.add_text(format!("HTTP {status}: {}", clip(&text, MAX_ERROR_BYTES)));
        }
        None if result.is_error => {
            result.add_text(format!("HTTP {status}, with a body that is not text"));
        }
        Some(text) => {
            result.structured_content = structured(&text, response.media_type());
            result.add_text(text);
        }
        None => result.content.push(binary(plan, response, credentials)),
    }
    if !headers.is_empty() {
        result.add_text(clip(&headers, MAX_HEADER_BYTES).into_owned());
    }
    result.into_json()
}

fn shown_headers(plan: &Plan, response: &Response) -> String {
    let shows_more = HEADER_METHODS.contains(&plan.method.as_str());
    let is_shown = |name: &str| {
        SHOWN_HEADERS.contains(&name) || shows_more && DESCRIBING_HEADERS.contains(&name)
    };
    let shown = response.headers.iter().filter(|(name, _)| is_shown(name));
    let lines: Vec<_> = shown
        .map(|(name, value)| format!("{name}: {value}"))
        .collect();
    lines.join("\n")
}

/// Before 2026-07-28, MCP allows only an object here.
fn structured(text: &str, media_type: &str) -> Option<Box<RawValue>> {
    let is_object = media::is_json(media_type) && text.trim_start().starts_with('{');
    if !is_object || text.len() > MAX_STRUCTURED_BYTES {
        return None;
    }
    let object: &RawValue = serde_json::from_str(text).ok()?;
    if depth_of(object) > MAX_STRUCTURED_DEPTH {
        return None;
    }
    RawValue::from_string(json_of(object)).ok()
}

fn binary(plan: &Plan, response: Response, credentials: &Credentials) -> Value {
    let mut media_type = credentials.redact_text(media::essence(response.media_type()));
    if !media::is_concrete(&media_type) {
        media_type = media::OCTET_STREAM.into();
    }
    let data = BASE64_STANDARD.encode(credentials.redact(response.body));
    match media_type.split('/').next() {
        Some(kind @ ("image" | "audio")) => {
            json!({"type": kind, "mimeType": media_type, "data": data})
        }
        _ => {
            // The request's own URL may hold a key, and one that it was redirected to a signature.
            let uri = format!("{}{}", plan.server, Escape::Literal.apply(&plan.path));
            let resource = json!({"uri": uri, "mimeType": media_type, "blob": data});
            json!({"type": "resource", "resource": resource})
        }
    }
}
