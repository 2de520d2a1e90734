//! A store that moves, freezes, is locked or is short of connections.

use futures_util::future::join_all;
use rustix::process::Signal;

use crate::support::*;

async fn write(berth: &Berth) -> Answer {
    let notice = json!({"uri": "note://a"});
    berth
        .admin(Method::POST, &format!("{SERVER}/notify"), notice)
        .await
}

/// No request is needed for the node to notice either.
async fn until_store_up(berth: &Berth, is_up: bool) {
    let expected = f64::from(is_up);
    until("berth_store_up", async || {
        berth.metric("berth_store_up", &[]).await == expected
    })
    .await;
}

async fn recovers(berth: &Berth) {
    until_store_up(berth, true).await;
    until("a write", async || write(berth).await.status == 204).await;
}

#[tokio::test]
async fn writes_recover_after_the_address_has_led_to_a_standby() {
    let Some(primary) = Postgres::own().await else {
        return;
    };
    let link = Link::to(primary.port()).await;
    let berth = Setup::postgres(&url_of_hosts(&[link.port])).start().await;
    berth.host(&[]).await;
    let standby = primary.standby().await;
    link.point_at(standby.port());
    link.cut();
    write(&berth).await.problem(503);
    until_store_up(&berth, false).await;
    until("the reason", async || berth.log().contains("read-only")).await;
    link.point_at(primary.port());
    recovers(&berth).await;
}

#[tokio::test]
async fn the_primary_is_found_among_several_hosts_and_followed() {
    let Some(mut primary) = Postgres::own().await else {
        return;
    };
    primary.commit_synchronously().await;
    let mut standby = primary.standby().await;
    let url = url_of_hosts(&[free_port(), standby.port(), primary.port()]);
    let berth = Setup::postgres(&url).start().await;
    let client = berth.host(&["demo"]).await;
    let mut events = client
        .listen(json!({"resourceSubscriptions": ["note://a"]}))
        .await;

    // Without its standby, the primary commits nothing.
    standby.stop();
    until_store_up(&berth, false).await;
    write(&berth).await.problem(503);
    berth.get(&format!("{SERVER}/subscriptions")).await;
    standby.start(&[]).await;
    until_store_up(&berth, true).await;

    primary.kill().await;
    standby.promote().await;
    let _next_standby = standby.standby().await;
    recovers(&berth).await;
    assert_eq!(events.updated().await, "note://a");
}

#[tokio::test]
async fn a_frozen_vanished_or_read_only_postgres_gives_503_and_shows() {
    let Some(postgres) = Postgres::own().await else {
        return;
    };
    let link = Link::to(postgres.port()).await;
    let berth = Setup::postgres(&url_of_hosts(&[link.port])).start().await;
    let client = berth.host(&["demo"]).await;
    client.echo().await.text();

    postgres.signal(Signal::STOP);
    client
        .call("note_set", json!({"name": "a", "text": ""}))
        .await
        .refused(503);
    assert_eq!(berth.metric("berth_store_up", &[]).await, 0.0);
    assert_eq!(client.echo().await.text(), "hi");
    postgres.signal(Signal::CONT);
    recovers(&berth).await;

    link.drop_packets();
    recovers(&berth).await;

    for (value, is_up) in [("on", false), ("off", true)] {
        let setting = format!("ALTER SYSTEM SET default_transaction_read_only = {value}");
        postgres.execute(&setting).await;
        postgres.execute("SELECT pg_reload_conf()").await;
        until_store_up(&berth, is_up).await;
    }
    recovers(&berth).await;
}

#[tokio::test]
async fn a_locked_sqlite_file_gives_503_and_shows() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let mut other = berth.setup.open_sqlite().await;
    sqlx::raw_sql("BEGIN IMMEDIATE")
        .execute(&mut other)
        .await
        .unwrap();
    until_store_up(&berth, false).await;
    for answer in join_all((0..30).map(|_| write(&berth))).await {
        answer.problem(503);
    }
    berth.get(&format!("{SERVER}/subscriptions")).await;
    drop(other);
    recovers(&berth).await;
}

