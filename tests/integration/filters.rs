//! Message filters.

use crate::{input::retry, support::*, tasks::text_of};

#[tokio::test]
async fn a_filter_passes_rewrites_or_refuses_and_a_failing_one_refuses() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo", "hostile"]).await.capable();
    berth.put(SERVER, json!({"filters": ["hostile"]})).await;
    let in_mode = async |mode: &str| {
        berth
            .configure("hostile", json!({"config": {"filter": mode}}))
            .await;
        client.echo().await
    };
    assert_eq!(in_mode("pass").await.text(), "hi");
    assert_eq!(
        in_mode("refuse").await.error(200, 4003),
        "refused by the filter"
    );
    assert_has(
        &in_mode("trap").await.error(200, -32603),
        "the filter hostile failed",
    );
    assert_eq!(in_mode("shout").await.text(), "HI");

    let arguments = json!({"name": "a", "text": "rewritten"});
    let mut again = retry(
        &client.call("note_delete", arguments.clone()).await.result(),
        "a",
    );
    again["arguments"] = arguments;
    assert_eq!(client.ask("tools/call", again).await.text(), "deleted a");

    berth
        .admin(
            Method::DELETE,
            &format!("{SERVER}/plugins/hostile"),
            json!({}),
        )
        .await
        .problem(409);
    berth
        .upload("hostile", tiny_component("plain", 1))
        .await
        .problem(409);
    berth.put(SERVER, json!({"filters": ["absent"]})).await;
    assert_has(&client.echo().await.error(200, -32603), "filter absent");
}

#[tokio::test]
async fn the_redaction_filter_covers_tools_resources_skills_and_tasks() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo", "hostile", "redact"]).await;
    berth
        .configure("hostile", json!({"config": {"filter": "shout"}}))
        .await;
    berth
        .configure("redact", json!({"config": {"words": "counted,note_set"}}))
        .await;
    berth
        .put(SERVER, json!({"filters": ["hostile", "redact"]}))
        .await;
    let text = "ask ops@example.com about 4111 1111 1111 1111";
    assert_eq!(
        client.call("echo", json!({"text": text})).await.text(),
        "ASK [redacted] ABOUT [redacted]"
    );
    client
        .call("note_set", json!({"name": "a", "text": text}))
        .await
        .text();
    for uri in ["note://a", "skill://note-taking/SKILL.md"] {
        assert_has(
            &client.ask("resources/read", json!({"uri": uri})).await.raw,
            "[redacted]",
        );
    }
    let id = client
        .start_task("countdown", json!({"steps": 1, "interval_ms": 1}))
        .await;
    assert_eq!(
        text_of(&client.settled(&id).await),
        "[redacted] down from 1"
    );
}
