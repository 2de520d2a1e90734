//! Finds the faults of a tool's schema for which the host would refuse it. The host also reads the
//! forms of older drafts and of OpenAPI, so those pass.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::json::{clip, to_text};

const MAX_BYTES: usize = 256 << 10;
/// The host reads 128 levels, of which the manifest takes some.
const MAX_DEPTH: usize = 50;
const TYPES: [&str; 7] = [
    "array", "boolean", "integer", "null", "number", "object", "string",
];

#[derive(Default)]
struct Found<'a> {
    patterns: BTreeSet<&'a str>,
    ids: BTreeSet<&'a str>,
    /// Of the documents that a `$ref` names.
    documents: BTreeSet<&'a str>,
}

/// Returns the number of different patterns in it.
pub fn check(schema: &Value) -> Result<usize, String> {
    if to_text(schema).len() > MAX_BYTES {
        return Err(format!("is over {MAX_BYTES} bytes"));
    }
    let mut found = Found::default();
    visit(schema, 0, &mut found)?;
    let is_within = |document: &&str| found.ids.iter().any(|id| id.ends_with(document));
    match found.documents.iter().find(|document| !is_within(document)) {
        Some(other) => Err(format!("refers to the document {:?}", clip(other, 128))),
        None => Ok(found.patterns.len()),
    }
}

fn visit<'a>(schema: &'a Value, depth: usize, found: &mut Found<'a>) -> Result<(), String> {
    let Value::Object(keywords) = schema else {
        return Ok(());
    };
    if depth > MAX_DEPTH {
        return Err(format!("nests over {MAX_DEPTH} schemas"));
    }
    for (keyword, value) in keywords.iter().filter(|(_, value)| !value.is_null()) {
        let inner = inner_schemas(keyword, value);
        let is_schema = |inner: &&Value| inner.is_object() || inner.is_boolean();
        if !has_right_form(keyword, value) || !inner.iter().all(is_schema) {
            return Err(format!("has a malformed {keyword}"));
        }
        for schema in inner {
            visit(schema, depth + 1, found)?;
        }
        note(keyword, value, found);
    }
    Ok(())
}

fn note<'a>(keyword: &str, value: &'a Value, found: &mut Found<'a>) {
    let document = |reference: &'a str| reference.split('#').next().unwrap_or_default();
    match (keyword, value) {
        ("pattern", Value::String(pattern)) => {
            found.patterns.insert(pattern);
        }
        ("patternProperties", Value::Object(patterns)) => {
            found.patterns.extend(patterns.keys().map(String::as_str));
        }
        ("$id", Value::String(id)) => {
            found.ids.insert(document(id));
        }
        ("$ref", Value::String(reference)) if !document(reference).is_empty() => {
            found.documents.insert(document(reference));
        }
        _ => {}
    }
}

fn inner_schemas<'a>(keyword: &str, value: &'a Value) -> Vec<&'a Value> {
    match (keyword, value) {
        ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(schemas)) => {
            schemas.iter().collect()
        }
        (
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
            Value::Object(named),
        ) => Map::values(named).collect(),
        (
            "items"
            | "additionalItems"
            | "additionalProperties"
            | "unevaluatedItems"
            | "unevaluatedProperties"
            | "propertyNames"
            | "contains"
            | "not"
            | "if"
            | "then"
            | "else",
            _,
        ) => vec![value],
        _ => Vec::new(),
    }
}

fn has_right_form(keyword: &str, value: &Value) -> bool {
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    let is_list_of = |is_item: &dyn Fn(&Value) -> bool| {
        let items = value.as_array();
        items.is_some_and(|items| items.iter().all(is_item))
    };
    let is_filled = value.as_array().is_some_and(|items| !items.is_empty());
    match keyword {
        "type" => is_type(value) || value == "any" || is_filled && is_list_of(&is_type),
        "required" => value.is_boolean() || is_list_of(&Value::is_string),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => is_filled,
        "enum" => value.is_array(),
        "properties" | "patternProperties" | "dependentSchemas" | "dependentRequired" | "$defs"
        | "definitions" => value.is_object(),
        "$ref" | "$id" | "$schema" | "pattern" => value.is_string(),
        "minimum" | "maximum" => value.is_number(),
        "exclusiveMinimum" | "exclusiveMaximum" => value.is_number() || value.is_boolean(),
        "multipleOf" => value.as_f64().is_some_and(|factor| factor > 0.0),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => {
            let count = value.as_f64();
            count.is_some_and(|count| count >= 0.0 && count.fract() == 0.0)
        }
        "uniqueItems" => value.is_boolean(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn other_dialects_and_data_pass() {
        let schema = json!({
            "$id": "https://a.test/tool",
            "properties": {
                "type": {"type": "any", "required": true, "minimum": null, "pattern": "a"},
                "$ref": {"items": [{"$ref": "https://a.test/tool#/x"}], "pattern": "a"},
                "data": {"default": {"type": 7, "$ref": "elsewhere"}, "pattern": "b"},
            },
        });
        assert_eq!(check(&schema), Ok(2));
    }

    #[test]
    fn a_fault_is_named() {
        for (property, cause) in [
            (json!({"type": "int"}), "malformed type"),
            (json!("string"), "malformed properties"),
            (json!({"anyOf": []}), "malformed anyOf"),
            (json!({"items": {"maxLength": -1}}), "malformed maxLength"),
            (json!({"$ref": "https://a.test/b#/c"}), "refers to"),
        ] {
            let error = check(&json!({"properties": {"a": property}})).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
