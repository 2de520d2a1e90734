//! Loads that ask for answers and never take them.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use http_body_util::BodyExt;
use serde_json::json;
use tokio::{
    io::{AsyncWriteExt, Interest},
    net::TcpStream,
    time::{Instant, sleep},
};

use super::{
    AT_ONCE, LARGE_RESULT_BYTES, SECOND,
    tasks::{finish_task, recipe_with_task},
};
use crate::{
    client::{Call, Connection, Endpoint, Request, Response},
    scenarios::hostile::{
        answer::{check_status, result_of},
        load::Load,
        stage::{Recipe, Stage},
        wire::{Channel, STRANGER, connect, tool_call},
    },
};

/// A client that does not read may never learn that it was cut off, so it starts again after this.
const LONGEST_HOLD: Duration = Duration::from_secs(20);

/// 100 HTTP/2 listens with a window of 0, each on three finished tasks of 2 MB.
pub async fn stalled_listens(stage: &Stage) -> Result<Load> {
    let mut recipe = recipe_with_task("flood");
    recipe.limits = Some(json!({"memory_bytes": 64 << 20}));
    let endpoint = stage.tenant(&recipe).await?.endpoint;
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(finish_task(stage, &endpoint, "flood", json!({"bytes": 2_000_000})).await?);
    }

    let listen = Request::new(&endpoint, &Call::listen_to_tasks(&ids), 0);
    let channel = Channel::with_closed_window();
    let mut load = Load::default();
    load.repeat(100, AT_ONCE, async move |stage, _| {
        let mut connection = channel.connection(stage).await?;
        stage.tally.sent(1);
        let (head, mut body) = connection.begin(listen.to_http2()?).await?;
        check_status(&Response {
            head,
            body: Default::default(),
        })?;
        // No data can come, so this waits until the stream is reset.
        while body.frame().await.transpose()?.is_some() {}
        bail!("the server ended the stream")
    });
    Ok(load)
}

/// An anonymous caller leaves 17 answers of 16 MB unread, and a key holder of that tenant goes on
/// calling.
pub async fn answers(stage: &Stage) -> Result<Load> {
    let tenant = stage.tenant(&Recipe::default()).await?;
    stage
        .server(&tenant.server_path("open"), "none", &Recipe::default())
        .await?;
    let endpoint = Endpoint {
        key: String::new(),
        ..tenant.endpoint_of("open")
    };
    let flood = |bytes| tool_call(&endpoint, "flood", json!({"bytes": bytes})).http1;
    stage.call(&flood(1)).await?;

    let request = flood(LARGE_RESULT_BYTES);
    let mut load = Load::owing_proof();
    let with_key = tool_call(&tenant.endpoint, "flood", json!({"bytes": 300_000})).http1;
    load.repeat(1, SECOND / 10, async move |stage, _| {
        let response = stage.send(stage.mcp_address, &with_key).await?;
        // Beside other loads the whole tenant may get 503, as one of those who hold most of the node.
        stage
            .tally
            .check(response.head.status != 429, "the key holder got 429");
        result_of(&response).map(drop)
    });
    load.repeat(17, AT_ONCE, async move |stage, _| {
        let mut socket = connect(STRANGER, stage.mcp_address).await?;
        stage.tally.sent(1);
        socket.write_all(&request).await?;
        let mut start = [0; 12];
        socket.peek(&mut start).await?;
        if &start == b"HTTP/1.1 200" {
            return hold_unread(&socket).await;
        }
        check_status(&Connection::over(socket).receive().await?)
    });
    Ok(load)
}

/// Strangers send 1,000 requests on each HTTP/2 connection, with a window of 0, and read nothing.
pub async fn refusals(stage: &Stage) -> Result<Load> {
    const REQUESTS: usize = 1000;
    let opening = http2_opening(&stage.quiet, REQUESTS);
    let mut load = Load::default();
    load.repeat(400, AT_ONCE, async move |stage, _| {
        let mut socket = connect(STRANGER, stage.mcp_address).await?;
        stage.tally.sent(REQUESTS);
        socket.write_all(&opening).await?;
        hold_unread(&socket).await
    });
    Ok(load)
}

async fn hold_unread(socket: &TcpStream) -> Result<()> {
    let end = Instant::now() + LONGEST_HOLD;
    while let Ok(ready) = tokio::time::timeout_at(end, socket.ready(Interest::READABLE)).await {
        ensure!(!ready?.is_read_closed(), "the server closed the connection");
        if Instant::now() >= end {
            break;
        }
        // Unread bytes keep the socket ready, so it has to be polled.
        sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}

/// All that a client sends to begin HTTP/2 with a window of 0 and to make `requests` empty POSTs.
/// It is written by hand, because an HTTP/2 library would read the socket.
fn http2_opening(endpoint: &Endpoint, requests: usize) -> Vec<u8> {
    const HEADERS: u8 = 1;
    const SETTINGS: u8 = 4;
    const ACK: u8 = 1;
    const END_STREAM_AND_HEADERS: u8 = 5;
    const INITIAL_WINDOW_OF_0: [u8; 6] = [0, 4, 0, 0, 0, 0];

    // In HPACK's static table, 3 is POST, 6 is http, 4 names the path and 1 the authority.
    let mut fields = vec![0x83, 0x86];
    for (name, value) in [(4, &endpoint.path), (1, &endpoint.address.to_string())] {
        fields.extend([name, value.len() as u8]);
        fields.extend(value.as_bytes());
    }
    let mut bytes = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
    let mut frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        bytes.extend(&(payload.len() as u32).to_be_bytes()[1..]);
        bytes.extend([kind, flags]);
        bytes.extend(stream.to_be_bytes());
        bytes.extend(payload);
    };
    frame(SETTINGS, 0, 0, &INITIAL_WINDOW_OF_0);
    frame(SETTINGS, ACK, 0, &[]);
    for stream in (1..).step_by(2).take(requests) {
        frame(HEADERS, END_STREAM_AND_HEADERS, stream, &fields);
    }
    bytes
}
