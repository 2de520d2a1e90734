//! The revisions from 2024-11-05 to 2025-11-25.

use crate::support::*;

const VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

#[tokio::test]
async fn each_revision_is_negotiated_and_sees_nothing_of_the_newer_era() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    for version in VERSIONS {
        let session = client.session(version).await;
        assert_eq!(
            session.echo().await.result(),
            json!({"content": [{"type": "text", "text": "hi"}]})
        );
        assert_eq!(session.ask("ping", json!({})).await.result(), json!({}));
        let listed = session.ask("tools/list", json!({})).await;
        assert!(
            !listed.raw.contains("ttlMs") && !listed.raw.contains("resultType"),
            "{}",
            listed.raw
        );
        assert_eq!(listed.raw.contains("taskSupport"), version == "2025-11-25");
        for method in [
            "server/discover",
            "subscriptions/listen",
            "skills/list",
            "tasks/update",
        ] {
            session.ask(method, json!({})).await.error(200, -32601);
        }
        session
            .ask("resources/read", json!({"uri": "nothing://here"}))
            .await
            .error(200, -32002);
    }
    assert_eq!(
        client.initialize("1999-01-01").await.result()["protocolVersion"],
        "2025-11-25"
    );
    assert_has(
        &client.initialize(MODERN).await.error(200, -32602),
        "2025-11-25, 2025-06-18",
    );
}

#[tokio::test]
async fn per_request_metadata_has_no_place_in_it() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    let initialize = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "_meta": {}});
    assert_eq!(
        client
            .without("mcp-protocol-version")
            .ask("initialize", initialize)
            .await
            .result()["protocolVersion"],
        "2025-06-18"
    );
    let session = client.session("2025-11-25").await;
    for key in ["clientCapabilities", "clientInfo", "logLevel"] {
        session
            .ask(
                "ping",
                json!({"_meta": {format!("io.modelcontextprotocol/{key}"): {}}}),
            )
            .await
            .error(200, -32602);
    }
    session.ask("ping", json!({"_meta": {"progressToken": "a", "traceparent": "x", "io.modelcontextprotocol/related-task": {"taskId": "1"}}})).await.result();
}

#[tokio::test]
async fn a_client_gets_no_content_that_its_revision_lacks() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["conformance"]).await;
    for (version, audio, link, is_structured) in [
        ("2024-11-05", "text", "text", false),
        ("2025-03-26", "audio", "text", false),
        ("2025-06-18", "audio", "resource_link", true),
    ] {
        let session = client.session(version).await;
        for (tool, kind) in [("test_audio_content", audio), ("test_resource_link", link)] {
            assert_eq!(
                each(
                    &session.call(tool, json!({})).await.result()["content"],
                    "type"
                )
                .last()
                .unwrap(),
                kind,
                "{version}"
            );
        }
        assert_eq!(
            session
                .call("add", json!({"a": 1, "b": 2}))
                .await
                .result()
                .get("structuredContent")
                .is_some(),
            is_structured
        );
        assert_eq!(
            session
                .ask("tools/list", json!({}))
                .await
                .raw
                .contains("outputSchema"),
            is_structured
        );
    }
}

#[tokio::test]
async fn a_session_outlives_delete_and_a_restart() {
    let berth = Setup::sqlite().start().await;
    let session = berth.host(&["demo"]).await.session("2025-06-18").await;
    let deleted = Answer::of(session.bare(Method::DELETE)).await;
    assert_eq!(
        (deleted.status, deleted.header("allow")),
        (405, "GET, POST, OPTIONS")
    );
    assert_eq!(session.echo().await.text(), "hi");
    session
        .header("mcp-session-id", "made-up")
        .echo()
        .await
        .refused(404);
    let berth = berth.restart().await;
    assert_eq!(session.at(&berth).echo().await.text(), "hi");
}

#[tokio::test]
async fn two_calls_with_one_id_each_get_their_own_result() {
    let berth = Setup::sqlite().start().await;
    let session = berth.host(&["demo"]).await.session("2025-11-25").await;
    let count = |steps| session.call("countdown", json!({"steps": steps, "interval_ms": 100}));
    let (slow, quick) = tokio::join!(count(4), count(1));
    assert_eq!(
        [slow.text(), quick.text()],
        ["counted down from 4", "counted down from 1"]
    );
}

