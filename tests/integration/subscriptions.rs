//! Listen streams, a session's stream, and catching up.

use crate::support::*;

on_both_stores!(
    a_listener_catches_up_on_what_it_missed,
    a_session_catches_up_too,
    the_cursor_moves_only_past_the_grace_period,
    listening_again_stores_no_more_rows
);

fn notes(names: &[&str]) -> Value {
    json!({"resourceSubscriptions": names.iter().map(|name| format!("note://{name}")).collect::<Vec<_>>()})
}

#[tokio::test]
async fn a_stream_is_acknowledged_and_hears_only_what_it_asked_for() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    let filter = json!({"toolsListChanged": true, "resourceSubscriptions": ["note://a"]});
    let mut message = client.message("subscriptions/listen", json!({"notifications": filter}));
    message["id"] = "mine".into();
    let mut events = Events::open(client.posting(&message)).await;
    let meta = json!({"io.modelcontextprotocol/subscriptionId": "mine"});
    assert_eq!(
        events
            .expect("notifications/subscriptions/acknowledged")
            .await,
        json!({"notifications": filter, "_meta": meta})
    );
    berth.notify("note://other").await;
    client
        .call("note_set", json!({"name": "a", "text": ""}))
        .await
        .text();
    assert_eq!(
        events.expect("notifications/resources/updated").await,
        json!({"uri": "note://a", "_meta": meta})
    );
    berth.upload("demo", tiny_component("new", 1)).await.ok();
    events.expect("notifications/tools/list_changed").await;
    assert_eq!(client.tools().await, ["new"]);
    berth
        .post(&format!("{SERVER}/plugins/demo/rollback"), json!({}))
        .await;
    events.expect("notifications/tools/list_changed").await;

    berth.put(SERVER, json!({"subscriptions": false})).await;
    assert_eq!(
        events.next().await["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
        "mine"
    );
    client.send(message).await.error(404, -32601);
    assert_eq!(
        client.ask("server/discover", json!({})).await.result()["capabilities"]["tools"]["listChanged"],
        false
    );
}

async fn a_listener_catches_up_on_what_it_missed(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.host(&[]).await;
    let filter = notes(&["before", "a", "b", "end"]);
    berth.notify("note://before").await;
    drop(client.listen(filter.clone()).await);
    for name in ["a", "b", "a", "unwanted"] {
        berth.notify(&format!("note://{name}")).await;
    }
    let berth = berth.restart().await;
    let mut again = client.at(&berth).listen(filter.clone()).await;
    let mut newcomer = berth.new_key(json!({})).await.0.listen(filter).await;
    berth.notify("note://end").await;
    assert_eq!(
        [
            again.updated().await,
            again.updated().await,
            again.updated().await
        ],
        ["note://b", "note://a", "note://end"]
    );
    assert_eq!(newcomer.updated().await, "note://end");
}

async fn a_session_catches_up_too(setup: Setup) {
    let berth = setup.start().await;
    let session = berth.host(&[]).await.session("2025-06-18").await;
    let mut events = Events::open(session.bare(Method::GET)).await;
    berth.notify("note://b").await;
    for uri in ["note://a", "note://b", "note://c"] {
        session
            .ask("resources/subscribe", json!({"uri": uri}))
            .await
            .result();
    }
    session
        .ask("resources/unsubscribe", json!({"uri": "note://a"}))
        .await
        .result();
    berth.notify("note://a").await;
    berth.notify("note://c").await;
    assert_eq!(
        events.expect("notifications/resources/updated").await,
        json!({"uri": "note://c"})
    );
    let berth = berth.restart().await;
    berth.notify("note://b").await;
    let mut events = Events::open(session.at(&berth).bare(Method::GET)).await;
    assert_eq!(
        [events.updated().await, events.updated().await],
        ["note://c", "note://b"],
        "c is within the grace period"
    );
}

