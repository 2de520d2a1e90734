//! The requests that a relay only passes on.

use std::{cell::Cell, sync::Arc};

use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use super::{note, relayed};
use crate::support::*;

fn client_of(relay: &Relay) -> Mcp {
    let http = http_client().build().unwrap();
    Mcp::new(http, format!("{}/mcp/acme/tools", relay.mcp_url))
}

/// An upstream that speaks only HTTP/1.1. It passes probes, sends each other request the next of
/// `responses`, and hangs up. Returns its URL and those requests.
async fn scripted(responses: Vec<String>) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::<Mutex<Vec<String>>>::default();
    let recorded = requests.clone();
    tokio::spawn(async move {
        let mut responses = responses.into_iter();
        while let Ok((mut socket, _)) = listener.accept().await {
            let mut request = vec![0; 8192];
            let length = socket.read(&mut request).await.unwrap_or(0);
            let request = String::from_utf8_lossy(&request[..length]).into_owned();
            let mut response = "HTTP/1.1 404 Not Found\r\n\r\n".to_owned();
            if request.starts_with("POST") {
                recorded.lock().push(request);
                response = responses.next().unwrap_or_default();
            }
            let _ = socket.write_all(response.as_bytes()).await;
        }
    });
    (url, requests)
}

#[tokio::test]
async fn calls_refusals_and_progress_pass_through() {
    let (node, relay, client) = relayed(&["--max-request-bytes=2MiB"]).await;
    let text = "x".repeat(1 << 20);
    assert_eq!(
        client.call("echo", json!({"text": text})).await.text(),
        text
    );
    let too_large = client.call("echo", json!({"text": text.repeat(3)})).await;
    assert_has(&too_large.refused(413), "2097152 bytes");

    let arguments = json!({"steps": 2, "interval_ms": 1});
    let call = json!({"name": "countdown", "arguments": arguments, "_meta": {"progressToken": 1}});
    let streamed = client.ask("tools/call", call).await;
    assert!(!streamed.earlier.is_empty());
    assert_eq!(streamed.text(), "counted down from 2");

    let stranger = client.token("wrong");
    let listen = json!({"notifications": note("a")});
    for refused in [
        stranger.echo().await,
        stranger.ask("subscriptions/listen", listen.clone()).await,
    ] {
        refused.refused(401);
        assert_has(refused.header("www-authenticate"), "invalid_token");
    }
    let rebound = client.header("host", "elsewhere.example");
    rebound.echo().await.refused(403);
    rebound
        .ask("subscriptions/listen", listen.clone())
        .await
        .refused(403);
    node.limit(json!({"streams": 0})).await;
    client
        .ask("subscriptions/listen", listen)
        .await
        .refused(429);
    assert_eq!(relay.metric("berth_relay_retries_total", &[]).await, 0.0);
}

#[tokio::test]
async fn only_a_trusted_proxy_names_the_client_and_hop_headers_stay_behind() {
    let node = Mock::saying("{}").await;
    for (flags, forwarded) in [
        (&[][..], vec!["127.0.0.1"]),
        (
            &["--trusted-proxy=127.0.0.0/8"],
            vec!["192.0.2.1", "127.0.0.1"],
        ),
    ] {
        let relay = Relay::before(&[&node.url], flags).await;
        let client = client_of(&relay)
            .header("x-forwarded-for", "192.0.2.1")
            .header("connection", "X-Local")
            .header("x-local", "1")
            .header("traceparent", "kept");
        client.echo().await.ok();
        let requests = node.requests.lock();
        let call = requests.iter().rfind(|request| request.method() == "POST");
        let headers = call.unwrap().headers();
        assert_eq!(
            Vec::from_iter(headers.get_all("x-forwarded-for")),
            forwarded
        );
        assert!(relay.mcp_url.ends_with(headers["host"].to_str().unwrap()));
        assert_eq!(headers["traceparent"], "kept");
        assert!(!headers.contains_key("x-local"));
    }
}

#[tokio::test]
async fn a_call_is_repeated_only_if_it_cannot_have_run() {
    let unavailable = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\n";
    for (response, status, attempts) in [
        (String::new(), 502, 1),
        (format!("{unavailable}\r\n"), 503, 1),
        (format!("{unavailable}berth-not-run: 1\r\n\r\n"), 503, 2),
    ] {
        let (first, at_first) = scripted(vec![response.clone()]).await;
        let (second, at_second) = scripted(vec![response]).await;
        let relay = Relay::before(&[&first, &second], &[]).await;
        assert_eq!(client_of(&relay).echo().await.status, status);
        assert_eq!(at_first.lock().len() + at_second.lock().len(), attempts);
    }
}

#[tokio::test]
async fn half_a_message_and_a_proxys_error_never_reach_the_client() {
    let acknowledged = json!({"method": "notifications/subscriptions/acknowledged"});
    let update =
        json!({"method": "notifications/resources/updated", "params": {"uri": "note://a"}});
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n";
    let (url, requests) = scripted(vec![
        format!("{head}data: {acknowledged}\n\ndata: {{\"method\": \"notif"),
        "HTTP/1.1 404 Not Found\r\n\r\n<h1>No route</h1>".into(),
        "HTTP/1.1 429 Too Many Requests\r\n\r\n".into(),
        format!("{head}data: {acknowledged}\r\n\r\n:\r\n\r\ndata: {update}\r\n\r\n"),
    ])
    .await;
    let relay = Relay::before(&[&url], &[]).await;
    let mut events = client_of(&relay).listen(note("a")).await;
    assert_eq!(events.next().await, update);
    let requests = requests.lock();
    assert!(requests[..4].iter().all(|request| *request == requests[0]));
}

