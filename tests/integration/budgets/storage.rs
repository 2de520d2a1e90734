//! The store's connections and time, and large lists and deletions.

use super::*;

on_both_stores!(
    a_neighbours_write_goes_ahead_of_a_backlog_of_large_ones,
    a_large_deletion_goes_in_many_transactions_and_leaves_nothing,
    the_sweep_finishes_a_deletion_that_was_cut_off,
    expired_entries_make_room_however_many_they_are,
);

async fn writes(berth: &Berth) -> f64 {
    berth
        .metric("berth_store_duration_seconds_count", &["write"])
        .await
}

/// A test cannot send bytes faster than the store takes them, so the store is slowed instead.
async fn slow_down_large_writes(setup: &Setup) {
    let trigger =
        "CREATE TRIGGER slow BEFORE INSERT ON kv FOR EACH ROW WHEN (length(NEW.value) > 1000)";
    if setup.file("berth.db").exists() {
        setup
            .sql(&format!(
                "{trigger} BEGIN SELECT length(hex(zeroblob(4000000))); END"
            ))
            .await;
        return;
    }
    let function = "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
                    AS 'BEGIN PERFORM pg_sleep(0.04); RETURN NEW; END'";
    setup.sql(function).await;
    setup
        .sql(&format!("{trigger} EXECUTE FUNCTION pause()"))
        .await;
}

async fn a_neighbours_write_goes_ahead_of_a_backlog_of_large_ones(setup: Setup) {
    let berth = setup.start().await;
    slow_down_large_writes(&setup).await;
    let quiet = Quiet::join(&berth).await;
    let client = greedy(&berth, "greedy", json!({})).await;
    let mut writers = JoinSet::new();
    for _ in 0..64 {
        let client = client.clone();
        writers.spawn(async move {
            loop {
                client
                    .call("kv", json!({"op": "set", "key": "key", "bytes": 10_000}))
                    .await;
            }
        });
    }
    until("a backlog", async || {
        berth.metric("berth_queue_depth", &["store-write"]).await >= 40.0
    })
    .await;
    quiet.is_served(&berth).await;

    // Taken in order of arrival, each of a note's two writes would wait for the whole backlog.
    let large_writes = async || {
        berth
            .setup
            .sql("SELECT max(kv_writes) FROM plugin_usage")
            .await
    };
    let before = large_writes().await;
    for _ in 0..5 {
        quiet
            .0
            .call("note_set", json!({"name": "note", "text": "text"}))
            .await
            .text();
    }
    let passed = large_writes().await - before;
    assert!(passed < 5 * 40, "{passed} large writes went first");
    assert!(
        berth
            .metric("berth_tenant_store_seconds_total", &["greedy"])
            .await
            > 0.0
    );
}

/// Makes one finished task, and copies it.
async fn with_many_tasks(berth: &Berth, count: usize) {
    let client = berth.host(&["demo"]).await;
    let id = client
        .start_task("countdown", json!({"steps": 1, "interval_ms": 1}))
        .await;
    client.settled(&id).await;
    client
        .call("note_set", json!({"name": "note", "text": "text"}))
        .await
        .text();
    let columns = "tenant_id, server_id, plugin_id, plugin_version, owner, tool, status, is_error, leased,
                   fence, change, size, created_at, updated_at, expires_at, call, checkpoint, outcome";
    let copying = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
         INSERT INTO tasks (id, {columns}) SELECT id || n, {columns} FROM tasks, numbers"
    );
    berth.setup.sql(&copying).await;
}

async fn rows(setup: &Setup) -> i64 {
    let tables = [
        "tasks",
        "kv",
        "topics",
        "plugins",
        "plugin_versions",
        "components",
        "parts",
    ];
    let counts = tables.map(|table| format!("(SELECT count(*) FROM {table})"));
    setup.sql(&format!("SELECT {}", counts.join(" + "))).await
}

async fn a_large_deletion_goes_in_many_transactions_and_leaves_nothing(setup: Setup) {
    let berth = setup.start().await;
    for route in [SERVER, TENANT] {
        with_many_tasks(&berth, 5000).await;
        let page = berth.get(&format!("{SERVER}/tasks")).await;
        assert_eq!(each(&page["items"], "id").len(), 100);
        let before = writes(&berth).await;
        berth.delete(route).await;
        assert!(writes(&berth).await - before >= 20.0);
        assert_eq!(rows(&setup).await, 0);
    }
    assert_eq!(berth.get("/v1/tenants").await["items"], json!([]));
}

