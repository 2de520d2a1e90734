//! Clients that do not read their answers.

use super::{
    wire::{Begun, LOCAL, Unread, is_reset, read_until_closed},
    *,
};

const LARGE: usize = 8 << 20;

#[tokio::test]
async fn one_principals_unread_answers_lock_out_no_other() {
    let berth = Setup::sqlite().with("send_timeout", "1h").start().await;
    let careless = greedy(&berth, "acme", json!({"memory_bytes": 64 << 20})).await;
    let careful = berth.new_key(json!({})).await.0;
    let mut connection = Unread::open(LOCAL, &berth.mcp_url, 0).await;
    let mut unread = Vec::new();
    for _ in 0..3 {
        let response = connection
            .send(careless.calling("flood", json!({"bytes": LARGE})))
            .await;
        unread.push(response.await.unwrap());
    }
    assert_has(
        &careless.call("counter", json!({})).await.refused(429),
        "waiting to be read",
    );

    careful.call("counter", json!({})).await.text();
    assert_eq!(
        careful
            .call("flood", json!({"bytes": 100_000}))
            .await
            .text()
            .len(),
        100_000
    );
    // A large request needs room, which is taken from the other principal's answers.
    let write = json!({"op": "set", "key": "key", "value": "x".repeat(500_000)});
    assert_has(&careful.call("kv", write).await.text(), "version");
    assert!(budget(&berth, "revoked_total", "buffers").await > 0.0);
}

#[tokio::test]
async fn an_http2_stream_that_takes_nothing_is_reset_and_its_connection_goes_on() {
    let berth = Setup::sqlite().with("send_timeout", "300ms").start().await;
    let client = berth.host(&["hostile"]).await;
    // With a window of 1, hyper would hand over a whole answer and lose its hold on the stream.
    for (window, bytes) in [(0, 10), (1, 10), (1, LARGE), (100_000, 100_000)] {
        let mut connection = Unread::open(LOCAL, &berth.mcp_url, window).await;
        for _ in 0..2 {
            let response = connection
                .send(client.calling("flood", json!({"bytes": bytes})))
                .await;
            assert!(is_reset(response).await, "{window} {bytes}");
        }
    }
    let mut connection = Unread::open(LOCAL, &berth.mcp_url, 1000).await;
    let slow = connection
        .send(client.calling("sleep", json!({"ms": 900})))
        .await;
    assert!(
        !is_reset(slow).await,
        "the time is the plugin's, not the client's"
    );
}

#[tokio::test]
async fn an_http1_client_that_takes_nothing_is_cut_off() {
    let berth = Setup::sqlite().with("send_timeout", "500ms").start().await;
    let client = berth.host(&["hostile"]).await;
    let mut begun = Begun::new(client.calling("flood", json!({"bytes": 15 << 20}))).await;
    begun.send_all_but(0).await;
    until("the call to end", async || {
        berth.metric("berth_requests_total", &["flood"]).await == 1.0
    })
    .await;
    until("the connection to be cut", async || {
        berth.metric("berth_worker_connections", &[]).await == 0.0
    })
    .await;
    assert!(read_until_closed(&mut begun.socket).await.len() < 15 << 20);
}

#[tokio::test]
async fn frames_that_wait_for_a_listener_count_against_its_tenant() {
    let berth = Setup::sqlite().with("send_timeout", "1h").start().await;
    let quiet = Quiet::join(&berth).await;
    let client = greedy(&berth, "acme", json!({"memory_bytes": 32 << 20})).await;
    let schema = json!({"type": "object"});
    let tool =
        json!({"name": "repeat", "inputSchema": schema, "execution": {"taskSupport": "optional"}});
    let manifest = json!({"tools": [tool]}).to_string();
    berth
        .configure("hostile", json!({"config": {"manifest": manifest}}))
        .await;
    let session = client.session("2025-11-25").await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        let call =
            json!({"name": "repeat", "arguments": {"text": "x".repeat(1 << 20)}, "task": {}});
        let created = session.ask("tools/call", call).await.result();
        let id = created["task"]["taskId"].as_str().unwrap().to_owned();
        assert_eq!(client.settled(&id).await["status"], "completed");
        ids.push(id);
    }
    let before = resident_bytes(&berth);
    let mut connection = Unread::open(LOCAL, &berth.mcp_url, 0).await;
    let mut listens = Vec::new();
    let listen = json!({"notifications": {"taskIds": ids}});
    for _ in 0..80 {
        listens.push(
            connection
                .send(
                    client
                        .capable()
                        .asking("subscriptions/listen", listen.clone()),
                )
                .await,
        );
    }
    until_short_of(&berth, "buffers").await;
    quiet.is_served(&berth).await;
    until("the refused results to be freed", async || {
        let held = berth.metric("berth_budget_held", &["memory", "acme"]).await;
        held < f64::from(64 << 20) && resident_bytes(&berth) < before + (100 << 20)
    })
    .await;
}
