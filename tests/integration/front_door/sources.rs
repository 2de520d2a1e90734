//! What the host does for OpenAPI documents and remote servers. `tests/clients` tries the adapters.

use super::*;

const PLUGIN: &str = "/v1/tenants/acme/servers/tools/plugins/far";

fn reaching_loopback(setup: Setup) -> Setup {
    setup.with("egress_allow_network", "127.0.0.0/8")
}

fn document(origin: &str) -> Vec<u8> {
    let operation = json!({"operationId": "ping", "responses": {"200": {"description": "Pong"}}});
    let document = json!({
        "openapi": "3.1.0",
        "info": {"title": "Ping", "version": "1"},
        "servers": [{"url": origin}],
        "paths": {"/ping": {"get": operation}},
    });
    document.to_string().into()
}

#[tokio::test]
async fn a_source_is_granted_its_origin_only_on_request_and_within_role_and_policy() {
    let api = Mock::saying("pong").await;
    let berth = reaching_loopback(Setup::sqlite()).start().await;
    let client = berth.host(&[]).await;
    let granting = format!("{PLUGIN}?grant=true");
    let view = berth.upload_to(PLUGIN, document(&api.url)).await.ok();
    assert_has(&view["warnings"][0].to_string(), "allowed_hosts lacks it");
    assert_has(
        &client.call("ping", json!({})).await.tool_error(),
        "allowed_hosts",
    );

    let deployer = berth.key_of("acme", json!({"role": "deployer"})).await;
    let as_deployer = async || {
        let request = berth.admin_request(Method::PUT, &granting);
        Answer::of(request.bearer_auth(&deployer).body(document(&api.url))).await
    };
    assert_has(&as_deployer().await.problem(403), "may not change settings");
    berth
        .put(TENANT, json!({"policy": {"allowed_hosts": []}}))
        .await;
    for source in [document(&api.url), api.url.clone().into()] {
        let refused = berth.upload_to(&granting, source).await;
        assert_has(&refused.problem(403), "policy.allowed_hosts");
    }
    assert_eq!(api.requests.lock().len(), 0);

    berth.put(TENANT, json!({})).await;
    let view = berth.upload_to(&granting, document(&api.url)).await.ok();
    assert_eq!(view["granted"], json!([api.url]));
    assert_eq!(client.call("ping", json!({})).await.text(), "pong");
    assert_eq!(as_deployer().await.ok()["granted"], json!([]));
    let download = berth.get(&format!("{PLUGIN}/versions/1/component")).await;
    assert_eq!(download.to_string().into_bytes(), document(&api.url));
    let refresh = berth
        .admin(Method::POST, &format!("{PLUGIN}/refresh"), json!({}))
        .await;
    assert_has(&refresh.problem(409), "only a remote server");
}

