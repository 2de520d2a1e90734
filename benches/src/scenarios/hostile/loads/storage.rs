//! Loads that take the store's connections and time.

use std::{cell::Cell, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{
    SECOND, keep_in_flight,
    tasks::{TASK_VERSION, finish_task},
};
use crate::{
    scenarios::hostile::{
        answer::text_of,
        load::Load,
        stage::{Recipe, Stage},
        wire::{message, older_request, tool_call},
    },
    servers::SERVER,
};

const FINISHED_TASKS: usize = 200_000;
const LIST_PERIOD: Duration = Duration::from_millis(100);

/// 128 writes of 1 MB at once.
pub async fn large_writes(stage: &Stage) -> Result<Load> {
    let endpoint = stage.tenant(&Recipe::default()).await?.endpoint;
    let mut load = Load::default();
    // No more keys than this fit the plugin's default limit.
    for key in 0..16 {
        let arguments = json!({"op": "set", "key": key.to_string(), "bytes": 1_000_000});
        let write = tool_call(&endpoint, "kv", arguments);
        let result = stage.call(&write.http1).await?;
        ensure!(
            text_of(&result).contains("version"),
            "nothing was written: {result}"
        );
        keep_in_flight(&mut load, 8, write);
    }
    Ok(load)
}

/// A tenant lists the finished tasks of one server, and deletes a second one that has as many.
pub async fn finished_tasks(stage: &Stage) -> Result<Load> {
    const DOOMED: &str = "doomed";
    let recipe = Recipe::with_component(stage.demo.clone());
    let tenant = stage.tenant(&recipe).await?;
    stage
        .server(&tenant.server_path(DOOMED), "key", &recipe)
        .await?;
    let mut originals = Vec::new();
    for server in [SERVER, DOOMED] {
        let arguments = json!({"steps": 0, "interval_ms": 0});
        originals
            .push(finish_task(stage, &tenant.endpoint_of(server), "countdown", arguments).await?);
    }
    for id in originals {
        let id = id.as_str().context("the task has no id")?;
        stage.database.copy_task(id, FINISHED_TASKS - 1)?;
    }

    let path = format!("{}/tasks?limit=1000", tenant.server_path(SERVER));
    let admin_list = stage.request_of(&tenant, "GET", &path, &[]);
    let page = stage.manage(&admin_list).await?;
    ensure!(page["next"].is_string(), "the copied tasks are not listed");
    let list = message(0, "tasks/list", json!({}));
    let mcp_list = older_request(&tenant.endpoint, TASK_VERSION, None, &list);
    stage.call(&mcp_list).await?;

    let mut load = Load::default();
    load.repeat(2, LIST_PERIOD, async move |stage, _| {
        stage.manage(&admin_list).await.map(drop)
    });
    load.repeat(2, LIST_PERIOD, async move |stage, _| {
        stage.call(&mcp_list).await.map(drop)
    });
    // Only once: storing more copies would itself keep the quiet tenant from the store.
    let delete = stage.request_of(&tenant, "DELETE", &tenant.server_path(DOOMED), &[]);
    let is_deleted = Cell::new(false);
    load.repeat(1, SECOND, async move |stage, _| {
        if is_deleted.get() {
            std::future::pending::<()>().await;
        }
        tokio::time::sleep(SECOND).await;
        stage.manage(&delete).await?;
        is_deleted.set(true);
        Ok(())
    });
    Ok(load)
}
