//! Connections and descriptors, and those who have shown no credential.

use super::{
    wire::{ELSEWHERE, LOCAL, Unread, connect, is_closed, read_until_closed, stalling_upstream},
    *,
};

/// This gives the MCP listener 16 strangers, and the other two 8 each.
fn with_few_descriptors() -> Setup {
    Setup::sqlite()
        .after("ulimit -n 256")
        .with("request_timeout", "1h")
}

#[tokio::test]
async fn silent_connections_give_way_on_every_listener() {
    let berth = with_few_descriptors().start().await;
    let quiet = Quiet::join(&berth).await;
    let mut silent = Vec::new();
    for url in [&berth.mcp_url, &berth.admin_url, &berth.metrics_url] {
        for _ in 0..150 {
            silent.push(connect(LOCAL, url).await);
        }
    }
    quiet.is_served(&berth).await;
    until("most to be closed", async || {
        silent.iter().filter(|socket| !is_closed(socket)).count() <= 32
    })
    .await;
    for listener in ["mcp", "admin", "metrics"] {
        assert!(
            berth
                .metric("berth_connections_refused_total", &[listener])
                .await
                > 100.0
        );
    }
}

#[tokio::test]
async fn one_address_keeps_few_connections_and_displaces_no_other_addresss() {
    let berth = with_few_descriptors().start().await;
    let patient = connect(LOCAL, &berth.mcp_url).await;
    let mut silent = Vec::new();
    for _ in 0..100 {
        silent.push(connect(ELSEWHERE, &berth.mcp_url).await);
    }
    until("all but a few to be closed", async || {
        silent.iter().filter(|socket| !is_closed(socket)).count() <= 4
    })
    .await;
    assert!(!is_closed(&patient));
}

#[tokio::test]
async fn a_trusted_proxys_connections_are_not_strangers() {
    let berth = with_few_descriptors()
        .with("trusted_proxy", "127.0.0.2/32")
        .start()
        .await;
    let mut pooled = Vec::new();
    for _ in 0..50 {
        pooled.push(connect(ELSEWHERE, &berth.mcp_url).await);
    }
    until_used(&berth, "connections", |connections| connections == 50.0).await;
    assert_eq!(budget(&berth, "used", "strangers").await, 0.0);
    assert!(!pooled.iter().any(is_closed));
}

#[tokio::test]
async fn a_strangers_connection_is_short_lived_and_a_key_holders_is_not() {
    let berth = Setup::sqlite().with("request_timeout", "2s").start().await;
    let client = berth.host(&["hostile"]).await;
    let mut silent = connect(LOCAL, &berth.admin_url).await;
    let mut unread = Unread::open(ELSEWHERE, &berth.mcp_url, 0).await;
    let stranger = client.without("authorization");
    let mut responses = Vec::new();
    for _ in 0..900 {
        responses.push(unread.send(stranger.asking("tools/list", json!({}))).await);
    }
    assert_eq!(
        client.call("sleep", json!({"ms": 3000})).await.text(),
        "slept"
    );
    assert_eq!(read_until_closed(&mut silent).await, "");
    let _ = tokio::time::timeout(TIMEOUT, unread.connection)
        .await
        .expect("it is closed");
    let served = berth.metric("berth_requests_total", &["denied"]).await;
    assert!(
        (1.0..300.0).contains(&served),
        "{served} of its requests were read"
    );
}

#[tokio::test]
async fn a_new_connection_may_begin_with_many_requests() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    let mut connection = Unread::open(LOCAL, &berth.mcp_url, 1 << 20).await;
    let mut responses = Vec::new();
    for _ in 0..500 {
        responses.push(
            connection
                .send(client.asking("tools/list", json!({})))
                .await,
        );
    }
    for response in responses {
        assert_eq!(response.await.unwrap().status(), 200);
    }
}

