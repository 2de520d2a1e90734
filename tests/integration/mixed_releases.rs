//! Nodes of different releases on one store.

use std::cell::Cell;

use futures_util::future::join_all;

use crate::{support::*, tasks::text_of};

/// The keys that release 92b1ed4 knows. It drops a tenant whose stored settings have any other.
const FIRST_KEYS: [(&str, &str); 4] = [
    ("tenants", "limits signing_keys"),
    (
        "servers",
        "auth filters instructions oauth oauth.issuers oauth.scopes protocol_versions rules subscriptions",
    ),
    (
        "plugins",
        "allowed_hosts config isolation limits prefix secret_headers secrets",
    ),
    ("api_keys", "groups name role scopes"),
];

fn key_paths(value: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    for (key, inner) in value.as_object().into_iter().flatten() {
        paths.push(key.clone());
        paths.extend(key_paths(inner).iter().map(|path| format!("{key}.{path}")));
    }
    paths.sort();
    paths
}

/// A new setting must be left out of the stored text until someone sets it.
#[tokio::test]
async fn default_settings_are_stored_with_only_the_first_releases_keys() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    berth.configure("p", json!({})).await;
    let mut store = berth.setup.open_sqlite().await;
    for (table, keys) in FIRST_KEYS {
        let sql = sqlx::AssertSqlSafe(format!("SELECT settings FROM {table}"));
        let text: String = sqlx::query_scalar(sql).fetch_one(&mut store).await.unwrap();
        assert_eq!(
            key_paths(&serde_json::from_str(&text).unwrap()).join(" "),
            keys
        );
    }
}

/// Edits a column of JSON as a newer node would, and makes the nodes read the tenant again.
async fn rewrite(setup: &Setup, table: &str, column: &str, from: &str, to: &str) {
    let owned = match table {
        "tenants" => "name = 'acme'",
        "servers" | "api_keys" | "tasks" => {
            "tenant_id IN (SELECT id FROM tenants WHERE name = 'acme')"
        }
        _ => "true",
    };
    let rest = format!("substr({column}, {})", from.len() + 1);
    setup
        .sql(&format!(
            "UPDATE {table} SET {column} = '{to}' || {rest} WHERE {owned}"
        ))
        .await;
    let next = "UPDATE catalog_clock SET revision = revision + 1 RETURNING revision";
    let revision = setup.sql(next).await;
    setup
        .sql(&format!(
            "UPDATE catalog_changes SET revision = {revision} WHERE tenant = 'acme'"
        ))
        .await;
}

const WITH_NEW_KEY: &str = r#"{"newer":1,"#;

async fn what_a_newer_release_stored_gets_503_and_nothing_is_lost(setup: Setup) {
    let berth = setup.clone().with("task_lease", "1s").start().await;
    let client = berth.host(&["demo"]).await;
    berth.configure("demo", json!({})).await;
    let neighbour = berth.host_for("neighbour", &[]).await;
    let admin_key = berth
        .post(&format!("{TENANT}/keys"), json!({"role": "admin"}))
        .await;
    let relay = Relay::before(&[&berth.mcp_url], &[]).await;
    let mut events = client
        .through(&relay)
        .listen(json!({"resourceSubscriptions": ["note://a"]}))
        .await;

    for table in ["tenants", "servers", "plugins", "api_keys"] {
        let task = client
            .start_task("countdown", json!({"steps": 3, "interval_ms": 100}))
            .await;
        rewrite(&setup, table, "settings", "{", WITH_NEW_KEY).await;
        until("the tenant to be unreadable", async || {
            berth.metric("berth_tenants_unreadable", &[]).await == 1.0
        })
        .await;
        assert_has(&client.echo().await.refused(503), "newer release");
        berth
            .admin(Method::PUT, TENANT, json!({}))
            .await
            .problem(503);
        let own = berth.admin_request(Method::GET, TENANT);
        Answer::of(own.bearer_auth(admin_key["key"].as_str().unwrap()))
            .await
            .problem(503);
        assert_eq!(neighbour.tools().await, [""; 0]);

        rewrite(&setup, table, "settings", WITH_NEW_KEY, "{").await;
        until("the tenant to be back", async || {
            client.echo().await.status == 200
        })
        .await;
        assert_eq!(text_of(&client.settled(&task).await), "counted down from 3");
    }
    berth.notify("note://a").await;
    assert_eq!(events.updated().await, "note://a");
}