#[tokio::test]
async fn two_nodes_make_do_with_few_connections() {
    let Some(postgres) = Postgres::own().await else {
        return;
    };
    let role = "CREATE ROLE small LOGIN CONNECTION LIMIT 10; GRANT ALL ON SCHEMA public TO small";
    postgres.execute(role).await;
    let setup =
        Setup::postgres(&postgres.url.replace("berth@", "small@")).with("max_instances", 512);
    let write_much = async |nodes: &[Berth]| {
        let mut clients = Vec::new();
        for tenant in ["a", "b", "c", "d"] {
            clients.push(nodes[0].host_for(tenant, &["demo"]).await);
        }
        let writes = (0..200).map(async |number: usize| {
            let client = clients[number / 2 % 4].at(&nodes[number % nodes.len()]);
            client
                .call("note_set", json!({"name": number.to_string(), "text": ""}))
                .await
        });
        for answer in join_all(writes).await {
            answer.text();
        }
    };

    let sized = [setup.clone().with("database_connections", 3).start().await];
    write_much(&sized).await;
    let open = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'berth'";
    assert!(setup.sql(open).await <= 3);
    drop(sized);

    let nodes = [setup.start().await, setup.start().await];
    write_much(&nodes).await;
    for node in &nodes {
        assert!(!node.log().contains("the store is down"), "{}", node.log());
    }
}

#[tokio::test]
async fn open_connections_outlast_a_changed_login_and_the_gauge_follows_the_writes() {
    let Some(postgres) = Postgres::own().await else {
        return;
    };
    postgres
        .execute("CREATE ROLE app LOGIN; GRANT ALL ON SCHEMA public TO app")
        .await;
    let berth = Setup::postgres(&postgres.url.replace("berth@", "app@"))
        .start()
        .await;
    berth.host(&[]).await;
    postgres.execute("ALTER ROLE app NOLOGIN").await;
    for answer in join_all((0..50).map(|_| write(&berth))).await {
        answer.ok();
    }
    postgres.execute("ALTER ROLE app LOGIN").await;

    let end_all = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'";
    for (breaking, mending) in [
        (
            "ALTER ROLE app CONNECTION LIMIT 0",
            "ALTER ROLE app CONNECTION LIMIT -1",
        ),
        (
            "REVOKE INSERT ON ALL TABLES IN SCHEMA public FROM app",
            "GRANT INSERT ON ALL TABLES IN SCHEMA public TO app",
        ),
    ] {
        postgres.execute(breaking).await;
        postgres.execute(end_all).await;
        until_store_up(&berth, false).await;
        postgres.execute(mending).await;
        recovers(&berth).await;
    }
}

#[tokio::test]
async fn a_change_is_reported_as_made_though_the_store_fails_just_after() {
    let Some(postgres) = Postgres::own().await else {
        return;
    };
    let link = Link::to(postgres.port()).await;
    let url = format!("{}&sslmode=disable", url_of_hosts(&[link.port]));
    let berth = Setup::postgres(&url).start().await;
    berth.host(&["demo"]).await;
    let change = async |method, route: &str, body| {
        link.fail_after(&["INSERT INTO audit", "COMMIT"]);
        let answer = berth.admin(method, route, body).await.ok();
        until_store_up(&berth, false).await;
        link.point_at(postgres.port());
        recovers(&berth).await;
        answer
    };
    for (route, body) in [
        (
            "/v1/tenants/new".to_owned(),
            json!({"limits": {"weight": 2}}),
        ),
        (SERVER.to_owned(), json!({"instructions": "new"})),
        (format!("{TENANT}/secrets/new"), json!({"value": "new"})),
    ] {
        assert_eq!(
            change(Method::PUT, &route, body).await,
            berth.get(&route).await
        );
    }
    let key = change(Method::POST, &format!("{TENANT}/keys"), json!({})).await;
    let client = berth
        .client("acme/tools")
        .token(key["key"].as_str().unwrap());
    assert_eq!(client.echo().await.text(), "hi");
}
