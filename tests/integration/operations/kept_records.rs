//! How many call records are kept, for how long, and whose.

use super::*;

on_both_stores!(
    a_flood_is_bounded_and_displaces_nobody,
    records_expire_by_their_tenants_limit
);

async fn settled_count(berth: &Berth, failures: usize) {
    until("every record to be written or dropped", async || {
        let scrape = berth.probe("/metrics").await.raw;
        let counts = ["written", "dropped"]
            .map(|fate| sum_of_series(&scrape, &format!("berth_call_records_{fate}_total"), &[]));
        counts.iter().sum::<f64>() == failures as f64
    })
    .await;
}

async fn a_flood_is_bounded_and_displaces_nobody(setup: Setup) {
    let berth = setup.start().await;
    berth.host(&["demo"]).await;
    // Postgres takes no NUL, and one bad row must not cost its batch.
    let (flooder, _) = berth.new_key(json!({"name": "with\0NUL"})).await;
    let neighbour = berth.host_for("other", &["demo"]).await;
    berth.limit(json!({"call_records": 200})).await;
    let (colleague, _) = berth.new_key(json!({"name": "colleague"})).await;
    let earlier = id_in(&colleague.call("echo", json!({})).await);
    neighbour.call("echo", json!({})).await.tool_error();

    repeat(1500, |_| flooder.call("nothing", json!({}))).await;
    settled_count(&berth, 1502).await;
    let latest = id_in(&flooder.call("echo", json!({})).await);
    record(&berth, &latest).await;
    let count = "SELECT count(*) FROM call_records WHERE tenant = 'acme'";
    until("the trimming", async || {
        (200..=220).contains(&setup.sql(count).await)
    })
    .await;
    record(&berth, &earlier).await;
    assert_eq!(items(&berth, "/v1/tenants/other/calls").await.len(), 1);
    let usage = berth
        .get(&format!("{TENANT}/usage/report?from=2020-01-01"))
        .await;
    assert_eq!(usage["total"]["errors"], 1502);
}

async fn records_expire_by_their_tenants_limit(setup: Setup) {
    let berth = setup.with_own_code().with_movable_clock().start().await;
    let client = berth.host(&["demo"]).await;
    let neighbour = berth.host_for("other", &["demo"]).await;
    berth.limit(json!({"call_record_days": 1})).await;
    for caller in [&client, &neighbour] {
        caller.call("echo", json!({})).await.tool_error();
    }
    settled_count(&berth, 2).await;
    berth.advance_clock(Duration::from_secs(86_500)).await;
    let count = "SELECT count(*) FROM call_records";
    until("the sweep", async || berth.setup.sql(count).await == 1).await;
    assert_eq!(
        each(&berth.get("/v1/calls").await["items"], "tenant"),
        ["other"]
    );

    berth.limit(json!({"call_records": 0})).await;
    let unrecorded = client.call("echo", json!({})).await;
    assert!(!unrecorded.tool_error().is_empty() && !unrecorded.raw.contains("callId"));
}

#[tokio::test]
async fn records_and_usage_outlast_an_outage_and_drops_are_counted() {
    let Some(mut postgres) = Postgres::own().await else {
        return;
    };
    let berth = Setup::postgres(&postgres.url).start().await;
    let client = berth.host(&["demo"]).await;
    postgres.stop();
    let first = id_in(&client.call("echo", json!({})).await);
    repeat(2500, |_| client.call("nothing", json!({}))).await;
    assert!(berth.metric("berth_call_records_dropped_total", &[]).await > 0.0);
    let unwritten = async || berth.metric("berth_usage_unwritten_seconds", &[]).await;
    until("the lag to show", async || unwritten().await > 1.0).await;

    postgres.start(&[]).await;
    settled_count(&berth, 2501).await;
    record(&berth, &first).await;
    let usage = berth.get("/v1/usage/report?from=2020-01-01").await;
    assert_eq!(usage["total"]["calls"], 2501);
    assert!(unwritten().await < 1.0);
}

#[tokio::test]
async fn a_search_goes_on_past_its_window() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    let oldest = id_in(&client.call("echo", json!({})).await);
    record(&berth, &oldest).await;
    let copies = "INSERT INTO call_records (id, tenant_id, source, at, expires_at, tenant, server,
          node, duration_micros, outcome)
        WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 60000)
        SELECT id || n, tenant_id, source, at, expires_at, tenant, server, node, 0, 'ok'
        FROM call_records, numbers";
    berth.setup.sql(copies).await;

    let search = format!("{TENANT}/calls?reason=bad_arguments&from=2020-01-01T01:00:00%2B01:00");
    let first = berth.get(&search).await;
    assert_eq!(first["items"], json!([]));
    let second = berth
        .get(&format!(
            "{search}&after={}",
            first["next"].as_str().unwrap()
        ))
        .await;
    assert_eq!(
        (each(&second["items"], "id"), &second["next"]),
        (vec![oldest], &json!(null))
    );
    for (query, fault) in [
        ("reason=sad", "bad_arguments"),
        ("from=10:42", "from"),
        ("tol=x", "tool"),
        ("tool=%00", "NUL"),
    ] {
        let answer = berth
            .admin(Method::GET, &format!("/v1/calls?{query}"), json!({}))
            .await;
        assert_has(&answer.problem(422), fault);
    }
}
