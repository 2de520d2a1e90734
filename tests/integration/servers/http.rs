//! `berth:runtime/http`, and what `wasi:http` keeps as it was. All traffic stays on loopback.

use async_compression::tokio::bufread::{BrotliEncoder, GzipEncoder, ZlibEncoder, ZstdEncoder};
use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{open_to_loopback, perform, scripted};
use crate::support::*;

/// The plugin has 16 MiB of memory.
async fn reaching(mocks: &[&Mock]) -> (Berth, Mcp) {
    let origins: Vec<_> = mocks.iter().map(|mock| &mock.url).collect();
    let settings = json!({"allowed_hosts": origins, "limits": {"memory_bytes": 16 << 20}});
    scripted(open_to_loopback(Setup::sqlite()), settings).await
}

async fn get(client: &Mcp, url: &str) -> Value {
    perform(client, json!({"do": "send", "url": url})).await
}

/// `/302?URL` redirects there, and any other path answers "here".
async fn redirecting() -> Mock {
    Mock::start(|request| {
        let Ok(status) = request.uri().path()[1..].parse::<StatusCode>() else {
            return "here".into_response();
        };
        let location = request.uri().query().unwrap_or(request.uri().path());
        (status, [("location", location.to_owned())]).into_response()
    })
    .await
}

async fn encoded(coding: &'static str, mut encoder: impl AsyncRead + Unpin) -> Mock {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).await.unwrap();
    let bytes = Bytes::from(bytes);
    Mock::start(move |_| ([("content-encoding", coding)], bytes.clone()).into_response()).await
}

#[tokio::test]
async fn a_request_has_the_headers_of_a_mainstream_client() {
    let mock = Mock::saying("").await;
    let (_berth, client) = reaching(&[&mock]).await;
    let headers = json!({"Host": "other", "Content-Length": "9", "Transfer-Encoding": "chunked"});
    let post = json!({"do": "send", "method": "POST", "url": mock.url, "headers": headers});
    assert_eq!(perform(&client, post).await["status"], 200);
    let sent = |name| mock.last_header(name).unwrap_or_default();
    assert_has(&sent("user-agent"), "berth/");
    assert_eq!(sent("host"), mock.address.to_string());
    assert_eq!(
        [
            "content-length",
            "transfer-encoding",
            "accept",
            "accept-encoding"
        ]
        .map(sent),
        ["0", "", "*/*", "gzip, deflate"]
    );
    let url = format!("{}/a b/ü?q=é#part", mock.url);
    perform(
        &client,
        json!({"do": "send", "url": url, "headers": {"user-agent": "own"}}),
    )
    .await;
    assert_eq!(sent("user-agent"), "own");
    assert_eq!(mock.requests.lock()[1].uri(), "/a%20b/%C3%BC?q=%C3%A9");
    for bad in [
        json!({"do": "send", "url": mock.url, "headers": {"a": "b\r\nc: d"}}),
        json!({"do": "send", "url": mock.url, "method": "TRACE"}),
        json!({"do": "send", "url": "file:///etc/hosts"}),
    ] {
        assert_eq!(perform(&client, bad).await["cause"], "Cause::Invalid");
    }
}

#[tokio::test]
async fn redirects_are_followed_within_the_grants() {
    let near = redirecting().await;
    let forbidden = redirecting().await;
    let (_berth, client) = reaching(&[&near]).await;
    for (status, method, body) in [(302, "GET", ""), (303, "GET", ""), (307, "POST", "sent")] {
        let url = format!("{}/{status}?/end", near.url);
        let post = json!({"do": "send", "method": "POST", "url": url, "body": "sent"});
        assert_eq!(
            perform(&client, post).await["url"],
            format!("{}/end", near.url)
        );
        let last = near.requests.lock().pop().unwrap();
        assert_eq!(last.method(), method);
        assert_eq!(last.body(), body);
    }
    let away = format!("{}/302?{}", near.url, forbidden.url);
    let denial = get(&client, &away).await["error"].to_string();
    assert_has(&denial, &forbidden.url);
    assert_has(&denial, "allowed_hosts");
    assert_eq!(*forbidden.connections.lock(), 0);
    let unfollowed = perform(&client, json!({"do": "send", "url": away, "raw": true})).await;
    assert_eq!(unfollowed["status"], 302);
    let endless = get(&client, &format!("{}/301", near.url)).await;
    assert_eq!(endless["cause"], "Cause::Redirects");
}

