//! What a plugin cannot do, and what happens when it tries.

use crate::support::*;

#[tokio::test]
async fn each_misbehaviour_ends_in_a_clear_error_and_the_next_call_works() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let check = async |tool, arguments, cause| {
        assert_has(&client.call(tool, arguments).await.tool_error(), cause);
        client.call("counter", json!({})).await.text();
    };
    check("hog", json!({}), "memory limit of 128.0 MiB").await;
    check("trap", json!({}), "trapped").await;
    check("flood", json!({}), "size limit of 16.0 MiB").await;
    check("garbage", json!({}), "invalid result").await;
    check(
        "garbage",
        json!({"json": r#"{"content":[{"type":"video"}]}"#}),
        "not a content type",
    )
    .await;
    check("mistyped", json!({}), "outputSchema").await;
    check("hoard_handles", json!({}), "memory limit").await;
    berth
        .configure("hostile", json!({"limits": {"timeout_ms": 1500}}))
        .await;
    check("spin", json!({}), "deadline of 1s 500ms").await;
    check("sleep", json!({"ms": 100_000}), "deadline").await;
    assert_eq!(
        berth
            .metric("berth_plugin_faults_total", &["deadline"])
            .await,
        2.0
    );
}

#[tokio::test]
async fn the_nodes_files_sockets_and_environment_are_out_of_reach() {
    let berth = Setup::sqlite().start().await;
    let found = berth
        .host(&["hostile"])
        .await
        .call("probe", json!({}))
        .await
        .json();
    assert_eq!(
        found,
        json!({"env": 0, "args": 0, "files": false, "sockets": false})
    );
}

#[tokio::test]
async fn an_instance_is_reused_only_within_its_plugin_and_never_after_a_trap() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let other = berth.host_for("other", &["hostile"]).await;
    let count = async |client: &Mcp| client.call("counter", json!({})).await.text();
    assert_eq!(
        [
            count(&client).await,
            count(&client).await,
            count(&other).await
        ],
        ["1", "2", "1"]
    );
    client.call("trap", json!({})).await.tool_error();
    assert_eq!(count(&client).await, "1");
    berth
        .configure("hostile", json!({"isolation": "call"}))
        .await;
    assert_eq!([count(&client).await, count(&client).await], ["1", "1"]);
}

#[tokio::test]
async fn more_plugins_than_instances_share_the_pool() {
    let berth = Setup::sqlite()
        .with_movable_clock()
        .with("max_instances", 3)
        .with("instance_idle_time", "5m")
        .start()
        .await;
    let client = berth.host(&[]).await;
    for index in 0..8 {
        berth
            .upload(
                &format!("p{index}"),
                tiny_component(&format!("t{index}"), index),
            )
            .await
            .ok();
    }
    for index in (0..8).chain(0..8) {
        assert_eq!(
            client.call(&format!("t{index}"), json!({})).await.text(),
            index.to_string()
        );
    }
    berth.advance_clock(Duration::from_mins(6)).await;
    until("idle instances to go", async || {
        berth.metric("berth_instances", &[]).await == 0.0
    })
    .await;
}

#[tokio::test]
async fn a_large_runtime_loads_even_where_address_space_is_short() {
    let large = wat::parse_str(
        r#"(component
            (core module $m (memory 223) (table 10511 funcref) (func (export "f") (result i32) memory.size))
            (core instance $i (instantiate $m))
            (func (export "pages") (result u32) (canon lift (core func $i "f"))))"#,
    );
    for (berth, falls_back) in [
        (Setup::sqlite().start().await, false),
        (
            Setup::sqlite().after("ulimit -v 33554432").start().await,
            true,
        ),
    ] {
        let client = berth.host(&[]).await;
        berth
            .upload("large", large.as_ref().unwrap().clone())
            .await
            .ok();
        assert_eq!(client.call("pages", json!({})).await.text(), "223");
        assert_eq!(
            berth.log().contains("cannot reserve address space"),
            falls_back
        );
    }
}

#[tokio::test]
async fn a_tenant_reads_its_plugins_log_and_usage() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    client.call("chatter", json!({"lines": 500})).await.text();
    client.call("trap", json!({})).await.tool_error();
    let log = berth
        .get(&format!("{SERVER}/plugins/hostile/logs?limit=1000"))
        .await;
    assert_eq!(
        each(&log["items"], "source")[196..],
        ["stdout", "log", "backtrace", "host"]
    );
    assert_eq!(log["items"][196]["message"], "line 500");
    let usage = &berth.get(&format!("{TENANT}/usage")).await["plugins"][0];
    assert_eq!((&usage["calls"], &usage["errors"]), (&json!(2), &json!(1)));
    assert!(usage["cpu_seconds"].as_f64().unwrap() > 0.0);
    assert_has(
        &berth.cli(&["logs", "acme/tools"]).await.ok(),
        "stdout: line 500",
    );
}
