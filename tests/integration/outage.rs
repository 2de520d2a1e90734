//! A store that is down or full.

use rustix::process::{Resource, Rlimit, prlimit};

use crate::{support::*, tasks::text_of};

#[tokio::test]
async fn plain_calls_outlast_postgres_and_the_rest_recovers_alone() {
    let Some(mut postgres) = Postgres::own().await else {
        return;
    };
    let setup = Setup::postgres(&postgres.url).with("task_lease", "1s");
    let berth = setup.start().await;
    let impatient = setup.clone().with("max_snapshot_age", "1s").start().await;
    let client = berth.host(&["demo"]).await.capable();
    assert_eq!(client.at(&impatient).echo().await.text(), "hi");
    let mut events = client
        .listen(json!({"resourceSubscriptions": ["note://a"]}))
        .await;
    let id = client
        .start_task("countdown", json!({"steps": 5, "interval_ms": 300}))
        .await;
    postgres.stop();

    until("the outage to show", async || {
        berth.metric("berth_store_up", &[]).await == 0.0
    })
    .await;
    assert_eq!(
        (
            client.echo().await.text(),
            client.tools().await.len(),
            berth.probe("/readyz").await.status
        ),
        ("hi".into(), 6, 200)
    );
    client
        .call("note_set", json!({"name": "a", "text": ""}))
        .await
        .refused(503);
    client
        .call("countdown", json!({"steps": 1, "interval_ms": 1}))
        .await
        .refused(503);
    client.task("tasks/get", &id).await.refused(503);
    client
        .ask("subscriptions/listen", json!({"notifications": {}}))
        .await
        .refused(503);
    berth
        .admin(Method::PUT, "/v1/tenants/new", json!({}))
        .await
        .problem(503);
    until("the snapshot to be too old", async || {
        impatient.probe("/readyz").await.status == 503
    })
    .await;
    client.at(&impatient).echo().await.refused(503);

    postgres.start(&[]).await;
    until("the other node to recover", async || {
        impatient.probe("/readyz").await.status == 200
    })
    .await;
    impatient.notify("note://a").await;
    assert_eq!(events.updated().await, "note://a");
    assert_eq!(text_of(&client.settled(&id).await), "counted down from 5");
}

/// A limit on the size of its files stands in for a full disk, which would take a mount.
#[tokio::test]
async fn a_full_disk_gives_a_clear_error_and_corrupts_nothing() {
    let berth = Setup::sqlite().after("trap '' XFSZ").start().await;
    let client = berth.host(&["hostile"]).await;
    let allow = |bytes| {
        prlimit(
            Some(berth.pid),
            Resource::Fsize,
            Rlimit {
                current: bytes,
                maximum: None,
            },
        )
        .unwrap()
    };
    let write = async |key: usize| {
        client
            .call(
                "kv",
                json!({"op": "set", "key": key.to_string(), "bytes": 200_000}),
            )
            .await
    };
    allow(Some(2 << 20));
    let mut written = 0;
    let refusal = loop {
        match write(written).await {
            answer if answer.status == 200 => {
                written += usize::from(answer.json()["version"].is_u64())
            }
            refusal => break refusal,
        }
    };
    assert_has(&refusal.refused(503), "disk is full");
    assert_has(
        &berth.upload("demo", bundled("demo")).await.problem(507),
        "disk is full",
    );
    client.call("counter", json!({})).await.text();
    allow(None);
    let log = berth.get(&format!("{SERVER}/plugins/hostile/logs")).await;
    let told = each(&log["items"], "message").pop().unwrap();
    assert!(
        told.ends_with("disk is full"),
        "the database's words: {told}"
    );
    assert!(write(written).await.json()["version"].is_u64());

    let berth = berth.restart().await;
    assert_eq!(
        client
            .at(&berth)
            .call("kv", json!({"op": "list", "key": ""}))
            .await
            .json()
            .as_array()
            .unwrap()
            .len(),
        written + 1
    );
    assert_eq!(berth.get(SERVER).await["plugins"], json!(["hostile"]));
    let verdict: String = sqlx::query_scalar("PRAGMA integrity_check")
        .fetch_one(&mut berth.setup.open_sqlite().await)
        .await
        .unwrap();
    assert_eq!(verdict, "ok");
}