#[tokio::test]
async fn a_call_waits_a_while_for_a_node() {
    let setup = Setup::sqlite().on_fixed_port();
    let mut node = setup.start().await;
    let patient = Relay::before(&[&node.mcp_url], &["--node-wait=60s"]).await;
    let hasty = Relay::before(&[&node.mcp_url], &["--node-wait=10ms"]).await;
    let client = node.host(&["demo"]).await;
    assert_eq!(hasty.probe("/readyz").await.status, 200);
    node.kill().await;
    assert_has(&client.through(&hasty).echo().await.refused(503), "no node");
    let probes = [hasty.probe("/readyz").await, hasty.probe("/healthz").await];
    assert_eq!(probes.map(|probe| probe.status), [503, 200]);
    let client = client.through(&patient);
    let (answer, _node) = tokio::join!(client.echo(), setup.start());
    assert_eq!(answer.text(), "hi");
}

#[tokio::test]
async fn a_rolling_update_fails_no_call() {
    let setup = Setup::sqlite();
    let mut nodes = [
        setup.clone().on_fixed_port().start().await,
        setup.on_fixed_port().start().await,
    ];
    let relay = Relay::before(&[&nodes[0].mcp_url, &nodes[1].mcp_url], &[]).await;
    let client = nodes[0].host(&["demo"]).await.through(&relay);
    let is_over = Cell::new(false);
    let calling = [(); 4].map(async |()| {
        while !is_over.get() {
            assert_eq!(client.echo().await.text(), "hi");
        }
    });
    let rolling = async {
        for node in &mut nodes {
            until("calls", async || {
                node.metric("berth_requests_total", &["echo"]).await > 20.0
            })
            .await;
            node.signal(Signal::TERM);
            assert!(node.exited().await);
            *node = node.setup.start().await;
            relay.until_nodes("ready", 2).await;
        }
        is_over.set(true);
    };
    tokio::join!(futures_util::future::join_all(calling), rolling);
}

#[tokio::test]
async fn a_first_call_may_outlast_a_strangers_time_and_an_idle_stranger_may_not() {
    let node = Setup::sqlite().start().await;
    let relay = Relay::before(&[&node.mcp_url], &["--request-timeout=1s"]).await;
    let client = node.host(&["hostile"]).await.through(&relay);
    assert_eq!(
        client.call("sleep", json!({"ms": 2500})).await.text(),
        "slept"
    );
    let held = async |holder| {
        relay
            .metric("berth_budget_held", &["\"connections\"", holder])
            .await
    };
    assert_eq!(held("acme").await, 1.0);

    let mut stranger = client.token("wrong");
    stranger.http = http_client().build().unwrap();
    stranger.echo().await.refused(401);
    assert_eq!(held("acme").await, 1.0);
    relay
        .until_metric("berth_budget_used", &["\"strangers\""], 0.0)
        .await;
}

#[tokio::test]
async fn a_tenant_that_fills_the_relay_gives_way_to_another() {
    let (node, relay, greedy) = relayed(&["--max-connections=16"]).await;
    let listen = || greedy.asking("subscriptions/listen", json!({"notifications": note("a")}));
    let mut streams = Vec::new();
    while let Some(events) = Events::try_open(listen()).await {
        streams.push(events);
        assert!(streams.len() <= 16);
    }
    let quiet = node.host_for("quiet", &[]).await.through(&relay);
    for _ in 0..4 {
        streams.push(quiet.listen(note("a")).await);
    }
    assert!(
        relay
            .metric("berth_budget_used", &["\"connections\""])
            .await
            <= 16.0
    );
}

#[tokio::test]
async fn many_first_calls_from_one_address_are_answered_or_refused_and_never_cut_off() {
    let node = Setup::sqlite().start().await;
    // It has room for 32 strangers, and for 8 of one address that are idle.
    let relay = Relay::before(&[&node.mcp_url], &["--max-memory=128MiB"]).await;
    let client = node.host(&["hostile"]).await.through(&relay);
    let calls = (0..28).map(|_| client.call("sleep", json!({"ms": 2000})));
    let answers = futures_util::future::join_all(calls).await;
    let count = |status| {
        answers
            .iter()
            .filter(|answer| answer.status == status)
            .count()
    };
    assert!(
        count(200) > 16 && count(200) + count(503) == 28,
        "{answers:?}"
    );
}

#[tokio::test]
async fn strangers_requests_leave_no_port_in_use() {
    let (node, _relay, client) = relayed(&[]).await;
    for _ in 0..50 {
        client.token("wrong").echo().await.refused(401);
    }
    let port = url::Url::parse(&node.mcp_url).unwrap().port().unwrap();
    let sockets = procfs::net::tcp().unwrap().into_iter();
    let waiting = sockets.filter(|socket| socket.state == procfs::net::TcpState::TimeWait);
    assert!(
        waiting
            .filter(|socket| socket.remote_address.port() == port)
            .count()
            < 10
    );
}
