//! HTTP as real clients, proxies and browsers send it.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::*;

#[tokio::test]
async fn media_types_are_read_by_their_grammar() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    for (accept, format) in [
        ("application/json", "application/json"),
        ("text/event-stream", "text/event-stream"),
        ("*/*", "application/json"),
        (
            "Text/Event-Stream ; q=0.5, application/json;q=0",
            "text/event-stream",
        ),
        ("application/*", "application/json"),
    ] {
        let answer = client.header("accept", accept).echo().await;
        assert_eq!(
            (answer.text().as_str(), answer.header("content-type")),
            ("hi", format),
            "{accept}"
        );
    }
    client
        .header("accept", "text/html")
        .echo()
        .await
        .refused(406);
    client
        .header("accept", "application/json")
        .ask("subscriptions/listen", json!({"notifications": {}}))
        .await
        .refused(406);
    assert_eq!(
        client
            .header("content-type", "Application/JSON; charset=utf-8")
            .echo()
            .await
            .text(),
        "hi"
    );
    client
        .header("content-type", "text/plain")
        .echo()
        .await
        .refused(415);
}

#[tokio::test]
async fn paths_methods_ids_and_notifications() {
    let berth = Setup::sqlite().start().await;
    let mut client = berth.host(&["demo"]).await;
    client.url.push('/');
    for id in [json!("7"), json!(7), json!(-9_007_199_254_740_993_i64)] {
        let mut message = client.message("tools/list", json!({}));
        message["id"] = id.clone();
        assert_eq!(client.send(message).await.body["id"], id);
    }
    let handshake = client.without("mcp-protocol-version");
    for (sender, method) in [
        (&handshake, "initialized"),
        (&handshake, "cancelled"),
        (&client, "cancelled"),
    ] {
        let body = json!({"jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": {"requestId": 1}});
        let answer = Answer::of(sender.bare(Method::POST).body(body.to_string())).await;
        assert_eq!((answer.status, answer.raw.as_str()), (202, ""));
    }
    for method in [Method::GET, Method::DELETE, Method::PUT] {
        let answer = Answer::of(client.bare(method)).await;
        assert_eq!(
            (answer.status, answer.header("allow")),
            (405, "POST, OPTIONS")
        );
    }
    berth.client("acme/nothing").echo().await.refused(404);
    let with_bom = format!("\u{feff}{}", client.message("tools/list", json!({})));
    Answer::of(
        client
            .header("mcp-method", "tools/list")
            .bare(Method::POST)
            .body(with_bom),
    )
    .await
    .result();
}

#[tokio::test]
async fn http2_carries_calls_and_streams_and_spreads_them_over_the_workers() {
    let berth = Setup::sqlite().start().await;
    let mut client = berth.host(&["demo", "hostile"]).await;
    client.http = http_client().http2_prior_knowledge().build().unwrap();
    let mut events = client
        .listen(json!({"resourceSubscriptions": ["note://a"]}))
        .await;
    assert_eq!(events.response.version(), http::Version::HTTP_2);
    let answers =
        futures_util::future::join_all((0..40).map(|_| client.call("sleep", json!({"ms": 300}))))
            .await;
    assert!(answers.iter().all(|answer| answer.text() == "slept"));
    assert_eq!(berth.metric("berth_worker_connections", &[]).await, 1.0);
    assert!(berth.metric("berth_worker_spilled_total", &[]).await >= 1.0);
    berth.notify("note://a").await;
    assert_eq!(events.updated().await, "note://a");
}

#[tokio::test]
async fn hosts_and_origins_are_checked_and_preflights_need_no_credential() {
    let berth = Setup::sqlite()
        .with("public_url", "https://mcp.example.com")
        .with("allowed_origin", "https://app.example.com")
        .start()
        .await;
    let client = berth.host(&["demo"]).await;
    for allowed in [
        client.header("host", "mcp.example.com"),
        client.header("host", "localhost:1"),
        client.header("origin", "http://localhost:6274"),
    ] {
        assert_eq!(allowed.echo().await.text(), "hi");
    }
    for refused in [
        client.header("host", "evil.example.com"),
        client.header("origin", "https://evil.example.com"),
        client.header("origin", "null"),
    ] {
        refused.echo().await.refused(403);
    }
    let browser = client
        .without("authorization")
        .header("origin", "https://app.example.com");
    let preflight = Answer::of(
        browser
            .header(
                "access-control-request-headers",
                "mcp-name,mcp-param-region",
            )
            .bare(Method::OPTIONS),
    )
    .await;
    assert_eq!(
        (
            preflight.status,
            preflight.header("access-control-allow-origin")
        ),
        (204, "https://app.example.com")
    );
    assert_eq!(
        preflight.header("access-control-allow-headers"),
        "mcp-name,mcp-param-region"
    );
    let denied = browser.echo().await;
    denied.refused(401);
    assert_has(
        denied.header("access-control-expose-headers"),
        "WWW-Authenticate",
    );
    assert_eq!(
        berth.get(SERVER).await["url"],
        "https://mcp.example.com/mcp/acme/tools"
    );
}

#[tokio::test]
async fn an_idle_stream_starts_at_once_and_keeps_talking() {
    let berth = Setup::sqlite().with_movable_clock().start().await;
    let session = berth.host(&[]).await.session("2025-06-18").await;
    let mut stream = Events::open(
        session
            .header("accept", "text/event-stream")
            .bare(Method::GET),
    )
    .await
    .response;
    assert_eq!(stream.headers()["x-accel-buffering"], "no");
    for _ in 0..2 {
        assert_eq!(stream.chunk().await.unwrap().unwrap(), ":\n\n");
        berth.advance_clock(Duration::from_secs(15)).await;
    }
}