async fn the_sweep_finishes_a_deletion_that_was_cut_off(setup: Setup) {
    let setup = setup.with_movable_clock();
    let berth = setup.start().await;
    with_many_tasks(&berth, 50_000).await;
    let deleting = berth
        .admin_request(Method::DELETE, SERVER)
        .bearer_auth(ADMIN_TOKEN);
    let _deleting = tokio::spawn(deleting.send());
    until("the server to be gone", async || {
        berth.admin(Method::GET, SERVER, json!({})).await.status == 404
    })
    .await;
    let berth = berth.restart().await;
    berth.put(SERVER, json!({})).await;
    assert_eq!(
        berth.get(&format!("{SERVER}/tasks")).await["items"],
        json!([])
    );
    berth.advance_clock(Duration::from_secs(11)).await;
    until("the rest to be purged", async || rows(&setup).await == 0).await;
}

async fn expired_entries_make_room_however_many_they_are(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.host(&["hostile"]).await;
    berth.limit(json!({"kv_bytes": 100_000})).await;
    let filling = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000)
                   INSERT INTO kv (plugin_id, key, version, size, expires_at, value)
                   SELECT id, 'k' || n, 1, 100, 1, '' FROM plugins, numbers";
    setup.sql("UPDATE plugin_usage SET kv_bytes = 100000").await;
    setup.sql(filling).await;
    let written = client
        .call("kv", json!({"op": "cas", "key": "k999", "bytes": 90_000}))
        .await;
    assert_has(&written.text(), "version");
}

#[tokio::test]
async fn lists_and_claims_of_tasks_use_their_indexes() {
    use sqlx::Row;
    let setup = Setup::sqlite();
    let _berth = setup.start().await;
    let mut sqlite = setup.open_sqlite().await;
    for condition in [
        "server_id = 1 AND expires_at > 1 AND id > '' ORDER BY id",
        "tenant_id = 1 AND due_at IS NOT NULL AND expires_at > 1 AND due_at <= 1 ORDER BY due_at",
    ] {
        let sql = format!("EXPLAIN QUERY PLAN SELECT size FROM tasks WHERE {condition} LIMIT 9");
        let plan = sqlx::query(sqlx::AssertSqlSafe(sql))
            .fetch_all(&mut sqlite)
            .await
            .unwrap();
        let steps: Vec<String> = plan.iter().map(|step| step.get("detail")).collect();
        assert!(
            steps.len() == 1 && steps[0].starts_with("SEARCH"),
            "{steps:?}"
        );
    }
}

#[tokio::test]
async fn a_tasks_large_arguments_are_read_on_its_tenants_time() {
    let berth = Setup::sqlite().start().await;
    let quiet = Quiet::join(&berth).await;
    let client = berth.host(&["demo"]).await;
    let arguments = json!({"steps": 1000, "interval_ms": 1, "padding": "x".repeat(2 << 20)});
    for _ in 0..4 {
        client.start_task("countdown", arguments.clone()).await;
    }
    quiet.is_served(&berth).await;
    until("a step's record to count as memory", async || {
        berth.metric("berth_budget_held", &["memory", "acme"]).await
            > berth.metric("berth_tenant_memory_bytes", &["acme"]).await + f64::from(4 << 20)
    })
    .await;
}

#[tokio::test]
async fn a_tasks_requests_for_input_count_against_stored_bytes() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await.capable();
    // The arguments fit. The question, which repeats them, does not.
    berth
        .limit(json!({"stored_bytes": bundled("demo").len() + 300_000}))
        .await;
    let call =
        json!({"name": "note_delete", "arguments": {"name": "x".repeat(200_000)}, "task": {}});
    let created = client
        .session("2025-11-25")
        .await
        .ask("tools/call", call)
        .await
        .result();
    let task = client
        .settled(created["task"]["taskId"].as_str().unwrap())
        .await;
    assert_has(task["error"]["message"].as_str().unwrap(), "stored_bytes");
}
