//! An OpenAPI document, parsed, and the references within it.

mod parse;
mod prune;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::text::clip;

pub const METHODS: [&str; 8] = [
    "get", "put", "post", "delete", "options", "head", "patch", "trace",
];
const MAX_REFERENCE_CHAIN: usize = 32;

pub struct Document {
    pub root: Value,
    /// In OpenAPI 3.0, what stands beside a schema's `$ref` has no effect.
    pub is_3_0: bool,
}

impl Document {
    pub fn parse(source: &[u8]) -> Result<Self, String> {
        let text = parse::decode(source)?;
        let prune::Pruned(mut root) = parse::parse(&text)?;
        if prune::refers_to_pruned_part(&root) {
            drop(root);
            root = parse::parse(&text)?;
        }
        let is_3_0 = minor_version(&root)? == 0;
        Ok(Self { root, is_3_0 })
    }

    /// What a `$ref` leads to. That may be another reference.
    pub fn resolve(&self, reference: &str) -> Result<&Value, String> {
        let shown = clip(reference, 200);
        let Some(fragment) = reference.strip_prefix('#') else {
            return Err(format!("$ref {shown:?} leads to another document"));
        };
        let pointer = percent_decode_str(fragment).decode_utf8_lossy();
        self.root
            .pointer(&pointer)
            .ok_or_else(|| format!("$ref {shown:?} leads nowhere"))
    }

    /// The value itself, or the end of its chain of references.
    pub fn follow<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_REFERENCE_CHAIN {
            match value["$ref"].as_str() {
                Some(reference) => value = self.resolve(reference)?,
                None => return Ok(value),
            }
        }
        Err(format!(
            "a $ref leads in a circle, or through over {MAX_REFERENCE_CHAIN} others"
        ))
    }
}

fn minor_version(root: &Value) -> Result<u8, String> {
    if !root.is_object() {
        return Err("this is no OpenAPI document: its top level is not an object".into());
    }
    // YAML reads an unquoted 3.0 as a number.
    let version = match &root["openapi"] {
        Value::String(version) => version.clone(),
        Value::Number(version) => format!("{version}.0"),
        _ if root.get("swagger").is_some() => {
            return Err(
                "/swagger: Swagger 2.0 is not supported; convert the document to \
                        OpenAPI 3.0 or 3.1"
                    .into(),
            );
        }
        _ => return Err("/openapi: the version is missing, such as \"3.1.0\"".into()),
    };
    match version.trim().split('.').take(2).collect::<Vec<_>>()[..] {
        ["3", "0"] => Ok(0),
        ["3", "1"] => Ok(1),
        _ => Err(format!(
            "/openapi: version {} is not supported, only 3.0 and 3.1 are",
            clip(&root["openapi"].to_string(), 40)
        )),
    }
}

/// Escapes a member's name for a JSON pointer.
pub fn pointer_token(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}
