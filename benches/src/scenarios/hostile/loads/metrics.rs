//! Loads that give the daemon many things to count, and scrape what it makes of them.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use serde_json::{Value, json};

use super::SECOND;
use crate::{
    client::encode,
    scenarios::hostile::{
        answer::check_status,
        load::Load,
        stage::{Recipe, Stage, for_each, until_admitted},
        wire::tool_call,
    },
};

/// A plugin with one tool. It is tiny, so that thousands of uploads are soon done.
const TINY_PLUGIN: &str = r#"(component
    (core module $m (func (export "f") (result i32) i32.const 1))
    (core instance $i (instantiate $m))
    (func (export "one") (result u32) (canon lift (core func $i "f"))))"#;

/// Three servers of 10,000 tools, each of which has been called.
pub async fn many_tools(stage: &Stage) -> Result<Load> {
    let names: Vec<_> = (0..10_000).map(|number| format!("tool_{number}")).collect();
    let define = |name| json!({"name": name, "inputSchema": {"type": "object"}});
    let recipe = Recipe::with_tools(names.iter().map(define).collect::<Value>());
    let mut calls = Vec::new();
    for tenant in stage.tenants(3, &recipe).await? {
        let call = |name: &String| tool_call(&tenant.endpoint, name, json!({})).http1;
        calls.extend(names.iter().map(call));
    }
    call_and_scrape(stage, calls).await
}

/// `--population` tenants, each of which has been called. They are more than the node has
/// instances for, so most calls in turn need a new one.
pub async fn many_tenants(stage: &Stage) -> Result<Load> {
    let recipe = Recipe::with_component(wat::parse_str(TINY_PLUGIN)?.into());
    let mut calls = Vec::new();
    for tenant in stage.tenants(stage.population, &recipe).await? {
        calls.push(tool_call(&tenant.endpoint, "one", json!({})).http1);
    }
    call_and_scrape(stage, calls).await
}

/// Makes each call once. The load then makes 200 of them a second, and scrapes once a second.
async fn call_and_scrape(stage: &Stage, calls: Vec<Bytes>) -> Result<Load> {
    let call_once = async |call: &Bytes| {
        until_admitted(async || stage.call(call).await)
            .await
            .map(drop)
    };
    for_each(&calls, call_once).await?;

    let mut load = Load::owing_proof();
    load.repeat(4, Duration::from_millis(20), async move |stage, number| {
        stage.call(&calls[number % calls.len()]).await.map(drop)
    });
    let scrape = encode("GET", stage.metrics_address, "/metrics", &[], &[]);
    load.repeat(1, SECOND, async move |stage, _| {
        let response = stage.send(stage.metrics_address, &scrape).await?;
        check_status(&response)?;
        stage.tally.scrape(response.body.len());
        Ok(())
    });
    Ok(load)
}
