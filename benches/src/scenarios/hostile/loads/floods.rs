//! Loads of very many small requests.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::time::MissedTickBehavior;

use crate::{
    client::{Call, Connection, Request},
    load::within,
    scenarios::hostile::{
        answer::check_status,
        load::Load,
        stage::{Recipe, Stage},
        wire::{Channel, STRANGER, connect, tool_call},
    },
};

const REQUESTS_PER_SECOND: u32 = 45_000;

/// Strangers call the quiet tenant's server with a key that looks right.
pub async fn bad_keys(stage: &Stage) -> Result<Load> {
    const CONNECTIONS: u32 = 256;
    let mut endpoint = stage.quiet.clone();
    let last = endpoint.key.len() - 8;
    endpoint.key.replace_range(last.., "00000000");
    let request = Request::new(&endpoint, &Call::short_echo(), 0).http1;

    let mut load = Load::default();
    load.repeat(
        CONNECTIONS as usize,
        Duration::ZERO,
        async move |stage, _| pipeline(stage, &request, REQUESTS_PER_SECOND / CONNECTIONS).await,
    );
    Ok(load)
}

/// Sends several requests with each write, which lets a thread of low priority keep up the rate.
async fn pipeline(stage: &Stage, request: &[u8], per_second: u32) -> Result<()> {
    const BURST: u32 = 8;
    // A stranger whose answers are held back tries a new connection.
    const TIMEOUT: Duration = Duration::from_secs(2);
    let burst = request.repeat(BURST as usize);
    let mut ticks = tokio::time::interval(Duration::from_secs(BURST.into()) / per_second);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut connection = Connection::over(connect(STRANGER, stage.mcp_address).await?);
    loop {
        ticks.tick().await;
        stage.tally.sent(BURST as usize);
        let exchange = async {
            connection.send(&burst).await?;
            for _ in 0..BURST {
                let response = connection.receive().await?;
                match response.head.status {
                    401 => stage.tally.counts().refused.add(401),
                    _ => stage.tally.record(&check_status(&response)),
                }
            }
            Ok(())
        };
        within(TIMEOUT, exchange).await?;
    }
}

/// A tenant with a valid key makes small calls on many HTTP/2 streams.
pub async fn small_calls(stage: &Stage) -> Result<Load> {
    const CONNECTIONS: usize = 4;
    const STREAMS: usize = 256;
    let recipe = Recipe::with_component(stage.demo.clone());
    let endpoint = stage.tenant(&recipe).await?.endpoint;
    let period = Duration::from_secs((CONNECTIONS * STREAMS) as u64) / REQUESTS_PER_SECOND;
    let mut load = Load::default();
    for _ in 0..CONNECTIONS {
        let request = Request::new(&endpoint, &Call::short_echo(), 0);
        stage.call(&request.http1).await?;
        let channel = Channel::default();
        load.repeat(STREAMS, period, async move |stage, _| {
            channel.call(stage, &request).await.map(drop)
        });
    }
    Ok(load)
}

/// Tenants fail as many calls as that one makes, and so each offers more records than are taken.
pub async fn failing_calls(stage: &Stage) -> Result<Load> {
    const TENANTS: usize = 8;
    const STREAMS: usize = 128;
    let recipe = Recipe::with_component(stage.demo.clone());
    let period = Duration::from_secs((TENANTS * STREAMS) as u64) / REQUESTS_PER_SECOND;
    let mut load = Load::default();
    for tenant in stage.tenants(TENANTS, &recipe).await? {
        let request = tool_call(&tenant.endpoint, "echo", json!({}));
        let channel = Channel::default();
        load.repeat(STREAMS, period, async move |stage, _| {
            let mut connection = channel.connection(stage).await?;
            stage.tally.sent(1);
            check_status(&connection.exchange(request.to_http2()?).await?)
        });
    }
    Ok(load)
}
