//! Loads that fill the node's memory while each tenant stays within its own limits.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{AT_ONCE, LARGE_RESULT_BYTES, keep_in_flight, keep_sending};
use crate::{
    client::Connection,
    scenarios::hostile::{
        answer::result_of,
        load::Load,
        stage::{Recipe, Stage},
        upstream::{PROMPT, STALLED, Upstream},
        wire::{HOME, connect, tool_call},
    },
};

/// Plugins read 50 MB bodies whose last byte never comes.
pub async fn stalled_downloads(stage: &Stage) -> Result<Load> {
    let upstream = Upstream::start().await?;
    let mut load = Load::default();
    for tenant in stage.tenants(5, &upstream.recipe()).await? {
        stage.call(&upstream.fetch(&tenant, PROMPT).http1).await?;
        keep_in_flight(&mut load, 14, upstream.fetch(&tenant, STALLED));
    }
    Ok(load)
}

/// Plugins allocate without end, and return the largest results that they may.
pub async fn hogs(stage: &Stage) -> Result<Load> {
    let mut load = Load::default();
    for tenant in stage.tenants(4, &Recipe::default()).await? {
        let flood = |bytes| tool_call(&tenant.endpoint, "flood", json!({"bytes": bytes}));
        stage.call(&flood(1).http1).await?;
        keep_in_flight(&mut load, 8, tool_call(&tenant.endpoint, "hog", json!({})));
        keep_sending(&mut load, 4, flood(LARGE_RESULT_BYTES));
    }
    Ok(load)
}

/// Arguments of 4 MB that are many times as large once they are parsed.
pub async fn tiny_values(stage: &Stage) -> Result<Load> {
    let values = json!({"type": "array", "items": {"type": "integer"}});
    let schema = json!({"type": "object", "properties": {"values": values}});
    let recipe = Recipe::with_tools(json!([{"name": "counter", "inputSchema": schema}]));
    let mut load = Load::default();
    for tenant in stage.tenants(2, &recipe).await? {
        let call = |count| {
            tool_call(
                &tenant.endpoint,
                "counter",
                json!({"values": vec![0; count]}),
            )
        };
        stage.call(&call(1).http1).await?;
        keep_sending(&mut load, 16, call(2_000_000));
    }
    Ok(load)
}

/// Clients send half of a 2 MB request, and then two bytes a second.
pub async fn slow_bodies(stage: &Stage) -> Result<Load> {
    let mut load = Load::default();
    for tenant in stage.tenants(8, &Recipe::default()).await? {
        let arguments = json!({"ms": 0, "padding": "x".repeat(2_000_000)});
        let request = tool_call(&tenant.endpoint, "sleep", arguments).http1;
        stage.call(&request).await?;
        load.repeat(128, AT_ONCE, async move |stage, _| {
            trickle(stage, &request).await
        });
    }
    Ok(load)
}

async fn trickle(stage: &Stage, request: &[u8]) -> Result<()> {
    let mut socket = connect(HOME, stage.mcp_address).await?;
    stage.tally.sent(1);
    let (mut reader, mut writer) = socket.split();
    let sending = async {
        let (first_half, rest) = request.split_at(request.len() / 2);
        writer.write_all(first_half).await?;
        for byte in rest {
            tokio::time::sleep(Duration::from_millis(500)).await;
            writer.write_u8(*byte).await?;
        }
        anyhow::Ok(())
    };
    let mut first_byte = [0];
    tokio::select! {
        sent = sending => sent?,
        _ = reader.peek(&mut first_byte) => {}
    }
    result_of(&Connection::over(socket).receive().await?).map(drop)
}
