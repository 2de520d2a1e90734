//! What works on Postgres after `berth migrate`.

use rustix::process::Signal;

use super::json_of;
use crate::{input::confirmed, support::*, tasks::text_of, upgrade::LONG};

/// Of a task, which is so still running when its store is moved.
const PAUSE: Duration = Duration::from_secs(60);

pub async fn migrate(from: &Setup, url: &str) -> Ran {
    let folder = from.file("");
    let folder = folder.to_str().unwrap();
    run(&mut berth_command(&[
        "migrate", "--from", folder, "--to", url,
    ]))
    .await
}

async fn note(client: &Mcp) -> Value {
    let read = client.ask("resources/read", json!({"uri": "note://kept"}));
    read.await.result()["contents"][0]["text"].clone()
}

fn filter() -> Value {
    json!({"resourceSubscriptions": ["note://kept"]})
}

#[tokio::test]
async fn all_that_a_store_holds_works_on_postgres() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    let sqlite = Setup::sqlite();
    let mut before = sqlite.start().await;
    let client = before.host(&["demo", "hostile"]).await.capable();
    let policy = json!({"auth": ["key"]});
    before.put("/v1/policy", policy.clone()).await;
    let secret = format!("{TENANT}/secrets/token");
    before.put(&secret, json!({"value": "sealed"})).await;
    before
        .configure("hostile", json!({"secrets": ["token"]}))
        .await;
    for number in 1..=2 {
        before.upload("p", tiny_component("t", number)).await.ok();
    }
    // This leaves the placeholders that deleted things are moved under.
    before.host_for("gone", &[]).await;
    before.delete("/v1/tenants/gone").await;
    drop(client.listen(filter()).await);
    let text = json!({"name": "kept", "text": "Größe \u{0} 🥛"});
    client.call("note_set", text.clone()).await.text();
    client.call("echo", json!({})).await.tool_error();
    let countdown = json!({"steps": 1, "interval_ms": PAUSE.as_millis()});
    let running = client.start_task("countdown", countdown).await;
    let paused = "SELECT count(*) FROM tasks WHERE message = '1 to go' AND leased = 0";
    until("the first step", async || sqlite.sql(paused).await == 1).await;
    let audit = before.get("/v1/audit").await;
    before.signal(Signal::TERM);
    assert!(before.exited().await);

    // SQLite moves what is in its log into the file whenever the last connection closes.
    assert_eq!(sqlite.sql("PRAGMA wal_checkpoint(TRUNCATE)").await, 0);
    let original = std::fs::read(sqlite.file("berth.db")).unwrap();
    let ran = migrate(&sqlite, &postgres.url).await;
    assert_eq!(ran.stderr, "");
    let printed = ran.ok();
    assert!(std::fs::read(sqlite.file("berth.db")).unwrap() == original);
    let key_file = sqlite.file("master.key");
    let key = std::fs::read_to_string(&key_file).unwrap();
    assert_has(&printed, &format!("the contents of {}", key_file.display()));
    assert!(!printed.contains(&key));

    let setup = Setup::postgres(&postgres.url).with("master_key", key);
    let tables = "SELECT count(*) FROM pg_tables
                  WHERE schemaname = current_schema AND tablename <> '_sqlx_migrations'";
    assert_has(&printed, &format!("of {} tables", setup.sql(tables).await));
    let after = setup.with_movable_clock().start().await;
    after.advance_clock(PAUSE).await;
    let client = client.at(&after);
    assert_eq!(after.get("/v1/audit").await, audit);
    assert_eq!(after.get("/v1/policy").await, policy);
    assert_eq!(each(&json_of(&after, &["list"]).await, "name"), ["acme"]);
    let settings = client.call("setting", json!({"name": "token"})).await;
    assert_eq!(settings.json()["secret"], "sealed");
    assert_eq!(note(&client).await, text["text"]);
    assert_eq!(
        text_of(&client.settled(&running).await),
        "counted down from 1"
    );
    let mut events = client.listen(filter()).await;
    assert_eq!(events.updated().await, "note://kept");
    assert_eq!(client.call("t", json!({})).await.text(), "2");
    after.cli(&["rollback", "acme/tools/p"]).await.ok();
    assert_eq!(client.call("t", json!({})).await.text(), "1");
    assert_eq!(
        after.upload("p", tiny_component("t", 3)).await.ok()["version"],
        3
    );

    let failed = json_of(&after, &["calls", "acme", "--tool", "echo"]).await;
    assert_eq!(each(&failed, "reason"), ["bad_arguments"]);
    let since = ["--from", "2020-01-01"];
    let usage = json_of(
        &after,
        &[&["usage", "acme", "--tool", "echo"], &since[..]].concat(),
    )
    .await;
    assert_eq!(usage["total"]["errors"], 1);
}

#[tokio::test]
async fn the_store_of_0_1_0_moves_through_a_pooler_and_stays_as_it_was() {
    let Some(mut postgres) = Postgres::own().await else {
        return;
    };
    let Some(pooled) = postgres.pooled().await else {
        return;
    };
    let sqlite = Setup::with_empty_cache();
    let fixture = root().join("tests/fixtures/0.1.0");
    let original = std::fs::read(fixture.join("berth.db")).unwrap();
    std::fs::write(sqlite.file("berth.db"), &original).unwrap();
    std::fs::write(sqlite.file("master.key"), "22".repeat(32)).unwrap();
    let printed = migrate(&sqlite, &pooled).await.ok();
    assert_has(&printed, "the key that the daemon has had so far");
    assert!(std::fs::read(sqlite.file("berth.db")).unwrap() == original);
    assert_eq!(sqlite.file("").read_dir().unwrap().count(), 2);

    // The first sweep would otherwise drop the change, which is as old as the fixture.
    let setup = Setup::postgres(&postgres.url).with("subscription_ttl", LONG);
    let berth = setup.start().await;
    let held = std::fs::read(fixture.join("clients.json")).unwrap();
    let held: Value = serde_json::from_slice(&held).unwrap();
    let client = berth.client("acme/tools").capable();
    let client = client.header("authorization", held["authorization"].as_str().unwrap());
    assert_eq!(note(&client).await, "milk");
    assert_eq!(client.call("my_version", json!({})).await.text(), "2");
    assert_eq!(client.listen(filter()).await.updated().await, "note://kept");
    let waiting = held["waiting"].as_str().unwrap();
    let input = json!({"taskId": waiting, "inputResponses": {"r1-confirm": confirmed()}});
    client.ask("tasks/update", input).await.result();
    assert_eq!(text_of(&client.settled(waiting).await), "deleted a");
    // No node of that release has this store, so nothing is kept in its form for one.
    let whole = "SELECT count(*) FROM components WHERE length(bytes) > 0";
    until("the packing", async || setup.sql(whole).await == 0).await;
}
