//! The streams that a relay carries.

use futures_util::future::join_all;
use rustix::process::Signal;

use super::{hear, note, relayed};
use crate::{input::confirmed, support::*, tasks::text_of};

async fn stop(node: &mut Berth, signal: Signal) {
    node.signal(signal);
    node.exited().await;
}

#[tokio::test]
async fn streams_of_both_eras_outlive_kills_and_stops() {
    let (mut node, relay, client) = relayed(&[]).await;
    let uris: Vec<_> = (0..4).map(|round| format!("note://{round}")).collect();
    let session = client.session("2025-11-25").await;
    for uri in &uris {
        session
            .ask("resources/subscribe", json!({"uri": uri}))
            .await
            .result();
    }
    let mut multiplexed = client.clone();
    multiplexed.http = http_client().http2_prior_knowledge().build().unwrap();
    let filter = json!({"resourceSubscriptions": uris});
    let mut streams = [
        client.listen(filter.clone()).await,
        multiplexed.listen(filter).await,
        Events::open(session.bare(Method::GET)).await,
    ];
    for (uri, signal) in uris
        .iter()
        .zip([Signal::KILL, Signal::TERM].into_iter().cycle())
    {
        stop(&mut node, signal).await;
        relay
            .until_metric("berth_relay_streams_waiting", &[], 3.0)
            .await;
        // The relay does not know this node, so the change is made while the streams have none.
        node.setup
            .clone()
            .on_fixed_port()
            .start()
            .await
            .notify(uri)
            .await;
        node = node.setup.start().await;
        for events in &mut streams {
            hear(events, uri).await;
        }
    }
    assert_eq!(
        relay.metric("berth_relay_reconnects_total", &[]).await,
        12.0
    );
    drop(streams);
    until("the node's streams to close", async || {
        node.metric("berth_streams", &[]).await == 0.0
    })
    .await;
    relay.until_metric("berth_relay_streams", &[], 0.0).await;
}

async fn hundreds_of_streams_move_to_the_other_node(setup: Setup) {
    const STREAMS: usize = 300;
    let mut nodes = [setup.start().await, setup.start().await];
    let relay = Relay::before(&[&nodes[0].mcp_url, &nodes[1].mcp_url], &[]).await;
    let client = nodes[0].host(&[]).await.through(&relay);
    nodes[0]
        .limit(json!({"streams_per_principal": STREAMS}))
        .await;
    nodes[1].get(TENANT).await;
    let filter = |own| json!({"resourceSubscriptions": ["note://all", format!("note://{own}")]});
    let mut streams = Vec::new();
    for own in 0..STREAMS {
        streams.push(client.listen(filter(own)).await);
    }
    assert!(nodes[0].metric("berth_streams", &[]).await > 0.0);
    assert!(nodes[1].metric("berth_worker_connections", &[]).await < 10.0);

    nodes[0].kill().await;
    nodes[1].notify("note://7").await;
    nodes[1].notify("note://all").await;
    assert_eq!(streams[7].updated().await, "note://7");
    for uri in join_all(streams.iter_mut().map(Events::updated)).await {
        assert_eq!(uri, "note://all");
    }
}

on_both_stores!(hundreds_of_streams_move_to_the_other_node);

#[tokio::test]
async fn a_tasks_result_and_its_question_are_carried() {
    let (mut node, relay, client) = relayed(&[]).await;
    let session = client.capable().session("2025-11-25").await;
    let call = json!({"name": "note_delete", "arguments": {"name": "a"}, "task": {}});
    let id = session.ask("tools/call", call).await.result()["task"]["taskId"].clone();
    let result = || session.asking("tasks/result", json!({"taskId": id}));
    let mut waiting = Events::open(result()).await;
    let question = waiting.next().await;
    for (reconnects, signal) in [(1.0, Signal::KILL), (2.0, Signal::TERM)] {
        stop(&mut node, signal).await;
        node = node.setup.start().await;
        relay
            .until_metric("berth_relay_reconnects_total", &[], reconnects)
            .await;
    }
    let answer = json!({"jsonrpc": "2.0", "id": question["id"], "result": confirmed()});
    session.send(answer).await.ok();
    assert_eq!(
        text_of(&waiting.next().await),
        "deleted a",
        "it is not asked again"
    );
    assert_eq!(Answer::of(result()).await.text(), "deleted a");
}

