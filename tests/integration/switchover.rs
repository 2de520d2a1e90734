//! What a node serves while it does not have a plugin's code.

use std::path::PathBuf;

use crate::support::*;

on_both_stores!(
    the_old_version_serves_until_the_new_one_is_ready,
    a_new_node_is_ready_once_it_can_serve,
);

/// Two nodes on one store. The second has another current master key, so it cannot use the first's
/// code, and its compiler waits for as long as the file `hold` exists.
struct Pair {
    first: Setup,
    second: Setup,
    hold: PathBuf,
}

impl Pair {
    fn on(setup: Setup) -> Self {
        let keyed = |current: &str, extra: &str| {
            let setup = setup.clone().with_own_code();
            setup
                .with("master_key", current.repeat(32))
                .with("extra_master_key", extra.repeat(32))
        };
        let hold = setup.file("hold");
        let wait = format!(
            "while [ -e {} ] && kill -0 $PPID; do sleep 0.02; done",
            hold.display()
        );
        Self {
            first: keyed("11", "22"),
            second: keyed("22", "11").before_compiling(&wait),
            hold,
        }
    }

    fn hold(&self) {
        std::fs::write(&self.hold, "").unwrap();
    }

    fn release(&self) {
        std::fs::remove_file(&self.hold).unwrap();
    }
}

async fn until_outdated(berth: &Berth) {
    until("the node to hear of the version", async || {
        berth.metric("berth_plugins_outdated", &[]).await == 1.0
    })
    .await;
}

