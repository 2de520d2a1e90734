//! Elicitation forms with every kind of field.

use berth_sdk::{Context, Elicited, NoArgs, Plugin, Result, Value, json};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn declare(p: &mut Plugin) {
    p.tool("test_elicitation", |ctx, Ask { message }| {
        Ok(format!("User response: {}", fill(ctx, &message, account)?))
    });
    p.tool("test_elicitation_sep1034_defaults", |ctx, _: NoArgs| {
        completed(ctx, defaults)
    })
    .description("Shows a form whose fields have defaults.");
    p.tool("test_elicitation_sep1330_enums", |ctx, _: NoArgs| {
        completed(ctx, enums)
    })
    .description("Shows a form with each kind of choice.");
}

/// Asks for a user name and an e-mail address.
#[derive(Deserialize, JsonSchema)]
struct Ask {
    /// What to tell the user.
    message: String,
}

fn completed(ctx: &mut Context, schema: fn() -> Value) -> Result<String> {
    Ok(format!(
        "Elicitation completed: {}",
        fill(ctx, "Please review these fields.", schema)?
    ))
}

fn fill(ctx: &mut Context, message: &str, schema: fn() -> Value) -> Result<String> {
    let (action, content) = match ctx.elicit_with("form", message, schema)? {
        Elicited::Accepted(content) => ("accept", content),
        Elicited::Declined => ("decline", json!({})),
        Elicited::Cancelled => ("cancel", json!({})),
    };
    Ok(format!("action={action}, content={content}"))
}

fn account() -> Value {
    json!({"type": "object", "required": ["username", "email"], "properties": {
        "username": {"type": "string", "description": "Your user name"},
        "email": {"type": "string", "description": "Your e-mail address"},
    }})
}

fn defaults() -> Value {
    json!({"type": "object", "properties": {
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": true},
    }})
}

fn enums() -> Value {
    let untitled = json!({"type": "string", "enum": ["option1", "option2", "option3"]});
    let titled: Value = (1..=3)
        .map(|n| json!({"const": format!("value{n}"), "title": format!("Value {n}")}))
        .collect();
    json!({"type": "object", "properties": {
        "untitledSingle": untitled,
        "titledSingle": {"type": "string", "oneOf": titled},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
        "untitledMulti": {"type": "array", "items": untitled},
        "titledMulti": {"type": "array", "items": {"anyOf": titled}},
    }})
}