#[tokio::test]
async fn secrets_do_not_follow_to_another_origin() {
    let near = redirecting().await;
    let far = redirecting().await;
    let (berth, client) = reaching(&[]).await;
    for name in ["read", "hidden"] {
        let secret = json!({"value": format!("secret-{name}")});
        berth.put(&format!("{TENANT}/secrets/{name}"), secret).await;
    }
    let settings = json!({
        "allowed_hosts": [near.url, far.url],
        "secrets": ["read"],
        "secret_headers": [{"secret": "hidden", "origin": near.url, "header": "x-added"}],
    });
    berth.configure("scripted", settings).await;
    let headers =
        json!({"authorization": "a", "cookie": "c", "x-key": "k secret-read", "x-plain": "p"});
    let names = ["authorization", "cookie", "x-key", "x-added", "x-plain"];
    for (target, expected) in [
        (&near, [true; 5]),
        (&far, [false, false, false, false, true]),
    ] {
        let url = format!("{}/307?{}/end", near.url, target.url);
        let sent = perform(
            &client,
            json!({"do": "send", "url": url, "headers": headers}),
        )
        .await;
        assert_eq!(sent["text"], "here");
        assert_eq!(
            names.map(|name| target.last_header(name).is_some()),
            expected
        );
    }
    let url = format!("{}/307?{}/end", near.url, far.url);
    let post = json!({"do": "send", "method": "POST", "url": url, "body": "key=secret-read"});
    assert_eq!(perform(&client, post).await["cause"], "Cause::Denied");
    assert_eq!(far.requests.lock().len(), 1);
}

#[tokio::test]
async fn bodies_are_decompressed_up_to_a_bound() {
    let text = &b"plain text"[..];
    let codings = [
        encoded("gzip", GzipEncoder::new(text)).await,
        encoded("deflate", ZlibEncoder::new(text)).await,
        encoded("br", BrotliEncoder::new(text)).await,
        encoded("zstd", ZstdEncoder::new(text)).await,
    ];
    let broken = encoded("gzip", text).await;
    let empty = encoded("gzip", &b""[..]).await;
    let bomb = encoded("zstd", ZstdEncoder::new(&vec![0; 20 << 20][..])).await;
    let mocks: Vec<_> = codings.iter().chain([&broken, &empty, &bomb]).collect();
    let (_berth, client) = reaching(&mocks).await;
    for mock in &codings {
        let response = get(&client, &mock.url).await;
        assert_eq!(response["text"], "plain text");
        assert_eq!(response["headers"]["content-encoding"], Value::Null);
    }
    assert_eq!(get(&client, &broken.url).await["cause"], "Cause::Decoding");
    assert_eq!(get(&client, &empty.url).await["bytes"], 0);
    assert_eq!(get(&client, &bomb.url).await["cause"], "Cause::TooLarge");
    let streamed = perform(&client, json!({"do": "start", "url": bomb.url})).await;
    assert_has(&streamed["errors"].to_string(), "decompresses to over");
}

async fn stalling() -> Mock {
    Mock::start(|_| {
        let start = stream::iter([Ok::<_, std::io::Error>("start")]);
        Response::new(Body::from_stream(start.chain(stream::pending())))
    })
    .await
}