#[tokio::test]
async fn an_http1_stream_ends_with_its_client_or_with_a_last_chunk() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    berth.limit(json!({"streams": 1})).await;
    let host = "Host: localhost";
    let key = client.headers["authorization"].to_str().unwrap();
    let requests = format!(
        "OPTIONS /mcp/acme/tools HTTP/1.1\r\n{host}\r\n\r\n\
         GET /mcp/acme/tools HTTP/1.1\r\n{host}\r\nAuthorization: {key}\r\nMCP-Protocol-Version: 2025-06-18\r\n\r\n"
    );
    let open = async || {
        let mut socket = TcpStream::connect(berth.mcp_url.trim_start_matches("http://"))
            .await
            .unwrap();
        socket.write_all(requests.as_bytes()).await.unwrap();
        let heads = read_through(&mut socket, &["\r\n3\r\n:\n\n\r\n", "}}"]).await;
        assert!(heads.starts_with("HTTP/1.1 204"), "{heads}");
        heads.contains("HTTP/1.1 200").then_some(socket)
    };
    let first = open().await.unwrap();
    assert!(open().await.is_none());
    drop(first);
    let mut second = eventually("the first one's permit", open).await;

    second.write_all(b"\r\n").await.unwrap();
    berth.upload("demo", bundled("demo")).await.ok();
    read_through(&mut second, &["notifications/tools/list_changed"]).await;
    berth.signal(rustix::process::Signal::TERM);
    read_through(&mut second, &["0\r\n\r\n"]).await;
    assert_eq!(second.read(&mut [0]).await.unwrap(), 0);
}

async fn read_through(socket: &mut TcpStream, endings: &[&str]) -> String {
    let mut text = String::new();
    while !endings.iter().any(|ending| text.ends_with(ending)) {
        text.push(
            tokio::time::timeout(TIMEOUT, socket.read_u8())
                .await
                .expect(&text)
                .expect(&text)
                .into(),
        );
    }
    text
}

#[tokio::test]
async fn line_breaks_in_a_plugins_json_do_not_break_an_event() {
    let berth = Setup::sqlite().start().await;
    let client = berth
        .host(&["hostile"])
        .await
        .header("accept", "text/event-stream");
    let pretty = "{\"content\": [\r\n\n{\"type\": \"text\",\n\"text\": \"a\\nb\"}]}";
    assert_eq!(
        client.call("garbage", json!({"json": pretty})).await.text(),
        "a\nb"
    );
}

#[tokio::test]
async fn oversized_deep_and_malformed_requests_are_refused() {
    let berth = Setup::sqlite()
        .with("max_request_bytes", "300KiB")
        .start()
        .await;
    let client = berth.host(&["demo"]).await;
    let post = async |body: Vec<u8>| Answer::of(client.bare(Method::POST).body(body)).await;
    for body in [&b""[..], b"{\"jsonrpc\":", b"\xff\xfe{}"] {
        post(body.to_vec()).await.error(400, -32700);
    }
    for body in [
        "7",
        "{}",
        "[]",
        r#"{"jsonrpc":"2.0","id":null,"method":"tools/list"}"#,
        r#"{"jsonrpc":"1.0","id":1,"method":"tools/list"}"#,
    ] {
        post(body.into()).await.error(400, -32600);
    }
    assert_has(
        &post("{\"a\":".repeat(40_000).into())
            .await
            .error(400, -32600),
        "deeper than 128",
    );
    let declared = raw_exchange(&berth, &client, "Content-Length: 999999999\r\n\r\n").await;
    assert!(declared.starts_with("HTTP/1.1 413"), "{declared}");
    let chunked = raw_exchange(
        &berth,
        &client,
        &format!(
            "Transfer-Encoding: chunked\r\n\r\n4b001\r\n{}",
            " ".repeat(0x4b001)
        ),
    )
    .await;
    assert!(chunked.starts_with("HTTP/1.1 413"), "{chunked}");
    let large = "é\"".repeat(60_000);
    assert_eq!(
        client.call("echo", json!({"text": large})).await.text(),
        large
    );
}

#[tokio::test]
async fn a_request_that_never_finishes_is_cut_off_and_an_idle_connection_is_not() {
    let berth = Setup::sqlite().with("request_timeout", "1s").start().await;
    let client = berth.host(&["demo"]).await;
    client.echo().await.text();
    assert_eq!(raw_exchange(&berth, &client, "X-Unfinished: ").await, "");
    let unfinished_body = raw_exchange(&berth, &client, "Content-Length: 100\r\n\r\n{").await;
    assert!(
        unfinished_body.starts_with("HTTP/1.1 408"),
        "{unfinished_body}"
    );
    until("the idle one alone", async || {
        berth.metric("berth_worker_connections", &[]).await == 1.0
    })
    .await;
}

/// Sends a POST whose head ends with `rest`, and reads until the daemon closes the connection.
async fn raw_exchange(berth: &Berth, client: &Mcp, rest: &str) -> String {
    let mut socket = TcpStream::connect(berth.mcp_url.trim_start_matches("http://"))
        .await
        .unwrap();
    let key = client.headers["authorization"].to_str().unwrap();
    let request = format!(
        "POST /mcp/acme/tools HTTP/1.1\r\nHost: localhost\r\nAuthorization: {key}\r\nContent-Type: application/json\r\n{rest}"
    );
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut answer = String::new();
    tokio::time::timeout(TIMEOUT, socket.read_to_string(&mut answer))
        .await
        .expect("it is closed")
        .unwrap();
    answer
}
