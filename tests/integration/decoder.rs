//! Seeded property tests: nothing panics the decoder, and every answer is JSON-RPC.

use berth::internals::{
    Decoder, Incoming, McpHeaders, Message, Method as Rpc, Version, error_message, split,
};
use fastrand::Rng;

use crate::support::*;

fn any_value(rng: &mut Rng) -> Value {
    let long = "x".repeat(3000);
    let samples = json!([null, true, 0, -1, 1.5, 1e300, u64::MAX, "", "\0", "é\n", long, [], [[1]], {}, {"a": {}}, MODERN, "2025-03-26", "echo", "note://a"]);
    samples[rng.usize(..samples.as_array().unwrap().len())].clone()
}

fn mutate(value: &mut Value, rng: &mut Rng) {
    let Some(members) = value
        .as_object_mut()
        .filter(|members| !members.is_empty() && rng.u8(..8) > 0)
    else {
        return *value = any_value(rng);
    };
    let key = rng
        .choice(members.keys().cloned().collect::<Vec<_>>())
        .unwrap();
    if rng.u8(..4) == 0 {
        _ = members.remove(&key)
    } else {
        mutate(&mut members[&key], rng)
    }
}

/// A request of any method, with the params of them all, changed in a few places.
fn mutated_request(client: &Mcp, rng: &mut Rng) -> Value {
    let method = if rng.bool() {
        "tools/call"
    } else {
        rng.choice(Rpc::ALL).unwrap().as_str()
    };
    let mut params = json!({
        "name": "echo", "arguments": {"text": "hi"}, "uri": "note://a", "taskId": "echo", "level": "info", "protocolVersion": "2025-06-18",
        "ref": {"type": "ref/prompt", "name": "summarize_note"}, "argument": {"name": "name", "value": ""}, "inputResponses": {"a": {}},
        "_meta": {"progressToken": 1, "traceparent": "00"},
    });
    if let Some(optional) = rng
        .choice(["cursor", "requestState", "task", "", "", ""])
        .filter(|key| !key.is_empty())
    {
        params[optional] = any_value(rng);
    }
    let mut message = client.message(method, params);
    (0..rng.u8(..3)).for_each(|_| mutate(&mut message, rng));
    message
}

#[track_caller]
fn assert_json_rpc(answer: &Value, request: &str) {
    let is_error = answer["error"]["code"].is_i64() && answer["error"]["message"].is_string();
    let has_id = answer["id"].is_string() || answer["id"].is_number();
    assert!(
        answer["jsonrpc"] == "2.0"
            && is_error != answer["result"].is_object()
            && (has_id || (is_error && answer["id"].is_null())),
        "{request} got {answer}"
    );
}

#[test]
fn no_bytes_panic_the_decoder() {
    let mut rng = Rng::with_seed(1);
    let mut decoded = 0;
    let modern = Mcp::new(http_client().build().unwrap(), String::new())
        .header("mcp-method", "tools/call")
        .header("mcp-name", "echo");
    let clients = [modern.header("mcp-protocol-version", "2025-03-26"), modern];
    for _ in 0..10_000 {
        let client = rng.choice(&clients).unwrap();
        let mut bytes = mutated_request(client, &mut rng).to_string().into_bytes();
        for _ in 0..rng.u8(..3) {
            let at = rng.usize(..=bytes.len());
            match rng.u8(..4) {
                0 => bytes.truncate(at),
                1 => bytes.insert(at, rng.u8(..)),
                2 => bytes.insert(at, *rng.choice(b"{}[]\",:\\").unwrap()),
                _ => bytes = [&b"["[..], &bytes, b"]"].concat(),
            }
        }
        let decoder = Decoder {
            headers: McpHeaders::of(&client.headers),
            versions: Version::ALL.into_iter().collect(),
            open_session: &|_| None,
        };
        let texts = match split(&bytes, 128) {
            Ok(Incoming::One(text)) => vec![text],
            Ok(Incoming::Batch(texts)) => texts,
            Err(_) => continue,
        };
        for text in texts {
            match decoder.decode(text) {
                Ok(message) => decoded += usize::from(matches!(message, Message::Request(_))),
                Err(fault) => assert_json_rpc(
                    &serde_json::from_str(&error_message(
                        fault.id.as_ref(),
                        fault.version,
                        &fault.error,
                    ))
                    .unwrap(),
                    text,
                ),
            }
        }
    }
    assert!(
        decoded > 500,
        "only {decoded} got far enough to be requests"
    );
}

async fn every_answer_is_json_rpc(setup: Setup) {
    let berth = setup.start().await;
    let modern = berth.host(&["demo"]).await.capable();
    let clients = [modern.session("2025-11-25").await, modern];
    let mut rng = Rng::with_seed(2);
    let mut results = 0;
    for _ in 0..1200 {
        let client = rng.choice(&clients).unwrap();
        let request = mutated_request(client, &mut rng);
        let answer = client.send(request.clone()).await;
        assert!(answer.status < 500, "{request} got {}", answer.raw);
        if answer.status != 202 {
            assert_json_rpc(&answer.body, &request.to_string());
            results += usize::from(answer.body["result"].is_object());
        }
    }
    assert!(results > 200, "only {results} were served");
}

on_both_stores!(every_answer_is_json_rpc);
