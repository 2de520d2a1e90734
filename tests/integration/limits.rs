//! A tenant's limits, and the daemon's.

use crate::support::*;

#[tokio::test]
async fn calls_past_the_limit_wait_in_a_bounded_queue_and_hold_up_no_other_tenant() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let neighbour = berth.host_for("other", &["demo"]).await;
    berth
        .limit(json!({"calls_in_flight": 4, "queued_calls": 0, "call_timeout_ms": 600_000}))
        .await;
    let spinning: Vec<_> = (0..4)
        .map(|_| tokio::spawn(client.calling("spin", json!({})).send()))
        .collect();
    until("all to run", async || {
        berth
            .metric("berth_tenant_calls_in_flight", &["acme"])
            .await
            == 4.0
    })
    .await;
    assert_has(
        &client.call("counter", json!({})).await.refused(429),
        "4 calls in flight",
    );
    assert_eq!(
        berth
            .metric("berth_queue_rejected_total", &["admission"])
            .await,
        1.0
    );
    assert_eq!(neighbour.echo().await.text(), "hi");
    spinning.iter().for_each(|call| call.abort());

    berth
        .limit(json!({"calls_in_flight": 1, "queued_calls": 8}))
        .await;
    let answers =
        futures_util::future::join_all((0..4).map(|_| client.call("sleep", json!({"ms": 50}))))
            .await;
    assert!(answers.iter().all(|answer| answer.text() == "slept"));
    assert!(
        berth
            .metric("berth_queue_wait_seconds_count", &["admission"])
            .await
            >= 1.0
    );
}

#[tokio::test]
async fn a_full_instance_pool_is_the_daemons_fault() {
    let berth = Setup::sqlite().with("max_instances", 2).start().await;
    let client = berth.host(&["hostile"]).await;
    let _sleeping =
        [(); 2].map(|()| tokio::spawn(client.calling("sleep", json!({"ms": 25_000})).send()));
    until("both to run", async || {
        berth.metric("berth_instances", &["running"]).await == 2.0
    })
    .await;
    client.call("counter", json!({})).await.refused(503);
}

#[tokio::test]
async fn rates_are_limited_by_tenant_principal_and_tool() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    let refusal = async |client: &Mcp| {
        eventually("a refusal", async || {
            Some(client.echo().await).filter(|answer| answer.status != 200)
        })
        .await
        .refused(429)
    };
    berth
        .configure(
            "demo",
            json!({"limits": {"tool_calls_per_second": {"echo": 1}}}),
        )
        .await;
    assert_has(&refusal(&client).await, "the tool echo");
    client.call("whoami", json!({})).await.text();
    berth.configure("demo", json!({})).await;
    berth
        .limit(json!({"principal_requests_per_second": 1}))
        .await;
    assert_has(&refusal(&client).await, "principal_requests_per_second");
    berth.new_key(json!({})).await.0.echo().await.text();
    berth.limit(json!({"requests_per_second": 1})).await;
    assert_has(&refusal(&client).await, "tenant's requests_per_second");
    until("the rate to recover", async || {
        client.echo().await.status == 200
    })
    .await;
}

#[tokio::test]
async fn memory_streams_storage_and_counts_have_ceilings() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let stored_bytes = bundled("hostile").len() + 1000;
    berth.limit(json!({"memory_bytes": 16 << 20, "streams": 3, "streams_per_principal": 2, "stored_bytes": stored_bytes, "servers": 1, "keys": 2})).await;
    assert_has(
        &client.call("hog", json!({})).await.tool_error(),
        "together exceeded its memory limit of 16.0 MiB",
    );

    let other = berth.new_key(json!({})).await.0;
    let listen = json!({"notifications": {}});
    let mut open = vec![
        client.listen(json!({})).await,
        client.listen(json!({})).await,
    ];
    assert_has(
        &client
            .ask("subscriptions/listen", listen.clone())
            .await
            .refused(429),
        "streams_per_principal",
    );
    open.push(other.listen(json!({})).await);
    assert_has(
        &other.ask("subscriptions/listen", listen).await.refused(429),
        "tenant's streams",
    );

    assert_has(
        &berth.upload("demo", bundled("demo")).await.problem(403),
        "stored_bytes",
    );
    assert_has(
        &client
            .call("kv", json!({"op": "set", "key": "k", "bytes": 2000}))
            .await
            .text(),
        "stored_bytes",
    );
    assert_has(
        &berth
            .admin(Method::PUT, &format!("{TENANT}/servers/second"), json!({}))
            .await
            .problem(403),
        "servers limit is 1",
    );
    assert_has(
        &berth
            .admin(Method::POST, &format!("{TENANT}/keys"), json!({}))
            .await
            .problem(403),
        "keys limit is 2",
    );
}

#[tokio::test]
async fn settings_and_task_results_count_too() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await.capable();
    berth.limit(json!({"catalog_bytes": 50_000, })).await;
    let settings = json!({"config": {"long": "x".repeat(50_000)}});
    assert_has(
        &berth
            .admin(
                Method::PUT,
                &format!("{SERVER}/plugins/other/settings"),
                settings,
            )
            .await
            .problem(403),
        "catalog_bytes",
    );
    let params =
        json!({"name": "note_delete", "arguments": {"name": "x".repeat(20_000)}, "task": {}});
    let created = client
        .session("2025-11-25")
        .await
        .ask("tools/call", params)
        .await
        .result();
    let id = created["task"]["taskId"].as_str().unwrap();
    client.settled(id).await;
    let answer = |response| json!({"taskId": id, "inputResponses": {"r1-confirm": response}});
    client
        .ask(
            "tasks/update",
            answer(json!({"action": "x".repeat(2 << 20)})),
        )
        .await
        .error(200, -32602);
    berth.limit(json!({"stored_bytes": 0})).await;
    client
        .ask("tasks/update", answer(json!({"action": "decline"})))
        .await
        .result();
    assert_has(
        client.settled(id).await["error"]["message"]
            .as_str()
            .unwrap(),
        "stored_bytes",
    );
}
