//! The decisions that berth makes for 2026-07-28.

use crate::support::*;

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

#[tokio::test]
async fn results_carry_their_type_the_server_and_caching_hints() {
    let berth = Setup::sqlite().with("list_ttl", "5s").start().await;
    let client = berth.host(&["demo"]).await;
    let discovered = client.ask("server/discover", json!({})).await;
    assert!(!discovered.headers.contains_key("mcp-session-id"));
    let result = discovered.result();
    assert_eq!(
        (&result["supportedVersions"], &result["resultType"]),
        (&json!([MODERN]), &json!("complete"))
    );
    assert_eq!(
        (&result["ttlMs"], &result["cacheScope"]),
        (&json!(5000), &json!("private"))
    );
    assert_eq!(
        result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"],
        "acme/tools"
    );
    assert_has(result["instructions"].as_str().unwrap(), "note_set");

    let called = client
        .header("mcp-session-id", "never read")
        .header("mcp-method", "tools/call")
        .header("mcp-name", "echo")
        .echo()
        .await;
    assert_eq!(
        (
            called.text(),
            &called.result()["resultType"],
            called.result().get("ttlMs")
        ),
        ("hi".into(), &json!("complete"), None)
    );
    berth.put(SERVER, json!({"auth": "none"})).await;
    assert_eq!(
        client.ask("tools/list", json!({})).await.result()["cacheScope"],
        "public"
    );
}

#[tokio::test]
async fn metadata_is_required_and_checked() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let bare = json!({"jsonrpc": "2.0", "id": 1, "method": "server/discover"});
    assert_has(&client.send(bare).await.error(400, -32602), VERSION_KEY);
    for (key, value) in [
        (VERSION_KEY, json!(7)),
        ("io.modelcontextprotocol/clientCapabilities", json!([])),
        ("io.modelcontextprotocol/logLevel", json!("loud")),
        ("progressToken", json!({})),
    ] {
        assert_eq!(
            client
                .ask("tools/list", json!({"_meta": {key: value}}))
                .await
                .error(400, -32602),
            format!("invalid _meta field: {key}")
        );
    }
    let seen = client
        .able(json!({"elicitation": {"form": {}}}))
        .ask(
            "tools/call",
            json!({"name": "context", "_meta": {"example.com/x": [1]}}),
        )
        .await
        .json();
    assert_eq!(
        (&seen["meta"]["example.com/x"], &seen["capabilities"]),
        (&json!([1]), &json!({"elicitation": {"form": {}}}))
    );
}

#[tokio::test]
async fn versions_that_cannot_be_spoken_this_way_are_named() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    for version in ["2025-11-25", "2099-01-01"] {
        let message = client.message("tools/list", json!({"_meta": {VERSION_KEY: version}}));
        let answer = client
            .header("mcp-protocol-version", version)
            .send(message)
            .await;
        answer.error(400, -32022);
        assert_eq!(
            answer.body["error"]["data"],
            json!({"requested": version, "supported": [MODERN]})
        );
    }
    for method in [
        "initialize",
        "ping",
        "logging/setLevel",
        "resources/subscribe",
        "tasks/list",
        "tasks/result",
        "no/such",
    ] {
        client.ask(method, json!({})).await.error(404, -32601);
    }
}

#[tokio::test]
async fn a_server_can_be_narrowed_to_either_era() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    berth
        .put(SERVER, json!({"protocol_versions": ["2025-06-18"]}))
        .await;
    client
        .ask("server/discover", json!({}))
        .await
        .error(404, -32601);
    assert_eq!(
        client.initialize("2025-11-25").await.result()["protocolVersion"],
        "2025-06-18"
    );
    berth
        .put(SERVER, json!({"protocol_versions": [MODERN]}))
        .await;
    assert_has(
        &client.initialize("2025-11-25").await.error(200, -32602),
        MODERN,
    );
    assert_eq!(client.echo().await.text(), "hi");
}

