//! Usage is exact, outlives what it is of, and is the same through every node.

use super::*;

const REPORT: &str = "/v1/tenants/acme/usage/report?from=2020-01-01";

on_both_stores!(
    two_nodes_count_exactly_what_their_clients_did,
    a_killed_node_loses_only_what_it_had_not_written,
    it_is_kept_by_day_and_outlives_its_tenant,
);

async fn two_nodes_count_exactly_what_their_clients_did(setup: Setup) {
    let mut nodes = two_nodes(setup.clone()).await;
    let first = nodes[0].host(&["demo"]).await;
    let (second, _) = nodes[0].new_key(json!({"name": "=second,\"key\""})).await;
    let clients = [
        first.at(&nodes[0]),
        first.at(&nodes[1]),
        second.at(&nodes[1]),
    ];
    let arguments = |call: usize| match call % 10 {
        0 => json!({}),
        _ => json!({"text": "x".repeat(call)}),
    };
    let answers = repeat(900, |call| clients[call % 3].call("echo", arguments(call))).await;
    let stranger = first.token("berth_guessed");
    repeat(7, |_| stranger.echo()).await;
    first.tools().await;
    for node in &mut nodes {
        stop(node).await;
    }

    let berth = setup.start().await;
    let mut total = berth.get(REPORT).await["total"].take();
    assert!(total["cpu_seconds"].take().as_f64().unwrap() > 0.0);
    let bytes_in: usize = (0..900).map(|call| arguments(call).to_string().len()).sum();
    let bytes_out: usize = answers.iter().map(|answer| answer.raw.len()).sum();
    let expected = json!({"calls": 900, "errors": 90, "refused": 7, "cpu_seconds": null, "bytes_in": bytes_in, "bytes_out": bytes_out});
    assert_eq!(total, expected);
    let of_first = berth
        .get(&format!("{REPORT}&by=server,tool&principal=FIRST"))
        .await;
    let item = &of_first["items"][0];
    assert_eq!(
        json!([item["server"], item["tool"], item["calls"]]),
        json!(["tools", "echo", 600])
    );

    let route = format!("{REPORT}&by=principal&format=csv");
    let table = berth.admin(Method::GET, &route, json!({})).await;
    assert_has(table.header("content-type"), "text/csv");
    let heading = "principal,principal_name,calls,errors,refused,cpu_seconds,bytes_in,bytes_out\n";
    for part in [
        heading,
        "\n,,0,0,7,",
        ",first,600,60,0,",
        r#","'=second,""key""",300,30,0,"#,
    ] {
        assert_has(&table.raw, part);
    }
}

async fn a_killed_node_loses_only_what_it_had_not_written(setup: Setup) {
    let [berth, mut doomed] = two_nodes(setup).await;
    let client = berth.host(&["demo"]).await.at(&doomed);
    let calls = async || berth.get(REPORT).await["total"]["calls"].as_i64().unwrap();
    repeat(300, |_| client.echo()).await;
    until("its regular write", async || calls().await == 300).await;
    repeat(50, |_| client.echo()).await;
    doomed.kill().await;
    assert!((300..=350).contains(&calls().await));
}

async fn it_is_kept_by_day_and_outlives_its_tenant(setup: Setup) {
    avoid_midnight().await;
    let setup = setup.with_own_code().with_movable_clock();
    let berth = setup.with("usage_retention", "10d").start().await;
    let client = berth.host(&["demo"]).await;
    repeat(3, |_| client.echo()).await;
    berth.advance_clock(Duration::from_secs(86_400)).await;
    until("the node to read the store", async || {
        berth.probe("/readyz").await.status == 200
    })
    .await;
    repeat(2, |_| client.echo()).await;
    berth.delete(SERVER).await;
    let by_day = berth.get(REPORT).await["items"].take();
    assert_eq!(each(&by_day, "calls"), ["3", "2"]);
    let day = by_day[0]["day"].as_str().unwrap();
    let one_day = format!("{TENANT}/usage/report?from={day}&to={day}");
    assert_eq!(berth.get(&one_day).await["total"]["calls"], 3);

    berth.delete(TENANT).await;
    berth.host(&["demo"]).await.echo().await.text();
    assert_eq!(berth.get(REPORT).await["total"]["calls"], 1);
    let of_name = "/v1/usage/report?from=2020-01-01&tenant=acme&by=tenant,tool";
    assert_eq!(berth.get(of_name).await["total"]["calls"], 6);

    berth.advance_clock(Duration::from_secs(10 * 86_400)).await;
    until("the first day to go", async || {
        berth.get(of_name).await["total"]["calls"] == 3
    })
    .await;
    for (query, fault) in [
        ("by=week", "principal"),
        ("to=2027-02-30", "to"),
        ("from=2030-01-02&to=2030-01-01", "after"),
    ] {
        let answer = berth
            .admin(Method::GET, &format!("/v1/usage/report?{query}"), json!({}))
            .await;
        assert_has(&answer.problem(422), fault);
    }
}