async fn only_one_of_a_sessions_streams_is_notified(setup: Setup) {
    let mut nodes = [setup.start().await, setup.start().await];
    let session = nodes[0].host(&[]).await.session("2025-11-25").await;
    for uri in ["note://a", "note://b"] {
        session
            .ask("resources/subscribe", json!({"uri": uri}))
            .await
            .result();
    }
    let open = || Events::open(session.bare(Method::GET));
    let mut older = futures_util::future::join_all([open(), open()]).await;
    let mut newer = Events::open(session.at(&nodes[1]).bare(Method::GET)).await;
    nodes[0].notify("note://a").await;
    assert_eq!(newer.updated().await, "note://a");
    let mut next_of_older = async || {
        let updates = older.iter_mut().map(|events| Box::pin(events.updated()));
        futures_util::future::select_all(updates).await.0
    };
    // Long enough for the older streams to ask twice whether the newer is still there.
    let heard = tokio::time::timeout(Duration::from_secs(7), next_of_older()).await;
    assert!(heard.is_err(), "{heard:?}");

    nodes[1].kill().await;
    nodes[0].notify("note://b").await;
    while next_of_older().await != "note://b" {}
}

on_both_stores!(only_one_of_a_sessions_streams_is_notified);

async fn the_cursor_moves_only_past_the_grace_period(setup: Setup) {
    let berth = setup.with("subscription_grace", "200ms").start().await;
    let client = berth.host(&[]).await;
    let cursor = async || {
        berth.get(&format!("{SERVER}/subscriptions")).await["items"][0]["caught_up_to"]
            .as_i64()
            .unwrap()
    };
    let mut events = client.listen(notes(&["a", "b"])).await;
    let start = cursor().await;
    berth.notify("note://a").await;
    events.updated().await;
    until("the cursor to move", async || cursor().await > start).await;
    drop(events);
    until("the stream to close", async || {
        berth.metric("berth_streams", &[]).await == 0.0
    })
    .await;
    berth.notify("note://b").await;
    assert_eq!(
        client.listen(notes(&["a", "b"])).await.updated().await,
        "note://b"
    );
}

async fn listening_again_stores_no_more_rows(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.host(&[]).await;
    let rows = async || {
        berth.get(&format!("{SERVER}/subscriptions")).await["items"]
            .as_array()
            .unwrap()
            .len()
    };
    for _ in 0..30 {
        client.listen(notes(&["a"])).await;
    }
    assert_eq!(rows().await, 1);
    berth
        .limit(json!({"streams": 3, "streams_per_principal": 3}))
        .await;
    for index in 0..20 {
        until("the last stream to close", async || {
            berth.metric("berth_streams", &[]).await == 0.0
        })
        .await;
        client.listen(notes(&[&index.to_string()])).await;
    }
    assert_eq!(rows().await, 6);
    assert_has(
        &berth.cli(&["subscriptions", "acme/tools"]).await.ok(),
        "note://19",
    );
}

#[tokio::test]
async fn a_listener_that_never_reads_is_coalesced_and_delays_nobody() {
    let berth = Setup::sqlite().start().await;
    let mut client = berth.host(&[]).await;
    let long = format!("note://{}", "x".repeat(2000));
    let mut reader = client.listen(notes(&["end"])).await;
    let filter = json!({"resourceSubscriptions": [long, "note://end"]});
    // HTTP/2's window stands in for the socket's buffers, which would take megabytes to fill.
    client.http = http_client()
        .http2_prior_knowledge()
        .http2_initial_stream_window_size(4096)
        .build()
        .unwrap();
    let mut stalled = client.listen(filter).await;
    for _ in 0..600 {
        berth.notify(&long).await;
    }
    berth.notify("note://end").await;
    assert_eq!(reader.updated().await, "note://end");
    let mut held = 0;
    while stalled.updated().await != "note://end" {
        held += 1;
    }
    assert!((1..50).contains(&held), "{held} notifications were held");
}
