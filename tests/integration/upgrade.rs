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
    let berth = lasting(Setup::sqlite()).start().await;
    let client = berth.host(&["demo"]).await.capable();
    berth.limit(json!({"weight": 2})).await;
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
    let held = json!({
        "authorization": client.headers["authorization"].to_str().unwrap(),
        "session": session.headers["mcp-session-id"].to_str().unwrap(),
        "requestState": client.call("note_delete", json!({"name": "b"})).await.result()["requestState"],
        "finished": finished,
        "waiting": waiting,
    });
    let release = env!("CARGO_PKG_VERSION");
    std::fs::create_dir_all(fixture(release, "")).unwrap();
    berth
        .cli(&["backup", fixture(release, "berth.db").to_str().unwrap()])
        .await
        .ok();
    std::fs::write(fixture(release, "clients.json"), format!("{held:#}\n")).unwrap();
}

#[tokio::test]
async fn the_store_of_0_1_0_opens_whole() {
    let setup = lasting(Setup::sqlite());
    std::fs::copy(fixture("0.1.0", "berth.db"), setup.file("berth.db")).unwrap();
    let held: Value =
        serde_json::from_slice(&std::fs::read(fixture("0.1.0", "clients.json")).unwrap()).unwrap();
    let berth = setup.start().await;
    let text = |key: &str| held[key].as_str().unwrap();
    let client = berth
        .client("acme/tools")
        .header("authorization", text("authorization"))
        .capable();

    assert_eq!(
        (
            &berth.get(TENANT).await["limits"],
            &berth.get(SERVER).await["instructions"]
        ),
        (&json!({"weight": 2}), &json!("Kept."))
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
        10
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