#[tokio::test]
async fn batches_are_for_the_revisions_that_had_them() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    berth
        .put(SERVER, json!({"rules": [{"tools": ["echo"]}]}))
        .await;
    let session = client.session("2025-03-26").await;
    let call = |id, name| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": {"text": "hi"}}});
    let answers = session
        .send(json!([call(1, "echo"), {"jsonrpc": "2.0", "method": "notifications/initialized"}, call(2, "whoami")]))
        .await
        .ok();
    assert_eq!(each(&answers, "id"), ["1", "2"]);
    assert_eq!(
        (
            &answers[0]["result"]["content"][0]["text"],
            &answers[1]["error"]["code"]
        ),
        (&json!("hi"), &json!(-32602))
    );
    session
        .send(json!(vec![call(1, "echo"); 21]))
        .await
        .error(400, -32600);
    for newer in [client.session("2025-06-18").await, client] {
        newer
            .send(json!([call(1, "echo")]))
            .await
            .error(400, -32600);
    }
    berth.limit(json!({"requests_per_second": 1})).await;
    assert_has(
        &session.send(json!(vec![call(1, "echo"); 20])).await.raw,
        "-31429",
    );
}

#[tokio::test]
async fn the_log_level_belongs_to_the_session() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let quiet = client.session("2025-11-25").await;
    let other = client.session("2025-11-25").await;
    quiet
        .ask("logging/setLevel", json!({"level": "error"}))
        .await
        .result();
    assert!(
        quiet
            .call("chatter", json!({"lines": 0}))
            .await
            .earlier
            .is_empty()
    );
    assert_eq!(
        other.call("chatter", json!({"lines": 0})).await.earlier[0]["params"],
        json!({"level": "info", "data": "printed 0 lines"})
    );
}

/// The calls that a cancellation can reach, and that none has reached. A cancellation is stored
/// before its 202 is sent, whereas the call hears of it only some time later.
async fn cancellable_calls(berth: &Berth) -> i64 {
    let sql = "SELECT count(*) FROM exchanges WHERE message IS NULL";
    let mut store = berth.setup.open_sqlite().await;
    sqlx::query_scalar(sql).fetch_one(&mut store).await.unwrap()
}

fn cancellation() -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
}

#[tokio::test]
async fn only_a_notification_from_the_same_session_cancels_a_call() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    berth.limit(json!({"call_timeout_ms": 600_000})).await;
    let session = client.session("2025-11-25").await;
    let stranger = client.session("2025-11-25").await;
    let running = async || berth.metric("berth_instances", &["running"]).await;

    let call = tokio::spawn(Answer::of(session.calling("sleep", json!({"ms": 500_000}))));
    until("the call to run", async || running().await == 1.0).await;
    until("it to be cancellable", async || {
        cancellable_calls(&berth).await == 1
    })
    .await;
    assert_eq!(stranger.send(cancellation()).await.status, 202);
    assert_eq!(
        cancellable_calls(&berth).await,
        1,
        "a stranger cancelled it"
    );
    assert_eq!(running().await, 1.0);
    assert_eq!(session.send(cancellation()).await.status, 202);
    until("the cancellation", async || running().await == 0.0).await;
    assert_eq!(
        call.await.unwrap().body,
        Value::Null,
        "a cancelled request has no answer"
    );

    let abandoned = tokio::spawn(session.calling("sleep", json!({"ms": 1500})).send());
    until("the call to run", async || running().await == 1.0).await;
    abandoned.abort();
    until("the call to finish unheard", async || {
        berth
            .metric("berth_requests_total", &["sleep", "\"ok\""])
            .await
            == 1.0
    })
    .await;
}

#[tokio::test]
async fn a_cancellation_that_fits_two_calls_is_ignored() {
    let berth = Setup::sqlite().start().await;
    let session = berth.host(&["hostile"]).await.session("2025-11-25").await;
    let calls =
        [(); 2].map(|()| tokio::spawn(Answer::of(session.calling("sleep", json!({"ms": 4000})))));
    until("both to run", async || {
        berth.metric("berth_instances", &["running"]).await == 2.0
    })
    .await;
    until("both to be cancellable", async || {
        cancellable_calls(&berth).await == 2
    })
    .await;
    session.send(cancellation()).await.ok();
    for call in calls {
        assert_eq!(call.await.unwrap().text(), "slept");
    }

    // The same notification does cancel a call that is alone.
    until("both to be forgotten", async || {
        cancellable_calls(&berth).await == 0
    })
    .await;
    let alone = tokio::spawn(Answer::of(session.calling("sleep", json!({"ms": 25_000}))));
    until("it to be cancellable", async || {
        cancellable_calls(&berth).await == 1
    })
    .await;
    session.send(cancellation()).await.ok();
    assert_eq!(alone.await.unwrap().body, Value::Null);
}
