//! Tools whose schemas are the point.

use berth_sdk::{Json, Plugin, Value, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub fn declare(p: &mut Plugin) {
    p.tool("add", |_, Add { a, b }| Ok(Json(Sum { sum: a + b })))
        .read_only();
    p.tool("test_param_header", |_, Routed { region }| {
        Ok(format!("Region: {region}"))
    });
    p.tool("json_schema_2020_12_tool", |_, contact: Value| {
        Ok(contact.to_string())
    })
    .description("Tool with JSON Schema 2020-12 features")
    .input_schema(contact_schema);
}

/// Adds two numbers and returns the sum as structured content.
#[derive(Deserialize, JsonSchema)]
struct Add {
    // Both have defaults because this tool comes first in a list that is sorted by name.
    #[serde(default)]
    a: f64,
    #[serde(default)]
    b: f64,
}

#[derive(Serialize, JsonSchema)]
struct Sum {
    sum: f64,
}

/// Takes an argument that is repeated in an HTTP header.
#[derive(Deserialize, JsonSchema)]
struct Routed {
    /// Also sent as `Mcp-Param-Region`.
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: String,
}

fn contact_schema() -> Value {
    let text = json!({"type": "string"});
    let requires = |name: &str| json!({"required": [name]});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"street": text, "city": text}}},
        "properties": {
            "name": text,
            "address": {"$ref": "#/$defs/address"},
            "contactMethod": {"type": "string", "enum": ["phone", "email"]},
            "phone": text,
            "email": text,
        },
        "allOf": [{"anyOf": [requires("phone"), requires("email")]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": requires("phone"),
        "else": requires("email"),
        "additionalProperties": false,
    })
}
