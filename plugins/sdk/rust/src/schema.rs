//! JSON Schemas from Rust types, in the forms that MCP wants.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

/// The arguments of a tool or prompt that takes none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct NoArgs {}

pub(crate) fn input<T: JsonSchema>() -> Value {
    let mut schema = tidy(settings().into_generator().into_root_schema_for::<T>());
    // Arguments are always an object, even for a type like `Value` that would take anything.
    schema["type"] = "object".into();
    if schema.get("properties").is_none() {
        schema["properties"] = json!({});
    }
    schema
}

pub(crate) fn output<T: JsonSchema>() -> Value {
    tidy(
        settings()
            .for_serialize()
            .into_generator()
            .into_root_schema_for::<T>(),
    )
}

/// Elicitation allows only flat fields of one primitive type each, and wants a title on every choice.
pub(crate) fn form<T: JsonSchema>() -> Value {
    let schema = input::<T>();
    let mut form = json!({"type": "object", "properties": {}});
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        form["properties"][name] = form_field(field.clone());
    }
    if let Some(required) = schema.get("required") {
        form["required"] = required.clone();
    }
    form
}

fn form_field(mut field: Value) -> Value {
    let Some(keys) = field.as_object_mut() else {
        return field;
    };
    // An `Option` shows as an alternative of null; in a form it is just not required.
    if let Some(Value::Array(alternatives)) = keys.shift_remove("anyOf") {
        let some = alternatives
            .iter()
            .find(|alternative| alternative["type"] != "null");
        for (key, value) in some.and_then(Value::as_object).into_iter().flatten() {
            keys.entry(key).or_insert_with(|| value.clone());
        }
    }
    if let Some(Value::Array(types)) = keys.get("type") {
        let kind = types.iter().find(|kind| *kind != "null").cloned();
        keys.insert("type".into(), kind.unwrap_or_default());
    }
    if let Some(Value::Array(values)) = keys.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    keys.retain(|_, value| !value.is_null());
    if let Some(Value::Array(variants)) = keys.shift_remove("oneOf") {
        keys.insert("type".into(), "string".into());
        keys.insert("oneOf".into(), choices(&variants));
    }
    if let Some(items) = keys.get_mut("items")
        && let Some(variants) = items["oneOf"].as_array()
    {
        *items = json!({"anyOf": choices(variants)});
    }
    field
}

/// schemars gives each documented variant a `const`, and gathers the others in one `enum`.
fn choices(variants: &[Value]) -> Value {
    variants
        .iter()
        .flat_map(|variant| {
            let title = variant.get("title").or(variant.get("description"));
            let values = variant
                .get("const")
                .into_iter()
                .chain(variant["enum"].as_array().into_iter().flatten());
            values.map(move |value| json!({"const": value, "title": title.unwrap_or(value)}))
        })
        .collect()
}

/// Starts a definition, moving the argument struct's doc comment to it.
pub(crate) fn definition(name: &str, input: &mut Value) -> Value {
    let mut definition = json!({"name": name});
    if let Some(description) = input
        .as_object_mut()
        .and_then(|schema| schema.shift_remove("description"))
    {
        definition["description"] = description;
    }
    definition
}

fn settings() -> SchemaSettings {
    let mut settings = SchemaSettings::draft2020_12();
    // 2020-12 is MCP's default dialect, and many clients do not follow `$ref`.
    settings.meta_schema = None;
    settings.inline_subschemas = true;
    settings.with_transform(RecursiveTransform(drop_number_format))
}

/// Formats like `uint32` are schemars' own, and strict validators refuse them.
fn drop_number_format(schema: &mut Schema) {
    let format = schema
        .get("format")
        .and_then(Value::as_str)
        .unwrap_or_default();
    if ["int", "uint", "float", "double"]
        .iter()
        .any(|prefix| format.starts_with(prefix))
    {
        schema.remove("format");
    }
}

fn tidy(mut schema: Schema) -> Value {
    // The title is the Rust type's name, which tells a model nothing.
    schema
        .ensure_object()
        .retain(|key, value| key != "title" && !(key == "description" && value == ""));
    schema.to_value()
}
