//! Tasks in both forms, on both stores.

use crate::{input::confirmed, support::*};

on_both_stores!(
    a_task_carries_on_after_a_crash,
    input_inside_a_task_is_gathered_under_unique_keys,
    a_cancelled_step_writes_nothing_more,
    a_step_that_was_cut_off_runs_again_only_if_it_may,
    the_older_form_runs_on_the_same_engine,
    tasks_expire_and_are_capped,
    a_listener_hears_of_its_own_tasks_only,
    tasks_created_together_each_keep_their_own_call,
);

pub async fn stored(client: &Mcp, key: &str) -> Value {
    client
        .call("kv", json!({"op": "get", "key": key}))
        .await
        .json()["value"]
        .clone()
}

pub fn text_of(task: &Value) -> &str {
    task["result"]["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("no text in {task}"))
}

async fn a_task_carries_on_after_a_crash(setup: Setup) {
    let berth = setup.with("task_lease", "1s").start().await;
    let client = berth.host(&["demo"]).await;
    let id = client
        .start_task("countdown", json!({"steps": 4, "interval_ms": 300}))
        .await;
    berth.upload("demo", tiny_component("other", 1)).await.ok();
    let berth = berth.restart().await;
    let task = client.at(&berth).settled(&id).await;
    assert_eq!(
        (&task["status"], text_of(&task)),
        (&json!("completed"), "counted down from 4")
    );
    client.at(&berth).task("tasks/cancel", &id).await.result();
    assert_eq!(
        client.at(&berth).settled(&id).await,
        task,
        "a final state stays"
    );
}

async fn input_inside_a_task_is_gathered_under_unique_keys(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.host(&["conformance"]).await.capable();
    let id = client.start_task("multi_input", json!({})).await;
    let keys = async || {
        client.settled(&id).await["inputRequests"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    let update = async |key: &str| {
        let response = json!({"action": "accept", "content": {"name": "x", "confirm": true}});
        client
            .ask(
                "tasks/update",
                json!({"taskId": id, "inputResponses": {key: response}}),
            )
            .await
            .result()
    };
    let asked = keys().await;
    assert!(
        asked.len() == 2 && asked.iter().all(|key| key.starts_with("r1-")),
        "{asked:?}"
    );
    update("unknown").await;
    update(&asked[0]).await;
    assert_eq!(keys().await, asked[1..]);
    update(&asked[1]).await;
    assert_eq!(client.settled(&id).await["status"], "completed");

    let failed = client
        .settled(&client.start_task("protocol_error_job", json!({})).await)
        .await;
    assert!(
        failed["status"] == "failed" && failed["error"]["code"].is_i64(),
        "{failed}"
    );
    let erred = client
        .settled(&client.start_task("failing_job", json!({})).await)
        .await;
    assert!(
        erred["status"] == "completed" && erred["result"]["isError"] == true,
        "{erred}"
    );
    client
        .able(json!({}))
        .call("failing_job", json!({}))
        .await
        .error(400, -32021);
}

async fn a_cancelled_step_writes_nothing_more(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.host(&["hostile"]).await;
    for (key, by_admin) in [("a", false), ("b", true)] {
        let id = client
            .start_task("slow_write", json!({"key": key, "ms": 25_000}))
            .await;
        until("the step to begin", async || {
            stored(&client, &format!("{key}:runs")).await == "1"
        })
        .await;
        if by_admin {
            assert_has(&berth.cli(&["task", "list", "acme/tools"]).await.ok(), &id);
            berth.cli(&["task", "cancel", "acme/tools", &id]).await.ok();
        } else {
            client.task("tasks/cancel", &id).await.result();
        }
        until("the step to stop", async || {
            berth.metric("berth_task_steps_running", &[]).await == 0.0
        })
        .await;
        assert_eq!(
            (
                &client.settled(&id).await["status"],
                stored(&client, key).await
            ),
            (&json!("cancelled"), Value::Null)
        );
    }
}

async fn a_step_that_was_cut_off_runs_again_only_if_it_may(setup: Setup) {
    let berth = setup.with("task_lease", "3s").start().await;
    let client = berth.host(&["hostile"]).await;
    let repeatable = client
        .start_task("slow_write", json!({"key": "a", "ms": 25_000}))
        .await;
    let once = client
        .start_task("slow_write_once", json!({"key": "b", "ms": 25_000}))
        .await;
    until("both steps to begin", async || {
        stored(&client, "a:runs").await == "1" && stored(&client, "b:runs").await == "1"
    })
    .await;
    let berth = berth.restart().await;
    let client = client.at(&berth);
    assert_eq!(text_of(&client.settled(&repeatable).await), "run 2");
    assert_has(
        client.settled(&once).await["error"]["message"]
            .as_str()
            .unwrap(),
        "was not run again",
    );
    assert_eq!(stored(&client, "b:runs").await, "1");
}

async fn the_older_form_runs_on_the_same_engine(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.host(&["demo"]).await.capable();
    let session = client.session("2025-11-25").await;
    let mut events = Events::open(session.bare(Method::GET)).await;
    let created = session
        .ask(
            "tools/call",
            json!({"name": "note_delete", "arguments": {"name": "a"}, "task": {"ttl": 600_000}}),
        )
        .await
        .result();
    let id = created["task"]["taskId"].clone();
    assert_eq!(
        (&created["task"]["status"], &created["task"]["ttl"]),
        (&json!("working"), &json!(600_000))
    );
    assert_eq!(
        events.expect("notifications/tasks/status").await["status"],
        "input_required"
    );
    let mut waiting = Events::open(session.asking("tasks/result", json!({"taskId": id}))).await;
    let request = waiting.next().await;
    assert_eq!(
        request["params"]["_meta"]["io.modelcontextprotocol/related-task"]["taskId"],
        id
    );
    session
        .send(json!({"jsonrpc": "2.0", "id": request["id"], "result": confirmed()}))
        .await
        .ok();
    assert_eq!(text_of(&waiting.next().await), "deleted a");
    assert_eq!(
        each(
            &session.ask("tasks/list", json!({})).await.result()["tasks"],
            "status"
        ),
        ["completed"]
    );
    session
        .ask("tasks/cancel", json!({"taskId": id}))
        .await
        .error(200, -32602);
    session
        .ask("tools/call", json!({"name": "echo", "task": {}}))
        .await
        .error(200, -32601);

    berth.put(SERVER, json!({"auth": "none"})).await;
    assert_eq!(
        client.initialize("2025-11-25").await.result()["capabilities"]["tasks"].get("list"),
        None
    );
    client
        .session("2025-11-25")
        .await
        .ask("tasks/list", json!({}))
        .await
        .error(200, -32601);
}

async fn tasks_expire_and_are_capped(setup: Setup) {
    let berth = setup
        .with_movable_clock()
        .with("task_ttl", "10m")
        .start()
        .await;
    let client = berth.host(&["demo"]).await.capable();
    berth.limit(json!({"tasks": 1})).await;
    let endless = json!({"steps": 1, "interval_ms": 3_600_000});
    let id = client.start_task("countdown", endless.clone()).await;
    assert_has(
        &client.call("countdown", endless.clone()).await.refused(429),
        "1 unfinished tasks",
    );
    berth.advance_clock(Duration::from_mins(10)).await;
    until("the task to expire", async || {
        client.task("tasks/get", &id).await.body["error"]["code"] == -32602
    })
    .await;
    until("room for another", async || {
        client.call("countdown", endless.clone()).await.status == 200
    })
    .await;
}

async fn a_listener_hears_of_its_own_tasks_only(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.host(&["demo"]).await.capable();
    let arguments = json!({"steps": 2, "interval_ms": 200});
    let own = client.start_task("countdown", arguments.clone()).await;
    let foreign = berth
        .new_key(json!({}))
        .await
        .0
        .start_task("countdown", arguments)
        .await;
    let mut events = Events::open(client.asking(
        "subscriptions/listen",
        json!({"notifications": {"taskIds": [own, foreign]}}),
    ))
    .await;
    assert_eq!(
        events.next().await["params"]["notifications"],
        json!({"taskIds": [own]})
    );
    loop {
        let task = events.expect("notifications/tasks").await;
        assert_eq!(task["taskId"], own);
        if task["status"] == "completed" {
            return assert_eq!(text_of(&task), "counted down from 2");
        }
    }
}

#[tokio::test]
async fn task_methods_check_their_id_and_without_the_extension_steps_run_inline() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    for params in [json!({}), json!({"taskId": ""})] {
        client
            .capable()
            .ask("tasks/get", params)
            .await
            .error(400, -32602);
    }
    client
        .header("mcp-name", "other")
        .task("tasks/get", "one")
        .await
        .error(400, -32020);
    client.task("tasks/get", "one").await.error(200, -32602);
    assert_eq!(
        client
            .call("countdown", json!({"steps": 2, "interval_ms": 1}))
            .await
            .text(),
        "counted down from 2"
    );
    assert_has(
        &client
            .call("countdown", json!({"steps": 1, "interval_ms": 60_000}))
            .await
            .tool_error(),
        "deadline",
    );
}

async fn tasks_created_together_each_keep_their_own_call(setup: Setup) {
    let berth = setup.start().await;
    let session = berth.host(&["hostile"]).await.session("2025-11-25").await;
    let manifest = json!({"tools": [{"name": "mirror", "inputSchema": {"type": "object"}, "execution": {"taskSupport": "required"}}]});
    berth
        .configure(
            "hostile",
            json!({"config": {"manifest": manifest.to_string()}}),
        )
        .await;
    let round_trips = (0..80).map(async |number| {
        let created = session
            .ask(
                "tools/call",
                json!({"name": "mirror", "arguments": {"n": number}, "task": {}}),
            )
            .await
            .result();
        assert_eq!(
            session
                .ask("tasks/result", json!({"taskId": created["task"]["taskId"]}))
                .await
                .json(),
            json!({"n": number})
        );
    });
    futures_util::future::join_all(round_trips).await;
}
