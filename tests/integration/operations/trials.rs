//! An administrator tries a tool that asks, that needs a task, or that is staged.

use super::*;

const TRY: &str = "/v1/tenants/acme/servers/tools/try";

#[tokio::test]
async fn a_trial_answers_questions_and_follows_its_task() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    client
        .call("note_set", json!({"name": "a", "text": ""}))
        .await
        .text();
    let mut trial = json!({"name": "note_delete", "arguments": {"name": "a"}});
    let asked = berth.post(TRY, trial.clone()).await["result"].take();
    let mut again = crate::input::retry(&asked, "a");
    trial["input_responses"] = again["inputResponses"].take();
    trial["request_state"] = again["requestState"].take();
    assert_eq!(
        berth.post(TRY, trial).await["result"]["content"][0]["text"],
        "deleted a"
    );

    let arguments = json!({"steps": 2, "interval_ms": 1});
    let created = berth
        .post(TRY, json!({"name": "countdown", "arguments": arguments}))
        .await;
    let task = format!("{TRY}/{}", created["result"]["taskId"].as_str().unwrap());
    until("its result", async || {
        berth.get(&task).await["result"]["result"]["content"][0]["text"] == "counted down from 2"
    })
    .await;

    let of_client = client.start_task("countdown", arguments).await;
    let foreign = berth
        .admin(Method::GET, &format!("{TRY}/{of_client}"), json!({}))
        .await;
    assert_has(&foreign.problem(422), "unknown task");
    let found = record(&berth, foreign.body["call_id"].as_str().unwrap()).await;
    assert_eq!(found["reason"], "not_found");
}

#[tokio::test]
async fn a_trial_chooses_its_version_and_names_it() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    berth
        .upload("demo", tiny_component("version", 1))
        .await
        .ok();
    berth
        .upload("demo?stage=50", tiny_component("version", 2))
        .await
        .ok();
    for (track, version) in [("active", 1), ("staged", 2)] {
        let tried = berth
            .post(TRY, json!({"name": "version", "track": track}))
            .await;
        assert_eq!(
            json!([tried["plugin"], tried["version"]]),
            json!(["demo", version])
        );
        assert_eq!(tried["result"]["content"][0]["text"], version.to_string());
    }
    let listed = json!({"name": "version", "arguments": [1]});
    assert_has(
        &berth.admin(Method::POST, TRY, listed).await.problem(422),
        "object",
    );
}
