//! Tools that exercise the key-value store.

use std::time::Duration;

use berth_sdk::kv::{self, WriteError};
use berth_sdk::{Context, Pause, Plugin, Result, TaskSupport, Value, json};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn declare(p: &mut Plugin) {
    p.tool("kv", operate);
    p.tool("slow_write", slow_write)
        .idempotent()
        .task(TaskSupport::Optional);
    p.tool("slow_write_once", slow_write)
        .task(TaskSupport::Optional);
}

/// Runs one key-value operation.
#[derive(Deserialize, JsonSchema)]
struct Operation {
    op: Op,
    /// The key, or for `list` the prefix.
    key: String,
    /// The text to write.
    #[serde(default)]
    value: String,
    /// Write this many bytes instead.
    bytes: Option<usize>,
    /// For `cas`, the version. Without it the key must be absent.
    expected: Option<u64>,
    /// How long the value lives.
    ttl_ms: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Op {
    Get,
    Set,
    Cas,
    Delete,
    List,
}

fn operate(
    _: &mut Context,
    Operation {
        op,
        key,
        value,
        bytes,
        expected,
        ttl_ms,
    }: Operation,
) -> Result<String> {
    let value = bytes.map_or(value, |bytes| "x".repeat(bytes));
    let ttl = ttl_ms.map(Duration::from_millis);
    let answer = match op {
        Op::Get => kv::get(&key)
            .map(|entry| json!({"value": String::from_utf8_lossy(&entry.value), "version": entry.version}))
            .into(),
        Op::Set => written(kv::set(&key, value, ttl)),
        Op::Cas => written(kv::compare_and_swap(&key, expected, value, ttl)),
        Op::Delete => {
            kv::delete(&key);
            Value::Null
        }
        Op::List => kv::keys(&key).collect(),
    };
    Ok(answer.to_string())
}

fn written(result: Result<u64, WriteError>) -> Value {
    match result {
        Ok(version) => json!({"version": version}),
        Err(WriteError::Conflict) => json!({"error": "conflict"}),
        Err(WriteError::OverLimit(limit)) => json!({"error": limit}),
    }
}

/// Writes a key in its second step, whose first run stalls: long enough for a test to kill the node or steal the lease.
#[derive(Deserialize, JsonSchema)]
struct SlowWrite {
    /// The key to write. `<key>:runs` counts the runs of the step.
    key: String,
    /// How long the first run stalls, in milliseconds.
    ms: u64,
}

fn slow_write(ctx: &mut Context, SlowWrite { key, ms }: SlowWrite) -> Result<String> {
    if ctx.state::<bool>()?.is_none() {
        ctx.set_state(&true)?;
        return Err(Pause::new(Duration::ZERO).into());
    }
    let run = kv::update(&format!("{key}:runs"), |runs: Option<u64>| {
        runs.unwrap_or(0) + 1
    })?;
    if run == 1 {
        std::thread::sleep(Duration::from_millis(ms));
    }
    let text = format!("run {run}");
    kv::set(&key, &text, None)?;
    Ok(text)
}
