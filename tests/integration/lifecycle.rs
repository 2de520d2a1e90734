//! Drain and hot restart.

use std::cell::Cell;

use rustix::process::Signal;

use crate::support::*;

#[tokio::test]
async fn sigterm_closes_streams_properly_and_lets_calls_finish() {
    let mut berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let mut events = client.listen(json!({"toolsListChanged": true})).await;
    let call = tokio::spawn(Answer::of(client.calling("sleep", json!({"ms": 3000}))));
    until("the call to run", async || {
        berth.metric("berth_instances", &["running"]).await == 1.0
    })
    .await;
    assert_eq!(berth.probe("/readyz").await.status, 200);
    berth.signal(Signal::TERM);
    assert_eq!(events.next().await["result"]["resultType"], "complete");
    let fresh = http_client().build().unwrap();
    assert_eq!(
        Answer::of(fresh.get(format!("{}/readyz", berth.metrics_url)))
            .await
            .status,
        503
    );
    assert_eq!(call.await.unwrap().text(), "slept");
    assert!(berth.exited().await && !berth.setup.file("berth.pid").exists());
    assert!(!berth.log().contains("deadline"));
}

#[tokio::test]
async fn the_drain_has_a_deadline() {
    let mut berth = Setup::sqlite().with("drain_timeout", "200ms").start().await;
    let client = berth.host(&["hostile"]).await;
    berth.limit(json!({"call_timeout_ms": 600_000})).await;
    let call = tokio::spawn(client.calling("spin", json!({})).send());
    until("the call to run", async || {
        berth.metric("berth_instances", &["running"]).await == 1.0
    })
    .await;
    berth.signal(Signal::TERM);
    assert!(berth.exited().await && call.await.unwrap().is_err());
    assert_has(&berth.log(), "deadline has passed");
}

#[tokio::test]
async fn a_hot_restart_fails_no_call_and_keeps_streams_fed() {
    let mut berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    let mut multiplexed = client.clone();
    multiplexed.http = http_client().http2_prior_knowledge().build().unwrap();
    let filter = json!({"resourceSubscriptions": ["note://a"]});
    let mut streams = [
        client.listen(filter.clone()).await,
        multiplexed.listen(filter).await,
    ];
    let old = berth.pid;
    let calls_to_go = Cell::new(usize::MAX);
    let callers = [&client, &client, &multiplexed, &multiplexed].map(async |client| {
        while calls_to_go.replace(calls_to_go.get().saturating_sub(1)) > 0 {
            assert_eq!(client.echo().await.text(), "hi");
        }
    });
    tokio::join!(futures_util::future::join_all(callers), async {
        berth.hot_restart().await;
        calls_to_go.set(200);
    });
    assert_ne!(berth.pid, old);
    // New pools, so that no idle connection keeps the old process.
    berth.http = http_client().build().unwrap();
    drop((client, multiplexed));
    berth.notify("note://a").await;
    for events in &mut streams {
        assert_eq!(events.updated().await, "note://a");
    }
    drop(streams);
    assert!(
        berth.exited().await,
        "the old process leaves with its last stream"
    );
    assert!(
        berth.setup.file("berth.pid").exists()
            && berth.metric("berth_requests_total", &["echo"]).await > 0.0
    );
}

#[tokio::test]
async fn the_old_process_carries_on_if_the_new_one_fails_and_lingers_only_so_long() {
    let setup = Setup::sqlite().with("linger_timeout", "300ms");
    let file = setup.file("berth.toml");
    std::fs::write(&file, "").unwrap();
    let mut berth = setup.with("config", file.display()).start().await;
    let client = berth.host(&["demo"]).await;
    let mut events = client.listen(json!({})).await;
    std::fs::write(&file, "no_such_key = 1").unwrap();
    berth.signal(Signal::USR2);
    until("the failure", async || {
        berth.log().contains("hot restart failed")
    })
    .await;
    assert_eq!(client.echo().await.text(), "hi");
    std::fs::write(&file, "").unwrap();
    berth.hot_restart().await;
    assert_eq!(events.next().await["result"]["resultType"], "complete");
    assert!(berth.exited().await);
}
