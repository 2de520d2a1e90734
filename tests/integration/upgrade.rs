//! Stores that earlier releases wrote, in `tests/fixtures/`, must open whole.

use std::path::PathBuf;

use crate::{
    input::{confirmed, retry},
    support::*,
    tasks::text_of,
};

/// So that nothing in a fixture expires.
pub const LONG: &str = "3600d";

fn fixture(release: &str, name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", release, name]
        .iter()
        .collect()
}

fn lasting(setup: Setup) -> Setup {
    [
        "task_ttl",
        "subscription_ttl",
        "input_timeout",
        "audit_retention",
        "usage_retention",
    ]
    .iter()
    .fold(setup, |setup, name| setup.with(name, LONG))
    .with("master_key", "11".repeat(32))
}

fn filter() -> Value {
    json!({"resourceSubscriptions": ["note://kept"]})
}

/// A later release adds a fixture of its own, and never writes an earlier one again.
#[tokio::test]
#[ignore = "writes the fixture of this release"]
async fn write_the_fixture() {
    let setup = lasting(Setup::sqlite()).with("node_name", "one");
    let berth = setup.start().await;
    let client = berth.host(&["demo"]).await.capable();
    berth
        .limit(json!({"weight": 2, "call_record_days": 3650}))
        .await;
    berth
        .put(
            SERVER,
            json!({"instructions": "Kept.", "rules": [{"keys": ["first"], "tools": ["*"], "resources": ["*"]}]}),
        )
        .await;
    berth
        .put(
            &format!("{TENANT}/secrets/token"),
            json!({"value": "sealed"}),
        )
        .await;
    berth
        .configure("tiny", json!({"prefix": "my_", "secrets": ["token"]}))
        .await;
    for version in 1..=2 {
        berth
            .upload("tiny", tiny_component("version", version))
            .await
            .ok();
    }
    drop(client.listen(filter()).await);
    let session = client.session("2025-11-25").await;
    session
        .ask("resources/subscribe", json!({"uri": "note://kept"}))
        .await
        .result();
    client
        .call("note_set", json!({"name": "kept", "text": "milk"}))
        .await
        .text();
    let finished = client
        .start_task("countdown", json!({"steps": 1, "interval_ms": 1}))
        .await;
    let waiting = session
        .ask(
            "tools/call",
            json!({"name": "note_delete", "arguments": {"name": "a"}, "task": {}}),
        )
        .await
        .result()["task"]["taskId"]
        .clone();
    client.settled(&finished).await;
    client.settled(waiting.as_str().unwrap()).await;
    let shares = json!({"auth": "none", "shares": [{"with": "*"}], "tool_search": true});
    berth.put(&format!("{TENANT}/servers/shared"), shares).await;
    let policy = json!({"allowed_hosts": ["https://api.example.com"]});
    berth.put("/v1/policy", policy).await;
    client.call("echo", json!({})).await.tool_error();
    until("the call's record and its usage", async || {
        has_record_and_usage(&berth).await
    })
    .await;
    let held = json!({
        "authorization": client.headers["authorization"].to_str().unwrap(),
        "session": session.headers["mcp-session-id"].to_str().unwrap(),
        "requestState": client.call("note_delete", json!({"name": "b"})).await.result()["requestState"],
        "finished": finished,
        "waiting": waiting,
    });
    let format = berth
        .setup
        .sql("SELECT max(version) FROM _sqlx_migrations")
        .await;
    let release = &format!("format-{format}");
    std::fs::create_dir_all(fixture(release, "")).unwrap();
    berth
        .cli(&["backup", fixture(release, "berth.db").to_str().unwrap()])
        .await
        .ok();
    std::fs::write(fixture(release, "clients.json"), format!("{held:#}\n")).unwrap();
}

async fn has_record_and_usage(berth: &Berth) -> bool {
    let calls = berth.get(&format!("{TENANT}/calls")).await;
    let reasons = each(&calls["items"], "reason");
    let errors = "SELECT CAST(coalesce(sum(errors), 0) AS BIGINT) FROM usage_days";
    reasons == ["bad_arguments"] && berth.setup.sql(errors).await == 1
}

