//! `--max-memory`, and what counts against it.

use super::{
    wire::{Begun, stalling_upstream},
    *,
};

const MAX_MEMORY: u64 = 384 << 20;

fn small_node() -> Setup {
    Setup::sqlite().with("max_memory", MAX_MEMORY)
}

/// Runs `test`, and fails if the daemon passes its limit meanwhile.
async fn within_the_limit(berth: &Berth, test: impl Future<Output = ()>) {
    let watching = async {
        while resident_bytes(berth) < MAX_MEMORY {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        () = test => {}
        () = watching => panic!("the daemon has passed --max-memory"),
    }
}

#[tokio::test]
async fn tenants_that_are_each_within_their_limits_cannot_fill_the_node() {
    let berth = small_node()
        .with("egress_allow_network", "127.0.0.0/8")
        .start()
        .await;
    let quiet = Quiet::join(&berth).await;
    let head = b"HTTP/1.1 200 OK\r\ncontent-length: 99000000\r\n\r\n";
    let (upstream, _serving) = stalling_upstream([head, &vec![b'x'; 20 << 20][..]].concat()).await;
    let mut clients = Vec::new();
    for name in ["first", "second", "third"] {
        clients.push(greedy(&berth, name, json!({})).await);
        let route = format!("/v1/tenants/{name}/servers/tools/plugins/hostile/settings");
        berth
            .put(&route, json!({"allowed_hosts": [upstream]}))
            .await;
    }
    let test = async {
        let mut downloads = Running::default();
        for client in &clients {
            downloads.add(8, || client.calling("fetch", json!({"url": upstream})));
        }
        until_short_of(&berth, "memory").await;
        quiet.is_served(&berth).await;
    };
    within_the_limit(&berth, test).await;
}

#[tokio::test]
async fn growing_instances_and_large_results_are_shed() {
    let berth = small_node().start().await;
    let quiet = Quiet::join(&berth).await;
    let hog = greedy(&berth, "hog", json!({"instance_memory_bytes": 1 << 30})).await;
    let flooder = greedy(&berth, "flooder", json!({})).await;
    let test = async {
        let refusal = hog.call("hog", json!({})).await.refused(503);
        assert_has(&refusal, "short of memory");
        let mut running = Running::default();
        running.add(8, || hog.calling("hog", json!({})));
        running.add(16, || flooder.calling("flood", json!({"bytes": 15 << 20})));
        quiet.is_served(&berth).await;
    };
    within_the_limit(&berth, test).await;
    assert!(berth.metric("berth_plugin_faults_total", &["shed"]).await > 0.0);
}

#[tokio::test]
async fn slow_bodies_count_and_the_largest_holders_are_cut_off() {
    let berth = small_node().with("request_timeout", "1h").start().await;
    let quiet = Quiet::join(&berth).await;
    let text = json!({"text": "x".repeat(3 << 20)});
    let mut bodies = Vec::new();
    for name in ["first", "second", "third"] {
        let client = berth.host_for(name, &["demo"]).await;
        let request = client.calling("echo", text.clone());
        for _ in 0..50 {
            let mut begun = Begun::new(request.try_clone().unwrap()).await;
            begun.send_all_but(1).await;
            bodies.push(begun);
        }
    }
    until_short_of(&berth, "memory").await;
    within_the_limit(&berth, quiet.is_served(&berth)).await;
}

#[tokio::test]
async fn the_hosts_buffers_for_http_count_against_the_instance() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    let wit = r#"
        package test:buffers;
        world plugin { import wasi:http/types@0.2.0; export hoard: func(count: u32) -> u32; }
        package wasi:http@0.2.0 { interface types { resource fields { constructor(); } } }"#;
    let module = r#"(module
        (import "wasi:http/types@0.2.0" "[constructor]fields" (func $new (result i32)))
        (func (export "hoard") (param $left i32) (result i32)
          (loop $again
            (drop (call $new))
            (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
          (i32.const 7)))"#;
    berth
        .upload("hoarder", component_from(wit, module))
        .await
        .ok();
    berth.limit(json!({"instance_memory_bytes": 4 << 20})).await;
    // JavaScript's own `fetch` leaves several handles open for each request.
    for _ in 0..10 {
        let hoarded = client.call("hoard", json!({"count": 3000})).await;
        assert_has(&hoarded.text(), "7");
    }
    let error = client
        .call("hoard", json!({"count": 30_000}))
        .await
        .tool_error();
    assert_has(&error, "memory limit of 4.0 MiB");
}

#[tokio::test]
async fn a_compiler_that_once_finds_no_memory_is_run_again() {
    let setup = Setup::sqlite().with_own_code();
    let marker = setup.file("has-run");
    let marker = marker.display();
    let take_much = "x=$(head -c 150000000 /dev/zero | tr '\\0' x); sleep 600";
    let berth = setup
        .with("max_memory", "128MiB")
        .before_compiling(&format!(
            "test -e {marker} || {{ : > {marker}; {take_much}; }}"
        ))
        .start()
        .await;
    berth.host(&[]).await;
    berth.upload("tiny", tiny_component("one", 1)).await.ok();
    let refused = berth.metric("berth_budget_refused_total", &["memory"]);
    let revoked = berth.metric("berth_budget_revoked_total", &["memory"]);
    assert!(refused.await + revoked.await >= 1.0);
}

#[tokio::test]
async fn a_compiler_shares_the_nodes_memory() {
    let berth = Setup::sqlite()
        .with_own_code()
        .with("max_memory", "128MiB")
        .before_compiling("x=$(head -c 150000000 /dev/zero | tr '\\0' x); sleep 600")
        .start()
        .await;
    berth.host(&[]).await;
    let refusal = berth
        .upload("tiny", tiny_component("one", 1))
        .await
        .problem(503);
    assert_has(&refusal, "--max-memory");
}

#[tokio::test]
async fn too_little_memory_is_refused_at_the_start() {
    let refusal = Setup::sqlite().refusal(&["--max-memory", "1MiB"]).await;
    assert_has(&refusal, "at least 128MiB");
}
