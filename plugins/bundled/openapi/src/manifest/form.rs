//! The fields of a form: their `encoding`, and which of them are files.

use indexmap::IndexMap;
use serde_json::Value;

use super::parameters::read_serialization;
use crate::{
    media,
    plan::{BodyKind, Field, Location},
    schema::{Keywords, add_to_description, has_type},
    text::clip,
};

const COMBINATIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Returns the fields that need more than the default, and makes the files in `schema` base64.
pub fn read_fields(
    kind: BodyKind,
    encodings: &Value,
    schema: &mut Keywords,
) -> Result<IndexMap<String, Field>, String> {
    if schema.contains_key("type") && !has_type(schema, "object") {
        return Err("its body is a form, but not an object".into());
    }
    schema.insert("type".into(), "object".into());
    let mut fields = IndexMap::new();
    for (name, encoding) in encodings.as_object().into_iter().flatten() {
        let field = read_encoding(encoding)
            .map_err(|fault| format!("field {:?} {fault}", clip(name, 100)))?;
        fields.insert(name.clone(), field);
    }
    if kind == BodyKind::Multipart {
        find_files(schema, &mut fields);
    }
    Ok(fields)
}

fn read_encoding(encoding: &Value) -> Result<Field, String> {
    let mut field = Field::default();
    let style_keys = ["style", "explode", "allowReserved"];
    if style_keys.iter().any(|key| encoding.get(key).is_some()) {
        field.serialization = Some(read_serialization(encoding, Location::Query)?);
    }
    if let Some(choices) = encoding["contentType"].as_str() {
        let mut choices = choices.split(',').map(str::trim);
        let choice = choices.find(|choice| media::is_concrete(choice));
        field.media_type = choice.map(str::to_owned);
    }
    Ok(field)
}

fn find_files(schema: &mut Keywords, fields: &mut IndexMap<String, Field>) {
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (name, property) in properties.into_iter().flatten() {
        let Value::Object(property) = property else {
            continue;
        };
        // OpenAPI 3.1 may mark a file only by the type in its encoding.
        let declared = fields
            .get(name)
            .and_then(|field| field.media_type.as_deref());
        if let Some(media_type) = declared.filter(|found| !media::is_text(found)) {
            property
                .entry("contentMediaType")
                .or_insert_with(|| media_type.into());
        }
        let mut found = Field::default();
        mark_file(property, &mut found);
        if found.file {
            let field = fields.entry(name.clone()).or_default();
            field.file = true;
            field.media_type = field.media_type.take().or(found.media_type);
        }
    }
    for branch in branches(schema) {
        find_files(branch, fields);
    }
}

/// A field may be a file, a list of files, or either of them or null.
fn mark_file(schema: &mut Keywords, field: &mut Field) {
    if is_file(schema) {
        let media_type = schema.get("contentMediaType").and_then(Value::as_str);
        let media_type = media_type.filter(|media_type| media::is_concrete(media_type));
        field.media_type = media_type.map(str::to_owned);
        field.file = true;
        describe_file(schema);
        return;
    }
    if let Some(Value::Object(items)) = schema.get_mut("items") {
        mark_file(items, field);
    }
    for branch in branches(schema) {
        mark_file(branch, field);
    }
}

/// OpenAPI 3.0 marks raw bytes with a format, and 3.1 with a media type that has no encoding.
fn is_file(schema: &Keywords) -> bool {
    let is_binary = schema
        .get("format")
        .is_some_and(|format| format == "binary");
    let may_be_string = !schema.contains_key("type") || has_type(schema, "string");
    let is_raw = schema.contains_key("contentMediaType") && !schema.contains_key("contentEncoding");
    may_be_string && (is_binary || is_raw)
}

/// Makes a schema of raw bytes that of the argument which stands for them.
pub fn describe_file(schema: &mut Keywords) {
    for keyword in ["format", "minLength", "maxLength", "pattern"] {
        schema.shift_remove(keyword);
    }
    schema.entry("type").or_insert_with(|| "string".into());
    schema.insert("contentEncoding".into(), "base64".into());
    add_to_description(
        schema,
        "The bytes in base64, or a data URL such as data:image/png;name=logo.png;base64,...",
    );
}

fn branches(schema: &mut Keywords) -> impl Iterator<Item = &mut Keywords> {
    schema
        .iter_mut()
        .filter(|(keyword, _)| COMBINATIONS.contains(&keyword.as_str()))
        .filter_map(|(_, branches)| branches.as_array_mut())
        .flatten()
        .filter_map(Value::as_object_mut)
}
