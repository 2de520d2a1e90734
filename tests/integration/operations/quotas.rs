//! Quotas and rates that hold for all nodes together.

use std::time::Instant;

use super::*;

on_both_stores!(
    a_daily_quota_stops_both_nodes,
    a_rate_holds_for_both_nodes_together
);

fn admitted(answers: &[Answer]) -> usize {
    answers.iter().filter(|answer| answer.status == 200).count()
}

async fn a_daily_quota_stops_both_nodes(setup: Setup) {
    avoid_midnight().await;
    let mut nodes = two_nodes(setup.clone()).await;
    let client = nodes[0].host(&["demo"]).await;
    let neighbour = nodes[0].host_for("other", &["demo"]).await;
    nodes[0].limit(json!({"calls_per_day": 1000})).await;
    // An admin request makes a node catch up.
    nodes[1].get(TENANT).await;
    let clients = nodes.each_ref().map(|node| client.at(node));
    let count = admitted(&repeat(1500, |call| clients[call % 2].echo()).await);
    assert!((1000..=1100).contains(&count), "{count}");

    for (client, node) in clients.iter().zip(&nodes) {
        let refused = client.echo().await;
        assert_has(&refused.refused(429), "calls_per_day quota of 1000");
        let seconds: i64 = refused.header("retry-after").parse().unwrap();
        assert!((Issuer::now() + seconds + 60) % 86_400 < 120, "{seconds}");
        assert_eq!(record(node, &id_in(&refused)).await["reason"], "limit");
        assert!(!client.tools().await.is_empty());
        neighbour.at(node).echo().await.text();
    }
    for node in &mut nodes {
        stop(node).await;
    }
    let berth = setup.start().await;
    client.at(&berth).echo().await.refused(429);
    let quotas = berth.get(&format!("{TENANT}/usage")).await["quotas"].take();
    assert_eq!(
        json!([quotas[0]["name"], quotas[0]["used"]]),
        json!(["calls_per_day", count])
    );
    berth.limit(json!({"calls_per_day": count + 5})).await;
    let client = client.at(&berth);
    assert_eq!(admitted(&repeat(20, |_| client.echo()).await), 5);
}

#[tokio::test]
async fn one_node_is_exact_and_each_quota_starts_again_in_its_time() {
    avoid_midnight().await;
    let setup = Setup::sqlite().with_own_code().with_movable_clock();
    let berth = setup.with("max_snapshot_age", "100d").start().await;
    let client = berth.host(&["demo"]).await;
    // To the first days of a month.
    let today = humantime::format_rfc3339(std::time::SystemTime::now()).to_string();
    let days = 33 - today[8..10].parse::<u64>().unwrap();
    let skip_days = async |days: u64| {
        berth
            .advance_clock(Duration::from_secs(days * 86_400))
            .await
    };
    skip_days(days).await;
    repeat(30, |_| client.echo()).await;
    berth.get(&format!("{TENANT}/usage/report")).await;
    berth
        .limit(json!({"calls_per_day": 100, "calls_per_month": 150}))
        .await;
    let offer = async || admitted(&repeat(120, |_| client.echo()).await);

    assert_eq!(offer().await, 70);
    skip_days(1).await;
    assert_eq!(offer().await, 50);
    assert_has(&client.echo().await.refused(429), "calls_per_month");
    skip_days(31).await;
    assert_eq!(offer().await, 100);
}

#[tokio::test]
async fn a_refused_call_takes_nothing_from_a_quota() {
    avoid_midnight().await;
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    berth.limit(json!({"calls_per_day": 40})).await;
    berth
        .put(
            SERVER,
            json!({"rules": [{"keys": ["first"], "tools": ["echo"]}]}),
        )
        .await;
    for answer in repeat(100, |_| client.call("whoami", json!({}))).await {
        answer.error(200, -32602);
    }
    assert_eq!(admitted(&repeat(60, |_| client.echo()).await), 40);
}

#[tokio::test]
async fn without_the_store_a_node_goes_on_up_to_what_was_left() {
    avoid_midnight().await;
    let Some(mut postgres) = Postgres::own().await else {
        return;
    };
    let berth = Setup::postgres(&postgres.url).start().await;
    let client = berth.host(&["demo"]).await;
    berth.limit(json!({"calls_per_day": 200})).await;
    postgres.stop();
    assert_eq!(admitted(&repeat(250, |_| client.echo()).await), 200);
    postgres.start(&[]).await;
    let stored = "SELECT CAST(coalesce(min(value), 0) AS BIGINT) FROM shared_counters";
    until("its count to be stored", async || {
        berth.setup.sql(stored).await >= 200
    })
    .await;
}

async fn a_rate_holds_for_both_nodes_together(setup: Setup) {
    let nodes = two_nodes(setup).await;
    let client = nodes[0].host(&["demo"]).await;
    let (colleague, _) = nodes[0].new_key(json!({})).await;
    for limit in [
        "cluster_principal_requests_per_second",
        "cluster_requests_per_second",
    ] {
        nodes[0].limit(json!({limit: 10})).await;
        nodes[1].get(TENANT).await;
        let clients = nodes.each_ref().map(|node| client.at(node));
        let started = Instant::now();
        let mut count = 0;
        while count < 70 {
            for answer in repeat(2, |node| clients[node].echo()).await {
                match answer.status {
                    200 => count += 1,
                    _ => assert_has(&answer.refused(429), limit),
                }
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        // Two nodes that each kept to the rate alone would have taken 2.5 s. A slow machine takes longer.
        assert!(
            started.elapsed() > Duration::from_secs(4),
            "{:?}",
            started.elapsed()
        );
        if limit.contains("principal") {
            colleague.echo().await.text();
        }
    }
}

#[tokio::test]
async fn a_quota_that_is_set_again_counts_the_calls_in_between() {
    avoid_midnight().await;
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    berth.limit(json!({"calls_per_day": 20})).await;
    assert_eq!(admitted(&repeat(30, |_| client.echo()).await), 20);
    berth.limit(json!({})).await;
    repeat(100, |_| client.echo()).await;
    berth.get(&format!("{TENANT}/usage/report")).await;
    berth.limit(json!({"calls_per_day": 150})).await;
    assert_eq!(admitted(&repeat(100, |_| client.echo()).await), 30);
}

#[tokio::test]
async fn a_call_that_has_run_counts_though_it_then_meets_a_limit() {
    avoid_midnight().await;
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await.capable();
    berth.limit(json!({"calls_per_day": 3, "tasks": 0})).await;
    for limit in ["tasks", "tasks", "tasks", "calls_per_day"] {
        let answer = client
            .call("countdown", json!({"steps": 1, "interval_ms": 1}))
            .await;
        assert_has(&answer.refused(429), limit);
    }
}