#[tokio::test]
async fn a_tasks_result_is_carried_before_its_head_has_come() {
    let (mut node, relay, client) = relayed(&["--node-wait=200ms"]).await;
    let session = client.session("2025-11-25").await;
    let arguments = json!({"steps": 2, "interval_ms": 1000});
    let call = json!({"name": "countdown", "arguments": arguments, "task": {}});
    let id = session.ask("tools/call", call).await.result()["task"]["taskId"].clone();
    let waiting = tokio::spawn(Answer::of(
        session.asking("tasks/result", json!({"taskId": id})),
    ));
    until("the request to arrive", async || {
        node.metric("berth_streams", &[]).await == 1.0 || waiting.is_finished()
    })
    .await;
    stop(&mut node, Signal::KILL).await;
    relay.until_nodes("down", 1).await;
    session.echo().await.refused(503);
    let _node = node.setup.start().await;
    assert_eq!(waiting.await.unwrap().text(), "counted down from 2");
}

#[tokio::test]
async fn a_revoked_key_ends_its_streams_also_between_nodes_and_is_not_logged() {
    let (mut node, relay, _) = relayed(&["--log-level=trace"]).await;
    let mut holders = Vec::new();
    for _ in 0..2 {
        let (client, key) = node.new_key(json!({})).await;
        let client = client.through(&relay);
        let session = client.session("2025-11-25").await;
        let streams = [
            client.listen(note("a")).await,
            Events::open(session.bare(Method::GET)).await,
        ];
        holders.push((session, key, streams));
    }
    for (index, (session, key, [listen, get])) in holders.iter_mut().enumerate() {
        if index == 0 {
            node.delete(key).await;
        } else {
            stop(&mut node, Signal::KILL).await;
            node.setup
                .clone()
                .on_fixed_port()
                .start()
                .await
                .delete(key)
                .await;
            node = node.setup.start().await;
        }
        let last = listen.next().await;
        assert_eq!(
            (&last["id"], &last["error"]["code"]),
            (&json!(1), &json!(-31401))
        );
        assert_eq!(
            (listen.try_next().await, get.try_next().await),
            (None, None)
        );
        for header in ["authorization", "mcp-session-id"] {
            let secret = session.headers[header].to_str().unwrap();
            assert!(!relay.log().contains(secret.trim_start_matches("Bearer ")));
        }
    }
    assert_eq!(
        relay
            .metric("berth_relay_streams_ended_total", &["refused"])
            .await,
        4.0
    );
}

#[tokio::test]
async fn a_stream_ends_properly_when_no_node_comes_or_its_server_offers_none() {
    let (mut node, relay, client) = relayed(&["--reconnect-timeout=500ms"]).await;
    let is_closing = |message: Value| {
        assert_eq!(
            (&message["id"], &message["result"]["resultType"]),
            (&json!(1), &json!("complete"))
        );
        assert_eq!(
            message["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
            1
        );
    };
    let mut events = client.listen(note("a")).await;
    node.put(SERVER, json!({"subscriptions": false})).await;
    is_closing(events.next().await);
    node.put(SERVER, json!({})).await;

    let timeouts = async || {
        relay
            .metric("berth_relay_streams_ended_total", &["timeout"])
            .await
    };
    let before = timeouts().await;
    let mut events = client.listen(note("a")).await;
    node.kill().await;
    is_closing(events.next().await);
    assert_eq!(events.try_next().await, None);
    assert_eq!(timeouts().await, before + 1.0);
}

#[tokio::test]
async fn a_stream_leaves_a_frozen_node_and_one_without_its_store() {
    let Some(postgres) = Postgres::own().await else {
        return;
    };
    let link = Link::to(postgres.port()).await;
    let direct = Setup::postgres(&postgres.url).on_fixed_port();
    let mut first = direct.start().await;
    let second = Setup::postgres(&url_of_hosts(&[link.port])).start().await;
    let relay = Relay::before(&[&first.mcp_url, &second.mcp_url], &[]).await;
    let client = first.host(&[]).await.through(&relay);
    let filter = json!({"resourceSubscriptions": ["note://a", "note://b"]});
    let mut streams = [
        client.listen(filter.clone()).await,
        client.listen(filter).await,
    ];
    assert_eq!(first.metric("berth_streams", &[]).await, 1.0);

    first.signal(Signal::STOP);
    second.notify("note://a").await;
    for events in &mut streams {
        hear(events, "note://a").await;
    }
    first = first.restart().await;
    link.point_at(0);
    link.cut();
    first.notify("note://b").await;
    for events in &mut streams {
        hear(events, "note://b").await;
    }
    assert_eq!(relay.metric("berth_relay_nodes", &["no_store"]).await, 1.0);
}

#[tokio::test]
async fn a_stream_leaves_a_connection_that_has_gone_dead() {
    let node = Setup::sqlite().start().await;
    let link = Link::to_url(&node.mcp_url).await;
    let relay = Relay::before(&[&link.http_url()], &[]).await;
    let mut events = node.host(&[]).await.through(&relay).listen(note("a")).await;
    link.drop_packets();
    node.notify("note://a").await;
    assert_eq!(events.updated().await, "note://a");
}
