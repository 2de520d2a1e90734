//! Rewrites the forms of older drafts and of OpenAPI, which generators mix into any schema.

use jsonschema::Draft;
use serde_json::{Value, json};

use super::{
    enforceable::Notes,
    walk::{Keywords, each_schema},
};

/// These take no part in a check, and the library would refuse or enforce some of their forms.
const ANNOTATIONS: [&str; 10] = [
    "$comment",
    "contentEncoding",
    "contentMediaType",
    "deprecated",
    "description",
    "examples",
    "format",
    "readOnly",
    "title",
    "writeOnly",
];

pub(super) fn translate(schema: &mut Value, notes: &mut Notes) {
    let mut draft = Draft::Draft202012.detect(schema);
    if draft == Draft::Unknown {
        notes.insert("its $schema is not known, so it is read as 2020-12".into());
        draft = Draft::Draft202012;
        if let Some(keywords) = schema.as_object_mut() {
            keywords.shift_remove("$schema");
        }
    }
    each_schema(schema, &mut |keywords| {
        // An object of that name may be a schema that a `$ref` leads to.
        keywords.retain(|keyword, value| {
            !ANNOTATIONS.contains(&keyword.as_str()) || value.is_object() && keyword != "examples"
        });
        let mut note = |keyword: &str| {
            notes.insert(format!(
                "{keyword} has the form of another dialect, and is read as in that"
            ));
        };
        translate_bounds(keywords, draft, &mut note);
        translate_required(keywords, &mut note);
        translate_type(keywords, &mut note);
        if draft == Draft::Draft202012 && keywords.get("items").is_some_and(Value::is_array) {
            note("items");
            rename(keywords, "items", "prefixItems");
            rename(keywords, "additionalItems", "items");
        }
        // Some generators write a keyword that is not set as null.
        keywords.retain(|keyword, value| !value.is_null() || keyword == "const");
    });
}

fn rename(keywords: &mut Keywords, from: &str, to: &str) {
    if let Some(value) = keywords.shift_remove(from) {
        keywords.insert(to.into(), value);
    }
}

/// Draft 4 has a flag beside the bound, and later drafts a bound of its own.
fn translate_bounds(keywords: &mut Keywords, draft: Draft, note: &mut impl FnMut(&str)) {
    for (exclusive, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        match keywords.get(exclusive) {
            Some(&Value::Bool(is_exclusive)) if draft != Draft::Draft4 => {
                keywords.shift_remove(exclusive);
                if is_exclusive {
                    rename(keywords, bound, exclusive);
                }
            }
            Some(Value::Number(_)) if draft == Draft::Draft4 => {
                rename(keywords, exclusive, bound);
                keywords.insert(exclusive.into(), true.into());
            }
            _ => continue,
        }
        note(exclusive);
    }
}

/// Draft 3 marks a required property in the property's own schema.
fn translate_required(keywords: &mut Keywords, note: &mut impl FnMut(&str)) {
    let mut names = match keywords.get("required") {
        Some(Value::Array(names)) => names.clone(),
        Some(Value::Bool(_)) => {
            note("required");
            Vec::new()
        }
        Some(_) => return,
        None => Vec::new(),
    };
    let properties = keywords.get("properties").and_then(Value::as_object);
    let marked = properties.into_iter().flatten();
    let marked = marked.filter(|(_, property)| property["required"] == true);
    names.extend(marked.map(|(name, _)| name.as_str().into()));
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    if names.is_empty() {
        keywords.shift_remove("required");
    } else {
        keywords.insert("required".into(), names.into());
    }
}

/// Draft 3 has the type `any`, and OpenAPI 3.0 has `nullable`.
fn translate_type(keywords: &mut Keywords, note: &mut impl FnMut(&str)) {
    let is_nullable = keywords.get("nullable") == Some(&Value::Bool(true));
    match keywords.get_mut("type") {
        Some(name) if name == "any" => {
            note("type");
            keywords.shift_remove("type");
        }
        Some(name) if is_nullable && name.is_string() && name != "null" => {
            note("nullable");
            *name = json!([name, "null"]);
        }
        _ => {}
    }
}
