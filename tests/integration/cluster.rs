//! Several nodes on one Postgres, with no sticky routing.

use rustix::process::Signal;

use crate::{
    input::{confirmed, retry},
    support::*,
    tasks::{stored, text_of},
};

async fn everything_works_through_either_node(setup: Setup) {
    let (one, two) = tokio::join!(setup.start(), setup.start());
    let first = one.host(&["demo", "hostile"]).await.capable();
    let second = first.at(&two);
    let mut events = second
        .listen(json!({"toolsListChanged": true, "resourceSubscriptions": ["note://n"]}))
        .await;
    one.upload("p", tiny_component("fresh", 7)).await.ok();
    events.expect("notifications/tools/list_changed").await;
    assert_eq!(second.call("fresh", json!({})).await.text(), "7");
    first
        .call("note_set", json!({"name": "n", "text": ""}))
        .await
        .text();
    assert_eq!(events.updated().await, "note://n");

    let id = first
        .start_task("countdown", json!({"steps": 2, "interval_ms": 10}))
        .await;
    assert_eq!(text_of(&second.settled(&id).await), "counted down from 2");
    let asked = first
        .call("note_delete", json!({"name": "a"}))
        .await
        .result();
    assert_eq!(
        second.ask("tools/call", retry(&asked, "a")).await.text(),
        "deleted a"
    );

    let session = first.session("2025-11-25").await;
    let mut call = Events::open(session.calling("note_delete", json!({"name": "a"}))).await;
    session
        .at(&two)
        .send(json!({"jsonrpc": "2.0", "id": call.next().await["id"], "result": confirmed()}))
        .await
        .ok();
    assert_eq!(text_of(&call.next().await), "deleted a");
    let sleeping = tokio::spawn(Answer::of(session.calling("sleep", json!({"ms": 25_000}))));
    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    until("the cancellation", async || {
        session.at(&two).send(cancel.clone()).await.status == 202 && sleeping.is_finished()
    })
    .await;
    assert_eq!(sleeping.await.unwrap().body, Value::Null);

    let (client, key) = one.new_key(json!({})).await;
    assert_eq!(
        client.at(&two).echo().await.text(),
        "hi",
        "a new key works at once"
    );
    one.delete(&key).await;
    client.echo().await.refused(401);
    until("the revocation to arrive", async || {
        client.at(&two).echo().await.status == 401
    })
    .await;
}

#[tokio::test]
async fn nodes_that_start_together_share_everything() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    everything_works_through_either_node(Setup::postgres(&postgres.url)).await;
}

#[tokio::test]
async fn so_they_do_through_pgbouncer_in_transaction_mode() {
    let Some(mut postgres) = Postgres::own().await else {
        return;
    };
    let Some(url) = postgres.pooled().await else {
        return;
    };
    everything_works_through_either_node(Setup::postgres(&url)).await;
}

/// The plugin's key-value writes wait meanwhile, for a round trip or two of each statement.
#[tokio::test]
async fn a_plugins_log_lines_are_stored_together() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    let berth = Setup::postgres(&postgres.url).start().await;
    let client = berth.host(&["hostile"]).await;
    let count_inserts = "CREATE SEQUENCE inserts;
        CREATE FUNCTION count_insert() RETURNS trigger LANGUAGE plpgsql
          AS $$ BEGIN PERFORM nextval('inserts'); RETURN NULL; END $$;
        CREATE TRIGGER counting AFTER INSERT ON plugin_logs EXECUTE FUNCTION count_insert()";
    postgres.execute(count_inserts).await;
    client.call("chatter", json!({"lines": 500})).await.text();
    let log = berth
        .get(&format!("{SERVER}/plugins/hostile/logs?limit=1000"))
        .await;
    let messages = each(&log["items"], "message");
    assert_eq!(messages.len(), 200);
    assert_eq!(messages[198], "line 500");
    // The timer may have written some of them during the call.
    postgres
        .execute("DO $$ BEGIN ASSERT (SELECT last_value FROM inserts) <= 2; END $$")
        .await;
}

#[tokio::test]
async fn postgres_is_reached_over_verified_tls() {
    let Some(mut postgres) = Postgres::own().await else {
        return;
    };
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let certificate = postgres.add_file("server.crt", &made.cert.pem());
    postgres.add_file("server.key", &made.signing_key.serialize_pem());
    postgres.add_file("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust\n");
    postgres.stop();
    postgres.start(&["ssl=on"]).await;
    let unverified = format!("{}?sslmode=verify-full", postgres.url);
    assert_has(
        &Setup::postgres(&unverified).refusal(&[]).await,
        "certificate",
    );
    let berth = Setup::postgres(&format!(
        "{unverified}&sslrootcert={}",
        certificate.display()
    ))
    .start()
    .await;
    assert_eq!(berth.host(&["demo"]).await.echo().await.text(), "hi");
}

#[tokio::test]
async fn a_wrong_key_or_a_newer_schema_stops_start_up() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    let setup = Setup::postgres(&postgres.url);
    setup.start().await;
    assert_has(
        &setup.clone().without("master_key").refusal(&[]).await,
        "needs BERTH_MASTER_KEY",
    );
    assert_has(
        &setup
            .clone()
            .with("master_key", "22".repeat(32))
            .refusal(&[])
            .await,
        "wrong master key",
    );
    postgres.execute("INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (999, '', true, '', 0)").await;
    assert_has(&setup.refusal(&[]).await, "newer release");
}

#[tokio::test]
async fn a_node_that_was_paused_past_its_lease_cannot_overwrite_newer_state() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    let setup = Setup::postgres(&postgres.url).with("task_lease", "3s");
    let paused = setup.start().await;
    let client = paused.host(&["hostile"]).await;
    let id = client
        .start_task("slow_write", json!({"key": "k", "ms": 2500}))
        .await;
    until("the step to begin", async || {
        stored(&client, "k:runs").await == "1"
    })
    .await;
    paused.signal(Signal::STOP);
    let other = setup.start().await;
    let finished = client.at(&other).settled(&id).await;
    assert_eq!(text_of(&finished), "run 2");
    paused.signal(Signal::CONT);
    until("the old step to end", async || {
        paused.metric("berth_task_leases_lost_total", &[]).await == 1.0
    })
    .await;
    assert_eq!(
        (
            client.at(&other).settled(&id).await,
            stored(&client.at(&other), "k").await
        ),
        (finished, json!("run 2"))
    );
}
