//! Loads that do nothing, and hold every instance, task step or descriptor meanwhile.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::keep_in_flight;
use crate::{
    client::{Call, Endpoint, Expected, Request},
    scenarios::hostile::{
        load::Load,
        stage::{Recipe, Stage},
        upstream::{PROMPT, SILENT, Upstream},
        wire::{Channel, tool_call},
    },
};

const SLEEP_MS: u64 = 15_000;

/// As many sleeping calls as the node has instances.
pub async fn sleeping_calls(stage: &Stage) -> Result<Load> {
    let mut load = Load::default();
    for tenant in stage.tenants(32, &Recipe::default()).await? {
        let sleep = |ms| tool_call(&tenant.endpoint, "sleep", json!({"ms": ms}));
        stage.call(&sleep(0).http1).await?;
        keep_in_flight(&mut load, 128, sleep(SLEEP_MS));
    }
    Ok(load)
}

/// More sleeping task steps than the 512 that a node runs at once.
pub async fn sleeping_tasks(stage: &Stage) -> Result<Load> {
    let mut load = Load::default();
    for tenant in stage.tenants(16, &Recipe::default()).await? {
        let endpoint = tenant.endpoint;
        let task = stage
            .call(&sleeping_task(&endpoint, "trial", 0).http1)
            .await?;
        ensure!(task["taskId"].is_string(), "no task was made: {task}");
        let channel = Channel::default();
        load.repeat(
            40,
            Duration::from_millis(SLEEP_MS),
            async move |stage, number| {
                let request = sleeping_task(&endpoint, &number.to_string(), SLEEP_MS);
                channel.call(stage, &request).await.map(drop)
            },
        );
    }
    Ok(load)
}

/// The tool sleeps only the first time that it sees a key.
fn sleeping_task(endpoint: &Endpoint, key: &str, ms: u64) -> Request {
    let call = Call::tool("slow_write", json!({"key": key, "ms": ms}), Expected::Task);
    Request::new(endpoint, &call, 0)
}

/// More outgoing requests than a daemon with 1,024 descriptors has sockets for.
pub async fn silent_upstream(stage: &Stage) -> Result<Load> {
    let upstream = Upstream::start().await?;
    let mut load = Load::default();
    for tenant in stage.tenants(9, &upstream.recipe()).await? {
        stage.call(&upstream.fetch(&tenant, PROMPT).http1).await?;
        keep_in_flight(&mut load, 128, upstream.fetch(&tenant, SILENT));
    }
    Ok(load)
}
