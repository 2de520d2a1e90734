//! Fits definitions and results, written in the newest shapes, to a client's revision.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::{ListKind, Payload, Version, json::to_members};

pub fn definition(
    kind: ListKind,
    definition: &Map<String, Value>,
    version: Version,
) -> Map<String, Value> {
    let mut fitted = definition.clone();
    fitted.retain(|key, value| match key.as_str() {
        "execution" => version == Version::V2025_11_25,
        "icons" => version >= Version::V2025_11_25,
        "title" | "_meta" => version >= Version::V2025_06_18,
        "outputSchema" if value["type"] == "object" => version >= Version::V2025_06_18,
        "outputSchema" => version.is_modern(),
        "annotations" if kind == ListKind::Tools => version >= Version::V2025_03_26,
        _ => true,
    });
    fitted
}

pub(super) fn result_members(payload: &Payload, version: Version) -> Cow<'_, str> {
    if version >= payload.since() {
        return Cow::Borrowed(payload.members());
    }
    let Ok(mut result) = serde_json::from_str::<Map<_, _>>(&format!("{{{}}}", payload.members()))
    else {
        // Only a lone surrogate or an outsized number passes the shallow check and fails here.
        return Cow::Borrowed(payload.members());
    };
    let lacks_structured = |value: &Value| version < Version::V2025_06_18 || !value.is_object();
    if result
        .get("structuredContent")
        .is_some_and(lacks_structured)
        && let Some(structured) = result.shift_remove("structuredContent")
        && result["content"] == json!([])
    {
        result["content"] = json!([{"type": "text", "text": structured.to_string()}]);
    }
    if let Some(Value::Array(blocks)) = result.get_mut("content") {
        blocks.iter_mut().for_each(|block| content(block, version));
    }
    if let Some(Value::Array(messages)) = result.get_mut("messages") {
        messages
            .iter_mut()
            .for_each(|message| content(&mut message["content"], version));
    }
    Cow::Owned(to_members(&result))
}

fn content(block: &mut Value, version: Version) {
    let field = |name: &str| block[name].as_str().unwrap_or_default();
    let text = match field("type") {
        "audio" if version < Version::V2025_03_26 => {
            format!(
                "[{} audio, which this client cannot receive]",
                field("mimeType")
            )
        }
        "resource_link" if version < Version::V2025_06_18 => {
            format!("{}: {}", field("name"), field("uri"))
        }
        _ => return,
    };
    *block = json!({"type": "text", "text": text});
}
