//! Checking documents against schemas that are slow.

use super::*;

async fn with_schema(berth: &Berth, schema: Value, timeout_ms: u64) {
    let manifest = json!({"tools": [{"name": "check", "inputSchema": schema}]}).to_string();
    let settings = json!({"config": {"manifest": manifest}, "limits": {"timeout_ms": timeout_ms}});
    berth.configure("hostile", settings).await;
}

/// Each of many references leads to many patterns, each of which reads the whole text.
fn many_patterns() -> Value {
    let patterns: Vec<_> = (0..100)
        .map(|index| json!({"not": {"pattern": format!("[xy]+{index}z")}}))
        .collect();
    let items = json!({"allOf": vec![json!({"$ref": "#/$defs/all"}); 300]});
    json!({"type": "object", "additionalProperties": items, "$defs": {"all": {"allOf": patterns}}})
}

/// One pattern whose automaton has a new state for nearly every byte.
fn one_pattern() -> Value {
    json!({"type": "object", "additionalProperties": {"pattern": "x[xy]{2000}z"}})
}

fn long_text() -> Value {
    let mut random = fastrand::Rng::with_seed(1);
    let text: String = (0..3 << 20)
        .map(|_| if random.bool() { 'x' } else { 'y' })
        .collect();
    json!({"text": text})
}

fn checks_running(berth: &Berth) -> usize {
    let threads = procfs::process::Process::new(berth.pid.as_raw_pid())
        .unwrap()
        .tasks()
        .unwrap();
    let stats = threads.flatten().filter_map(|thread| thread.stat().ok());
    stats.filter(|stat| stat.comm == "berth-sliced").count()
}

#[tokio::test]
async fn a_slow_check_stops_at_the_calls_deadline() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    for schema in [many_patterns(), one_pattern()] {
        with_schema(&berth, schema, 500).await;
        let error = client.call("check", long_text()).await.tool_error();
        assert_has(&error, "too long for the deadline of 500ms");
        until("the check to stop", async || checks_running(&berth) == 0).await;
    }
}

#[tokio::test]
async fn slow_checks_share_the_threads_and_stop_when_their_client_leaves() {
    let berth = Setup::sqlite().start().await;
    let quiet = Quiet::join(&berth).await;
    let client = greedy(&berth, "acme", json!({})).await;
    with_schema(&berth, one_pattern(), FOREVER_MS).await;
    let mut running = Running::default();
    let text = long_text();
    running.add(6, || client.calling("check", text.clone()));
    until("the checks to run", async || checks_running(&berth) == 4).await;
    quiet.is_served(&berth).await;
    assert!(
        berth
            .metric("berth_tenant_cpu_seconds_total", &["acme"])
            .await
            > 0.0
    );
    drop(running);
    until("the checks to stop", async || checks_running(&berth) == 0).await;
}

#[tokio::test]
async fn a_long_check_that_has_the_time_gives_its_verdict() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let base64 = json!({"pattern": "^([A-Za-z0-9+/]{4})*$"});
    let wide = json!({"items": {"anyOf": vec![json!({"type": "integer"}); 4000]}});
    let schema = json!({"type": "object", "properties": {"file": base64, "numbers": wide}});
    with_schema(&berth, schema, 30_000).await;
    let mut arguments = json!({"file": "AAAA".repeat(100_000), "numbers": vec![0; 100_000]});
    client.call("check", arguments.clone()).await.text();
    arguments["file"] = format!("{}!", "AAAA".repeat(100_000)).into();
    assert_has(
        &client.call("check", arguments).await.tool_error(),
        "/file: value does not match",
    );
}

#[tokio::test]
async fn a_compiled_schema_counts_as_its_tenants_memory() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    with_schema(&berth, many_patterns(), 30_000).await;
    client.call("check", json!({})).await.text();
    let resources = berth.get(&format!("{TENANT}/resources")).await;
    let beside_instances =
        resources["held"]["memory"].as_u64().unwrap() - resources["memory_bytes"].as_u64().unwrap();
    assert!(beside_instances > 1 << 20, "{resources}");
}