#[tokio::test]
async fn a_body_that_stalls_times_out() {
    let stalling = stalling().await;
    let (_berth, client) = reaching(&[&stalling]).await;
    let request = json!({"do": "send", "url": stalling.url, "timeout_ms": 300});
    assert_eq!(perform(&client, request).await["cause"], "Cause::Timeout");
}

#[tokio::test]
async fn any_number_of_requests_and_bytes_pass() {
    let small = Mock::saying("hello").await;
    let large = Mock::start(|_| {
        let piece = Bytes::from(vec![0; 1 << 20]);
        let pieces = stream::repeat_with(move || Ok::<_, std::io::Error>(piece.clone()));
        Response::new(Body::from_stream(pieces.take(40)))
    })
    .await;
    let (_berth, client) = reaching(&[&small, &large]).await;
    let many = json!({"do": "start", "url": small.url, "times": 100});
    let calls = (0..10).map(|_| perform(&client, many.clone()));
    for counted in futures_util::future::join_all(calls).await {
        assert_eq!(counted, json!({"bytes": 500, "errors": []}));
    }
    let streamed = perform(&client, json!({"do": "start", "url": large.url})).await;
    assert_eq!(streamed, json!({"bytes": 40 << 20, "errors": []}));
}

#[tokio::test]
async fn a_closed_address_is_denied_with_the_flag_that_opens_it() {
    let mock = Mock::saying("").await;
    let (_berth, client) = scripted(Setup::sqlite(), json!({"allowed_hosts": [mock.url]})).await;
    let denial = get(&client, &mock.url).await["error"].to_string();
    assert_has(&denial, "--egress-allow-network");
    assert_eq!(*mock.connections.lock(), 0);
}

#[tokio::test]
async fn wasi_http_gains_a_user_agent_and_still_gives_raw_bodies() {
    let mock = encoded("gzip", &b"as sent"[..]).await;
    let berth = open_to_loopback(Setup::sqlite()).start().await;
    let client = berth.host(&["hostile"]).await;
    let fetch = async || client.call("fetch", json!({"url": mock.url})).await;
    fetch().await.tool_error();
    let log = berth.cli(&["logs", "acme/tools/hostile"]).await.ok();
    assert_has(&log, "allowed_hosts");
    berth
        .configure("hostile", json!({"allowed_hosts": [mock.url]}))
        .await;
    assert_eq!(fetch().await.text(), "200 as sent");
    assert_has(&mock.last_header("user-agent").unwrap(), "berth/");
    assert_eq!(mock.last_header("accept-encoding"), None);
}

#[tokio::test]
async fn wasi_http_sends_an_empty_path_as_a_slash() {
    let mock = Mock::saying("hello").await;
    let berth = open_to_loopback(Setup::sqlite()).start().await;
    let client = berth.host(&["hostile"]).await;
    let settings = json!({"allowed_hosts": [mock.url]});
    berth.configure("hostile", settings).await;
    let fetched = client.call("fetch", json!({"url": mock.url})).await;
    assert_eq!(fetched.text(), "200 hello");
    assert_eq!(mock.requests.lock()[0].uri().to_string(), "/");
}

#[tokio::test]
async fn wasi_http_frees_its_options_and_times_out_a_read() {
    let mock = Mock::saying("hello").await;
    let stalling = stalling().await;
    let berth = open_to_loopback(Setup::sqlite()).start().await;
    let client = berth.host(&["hostile"]).await;
    // It has no room for this many options that are never freed.
    let limits = json!({"memory_bytes": 8 << 20});
    let settings = json!({"allowed_hosts": [mock.url, stalling.url], "limits": limits});
    berth.configure("hostile", settings).await;
    let many = json!({"url": mock.url, "timeout_ms": 20_000, "times": 300});
    assert_eq!(client.call("fetch", many).await.text(), "200 hello");
    let slow = json!({"url": stalling.url, "timeout_ms": 300});
    let failure = client.call("fetch", slow).await.tool_error();
    assert!(!failure.contains("deadline"), "{failure}");
}
