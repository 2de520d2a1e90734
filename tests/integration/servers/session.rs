//! Lists, requests and notifications between the host and a server.

use super::{perform, scripted};
use crate::support::*;

#[tokio::test]
async fn a_server_of_either_era_is_listed_and_called() {
    for config in [json!({}), json!({"MODERN": "1"})] {
        let settings = json!({"config": config, "prefix": "my_"});
        let (_berth, modern) = scripted(Setup::sqlite(), settings).await;
        for client in [modern.session("2025-06-18").await, modern] {
            assert_eq!(client.tools().await, ["my_run", "my_typed"]);
            let actions = json!({"actions": [{"do": "params"}]});
            assert_eq!(
                client.call("my_run", actions).await.json()[0]["name"],
                "run"
            );
            let prompt = client.ask("prompts/get", json!({"name": "my_greet"})).await;
            assert_has(&prompt.result()["messages"].to_string(), r#"\"greet\""#);
            let completing = json!({
                "ref": {"type": "ref/prompt", "name": "my_greet"},
                "argument": {"name": "a", "value": ""},
            });
            let completed = client.ask("completion/complete", completing).await.result();
            assert_eq!(completed["completion"]["values"], json!(["greet"]));
        }
    }
}

#[tokio::test]
async fn a_server_gets_one_line_with_the_clients_own_meta() {
    let (_berth, client) = scripted(Setup::sqlite(), json!({})).await;
    let params = json!({"name": "run", "arguments": {"actions": [{"do": "params"}]}});
    let mut message = client.message("tools/call", params);
    message["params"]["_meta"]["example.com/own"] = "kept".into();
    let pretty = serde_json::to_string_pretty(&message).unwrap();
    let answer = Answer::of(client.posting(&message).body(pretty)).await;
    assert_eq!(
        answer.json()[0]["_meta"],
        json!({"example.com/own": "kept"})
    );
}

#[tokio::test]
async fn progress_logs_and_changes_reach_the_client() {
    let (_berth, client) = scripted(Setup::sqlite(), json!({})).await;
    let mut listening = client
        .listen(json!({"resourceSubscriptions": ["a://b"]}))
        .await;
    let notify = |name: &str, params: Value| json!({"do": "notify", "method": format!("notifications/{name}"), "params": params});
    let actions = [
        notify("progress", json!({"progress": 1, "total": 2})),
        notify("message", json!({"level": "debug", "data": "too low"})),
        notify("message", json!({"level": "error", "data": {"a": 1}})),
        notify("resources/updated", json!({"uri": "a://b"})),
    ];
    let params = json!({"name": "run", "arguments": {"actions": actions}});
    let mut message = client.message("tools/call", params);
    message["params"]["_meta"]["progressToken"] = "mine".into();
    message["params"]["_meta"]["io.modelcontextprotocol/logLevel"] = "info".into();
    let mut events = Events::open(client.posting(&message)).await;
    let progress = events.expect("notifications/progress").await;
    assert_eq!(progress["progressToken"], "mine");
    assert_eq!(
        events.expect("notifications/message").await["data"],
        json!({"a": 1})
    );
    assert_eq!(listening.updated().await, "a://b");
}

#[tokio::test]
async fn a_server_that_cannot_start_fails_its_upload_with_its_own_message() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    for (config, message) in [
        (json!({"NEEDS": "TOKEN"}), "TOKEN is not set"),
        (json!({"ABORT": "no licence"}), "no licence"),
    ] {
        berth.configure("own", json!({"config": config})).await;
        let refusal = berth.upload("own", bundled("scripted")).await.problem(422);
        assert_has(&refusal, message);
    }
}

#[tokio::test]
async fn a_server_that_stops_is_started_again() {
    let (_berth, client) = scripted(Setup::sqlite(), json!({})).await;
    for expected in 1..=300 {
        assert_eq!(perform(&client, json!({"do": "calls"})).await, expected);
    }
    let stopped = client
        .call("run", json!({"actions": [{"do": "exit"}]}))
        .await;
    assert_eq!(stopped.tool_error(), "the server stopped: told to exit");
    assert_eq!(perform(&client, json!({"do": "calls"})).await, 1);
}

#[tokio::test]
async fn push_gives_a_server_its_environment_before_it_starts() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    berth
        .put(
            &format!("{TENANT}/secrets/OTHER"),
            json!({"value": "not granted"}),
        )
        .await;
    let file = root().join("plugins/dist/scripted.wasm");
    let mut push = berth
        .setup
        .command(&["push", "acme/tools", file.to_str().unwrap()]);
    push.args(["--config", "NEEDS=TOKEN", "--secret-from-env", "TOKEN"]);
    push.args(["--allow-host", "https://example.com"]);
    assert_has(&run(&mut push).await.failed(), "$TOKEN");
    run(push.env("TOKEN", "first")).await.ok();
    let environment = async || perform(&client, json!({"do": "environment"})).await;
    assert_eq!(
        environment().await,
        json!({"NEEDS": "TOKEN", "TOKEN": "first"})
    );
    run(push.env("TOKEN", "second")).await.ok();
    assert_eq!(environment().await["TOKEN"], "second");
    let settings = berth
        .get(&format!("{SERVER}/plugins/scripted/settings"))
        .await;
    assert_eq!(settings["allowed_hosts"], json!(["https://example.com"]));
}
