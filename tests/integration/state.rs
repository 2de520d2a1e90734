//! Plugins' key-value state, and the catalog's own durability.

use crate::support::*;

on_both_stores!(
    values_swap_expire_and_keep_to_their_quota,
    a_killed_daemon_comes_back_whole_and_compiles_nothing
);

async fn values_swap_expire_and_keep_to_their_quota(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.host(&["hostile"]).await;
    let kv = async |arguments| client.call("kv", arguments).await.json();
    let first =
        kv(json!({"op": "cas", "key": "k", "value": "'; DROP TABLE kv; --"})).await["version"]
            .clone();
    assert_eq!(
        kv(json!({"op": "get", "key": "k"})).await,
        json!({"value": "'; DROP TABLE kv; --", "version": first})
    );
    assert_eq!(
        kv(json!({"op": "cas", "key": "k"})).await["error"],
        "conflict"
    );
    let racers = futures_util::future::join_all(
        (0..8).map(|_| kv(json!({"op": "cas", "key": "k", "expected": first}))),
    )
    .await;
    assert_eq!(
        racers
            .iter()
            .filter(|outcome| outcome["version"].is_u64())
            .count(),
        1
    );

    for key in ["p/b", "p/B", "p/é", "q"] {
        kv(json!({"op": "set", "key": key})).await;
    }
    kv(json!({"op": "set", "key": "p/brief", "ttl_ms": 200})).await;
    until("the value to expire", async || {
        kv(json!({"op": "get", "key": "p/brief"})).await.is_null()
    })
    .await;
    assert_eq!(
        kv(json!({"op": "list", "key": "p/"})).await,
        json!(["p/B", "p/b", "p/é"])
    );

    berth.limit(json!({"kv_bytes": 10_000})).await;
    assert!(kv(json!({"op": "set", "key": "big", "bytes": 6000})).await["version"].is_u64());
    assert_has(
        kv(json!({"op": "set", "key": "more", "bytes": 6000})).await["error"]
            .as_str()
            .unwrap(),
        "quota is 10000",
    );
    kv(json!({"op": "delete", "key": "big"})).await;
    assert!(kv(json!({"op": "set", "key": "more", "bytes": 6000})).await["version"].is_u64());

    berth.upload("hostile", bundled("hostile")).await.ok();
    assert!(
        kv(json!({"op": "get", "key": "q"})).await.is_object(),
        "versions share their state"
    );
    berth.delete(&format!("{SERVER}/plugins/hostile")).await;
    berth.upload("hostile", bundled("hostile")).await.ok();
    assert!(
        kv(json!({"op": "get", "key": "q"})).await.is_null(),
        "a new plugin of the same name starts empty"
    );
}

async fn a_killed_daemon_comes_back_whole_and_compiles_nothing(setup: Setup) {
    std::fs::remove_file(setup.file("code")).unwrap();
    let berth = setup.start().await;
    let client = berth.host(&["demo"]).await;
    client
        .call("note_set", json!({"name": "a", "text": "kept"}))
        .await
        .text();
    assert_eq!(
        berth
            .metric("berth_compilations_total", &["compiled"])
            .await,
        1.0
    );
    let berth = berth.restart().await;
    assert_eq!(
        client
            .at(&berth)
            .ask("resources/read", json!({"uri": "note://a"}))
            .await
            .result()["contents"][0]["text"],
        "kept"
    );
    assert_eq!(
        (
            berth
                .metric("berth_compilations_total", &["compiled"])
                .await,
            berth.metric("berth_compilations_total", &["cached"]).await
        ),
        (0.0, 1.0)
    );
}

#[tokio::test]
async fn a_backup_of_a_live_store_opens_elsewhere() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    let restored = Setup::with_empty_cache();
    client
        .call("note_set", json!({"name": "a", "text": "kept"}))
        .await
        .text();
    let copy = restored.file("berth.db");
    berth.cli(&["backup", copy.to_str().unwrap()]).await.ok();
    assert_has(
        &berth
            .cli(&["backup", copy.to_str().unwrap()])
            .await
            .failed(),
        "exists already",
    );
    assert_has(&restored.refusal(&[]).await, "wrong master key");
    std::fs::copy(berth.setup.file("master.key"), restored.file("master.key")).unwrap();
    let restored = restored.start().await;
    assert_eq!(
        client
            .at(&restored)
            .ask("resources/read", json!({"uri": "note://a"}))
            .await
            .result()["contents"][0]["text"],
        "kept"
    );
}