async fn a_task_that_a_node_cannot_read_is_left_and_a_damaged_one_fails(setup: Setup) {
    let mut berth = setup.start().await;
    let client = berth.host(&["demo"]).await;
    let waits_long = json!({"steps": 1, "interval_ms": 60_000});
    let make_due = "UPDATE tasks SET due_at = 0 WHERE due_at IS NOT NULL";
    for (table, column) in [
        ("tasks", "checkpoint"),
        ("tasks", "call"),
        ("plugin_versions", "manifest"),
    ] {
        let task = client
            .at(&berth)
            .start_task("countdown", waits_long.clone())
            .await;
        berth.kill().await;
        rewrite(&setup, table, column, "{", WITH_NEW_KEY).await;
        setup.sql(make_due).await;
        berth = setup.start().await;
        let attempted = format!("SELECT count(*) FROM tasks WHERE id = '{task}' AND fence >= 2");
        until("an attempt", async || setup.sql(&attempted).await == 1).await;
        assert_eq!(
            client.at(&berth).task("tasks/get", &task).await.result()["status"],
            "working"
        );
        if column == "manifest" {
            let refused = client.at(&berth).echo().await;
            refused.refused(503);
            assert_eq!(refused.header("berth-not-run"), "1");
        }
        rewrite(&setup, table, column, WITH_NEW_KEY, "{").await;
        berth = berth.restart().await;
        assert_eq!(
            text_of(&client.at(&berth).settled(&task).await),
            "counted down from 1"
        );
    }

    let task = client.at(&berth).start_task("countdown", waits_long).await;
    rewrite(&setup, "tasks", "checkpoint", "{", "").await;
    setup.sql(make_due).await;
    let failed = client.at(&berth).settled(&task).await;
    assert_has(&failed["error"].to_string(), "record is damaged");
}

on_both_stores!(
    what_a_newer_release_stored_gets_503_and_nothing_is_lost,
    a_task_that_a_node_cannot_read_is_left_and_a_damaged_one_fails,
);

/// `BERTH_EARLIER_PROGRAM` names an earlier release's build. Without it both nodes are of this one.
#[tokio::test]
async fn a_node_joins_an_earlier_one_under_load_and_nothing_fails() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    let rounds = if std::env::var_os("BERTH_EARLIER_PROGRAM").is_some() {
        200
    } else {
        4
    };
    let setup = || Setup::postgres(&postgres.url).with_own_code();
    let earlier = setup()
        .with_program_from("BERTH_EARLIER_PROGRAM")
        .start()
        .await;
    let client = earlier.host(&["demo"]).await.capable();
    let relay = Relay::before(&[&earlier.mcp_url], &[]).await;
    let mut events = client
        .through(&relay)
        .listen(json!({"resourceSubscriptions": ["note://a"]}))
        .await;
    let exercised = Cell::new(0);
    let exercise = async |from: &Berth, to: &Berth| {
        let name = exercised.replace(exercised.get() + 1).to_string();
        let task = client
            .at(from)
            .start_task("countdown", json!({"steps": 3, "interval_ms": 5}))
            .await;
        client
            .at(from)
            .call("note_set", json!({"name": name, "text": name}))
            .await
            .text();
        let read = client
            .at(to)
            .ask("resources/read", json!({"uri": format!("note://{name}")}))
            .await;
        assert_eq!(read.result()["contents"][0]["text"], name);
        assert_eq!(
            text_of(&client.at(to).settled(&task).await),
            "counted down from 3"
        );
    };

    // The new node migrates the store meanwhile.
    let has_joined = Cell::new(false);
    let joining = async {
        let later = setup().start().await;
        has_joined.set(true);
        later
    };
    let working = async {
        while !has_joined.get() {
            exercise(&earlier, &earlier).await;
        }
    };
    let (later, ()) = tokio::join!(joining, working);

    for round in 0..rounds {
        let [from, to] = if round % 2 == 0 {
            [&later, &earlier]
        } else {
            [&earlier, &later]
        };
        let changing = async {
            from.limit(json!({"weight": 1 + round % 3})).await;
            from.put(SERVER, json!({"instructions": round.to_string()}))
                .await;
            from.upload("tiny", tiny_component("version", round))
                .await
                .ok();
            from.configure("tiny", json!({})).await;
            let (holder, _) = from.new_key(json!({})).await;
            until("the upload to reach the other node", async || {
                holder.at(to).call("version", json!({})).await.text() == round.to_string()
            })
            .await;
        };
        tokio::join!(changing, join_all((0..8).map(|_| exercise(from, to))));
        from.notify("note://a").await;
        assert_eq!(events.updated().await, "note://a");
    }
    let session = client.at(&later).session("2025-11-25").await;
    session
        .ask("resources/subscribe", json!({"uri": "note://b"}))
        .await
        .result();
    drop(Events::open(session.bare(Method::GET)).await);
    let mut of_session = Events::open(session.at(&earlier).bare(Method::GET)).await;
    later.notify("note://b").await;
    assert_eq!(of_session.updated().await, "note://b");
    println!("{} tasks and {rounds} uploads", exercised.get());
}
