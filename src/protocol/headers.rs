//! The HTTP headers that mirror parts of a 2026-07-28 request's body.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::{RpcError, json::clip};

pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const PARAM_PREFIX: &str = "mcp-param-";

/// Checks that a header is there once and says what the body says.
pub(super) fn expect(headers: &HeaderMap, name: &HeaderName, body: &str) -> Result<(), RpcError> {
    let value = only(name, headers.get_all(name).iter())?.ok_or_else(|| missing(name))?;
    let text = if *name == NAME { decode(name, value)? } else { Cow::Borrowed(plain(name, value)?) };
    if text == body { Ok(()) } else { Err(differs(name, &text, body)) }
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

/// A tool argument that its schema marks with `x-mcp-header`.
#[derive(Debug)]
pub struct MirroredArgument {
    pub header: HeaderName,
    /// Where the argument is, as a JSON pointer.
    pub pointer: String,
}

impl MirroredArgument {
    /// Finds the marks in an input schema, and refuses those that the specification forbids.
    pub fn find_all(schema: &Value) -> Result<Vec<Self>, String> {
        let mut found = Vec::new();
        collect(schema, Some(""), &mut found)?;
        Ok(found)
    }
}

/// `pointer` is `None` once the path from the root has left the chain of `properties`.
fn collect(schema: &Value, pointer: Option<&str>, found: &mut Vec<MirroredArgument>) -> Result<(), String> {
    let Some(keywords) = schema.as_object() else {
        return schema.as_array().into_iter().flatten().try_for_each(|item| collect(item, None, found));
    };
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("x-mcp-header", _) => {
                let argument = mark(schema, value, pointer)?;
                if found.iter().any(|other| other.header == argument.header) {
                    return Err(format!("x-mcp-header {value} is used twice"));
                }
                found.push(argument);
            }
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    let inner = pointer.map(|outer| format!("{outer}/{}", name.replace('~', "~0").replace('/', "~1")));
                    collect(property, inner.as_deref(), found)?;
                }
            }
            ("const" | "enum" | "default" | "examples", _) => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn mark(schema: &Value, name: &Value, pointer: Option<&str>) -> Result<MirroredArgument, String> {
    let token = name.as_str().filter(|token| !token.is_empty());
    let header = token
        .and_then(|token| HeaderName::try_from(format!("{PARAM_PREFIX}{token}")).ok())
        .ok_or_else(|| format!("x-mcp-header {name} is not a header name"))?;
    let pointer = pointer
        .filter(|pointer| !pointer.is_empty())
        .ok_or_else(|| format!("x-mcp-header {name} is not on a property reached through `properties` alone"))?;
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    if !types.iter().all(|name| matches!(name.as_str(), Some("string" | "integer" | "boolean" | "null"))) {
        return Err(format!("x-mcp-header {name} is not on a string, an integer or a boolean"));
    }
    Ok(MirroredArgument { header, pointer: pointer.to_owned() })
}

/// A request's `Mcp-Param-*` headers.
#[derive(Debug)]
pub struct Mirrored(Vec<(HeaderName, HeaderValue)>);

impl Mirrored {
    pub(super) fn read(headers: &HeaderMap) -> Self {
        let mirrored = headers.iter().filter(|(name, _)| name.as_str().starts_with(PARAM_PREFIX));
        Self(mirrored.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    pub fn check(&self, expected: &[MirroredArgument], arguments: &Value) -> Result<(), RpcError> {
        for MirroredArgument { header, pointer } in expected {
            let sent = only(header, self.0.iter().filter(|(name, _)| name == header).map(|(_, value)| value))?;
            let argument = arguments.pointer(pointer).unwrap_or(&Value::Null);
            let Some(sent) = sent else {
                if argument.is_null() {
                    continue;
                }
                return Err(missing(header));
            };
            let text = decode(header, sent)?;
            let matches = match argument {
                Value::String(string) => *string == text,
                Value::Bool(flag) => text.parse() == Ok(*flag),
                Value::Number(number) => text.parse().ok() == number.as_f64(),
                _ => false,
            };
            if !matches {
                return Err(differs(header, &text, &argument.to_string()));
            }
        }
        Ok(())
    }
}

fn only<'a>(
    name: &HeaderName,
    mut values: impl Iterator<Item = &'a HeaderValue>,
) -> Result<Option<&'a HeaderValue>, RpcError> {
    match (values.next(), values.next()) {
        (first, None) => Ok(first),
        _ => Err(RpcError::header_mismatch(format!("the {name} header is repeated"))),
    }
}

fn plain<'a>(name: &HeaderName, value: &'a HeaderValue) -> Result<&'a str, RpcError> {
    let invalid = |_| RpcError::header_mismatch(format!("the {name} header has characters outside ASCII"));
    value.to_str().map(str::trim).map_err(invalid)
}

fn decode<'a>(name: &HeaderName, value: &'a HeaderValue) -> Result<Cow<'a, str>, RpcError> {
    let text = plain(name, value)?;
    let Some(encoded) = unwrap_base64(text) else { return Ok(Cow::Borrowed(text)) };
    let decoded = STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    decoded
        .map(Cow::Owned)
        .ok_or_else(|| RpcError::header_mismatch(format!("the {name} header is not Base64 of UTF-8")))
}

fn unwrap_base64(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn missing(name: &HeaderName) -> RpcError {
    RpcError::header_mismatch(format!("the {name} header is missing"))
}

fn differs(name: &HeaderName, header: &str, body: &str) -> RpcError {
    let (header, body) = (clip(header, 128), clip(body, 128));
    RpcError::header_mismatch(format!("the {name} header says {header} but the body says {body}"))
}
