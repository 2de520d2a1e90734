//! The schemas, URIs and arguments that generators, clients and models really produce.

use super::scripted;
use crate::support::*;

const LISTED: &str = "wiki://docs/über.md";
const SPELLINGS: [&str; 3] = [
    LISTED,
    "wiki://docs/%C3%BCber.md",
    "wiki://docs/%c3%bcber%2Emd",
];

#[tokio::test]
async fn a_pattern_with_look_around_loads_with_a_warning_on_every_node() {
    let (berth, client) = scripted(Setup::sqlite(), json!({})).await;
    let second = berth.setup.start().await;
    for node in [&berth, &second] {
        let plugin = node.get(&format!("{SERVER}/plugins/scripted")).await;
        assert_has(
            &plugin["warnings"].to_string(),
            "tool typed: inputSchema: pattern",
        );
    }
    client.call("typed", json!({"email": "a@b.c"})).await.text();
    let wrong = client.call("typed", json!({"email": 1})).await;
    assert_has(&wrong.tool_error(), "/email");
}

#[tokio::test]
async fn loose_arguments_are_refused_until_a_setting_accepts_them() {
    let (berth, client) = scripted(Setup::sqlite(), json!({})).await;
    let loose = json!({"count": "5", "actions": r#"[{"do": "params"}]"#, "email": "5"});
    assert_has(
        &client.call("typed", loose.clone()).await.tool_error(),
        "invalid arguments",
    );
    berth
        .configure("scripted", json!({"loose_arguments": true}))
        .await;
    assert_eq!(
        client.call("typed", loose).await.json()[0]["arguments"],
        json!({"count": 5, "actions": [{"do": "params"}], "email": "5"})
    );
    let wrong = client.call("typed", json!({"count": "5.5"})).await;
    assert_has(&wrong.tool_error(), "/count");
}

#[tokio::test]
async fn a_uri_is_found_and_ruled_in_any_spelling() {
    let (berth, client) = scripted(Setup::sqlite(), json!({})).await;
    let client = client.session("2025-11-25").await;
    let read = async |uri: &str| client.ask("resources/read", json!({"uri": uri})).await;
    let templated = read("code://p/b%C3%BCcher/a/b").await.result();
    assert_eq!(templated["contents"][0]["uri"], "code://p/bücher/a/b");
    for pattern in ["wiki://docs/ü*", "wiki://docs/%C3%BC*"] {
        berth
            .put(SERVER, json!({"rules": [{"resources": [pattern]}]}))
            .await;
        for uri in SPELLINGS {
            assert_eq!(read(uri).await.result()["contents"][0]["uri"], LISTED);
        }
        read("code://p/b%C3%BCcher/a").await.error(200, -32002);
    }
}

async fn listeners_hear_of_a_uri_once_in_their_own_spelling(setup: Setup) {
    let (berth, client) = scripted(setup, json!({})).await;
    let second = berth.setup.start().await;
    let mut streams = Vec::new();
    for uri in SPELLINGS {
        let filter = json!({"resourceSubscriptions": [uri, "end://"]});
        streams.push(client.at(&second).listen(filter).await);
    }
    for announced in SPELLINGS {
        berth.notify(announced).await;
        berth.notify("end://").await;
        for (stream, own) in streams.iter_mut().zip(SPELLINGS) {
            assert_eq!(stream.updated().await, own);
            assert_eq!(stream.updated().await, "end://");
        }
    }
}

on_both_stores!(listeners_hear_of_a_uri_once_in_their_own_spelling);

#[tokio::test]
async fn text_that_was_cut_inside_a_character_gets_a_replacement() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let result =
        r#"{"content":[{"type":"text","text":"ok \ud83d"}],"structuredContent":{"\ude00":1}}"#;
    let answer = client.call("garbage", json!({"json": result})).await;
    assert_eq!(answer.text(), "ok \u{fffd}");
    assert_eq!(answer.result()["structuredContent"], json!({"\u{fffd}": 1}));
}
