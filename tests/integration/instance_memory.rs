//! What an instance with a large snapshot costs its tenant, and when it is reused.

use crate::support::*;

const MIB: u64 = 1 << 20;
const PAGES_PER_MIB: u64 = 16;

async fn charged_mib(berth: &Berth) -> u64 {
    berth.metric("berth_tenant_memory_bytes", &["acme"]).await as u64 / MIB
}

#[tokio::test]
async fn a_snapshot_is_charged_as_it_is_written() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    // Less than one of the 32 MiB snapshots.
    berth.limit(json!({"memory_bytes": 24 * MIB})).await;
    for tool in ["a", "b", "c"] {
        berth.upload(tool, interpreted(tool, 1)).await.ok();
        assert_eq!(client.call(tool, json!({})).await.text(), "1");
    }
    assert_eq!(berth.metric("berth_instances", &["idle"]).await, 3.0);
    assert!(charged_mib(&berth).await < 4);

    // A slot that the pool reuses has up to 2 MiB resident already.
    let write = async |mib| {
        client
            .call("a-write", json!({"pages": mib * PAGES_PER_MIB}))
            .await
    };
    write(12).await.text();
    assert!((10..16).contains(&charged_mib(&berth).await));
    assert_has(
        &write(31).await.tool_error(),
        "together exceeded its memory limit of 24.0 MiB",
    );
    assert_eq!(charged_mib(&berth).await, 0);
}

#[tokio::test]
async fn reuse_goes_by_growth_beyond_the_snapshot() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    // The snapshot alone is over half of this, and leaves 16 MiB to grow in.
    berth
        .limit(json!({"instance_memory_bytes": 48 * MIB}))
        .await;
    berth.upload("a", interpreted("a", 1)).await.ok();
    let mut calls_of_the_instance = Vec::new();
    for mib in [0, 8, 1, 0] {
        let grown = client
            .call("a-grow", json!({"pages": mib * PAGES_PER_MIB}))
            .await;
        calls_of_the_instance.push(grown.text());
    }
    assert_eq!(calls_of_the_instance, ["1", "2", "3", "1"]);
    let too_far = client
        .call("a-grow", json!({"pages": 17 * PAGES_PER_MIB}))
        .await;
    assert_has(&too_far.tool_error(), "its memory limit of 48.0 MiB");
}

#[tokio::test]
async fn with_more_programs_in_use_than_the_pool_holds_some_stay_warm() {
    let berth = Setup::sqlite().with("max_instances", 4).start().await;
    let mut clients = Vec::new();
    for number in 0..8 {
        clients.push(berth.host_for(&format!("t{number}"), &["hostile"]).await);
    }
    // `counter` gives the number of calls that its instance has had.
    let mut reused = 0;
    for client in clients.iter().cycle().take(20 * clients.len()) {
        let calls = client.call("counter", json!({})).await.text();
        reused += usize::from(calls != "1");
    }
    // If each new instance took the oldest one's place, none would last until its next call.
    assert!(reused >= 20, "{reused} calls found an instance");
}
