//! Drives a sample plugin through the raw interface, as the host would.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::raw::{self, Failure, Outcome, Request};
use crate::*;

/// Adds numbers.
#[derive(Deserialize, JsonSchema)]
struct Add {
    /// The first.
    a: u8,
    b: Option<u8>,
}

#[derive(Serialize, JsonSchema)]
struct Sum {
    sum: u8,
}

#[derive(Deserialize, JsonSchema)]
struct Name {
    /// Your name.
    name: String,
}

fn sample(p: &mut Plugin) {
    p.tool("add", |_, Add { a, b }| {
        Ok(Json(Sum {
            sum: a
                .checked_add(b.unwrap_or(0))
                .ok_or_else(|| Error::new("too large"))?,
        }))
    })
    .read_only()
    .task(TaskSupport::Optional)
    .meta("ui", || json!({"resourceUri": "ui://add"}));
    p.tool("interview", interview);
    p.tool("twice", |ctx, _: NoArgs| {
        if let Some(word) = ctx.state::<String>()? {
            return Ok(word);
        }
        ctx.set_state(&"again")?;
        Err(Pause::new(Duration::from_secs(2)).message("wait").into())
    });
    p.resource_template("a://{name}", "any", "text/plain", |_, Name { name }| {
        Ok(name)
    });
    p.resource("a://fixed", "fixed", "image/png", |_| Ok(vec![1, 2, 3]));
    p.prompt("hello", |_, Name { name }| Ok(name));
    p.completion("hello", |_, typed| Ok(vec![typed.value; 101]));
    p.skill("team/review", "# Review")
        .blob("logo.png", &[0], "image/png");
    p.request_filter(|_, request| match request.name.as_str() {
        "secret" => Err(Error::rpc(4003, "no", None)),
        _ => Ok(None),
    });
}

fn interview(ctx: &mut Context, _: NoArgs) -> Result<String> {
    let name = ctx.elicit::<Name>("who", "Who are you?");
    let reply = ctx.sample("reply", Sampling::prompt("Say hello", 9));
    let name = name?.accepted().map_or("nobody".into(), |form| form.name);
    Ok(format!("{}, {name}", reply?.text()))
}

fn request(method: &str, name: &str, arguments: Value) -> Request {
    Request {
        method: method.into(),
        name: name.into(),
        arguments: arguments.to_string(),
        state: None,
        responses: None,
    }
}

fn complete(request: &Request) -> Value {
    match raw::handle(sample, request) {
        Ok(Outcome::Complete(json)) => serde_json::from_str(&json).unwrap(),
        other => panic!("not complete: {other:?}"),
    }
}

fn failure(request: &Request) -> Failure {
    raw::handle(sample, request).unwrap_err()
}

/// Returns the keys that were asked for, and keeps the state for the next round.
fn round(request: &mut Request) -> Vec<String> {
    let Ok(Outcome::NeedInput(needed)) = raw::handle(sample, request) else {
        panic!("no input needed")
    };
    request.state = needed.state;
    serde_json::from_str::<serde_json::Map<_, _>>(&needed.requests)
        .unwrap()
        .keys()
        .cloned()
        .collect()
}

#[test]
fn the_manifest_comes_from_types_and_doc_comments() {
    let manifest: Value = serde_json::from_str(&raw::describe(sample)).unwrap();
    let add = &manifest["tools"][0];
    assert_eq!(add["description"], "Adds numbers.");
    assert_eq!(
        add["inputSchema"]["properties"]["a"],
        json!({"description": "The first.", "type": "integer", "minimum": 0, "maximum": 255})
    );
    assert_eq!(add["outputSchema"]["required"], json!(["sum"]));
    assert_eq!(add["annotations"], json!({"readOnlyHint": true}));
    assert_eq!(add["execution"], json!({"taskSupport": "optional"}));
    assert_eq!(add["_meta"]["ui"]["resourceUri"], "ui://add");
    assert_eq!(
        manifest["tools"][1],
        json!({"name": "interview", "inputSchema": {"type": "object", "properties": {}}})
    );
    assert_eq!(
        manifest["prompts"][0]["arguments"],
        json!([{"name": "name", "required": true, "description": "Your name."}])
    );
    assert_eq!(
        manifest["skills"][0]["files"]["logo.png"],
        json!({"blob": "AA==", "mimeType": "image/png"})
    );
    assert_eq!(
        (&manifest["completions"], &manifest["filters"]),
        (&json!(true), &json!(["request"]))
    );
}

