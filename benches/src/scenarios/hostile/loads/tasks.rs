//! Loads of tasks whose records are large.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use serde_json::{Value, json};

use super::SECOND;
use crate::{
    client::{Call, Endpoint, Expected, Request},
    scenarios::hostile::{
        answer::{check_status, is_busy},
        load::Load,
        stage::{Recipe, Stage},
        wire::{message, older_request},
    },
};

/// In this revision any tool that allows it can be called as a task.
pub const TASK_VERSION: &str = "2025-11-25";
const SET_UP_POLL_PERIOD: Duration = Duration::from_millis(20);

/// 24 tasks whose 3.8 MB of arguments are read again for each of many short steps.
pub async fn large_arguments(stage: &Stage) -> Result<Load> {
    let recipe = Recipe::with_component(stage.demo.clone());
    let endpoint = stage.tenant(&recipe).await?.endpoint;
    // Quotes are escaped once more in the task's record, which makes it slow to read.
    let arguments = json!({"steps": 1000, "interval_ms": 0, "padding": "\"".repeat(1_900_000)});
    let call = Call::tool("countdown", arguments, Expected::Task);
    let create = Request::new(&endpoint, &call, 0).http1;

    let mut load = Load::default();
    load.repeat(24, SECOND, async move |stage, _| {
        let task = stage.call(&create).await?;
        settle(stage, &endpoint, &task["taskId"], SECOND)
            .await
            .map(drop)
    });
    Ok(load)
}

/// Tasks that each ask their client a question of 3 MB, which is read and never answered.
pub async fn large_input_requests(stage: &Stage) -> Result<Load> {
    let mut recipe = recipe_with_task("ask");
    // This and the tasks' short life bound the disk that a long run needs.
    recipe.limits = Some(json!({"stored_bytes": 256 << 20}));
    let endpoint = stage.tenant(&recipe).await?.endpoint;
    let session = open_session(stage, &endpoint).await?;
    let created = stage.call(&question(&endpoint, &session, 1)).await?;
    let task = settle(
        stage,
        &endpoint,
        &created["task"]["taskId"],
        SET_UP_POLL_PERIOD,
    )
    .await?;
    ensure!(
        task["status"] == "input_required",
        "the task asks nothing: {task}"
    );

    let create = question(&endpoint, &session, 3_000_000);
    let mut load = Load::default();
    load.repeat(16, SECOND, async move |stage, _| {
        let created = stage.call(&create).await?;
        settle(stage, &endpoint, &created["task"]["taskId"], SECOND / 4)
            .await
            .map(drop)
    });
    Ok(load)
}

/// A session whose client can be asked questions.
async fn open_session(stage: &Stage, endpoint: &Endpoint) -> Result<String> {
    let params = json!({
        "protocolVersion": TASK_VERSION,
        "capabilities": {"elicitation": {}},
        "clientInfo": {"name": "berth-bench", "version": "1"},
    });
    let request = older_request(
        endpoint,
        TASK_VERSION,
        None,
        &message(0, "initialize", params),
    );
    let response = stage.send(endpoint.address, &request).await?;
    check_status(&response)?;
    response.head.session_id.context("no session was opened")
}

fn question(endpoint: &Endpoint, session: &str, bytes: usize) -> Bytes {
    let schema = json!({"type": "object", "properties": {}});
    let form = json!({"message": "?".repeat(bytes), "requestedSchema": schema});
    let requests = json!({"question": {"method": "elicitation/create", "params": form}});
    let params =
        json!({"name": "ask", "arguments": {"requests": requests}, "task": {"ttl": 20_000}});
    older_request(
        endpoint,
        TASK_VERSION,
        Some(session),
        &message(0, "tools/call", params),
    )
}

/// The hostile plugin with one of its tools, which may be called as a task.
pub fn recipe_with_task(tool: &str) -> Recipe {
    Recipe::with_tools(json!([{
        "name": tool,
        "inputSchema": {"type": "object"},
        "execution": {"taskSupport": "optional"},
    }]))
}

/// Runs a tool as a task to its end, and returns the task's id.
pub async fn finish_task(
    stage: &Stage,
    endpoint: &Endpoint,
    tool: &str,
    arguments: Value,
) -> Result<Value> {
    let params = json!({"name": tool, "arguments": arguments, "task": {}});
    let create = older_request(
        endpoint,
        TASK_VERSION,
        None,
        &message(0, "tools/call", params),
    );
    let id = stage.call(&create).await?["task"]["taskId"].take();
    let task = settle(stage, endpoint, &id, SET_UP_POLL_PERIOD).await?;
    // An answer that is too long to be read holds a result.
    ensure!(
        task.is_null() || task["status"] == "completed",
        "the task ended as {task}"
    );
    Ok(id)
}

/// Polls a task until it has ended or needs input.
async fn settle(stage: &Stage, endpoint: &Endpoint, id: &Value, period: Duration) -> Result<Value> {
    let poll = Request::new(endpoint, &Call::get_task(id), 0).http1;
    loop {
        tokio::time::sleep(period).await;
        match stage.call(&poll).await {
            Ok(task) if task["status"] == "working" => {}
            // Giving up would add another task to those that are running.
            Err(error) if is_busy(&error) => stage.tally.record(&Err(error)),
            outcome => return outcome,
        }
    }
}