#[tokio::test]
async fn a_client_whose_large_request_was_refused_can_try_again_with_a_key() {
    let berth = Setup::sqlite().with("request_timeout", "1h").start().await;
    let mut client = berth.host(&["demo"]).await;
    let http = http_client().http2_prior_knowledge().timeout(TIMEOUT);
    client.http = http.build().unwrap();
    let large = json!({"text": "x".repeat(900_000)});
    for _ in 0..3 {
        client
            .token("wrong")
            .call("echo", large.clone())
            .await
            .refused(401);
    }
    assert_eq!(client.call("echo", large).await.text().len(), 900_000);
}

#[tokio::test]
async fn requests_without_a_key_count_against_whoever_has_their_connection() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    let mut connection = Unread::open(LOCAL, &berth.mcp_url, 0).await;
    let list = |client: &Mcp| client.asking("tools/list", json!({}));
    let _first = connection.send(list(&client)).await.await.unwrap();
    let mut unread = Vec::new();
    for _ in 0..100 {
        unread.push(
            connection
                .send(list(&client.token("wrong")))
                .await
                .await
                .unwrap(),
        );
    }
    let held = berth.metric("berth_budget_held", &["memory", "acme"]).await;
    assert!(held > f64::from(100 * (32 << 10)));
}

#[tokio::test]
async fn a_flood_of_wrong_keys_stops_reaching_the_store_and_good_keys_pass() {
    let berth = Setup::sqlite().start().await;
    let quiet = Quiet::join(&berth).await;
    let wrong = quiet.0.token(&format!("berth_{}", "0".repeat(48)));
    let reads = async || {
        berth
            .metric("berth_store_duration_seconds_count", &["read"])
            .await
    };
    let mut flooder = wrong.clone();
    flooder.http = http_client().http2_prior_knowledge().build().unwrap();
    // The connection is known, so nothing but the address's rate holds the flood back.
    flooder.as_holder(&quiet.0).echo().await.text();
    let flood = async || {
        let answers = futures_util::future::join_all((0..1000).map(|_| flooder.echo())).await;
        assert!(answers.iter().all(|answer| answer.status == 401));
    };
    tokio::join!(
        async {
            flood().await;
            flood().await
        },
        quiet.is_served(&berth)
    );
    let before = reads().await;
    flood().await;
    assert!(reads().await - before < 500.0);
    assert!(berth.metric("berth_requests_delayed_total", &["mcp"]).await > 0.0);
}

#[tokio::test]
async fn a_tenants_idle_connections_give_way_to_another_tenants() {
    let berth = Setup::sqlite().with("max_connections", 16).start().await;
    let quiet = Quiet::join(&berth).await;
    let mut client = berth.host(&["demo"]).await;
    let mut kept = Vec::new();
    let mut statuses = Vec::new();
    for _ in 0..20 {
        client.http = http_client().build().unwrap();
        statuses.push(client.echo().await.status);
        kept.push(client.http.clone());
    }
    assert_eq!(statuses, [[200; 14].as_slice(), &[503; 6]].concat());
    let mut other = quiet.0.clone();
    for _ in 0..4 {
        other.http = http_client().build().unwrap();
        other.echo().await.text();
        kept.push(other.http.clone());
    }
    quiet.is_served(&berth).await;
    assert!(budget(&berth, "revoked_total", "connections").await > 0.0);
}

#[tokio::test]
async fn requests_to_a_silent_upstream_leave_descriptors_for_others() {
    let berth = with_few_descriptors()
        .with("egress_allow_network", "127.0.0.0/8")
        .with("max_instances", 512)
        .start()
        .await;
    let quiet = Quiet::join(&berth).await;
    let (upstream, _serving) = stalling_upstream(Vec::new()).await;
    let mut fetches = Running::default();
    for name in ["first", "second", "third"] {
        let mut client = greedy(&berth, name, json!({})).await;
        client.http = http_client().http2_prior_knowledge().build().unwrap();
        let route = format!("/v1/tenants/{name}/servers/tools/plugins/hostile/settings");
        berth
            .put(&route, json!({"allowed_hosts": [upstream]}))
            .await;
        client.call("counter", json!({})).await.text();
        fetches.add(100, || client.calling("fetch", json!({"url": upstream})));
    }
    until_short_of(&berth, "descriptors").await;
    quiet.is_served(&berth).await;
    assert!(!berth.log().contains("cannot accept"));
}