#[tokio::test]
async fn headers_must_mirror_the_body() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo", "hostile"]).await;
    let echo = client.message(
        "tools/call",
        json!({"name": "echo", "arguments": {"text": "hi"}}),
    );
    for wrong in [
        client.header("mcp-method", "tools/list"),
        client.header("mcp-name", "other"),
        client.without("mcp-protocol-version"),
    ] {
        wrong.send(echo.clone()).await.error(400, -32020);
    }
    Answer::of(client.bare(Method::POST).body(echo.to_string()))
        .await
        .error(400, -32020);

    let schema = json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
    berth
        .configure(
            "hostile",
            json!({"config": {"manifest": json!({"tools": [{"name": "route", "inputSchema": schema}]}).to_string()}}),
        )
        .await;
    let arguments = json!({"region": "süd"});
    assert_eq!(
        client
            .header("mcp-param-region", "=?base64?c8O8ZA==?=")
            .call("route", arguments.clone())
            .await
            .json(),
        arguments
    );
    client
        .header("mcp-param-region", "north")
        .call("route", arguments.clone())
        .await
        .error(400, -32020);
    client.call("route", arguments).await.error(400, -32020);
}

#[tokio::test]
async fn bad_arguments_are_a_result_and_an_unknown_tool_an_error() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    assert_has(
        &client.call("echo", json!({"text": 5})).await.tool_error(),
        "/text",
    );
    for params in [
        json!({"name": "echo"}),
        json!({"name": "echo", "arguments": null}),
    ] {
        assert_has(
            &client.ask("tools/call", params).await.tool_error(),
            "\"text\" is a required property",
        );
    }
    assert_eq!(
        client
            .ask("tools/call", json!({"name": "whoami"}))
            .await
            .json()["kind"],
        "key"
    );
    client.call("echo", json!([])).await.error(400, -32602);
    assert_eq!(
        client.call("nothing", json!({})).await.error(200, -32602),
        "unknown tool: nothing"
    );
}

#[tokio::test]
async fn a_plugins_error_codes_are_checked_and_fitted_to_the_era() {
    let berth = Setup::sqlite().start().await;
    let modern = berth.host(&["hostile"]).await;
    let older = modern.session("2025-11-25").await;
    for (code, in_modern, in_older) in [
        (4001, 4001, 4001),
        (-32002, -32602, -32002),
        (-32042, -32603, -32042),
        (-32020, -32603, -32603),
        (-31429, -31429, -31429),
    ] {
        modern
            .call("fail", json!({"code": code}))
            .await
            .error(200, in_modern);
        older
            .call("fail", json!({"code": code}))
            .await
            .error(200, in_older);
    }
    let forged = json!({"content": [], "resultType": "task", "_meta": {"io.modelcontextprotocol/serverInfo": 1, "own": 2}});
    let result = modern
        .call("garbage", json!({"json": forged.to_string()}))
        .await
        .result();
    assert_eq!(
        (&result["resultType"], &result["_meta"]["own"]),
        (&json!("complete"), &json!(2))
    );
    assert!(result["_meta"]["io.modelcontextprotocol/serverInfo"].is_object());
}

#[tokio::test]
async fn progress_and_logs_come_on_the_calls_stream_only_when_asked_for() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo", "hostile"]).await;
    let params = json!({"name": "countdown", "arguments": {"steps": 2, "interval_ms": 1}, "_meta": {"progressToken": 7}});
    let answer = client.ask("tools/call", params).await;
    assert_eq!(answer.text(), "counted down from 2");
    let progress: Vec<_> = answer
        .earlier
        .iter()
        .map(|message| {
            (
                message["params"]["progressToken"].clone(),
                message["params"]["progress"].as_f64(),
            )
        })
        .collect();
    assert_eq!(progress, [0.0, 1.0, 2.0].map(|done| (json!(7), Some(done))));
    for (level, messages) in [(Value::Null, 0), (json!("info"), 1), (json!("error"), 0)] {
        let params = json!({"name": "chatter", "arguments": {"lines": 1}, "_meta": {"io.modelcontextprotocol/logLevel": level}});
        assert_eq!(
            client.ask("tools/call", params).await.earlier.len(),
            messages,
            "{level}"
        );
    }
}

#[tokio::test]
async fn a_client_that_disconnects_cancels_its_call() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    berth.limit(json!({"call_timeout_ms": 600_000})).await;
    for (count, meta) in [(1.0, json!({})), (2.0, json!({"progressToken": 1}))] {
        let call = tokio::spawn(
            client
                .asking("tools/call", json!({"name": "spin", "_meta": meta}))
                .send(),
        );
        until("the call to run", async || {
            berth.metric("berth_instances", &["running"]).await == 1.0
        })
        .await;
        call.abort();
        until("the instance to go", async || {
            berth.metric("berth_instances", &["running"]).await == 0.0
        })
        .await;
        until("the count", async || {
            berth
                .metric("berth_requests_total", &["spin", "cancelled"])
                .await
                == count
        })
        .await;
    }
}
