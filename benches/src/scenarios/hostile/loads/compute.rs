//! Loads that take the threads' time.

use anyhow::Result;
use serde_json::{Value, json};

use super::{keep_in_flight, keep_sending};
use crate::scenarios::hostile::{
    load::Load,
    stage::{Recipe, Stage},
    wire::tool_call,
};

/// A legal schema that takes minutes to check a long string against.
pub async fn slow_schema(stage: &Stage) -> Result<Load> {
    // Each pattern matches, and has to read the whole string to know that.
    let pattern = |number| json!({"pattern": format!("^[a-z]*({number})?$")});
    let patterns: Vec<Value> = (0..100).map(pattern).collect();
    let references = vec![json!({"$ref": "#/$defs/word"}); 3000];
    let schema = json!({
        "type": "object",
        "properties": {"text": {"allOf": references}},
        "$defs": {"word": {"allOf": patterns}},
    });
    let mut recipe = Recipe::with_tools(json!([{"name": "check", "inputSchema": schema}]));
    recipe.limits = Some(json!({"call_timeout_ms": 1000}));
    let endpoint = stage.tenant(&recipe).await?.endpoint;
    stage
        .call(&tool_call(&endpoint, "check", json!({})).http1)
        .await?;

    let mut load = Load::default();
    let arguments = json!({"text": "a".repeat(400_000)});
    keep_sending(&mut load, 2, tool_call(&endpoint, "check", arguments));
    Ok(load)
}

/// Many tenants compute without end.
pub async fn spinners(stage: &Stage) -> Result<Load> {
    let mut load = Load::default();
    for tenant in stage.tenants(32, &Recipe::default()).await? {
        keep_in_flight(&mut load, 4, tool_call(&tenant.endpoint, "spin", json!({})));
    }
    Ok(load)
}
