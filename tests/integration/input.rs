//! Calls that need input from the client, in both eras.

use crate::support::*;

pub fn confirmed() -> Value {
    json!({"action": "accept", "content": {"confirm": true}})
}

pub fn retry(asked: &Value, name: &str) -> Value {
    json!({"name": "note_delete", "arguments": {"name": name}, "requestState": asked["requestState"], "inputResponses": {"confirm": confirmed()}})
}

#[tokio::test]
async fn request_state_is_bound_to_its_request_and_expires() {
    let berth = Setup::sqlite()
        .with_movable_clock()
        .with("input_timeout", "2m")
        .start()
        .await;
    let client = berth.host(&["demo"]).await.capable();
    let asked = client
        .call("note_delete", json!({"name": "a"}))
        .await
        .result();
    assert_eq!(
        (
            &asked["resultType"],
            &asked["inputRequests"]["confirm"]["method"]
        ),
        (&json!("input_required"), &json!("elicitation/create"))
    );
    client
        .ask("tools/call", retry(&asked, "b"))
        .await
        .error(200, -32602);
    client
        .ask(
            "tools/call",
            retry(
                &json!({"requestState": format!("{}A", asked["requestState"].as_str().unwrap())}),
                "a",
            ),
        )
        .await
        .error(200, -32602);
    assert_eq!(
        client.ask("tools/call", retry(&asked, "a")).await.text(),
        "deleted a"
    );

    let asked = client
        .call("note_delete", json!({"name": "a"}))
        .await
        .result();
    berth.advance_clock(Duration::from_mins(2)).await;
    assert_has(
        &client
            .ask("tools/call", retry(&asked, "a"))
            .await
            .error(200, -32602),
        "expired",
    );
}

#[tokio::test]
async fn a_continuation_stays_on_the_version_that_began_it() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await.capable();
    let asked = client
        .call("note_delete", json!({"name": "a"}))
        .await
        .result();
    berth.upload("demo", tiny_component("other", 1)).await.ok();
    client
        .call("note_delete", json!({"name": "a"}))
        .await
        .error(200, -32602);
    assert_eq!(
        client.ask("tools/call", retry(&asked, "a")).await.text(),
        "deleted a"
    );
}

#[tokio::test]
async fn requests_are_checked_against_the_clients_capabilities() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let requests = json!({"r": {"method": "roots/list"}, "s": {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 1}}});
    let refused = client
        .able(json!({"roots": {}}))
        .call("ask", json!({"requests": requests}))
        .await;
    refused.error(400, -32021);
    assert_eq!(
        refused.body["error"]["data"],
        json!({"requiredCapabilities": {"sampling": {}}})
    );
    assert_has(
        &client
            .session("2025-11-25")
            .await
            .call("ask", json!({"requests": requests}))
            .await
            .error(200, -32602),
        "sampling",
    );
    assert_has(
        &client
            .call("ask", json!({"requests": {"x": {"method": "tools/list"}}}))
            .await
            .tool_error(),
        "not a request for input",
    );
}

#[tokio::test]
async fn an_older_client_is_asked_on_the_calls_stream() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await.capable();
    let session = client.session("2025-06-18").await;
    let stranger = client.session("2025-06-18").await;
    let mut call = Events::open(session.calling("note_delete", json!({"name": "a"}))).await;
    let request = call.next().await;
    assert_eq!(request["method"], "elicitation/create");
    stranger
        .send(json!({"jsonrpc": "2.0", "id": request["id"], "result": {"action": "decline"}}))
        .await
        .ok();
    assert_eq!(
        session
            .send(json!({"jsonrpc": "2.0", "id": request["id"], "result": confirmed()}))
            .await
            .status,
        202
    );
    assert_eq!(
        call.next().await["result"]["content"][0]["text"],
        "deleted a"
    );

    let mut call = Events::open(session.calling("note_delete", json!({"name": "a"}))).await;
    session
        .send(json!({"jsonrpc": "2.0", "id": call.next().await["id"], "error": {"code": -1, "message": "no screen"}}))
        .await
        .ok();
    assert_has(
        call.next().await["error"]["message"].as_str().unwrap(),
        "no screen",
    );
}