async fn a_remote_catalog_changes_only_by_versions(setup: Setup) {
    let setup = reaching_loopback(setup);
    let vendor = Setup::sqlite().start().await;
    vendor.host(&[]).await;
    vendor.put(SERVER, json!({"auth": "none"})).await;
    let publish = async |tool| vendor.upload("main", tiny_component(tool, 1)).await.ok();
    publish("one").await;
    let first = setup.start().await;
    let second = setup.start().await;
    let client = first.host(&[]).await.at(&second);
    let url = vendor.client("acme/tools").url;
    first
        .upload_to(&format!("{PLUGIN}?grant=true"), url.clone().into())
        .await
        .ok();
    let refresh_with = async |refresh: Value| {
        let settings = json!({"allowed_hosts": [vendor.mcp_url], "refresh": refresh});
        first.configure("far", settings).await
    };
    let refresh = async || second.post(&format!("{PLUGIN}/refresh"), json!({})).await;
    refresh_with(json!({"every_seconds": 0})).await;
    assert_eq!(refresh().await["version"], 1);
    assert_eq!(client.call("one", json!({})).await.text(), "1");

    publish("two").await;
    assert_eq!(client.tools().await, ["one"]);
    let mut events = client.listen(json!({"toolsListChanged": true})).await;
    refresh_with(json!({"every_seconds": 5})).await;
    while client.tools().await != ["two"] {
        events.expect(TOOLS_CHANGED).await;
    }

    refresh_with(json!({"every_seconds": 0, "hold": true})).await;
    publish("unwanted").await;
    assert_eq!(refresh().await["source"]["held_version"], 3);
    publish("three").await;
    let pushed_again = first.upload_to(PLUGIN, url.into()).await.ok();
    for view in [pushed_again, refresh().await] {
        assert_eq!([&view["version"], &view["source"]["held_version"]], [2, 4]);
    }
    refresh_with(json!({"every_seconds": 0, "hold": true})).await;
    assert_eq!(client.tools().await, ["two"]);
    let changes = first.get(&format!("{PLUGIN}/versions/4/changes")).await;
    assert_eq!(each(&changes["items"], "name"), ["three", "two"]);
    let approve = format!("{PLUGIN}/approve");
    second
        .admin(Method::POST, &approve, json!({"version": 3}))
        .await
        .problem(409);
    second.post(&approve, json!({"version": 4})).await;
    assert_eq!(client.tools().await, ["three"]);

    // A rollback skips what was never approved, and lasts until the vendor changes something again.
    second.post(&format!("{PLUGIN}/rollback"), json!({})).await;
    let view = refresh().await;
    assert_eq!(
        [&view["version"], &view["source"]["held_version"]],
        [&json!(2), &Value::Null]
    );
    let audit = first.get(&format!("{TENANT}/audit")).await;
    let mut actions = each(&audit["items"], "action");
    actions
        .retain(|action| ["plugin.refresh", "plugin.hold", "plugin.approve"].contains(&&**action));
    actions.sort();
    assert_eq!(
        actions,
        [
            "plugin.approve",
            "plugin.hold",
            "plugin.hold",
            "plugin.refresh"
        ]
    );

    publish("four").await;
    assert_eq!(refresh().await["version"], 2);
    refresh_with(json!({"every_seconds": 0})).await;
    assert_eq!(refresh().await["version"], 5);

    vendor.put(SERVER, json!({"auth": "key"})).await;
    second
        .admin(Method::POST, &format!("{PLUGIN}/refresh"), json!({}))
        .await
        .problem(422);
    assert_has(
        &first.get(PLUGIN).await["source"]["error"].to_string(),
        "401",
    );
    assert_eq!(client.tools().await, ["four"]);
    first.delete(PLUGIN).await;
    assert_eq!(setup.sql("SELECT count(*) FROM readings").await, 0);
}

on_both_stores!(a_remote_catalog_changes_only_by_versions);

#[tokio::test]
async fn a_stalled_upstream_leaves_its_tenant_call_permits() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", silent.local_addr().unwrap());
    let berth = reaching_loopback(Setup::sqlite()).start().await;
    let client = berth.host(&["demo"]).await;
    berth
        .upload_to(&format!("{PLUGIN}?grant=true"), document(&origin))
        .await
        .ok();
    berth
        .limit(json!({"calls_in_flight": 8, "queued_calls": 0, "call_timeout_ms": 120_000}))
        .await;
    let mut stalled = Vec::new();
    for _ in 0..4 {
        let client = client.clone();
        let call = tokio::spawn(async move { client.call("ping", json!({})).await });
        stalled.push((call, silent.accept().await.unwrap()));
    }
    assert_has(
        &client.call("ping", json!({})).await.refused(429),
        "upstream",
    );
    assert_eq!(client.echo().await.text(), "hi");
}

#[tokio::test]
async fn only_an_adapter_has_a_source() {
    let berth = Setup::sqlite().start().await;
    berth.host(&["hostile"]).await;
    let settings = json!({"config": {"manifest": r#"{"source": {"live": true}}"#}});
    let route = format!("{SERVER}/plugins/hostile/settings");
    assert_has(
        &berth
            .admin(Method::PUT, &route, settings)
            .await
            .problem(422),
        "adapter",
    );
}
