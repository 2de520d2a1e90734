//! `/metrics` stays small, and the admin API has what it folds together.

use super::*;

async fn label_sets(berth: &Berth, name: &str) -> usize {
    let text = berth.probe("/metrics").await.raw;
    text.lines()
        .filter(|line| line.starts_with(&format!("{name}{{")))
        .count()
}

#[tokio::test]
async fn one_tenants_many_tools_take_no_series_from_another() {
    let berth = Setup::sqlite().with("max_metric_series", 10).start().await;
    let client = berth.host(&["hostile"]).await;
    let tool = |index| json!({"name": format!("t{index}"), "inputSchema": {"type": "object"}});
    let manifest = json!({"tools": Vec::from_iter((0..100).map(tool))}).to_string();
    berth
        .configure("hostile", json!({"config": {"manifest": manifest}}))
        .await;
    for index in (0..100).cycle().take(200) {
        client.call(&format!("t{index}"), json!({})).await.text();
    }
    assert_eq!(berth.metric("berth_requests_total", &["acme"]).await, 200.0);
    berth.host_for("quiet", &["demo"]).await.echo().await.text();

    assert_eq!(
        berth
            .metric("berth_requests_total", &["quiet", "echo"])
            .await,
        1.0
    );
    assert_eq!(
        berth
            .metric("berth_requests_total", &["acme", "(other)"])
            .await,
        180.0
    );
    assert_eq!(
        label_sets(&berth, "berth_request_duration_seconds_count").await,
        11
    );
    let listed = berth.get(&format!("{SERVER}/requests")).await;
    assert_eq!(each(&listed["items"], "outcomes"), vec![r#"{"ok":2}"#; 100]);
}

#[tokio::test]
async fn of_many_tenants_those_that_use_most_are_named() {
    let berth = Setup::sqlite().with("max_metric_series", 3).start().await;
    for index in 0..8 {
        berth
            .host_for(&format!("t{index}"), &["demo"])
            .await
            .echo()
            .await
            .text();
    }
    let client = greedy(&berth, "greedy", json!({})).await;
    let mut sleeping = Running::default();
    sleeping.add(100, || client.calling("sleep", json!({"ms": FOREVER_MS})));
    until("it to be named", async || {
        berth
            .metric("berth_tenant_calls_in_flight", &["greedy"])
            .await
            == 100.0
    })
    .await;

    until("all to run", async || {
        berth.metric("berth_instances", &["running"]).await == 100.0
    })
    .await;
    for name in [
        "berth_tenant_cpu_seconds_total",
        "berth_tenant_streams",
        "berth_requests_total",
        "berth_plugin_calls_total",
    ] {
        assert_eq!(label_sets(&berth, name).await, 4, "{name}");
    }
    for index in 0..8 {
        let resources = berth.get(&format!("/v1/tenants/t{index}/resources")).await;
        assert_eq!(resources["versions"][0]["outcomes"], json!({"ok": 1}));
    }
    let all = berth.get("/v1/budgets").await;
    let mut budgets = all["budgets"].as_array().unwrap().iter();
    let instances = budgets
        .find(|budget| budget["resource"] == "instances")
        .unwrap();
    assert_eq!(
        instances["holders"][0],
        json!({"name": "greedy", "used": 100})
    );
}

#[tokio::test]
async fn every_budget_is_in_the_table_of_resources() {
    let berth = Setup::sqlite().start().await;
    let page = read_in_repository("docs/security.md");
    for resource in each(&berth.get("/v1/budgets").await["budgets"], "resource") {
        assert_has(&page, &format!("| `{resource}` |"));
    }
}