#[test]
fn a_step_builds_no_definitions() {
    fn lazy(p: &mut Plugin) {
        p.tool("t", |_, _: Value| Ok("ran"))
            .input_schema(|| panic!("built in a step"));
    }
    let outcome = raw::handle(lazy, &request("tools/call", "t", json!({})));
    assert!(
        matches!(outcome, Ok(Outcome::Complete(json)) if json == r#"{"content":[{"type":"text","text":"ran"}]}"#)
    );
}

#[test]
fn structured_output_is_repeated_as_text() {
    assert_eq!(
        complete(&request("tools/call", "add", json!({"a": 1, "b": 2}))),
        json!({"content": [{"type": "text", "text": r#"{"sum":3}"#}], "structuredContent": {"sum": 3}})
    );
}

#[test]
fn only_tools_report_errors_as_results() {
    assert_eq!(
        complete(&request("tools/call", "add", json!({"a": 255, "b": 1}))),
        json!({"content": [{"type": "text", "text": "too large"}], "isError": true})
    );
    assert_eq!(
        complete(&request("tools/call", "add", json!({})))["isError"],
        true
    );
    assert_eq!(
        failure(&request("prompts/get", "hello", json!({}))).code,
        -32602
    );
    assert_eq!(
        failure(&request("tools/call", "hello", json!({}))).code,
        -32602
    );
    assert_eq!(
        failure(&request("resources/read", "b://x", json!({}))).code,
        -32002
    );
}

#[test]
fn missing_answers_are_asked_again_and_given_ones_are_final() {
    let who = |name| json!({"action": "accept", "content": {"name": name}});
    let mut call = request("tools/call", "interview", json!({}));
    assert_eq!(round(&mut call), ["reply", "who"]);

    call.responses = Some(json!({"who": who("Ada"), "unasked": 1}).to_string());
    assert_eq!(round(&mut call), ["reply"]);
    assert!(!call.state.as_ref().unwrap().contains("unasked"));

    let reply =
        json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": "Hi"}});
    call.responses = Some(json!({"who": who("Eve"), "reply": reply}).to_string());
    assert_eq!(complete(&call)["content"][0]["text"], "Hi, Ada");
}

#[test]
fn a_malformed_answer_is_refused() {
    for responses in [
        json!({"who": 1}),
        json!({"who": {"action": "accept"}}),
        json!([]),
    ] {
        let call = Request {
            responses: Some(responses.to_string()),
            ..request("tools/call", "interview", json!({}))
        };
        assert_eq!(failure(&call).code, -32602, "{responses}");
    }
}

#[test]
fn state_crosses_a_pause() {
    let mut call = request("tools/call", "twice", json!({}));
    let Ok(Outcome::Pending(pause)) = raw::handle(sample, &call) else {
        panic!("not pending")
    };
    assert_eq!(
        (pause.resume_after_ms, pause.message.as_deref()),
        (2000, Some("wait"))
    );
    call.state = pause.state;
    assert_eq!(complete(&call)["content"][0]["text"], "again");
}

#[test]
fn a_fixed_resource_wins_over_an_earlier_template() {
    assert_eq!(
        complete(&request("resources/read", "a://fixed", json!({}))),
        json!({"contents": [{"uri": "a://fixed", "mimeType": "image/png", "blob": "AQID"}]})
    );
    assert_eq!(
        complete(&request("resources/read", "a://x", json!({"name": "x"}))),
        json!({"contents": [{"uri": "a://x", "mimeType": "text/plain", "text": "x"}]})
    );
}

#[test]
fn completions_are_capped_and_default_to_none() {
    let typed = json!({"argument": {"name": "name", "value": "A"}});
    assert_eq!(
        complete(&request("completion/complete", "hello", typed.clone()))["completion"],
        json!({"values": vec!["A"; 100], "total": 101, "hasMore": true})
    );
    assert_eq!(
        complete(&request("completion/complete", "other", typed))["completion"]["values"],
        json!([])
    );
}

#[test]
fn a_filter_passes_or_refuses() {
    let message = |name| {
        request(
            "filter/request",
            "tools/call",
            json!({"name": name, "arguments": {}}),
        )
    };
    assert_eq!(complete(&message("add")), Value::Null);
    assert_eq!(failure(&message("secret")).code, 4003);
}

#[test]
fn forms_use_only_what_elicitation_allows() {
    #[derive(JsonSchema)]
    #[expect(dead_code, reason = "only the schema is used")]
    struct Form {
        age: Option<i64>,
        size: Option<Size>,
        sizes: Vec<Size>,
    }
    #[derive(JsonSchema)]
    #[expect(dead_code, reason = "only the schema is used")]
    enum Size {
        S,
        /// Large
        L,
    }
    let choices = json!([{"const": "S", "title": "S"}, {"const": "L", "title": "Large"}]);
    assert_eq!(
        schema::form::<Form>(),
        json!({"type": "object", "required": ["sizes"], "properties": {
            "age": {"type": "integer"},
            "size": {"type": "string", "oneOf": choices},
            "sizes": {"type": "array", "items": {"anyOf": choices}},
        }})
    );
}