async fn the_old_version_serves_until_the_new_one_is_ready(setup: Setup) {
    let pair = Pair::on(setup);
    let one = pair.first.start().await;
    let client = one.host(&[]).await;
    let old = one.upload("p", tiny_component("old", 1)).await.ok();
    let two = pair.second.start().await;
    let client = client.at(&two);
    let mut events = client.listen(json!({"toolsListChanged": true})).await;

    pair.hold();
    one.upload("p", tiny_component("new", 2)).await.ok();
    events.expect("notifications/tools/list_changed").await;
    until_outdated(&two).await;
    assert_eq!(client.tools().await, ["old"]);
    assert_eq!(client.call("old", json!({})).await.text(), "1");
    assert_eq!(two.get(&format!("{SERVER}/plugins/p")).await["version"], 2);
    let old_calls = two.metric("berth_plugin_calls_total", &[r#"version="1""#]);
    assert_eq!(old_calls.await, 1.0);

    // Settings, blocks and revocations do not wait.
    one.configure("p", json!({"prefix": "my_"})).await;
    events.expect("notifications/tools/list_changed").await;
    assert_eq!(client.call("my_old", json!({})).await.text(), "1");
    let block = format!("/v1/blocked-digests/{}", old["digest"].as_str().unwrap());
    two.put(&block, json!({"reason": "unsafe"})).await;
    assert_has(&client.call("my_old", json!({})).await.raw, "unsafe");
    two.delete(&block).await;
    let (revoked, key) = two.new_key(json!({})).await;
    two.delete(&key).await;
    revoked.call("my_old", json!({})).await.refused(401);

    pair.release();
    events.expect("notifications/tools/list_changed").await;
    assert_eq!(client.call("my_new", json!({})).await.text(), "2");
    assert_eq!(two.metric("berth_plugins_outdated", &[]).await, 0.0);
}

#[tokio::test]
async fn a_change_through_an_outdated_node_builds_on_the_new_version() {
    let pair = Pair::on(Setup::sqlite());
    let one = pair.first.start().await;
    let client = one.host(&[]).await;
    one.upload("p", tiny_component("version", 1)).await.ok();
    one.upload("other", tiny_component("other", 1)).await.ok();
    let two = pair.second.start().await;
    let client = client.at(&two);
    let version = async || client.call("version", json!({})).await.text();

    pair.hold();
    let plugin = format!("{SERVER}/plugins/p");
    one.upload_to(&format!("{plugin}?stage=100"), tiny_component("version", 2))
        .await
        .ok();
    until_outdated(&two).await;
    assert_eq!(version().await, "1");
    // Version 1 is both active and the stand-in, and has one series.
    let calls = two.metric("berth_plugin_calls_total", &[r#"plugin="p""#]);
    assert_eq!(calls.await, 1.0);
    assert_eq!(
        two.post(&format!("{plugin}/promote"), json!({})).await["version"],
        2
    );
    assert_eq!(version().await, "1");

    // The first must run the new version, and so waits for it. The second does not wait with it.
    let (changed, ()) = tokio::join!(two.configure("p", json!({"config": {"a": "b"}})), async {
        for _ in 0..5 {
            two.configure("other", json!({"prefix": "my_"})).await;
        }
        pair.release();
    });
    assert_eq!(changed["version"], 2);
    assert_eq!(version().await, "2");
}

async fn a_new_node_is_ready_once_it_can_serve(setup: Setup) {
    let pair = Pair::on(setup);
    let one = pair.first.start().await;
    let client = one.host(&[]).await;
    one.upload("p", tiny_component("one", 1)).await.ok();

    pair.hold();
    let two = pair.second.start_listening().await;
    let warming = two.probe("/readyz").await;
    assert_eq!(
        (warming.status, warming.raw.as_str()),
        (503, "warming up\n")
    );
    assert_eq!(two.probe("/healthz").await.status, 200);
    assert_eq!(two.metric("berth_components_preparing", &[]).await, 1.0);
    pair.release();
    until("readiness", async || {
        two.probe("/readyz").await.status == 200
    })
    .await;
    assert_eq!(
        two.metric("berth_compilations_total", &["compiled"]).await,
        1.0
    );
    assert!(two.metric("berth_warmup_seconds", &[]).await > 0.0);
    assert_eq!(client.at(&two).call("one", json!({})).await.text(), "1");
}

#[tokio::test]
async fn the_warm_up_is_bounded_and_a_call_that_must_wait_keeps_its_deadline() {
    let pair = Pair::on(Setup::sqlite());
    let one = pair.first.start().await;
    let client = one.host(&[]).await;
    one.upload("p", tiny_component("one", 1)).await.ok();
    one.limit(json!({"call_timeout_ms": 300})).await;

    pair.hold();
    let two = pair
        .second
        .clone()
        .with("warmup_timeout", "100ms")
        .start()
        .await;
    assert_eq!(two.probe("/readyz").await.status, 200);
    let client = client.at(&two);
    assert_has(
        &client.call("one", json!({})).await.refused(503),
        "still preparing",
    );
    pair.release();
    until("the code", async || {
        client.call("one", json!({})).await.status == 200
    })
    .await;
}

#[tokio::test]
async fn a_version_that_a_node_cannot_compile_is_tried_once_and_holds_up_no_start() {
    let pair = Pair::on(Setup::sqlite());
    let one = pair.first.start().await;
    let client = one.host(&[]).await;
    one.upload("p", tiny_component("one", 1)).await.ok();
    let two = pair.second.with("compile_memory", "1KiB");
    let two = two.before_compiling("sleep 1").start().await;
    for _ in 0..20 {
        let refusal = client.at(&two).call("one", json!({})).await.tool_error();
        assert_has(&refusal, "--compile-memory");
    }
    assert_eq!(
        two.metric("berth_compilations_total", &["failed"]).await,
        1.0
    );
}

#[tokio::test]
async fn the_compiler_of_a_version_that_is_gone_is_stopped() {
    let pair = Pair::on(Setup::sqlite());
    let one = pair.first.start().await;
    one.host(&[]).await;
    let two = pair.second.start().await;
    pair.hold();
    one.upload("p", tiny_component("one", 1)).await.ok();
    until("its start", async || two.compilers().len() == 1).await;
    one.delete(TENANT).await;
    until("its end", async || {
        two.compilers().is_empty() && two.metric("berth_components_preparing", &[]).await == 0.0
    })
    .await;
}

#[tokio::test]
async fn a_stand_in_that_no_longer_fits_its_server_is_not_served() {
    let pair = Pair::on(Setup::sqlite());
    let one = pair.first.start().await;
    let client = one.host(&[]).await;
    one.upload("p", tiny_component("moved", 1)).await.ok();
    let two = pair.second.start().await;
    pair.hold();
    one.upload("p", tiny_component("new", 2)).await.ok();
    one.upload("q", tiny_component("moved", 3)).await.ok();
    let client = client.at(&two);
    until("the list without a clash", async || {
        client.tools().await.len() == 2
    })
    .await;
    pair.release();
    assert_eq!(client.call("moved", json!({})).await.text(), "3");
}