async fn start_on_copy_of(release: &str) -> Berth {
    let setup = lasting(Setup::sqlite());
    std::fs::copy(fixture(release, "berth.db"), setup.file("berth.db")).unwrap();
    setup.start().await
}

#[tokio::test]
async fn the_store_of_0_1_0_opens_whole() {
    check_whole(&start_on_copy_of("0.1.0").await, "0.1.0", 10).await;
}

#[tokio::test]
async fn the_store_of_format_7_opens_whole() {
    check_later_format("format-7").await;
}

#[tokio::test]
async fn the_store_of_format_8_opens_whole() {
    check_later_format("format-8").await;
}

/// These also hold what the first release lacks.
async fn check_later_format(release: &str) {
    let berth = start_on_copy_of(release).await;
    assert!(has_record_and_usage(&berth).await);
    let shared = berth.get(&format!("{TENANT}/servers/shared")).await;
    assert_eq!(shared["shares"][0]["with"], "*");
    let policy = &berth.get(TENANT).await["effective_policy"];
    assert_eq!(policy["allowed_hosts"], json!(["https://api.example.com"]));
    check_whole(&berth, release, 12).await;
}

#[tokio::test]
async fn the_rows_of_0_1_0_open_whole_on_postgres() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    postgres.execute(&format_1_for_postgres().await).await;
    let berth = lasting(Setup::postgres(&postgres.url)).start().await;
    check_whole(&berth, "0.1.0", 10).await;
}

/// A script that makes the first release's tables, and puts its fixture's rows in them.
async fn format_1_for_postgres() -> String {
    let setup = Setup::sqlite();
    std::fs::copy(fixture("0.1.0", "berth.db"), setup.file("berth.db")).unwrap();
    let mut sqlite = setup.open_sqlite().await;
    let mut texts = async |sql: String| -> Vec<String> {
        let query = sqlx::query_scalar(sqlx::AssertSqlSafe(sql));
        query.fetch_all(&mut sqlite).await.unwrap()
    };
    let schema = read_in_repository("migrations/postgres/0001_initial.sql");
    let checksum = hex::encode(ring::digest::digest(
        &ring::digest::SHA384,
        schema.as_bytes(),
    ));
    let mut script = format!(
        "{schema} DELETE FROM catalog_clock;
         CREATE TABLE _sqlx_migrations (version BIGINT PRIMARY KEY, description TEXT NOT NULL,
           installed_on TIMESTAMPTZ NOT NULL DEFAULT now(), success BOOLEAN NOT NULL,
           checksum BYTEA NOT NULL, execution_time BIGINT NOT NULL);
         INSERT INTO _sqlx_migrations VALUES (1, 'initial', now(), true, '\\x{checksum}', 0);"
    );
    // The schema has each table after those that it refers to.
    let tables = schema
        .lines()
        .filter_map(|line| line.strip_prefix("CREATE TABLE "));
    for table in tables.map(|rest| rest.trim_end_matches(" (")) {
        let columns = texts(format!("SELECT name FROM pragma_table_info('{table}')")).await;
        let literals = columns.iter().map(|name| {
            format!("iif(typeof({name}) = 'blob', quote('\\x' || hex({name})), quote({name}))")
        });
        let literals = Vec::from_iter(literals).join(" || ', ' || ");
        for row in texts(format!("SELECT {literals} FROM {table}")).await {
            script += &format!(
                "INSERT INTO {table} ({}) VALUES ({row});",
                columns.join(", ")
            );
        }
    }
    script
}

