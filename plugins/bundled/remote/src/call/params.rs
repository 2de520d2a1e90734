//! A step as the parameters of a request.

use super::{COMPLETE, READ_RESOURCE, Step};
use crate::{
    berth::{
        adapter::forwarding,
        plugin::{host, types::Request},
    },
    json::{Members, Object},
    plan::Era,
    wire::{RequestId, envelope},
};

const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";

/// What the caller asked for, without `_meta`.
pub fn subject(request: &Request) -> Object {
    let mut params = Object::new();
    match request.method.as_str() {
        READ_RESOURCE => params.add_string("uri", &request.name),
        COMPLETE => add_completion(&mut params, request),
        _ => {
            params.add_string("name", &request.name);
            params.add("arguments", &request.arguments);
        }
    }
    params
}

fn add_completion(params: &mut Object, request: &Request) {
    let given = Members::of(&request.arguments);
    for name in ["argument", "context"] {
        if let Some(value) = given.get(name) {
            params.add(name, value);
        }
    }
    // The caller's name for a prompt may have the plugin's prefix.
    let kind = given.object("ref").and_then(|given| given.string("type"));
    let (kind, key) = match kind.as_deref() {
        Some("ref/prompt") => ("ref/prompt", "name"),
        _ => ("ref/resource", "uri"),
    };
    let mut reference = Object::new();
    reference.add_string("type", kind);
    reference.add_string(key, &request.name);
    params.add("ref", &reference.finish());
}

/// Adds `_meta`: the caller's own keys, the step's trace context, and what the era asks for.
pub fn finish(step: &Step, mut params: Object, id: &RequestId) -> String {
    let given = host::request_meta();
    let given = Members::of(&given);
    let mut meta = match step.plan.era {
        Era::Handshake => Object::new(),
        Era::Stateless => {
            let mut meta = envelope(&step.capabilities.to_json(Era::Stateless));
            if let Some(level) = log_level(&given) {
                meta.add(LOG_LEVEL, level);
            }
            meta
        }
    };
    let trace = forwarding::trace_context();
    for (key, value) in &trace {
        meta.add_string(key, value);
    }
    for (key, value) in given.iter() {
        if key == "progressToken" {
            meta.add(key, id.as_json());
        } else if !is_reserved(key) && trace.iter().all(|(traced, _)| traced != key) {
            meta.add(key, value);
        }
    }
    let meta = meta.finish();
    if meta != "{}" {
        params.add("_meta", &meta);
    }
    params.finish()
}

/// A handshake-era caller's level is in its session, so the host must get all levels to choose from.
fn log_level<'a>(given: &Members<'a>) -> Option<&'a str> {
    match given.get(PROTOCOL_VERSION) {
        Some(_) => given.get(LOG_LEVEL),
        None => Some(r#""debug""#),
    }
}

/// Whether the key is MCP's own, by the second label of its prefix.
fn is_reserved(key: &str) -> bool {
    let prefix = key.split_once('/').map_or("", |(prefix, _)| prefix);
    matches!(
        prefix.split('.').nth(1),
        Some("modelcontextprotocol" | "mcp")
    )
}
