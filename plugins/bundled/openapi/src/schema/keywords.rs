//! The keywords that hold no other schema.

use serde_json::{Value, json};

use super::{Keywords, single};
use crate::text::clip;

const TYPES: [&str; 7] = [
    "array", "boolean", "integer", "null", "number", "object", "string",
];
const MAX_DESCRIPTION_BYTES: usize = 1500;
/// For the values of `default`, `const` and `enum`.
const MAX_VALUE_DEPTH: usize = 8;

pub fn is_annotation(keyword: &str) -> bool {
    ["default", "deprecated", "description", "title"].contains(&keyword)
}

/// Those of a schema's plain keywords that are sound, in their form of 2020-12.
pub fn plain_keywords(source: &Keywords) -> Keywords {
    let mut output = Keywords::new();
    for (keyword, value) in source {
        if let Some(value) = plain_keyword(keyword, value) {
            output.insert(keyword.clone(), value);
        }
    }
    // OpenAPI 3.0 has a flag beside the bound.
    for (exclusive, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if source.get(exclusive) == Some(&Value::Bool(true))
            && let Some(value) = output.shift_remove(bound)
        {
            output.insert(exclusive.into(), value);
        }
    }
    if source.get("type") == Some(&json!("file")) {
        output.insert("type".into(), "string".into());
        output.insert("format".into(), "binary".into());
    }
    if output.get("format") == Some(&json!("byte")) {
        output.shift_remove("format");
        output.insert("contentEncoding".into(), "base64".into());
    }
    quote_choices(&mut output);
    output
}

fn plain_keyword(keyword: &str, value: &Value) -> Option<Value> {
    let is_sound = match keyword {
        "type" => return sound_type(value),
        "description" => return description_of(value).map(Value::from),
        "title" | "format" | "contentEncoding" | "contentMediaType" => value.is_string(),
        "deprecated" | "uniqueItems" => value == true,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => return number(value),
        "multipleOf" => return number(value).filter(|factor| factor.as_f64() > Some(0.0)),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            let count = number(value)?.as_f64()?;
            return (count >= 0.0 && count.fract() == 0.0).then(|| (count as u64).into());
        }
        "enum" => value.get(0).is_some() && is_shallow(value, MAX_VALUE_DEPTH),
        "const" | "default" => is_shallow(value, MAX_VALUE_DEPTH),
        "dependentRequired" => is_sound_dependency(value),
        _ => false,
    };
    is_sound.then(|| value.clone())
}

/// Some generators write a number in quotes.
fn number(value: &Value) -> Option<Value> {
    match value {
        Value::Number(_) => Some(value.clone()),
        Value::String(text) => text.parse().ok().map(Value::Number),
        _ => None,
    }
}

/// A description without the space around it, and not too long for a model's context.
pub fn description_of(value: &Value) -> Option<String> {
    let text = value.as_str()?.trim();
    (!text.is_empty()).then(|| clip(text, MAX_DESCRIPTION_BYTES).into_owned())
}

pub fn add_to_description(schema: &mut Keywords, sentence: &str) {
    let description = match schema.get("description").and_then(Value::as_str) {
        Some(description) => format!("{description}\n{sentence}"),
        None => sentence.to_owned(),
    };
    schema.insert("description".into(), description.into());
}

fn sound_type(value: &Value) -> Option<Value> {
    let Value::Array(names) = value else {
        return TYPES.contains(&value.as_str()?).then(|| value.clone());
    };
    let mut sound = Vec::new();
    for name in names {
        // YAML reads an unquoted `null` as the value, not as the type's name.
        let name = if name.is_null() {
            "null"
        } else {
            name.as_str()?
        };
        if !TYPES.contains(&name) {
            return None;
        }
        if !sound.contains(&name) {
            sound.push(name);
        }
    }
    (!sound.is_empty()).then(|| sound.into())
}

pub fn has_type(schema: &Keywords, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(names)) => names.iter().any(|found| found == name),
        Some(found) => found == name,
        None => false,
    }
}

fn is_sound_dependency(value: &Value) -> bool {
    let is_set_of_names = |names: &Value| {
        let Value::Array(names) = names else {
            return false;
        };
        let distinct: std::collections::HashSet<_> =
            names.iter().filter_map(Value::as_str).collect();
        distinct.len() == names.len()
    };
    let Value::Object(dependencies) = value else {
        return false;
    };
    !dependencies.contains_key(super::applicators::RESERVED_NAME)
        && dependencies.values().all(is_set_of_names)
}

fn is_shallow(value: &Value, levels: usize) -> bool {
    let is_inner_shallow = |inner| levels > 0 && is_shallow(inner, levels - 1);
    match value {
        Value::Array(items) => items.iter().all(is_inner_shallow),
        Value::Object(members) => members.values().all(is_inner_shallow),
        _ => true,
    }
}

/// `enum: [1, true]` for a string is YAML that lacks its quotes. As it stands, nothing would match.
fn quote_choices(schema: &mut Keywords) {
    if schema.get("type") != Some(&json!("string")) {
        return;
    }
    let choices = schema.get_mut("enum").and_then(Value::as_array_mut);
    for choice in choices.into_iter().flatten() {
        if choice.is_number() || choice.is_boolean() {
            *choice = choice.to_string().into();
        }
    }
}

/// Applies OpenAPI 3.0's `nullable`.
pub fn allow_null(mut schema: Keywords) -> Keywords {
    let others = ["$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"];
    if others.iter().any(|keyword| schema.contains_key(*keyword)) {
        let (annotations, constraints): (Keywords, Keywords) = schema
            .into_iter()
            .partition(|(keyword, _)| is_annotation(keyword));
        let mut either = single("anyOf", json!([constraints, {"type": "null"}]));
        either.extend(annotations);
        return either;
    }
    if !has_type(&schema, "null") {
        match schema.get_mut("type") {
            Some(Value::Array(names)) => names.push("null".into()),
            Some(name) => *name = json!([name, "null"]),
            None => {}
        }
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum")
        && !choices.contains(&Value::Null)
    {
        choices.push(Value::Null);
    }
    schema
}

/// Takes null out of a schema's choices, where it has others.
pub fn remove_null(schema: &mut Keywords) {
    for keyword in ["type", "anyOf", "oneOf"] {
        let is_null = |choice: &Value| choice == "null" || choice["type"] == "null";
        if let Some(Value::Array(choices)) = schema.get_mut(keyword)
            && !choices.iter().all(is_null)
        {
            choices.retain(|choice| !is_null(choice));
        }
    }
}

/// About the length of their JSON.
pub fn size_of_members(members: &Keywords) -> usize {
    let sizes = members.iter().map(|(name, value)| name.len() + size(value));
    sizes.sum::<usize>() + 4 * members.len()
}

fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 3,
        Value::Array(items) => items.iter().map(size).sum::<usize>() + 2,
        Value::Object(members) => size_of_members(members) + 2,
        _ => 6,
    }
}