/// What every fixture holds. `changes` is the number of its audit records.
async fn check_whole(berth: &Berth, release: &str, changes: usize) {
    let held: Value =
        serde_json::from_slice(&std::fs::read(fixture(release, "clients.json")).unwrap()).unwrap();
    let text = |key: &str| held[key].as_str().unwrap();
    let client = berth
        .client("acme/tools")
        .header("authorization", text("authorization"))
        .capable();

    assert_eq!(
        (
            &berth.get(TENANT).await["limits"]["weight"],
            &berth.get(SERVER).await["instructions"]
        ),
        (&json!(2), &json!("Kept."))
    );
    assert_eq!(
        each(
            &berth.get(&format!("{TENANT}/secrets")).await["items"],
            "name"
        ),
        ["token"]
    );
    assert_eq!(
        each(&berth.get("/v1/audit").await["items"], "action").len(),
        changes
    );
    assert_eq!(client.call("my_version", json!({})).await.text(), "2");
    berth
        .post(&format!("{SERVER}/plugins/tiny/rollback"), json!({}))
        .await;
    assert_eq!(client.call("my_version", json!({})).await.text(), "1");
    assert_eq!(
        client
            .ask("resources/read", json!({"uri": "note://kept"}))
            .await
            .result()["contents"][0]["text"],
        "milk"
    );
    assert_eq!(client.listen(filter()).await.updated().await, "note://kept");
    let session = client
        .header("mcp-protocol-version", "2025-11-25")
        .header("mcp-session-id", text("session"));
    assert_eq!(
        Events::open(session.bare(Method::GET))
            .await
            .updated()
            .await,
        "note://kept"
    );
    assert_eq!(
        client.ask("tools/call", retry(&held, "b")).await.text(),
        "deleted b"
    );
    assert_eq!(
        text_of(&client.settled(text("finished")).await),
        "counted down from 1"
    );
    client
        .ask(
            "tasks/update",
            json!({"taskId": text("waiting"), "inputResponses": {"r1-confirm": confirmed()}}),
        )
        .await
        .result();
    assert_eq!(text_of(&client.settled(text("waiting")).await), "deleted a");
}

async fn whole_components(setup: &Setup) -> i64 {
    setup
        .sql("SELECT count(*) FROM components WHERE length(bytes) > 0")
        .await
}

#[tokio::test]
async fn the_components_of_0_1_0_are_packed_and_come_back_the_same() {
    let setup = lasting(Setup::sqlite());
    std::fs::copy(fixture("0.1.0", "berth.db"), setup.file("berth.db")).unwrap();
    assert_eq!(whole_components(&setup).await, 3);
    let berth = setup.start().await;
    until("the packing", async || whole_components(&setup).await == 0).await;
    for version in ["demo/versions/1", "tiny/versions/1", "tiny/versions/2"] {
        let route = format!("{SERVER}/plugins/{version}");
        let download = berth.admin_request(Method::GET, &format!("{route}/component"));
        let download = download.bearer_auth(ADMIN_TOKEN).send().await.unwrap();
        assert_eq!(
            berth::internals::digest(&download.bytes().await.unwrap()),
            berth.get(&route).await["digest"]
        );
    }
}

#[tokio::test]
async fn postgres_keeps_components_whole_while_older_nodes_may_run() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    // A day ahead, it would take other tests' running compilations for leftovers and delete them.
    let setup = Setup::postgres(&postgres.url)
        .with_own_code()
        .with_movable_clock();
    let mut fresh = setup.start().await;
    let client = fresh.host(&[]).await;
    fresh.kill().await;
    // Back to format 1, as a store that is in use.
    postgres
        .execute(
            "DROP TABLE code_uses, code, engines, component_parts, parts;
             DELETE FROM _sqlx_migrations WHERE version = 2",
        )
        .await;

    let berth = setup.start().await;
    berth.upload("p", interpreted("a", 1)).await.ok();
    berth.advance_clock(Duration::from_secs(23 * 3600)).await;
    berth.upload("p", interpreted("a", 2)).await.ok();
    assert_eq!(whole_components(&setup).await, 2);
    berth.advance_clock(Duration::from_secs(3600)).await;
    until("the packing", async || whole_components(&setup).await == 0).await;
    let other = setup.with_own_code().start().await;
    assert_eq!(client.at(&other).call("a", json!({})).await.text(), "2");
}
