//! Tools that send the host what it should not accept.

use berth_sdk::raw::{InputNeeded, Outcome, Request};
use berth_sdk::{Context, Error, NoArgs, Plugin, Result, ToolResult, Value, json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub fn declare(p: &mut Plugin) {
    p.tool("flood", intercepted::<Flood>);
    p.tool("garbage", intercepted::<Garbage>);
    p.tool("ask", intercepted::<Ask>);
    p.tool("fail", fail);
    p.tool("mistyped", |_, _: NoArgs| Ok(ToolResult::new(vec!["many".into()]).structured(json!({"count": "many"}))))
        .description("Returns structured content that breaks its output schema.")
        .output_schema(
            || json!({"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}),
        );
}

/// Runs the tools whose outcomes the SDK would not produce.
pub fn intercept(request: &Request) -> Option<Outcome> {
    match (request.method.as_str(), request.name.as_str()) {
        ("tools/call", "flood") => arguments(request).map(flood),
        ("tools/call", "garbage") => arguments(request)
            .map(|Garbage { json }| Outcome::Complete(json.unwrap_or_else(|| "{not json".into()))),
        ("tools/call", "ask") => {
            arguments(request).map(|Ask { requests }| match &request.responses {
                Some(responses) => crate::text(responses),
                None => Outcome::NeedInput(InputNeeded {
                    requests: requests.to_string(),
                    state: None,
                }),
            })
        }
        _ => None,
    }
}

fn arguments<A: DeserializeOwned>(request: &Request) -> Option<A> {
    serde_json::from_str(&request.arguments).ok()
}

/// Gives an intercepted tool its schema. Only arguments that do not parse get past `intercept`, and the SDK
/// reports those itself.
fn intercepted<A>(ctx: &mut Context, _: A) -> Result<String> {
    Err(Error::internal(format!(
        "{} was not intercepted",
        ctx.name()
    )))
}

/// Returns a very long text.
#[derive(Deserialize, JsonSchema)]
struct Flood {
    /// Its length. The default is 32 MiB.
    bytes: Option<usize>,
}

/// Built in one allocation, so that the result limit is hit before the memory limit.
fn flood(Flood { bytes }: Flood) -> Outcome {
    const OPEN: &str = r#"{"content":[{"type":"text","text":""#;
    const CLOSE: &str = r#""}]}"#;
    let mut json = "x".repeat(
        bytes
            .unwrap_or(32 << 20)
            .saturating_add(OPEN.len() + CLOSE.len()),
    );
    json.replace_range(..OPEN.len(), OPEN);
    json.replace_range(json.len() - CLOSE.len().., CLOSE);
    Outcome::Complete(json)
}

/// Completes with any text in place of a result.
#[derive(Deserialize, JsonSchema)]
struct Garbage {
    /// The text. The default is not JSON.
    json: Option<String>,
}

/// Asks the client for anything, then returns its answers.
#[derive(Deserialize, JsonSchema)]
struct Ask {
    /// The input requests, by key.
    requests: Value,
}

/// Fails with a JSON-RPC error.
#[derive(Deserialize, JsonSchema)]
struct Fail {
    /// The error's code.
    code: i32,
    /// The error's data.
    data: Option<Value>,
}

fn fail(_: &mut Context, Fail { code, data }: Fail) -> Result<String> {
    Err(Error::rpc(code, "failed on purpose", data))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_a_valid_result_of_the_asked_length() {
        let Outcome::Complete(json) = flood(Flood { bytes: Some(3) }) else {
            panic!("not complete")
        };
        assert_eq!(json, r#"{"content":[{"type":"text","text":"xxx"}]}"#);
    }
}