#[tokio::test]
async fn a_batch_whose_answer_was_lost_is_not_added_twice() {
    let Some(postgres) = Postgres::own().await else {
        return;
    };
    let link = Link::to(postgres.port()).await;
    let url = format!("{}&sslmode=disable", url_of_hosts(&[link.port]));
    let berth = Setup::postgres(&url).start().await;
    let client = berth.host(&["demo"]).await;
    link.fail_before_answering(&["INSERT INTO usage_days", "COMMIT"]);
    repeat(20, |_| client.echo()).await;
    let is_up = async || berth.metric("berth_store_up", &[]).await == 1.0;
    until("the outage", async || !is_up().await).await;
    let stored = Setup::postgres(&postgres.url);
    assert!(stored.sql("SELECT count(*) FROM usage_days").await > 0);

    link.point_at(postgres.port());
    until("the store to be back", async || is_up().await).await;
    assert_eq!(berth.get(REPORT).await["total"]["calls"], 20);
}

#[tokio::test]
async fn many_principals_make_a_bounded_number_of_rows() {
    avoid_midnight().await;
    let berth = Setup::sqlite().start().await;
    berth.host(&["demo"]).await;
    berth.limit(json!({"usage_rows": 3})).await;
    for _ in 0..10 {
        berth.new_key(json!({})).await.0.echo().await.text();
    }
    let report = berth.get(&format!("{REPORT}&by=principal")).await;
    assert_eq!(each(&report["items"], "calls"), ["7", "1", "1", "1"]);
    assert_eq!(report["items"][0]["principal"], "(other)");
}

#[tokio::test]
async fn every_node_shows_the_whole_clusters_traffic() {
    let [berth, mut other_node] = two_nodes(Setup::sqlite()).await;
    let busy = berth.host(&["demo"]).await;
    let refused = berth
        .host_for("other", &["demo"])
        .await
        .token("berth_guessed");
    let clients = [busy.at(&other_node), busy, refused.at(&other_node)];
    repeat(30, |call| clients[call % 3].echo()).await;
    let sum = |traffic: &Value, key: &str| -> i64 {
        let minutes = traffic["minutes"].as_array().unwrap();
        assert_eq!(minutes.len(), 30);
        minutes
            .iter()
            .map(|minute| minute[key].as_i64().unwrap())
            .sum()
    };
    let traffic = eventually("both nodes' counts", async || {
        let traffic = berth.get("/v1/traffic").await;
        (sum(&traffic, "calls") == 20 && sum(&traffic, "refused") == 10).then_some(traffic)
    })
    .await;
    assert_eq!(each(&traffic["nodes"], "name"), ["one", "two"]);
    assert_eq!(each(&traffic["busiest"], "tenant"), ["acme"]);
    assert_eq!(each(&traffic["most_refused"], "tenant"), ["other"]);
    let of_tenant = other_node.get(&format!("{TENANT}/traffic")).await;
    assert_eq!(
        [sum(&of_tenant, "calls"), sum(&of_tenant, "refused")],
        [20, 0]
    );

    stop(&mut other_node).await;
    assert_eq!(
        each(&berth.get("/v1/traffic").await["nodes"], "name"),
        ["one"]
    );
}

#[tokio::test]
async fn a_call_that_a_stop_cuts_off_is_counted_with_its_time() {
    let setup = Setup::sqlite().with("drain_timeout", "200ms");
    let mut berth = setup.start().await;
    let client = berth.host(&["hostile"]).await;
    let stopping = async {
        let spent = async || berth.metric("berth_tenant_cpu_seconds_total", &[]).await;
        let before = spent().await;
        until("the call to have run", async || {
            spent().await > before + 0.3
        })
        .await;
        berth.signal(Signal::TERM);
    };
    let (answer, ()) = tokio::join!(client.call("spin", json!({})), stopping);
    assert_has(&answer.error(200, -32603), "the node stopped");
    assert!(berth.exited().await);

    let berth = setup.start().await;
    assert_eq!(
        record(&berth, &id_in(&answer)).await["reason"],
        "unavailable"
    );
    let total = berth.get(REPORT).await["total"].take();
    assert_eq!([&total["calls"], &total["errors"]], [1, 1]);
    assert!(total["cpu_seconds"].as_f64().unwrap() > 0.2, "{total}");
}
