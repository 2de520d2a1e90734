//! Grants: outgoing HTTP, configuration and secrets. All traffic stays on loopback.

use axum::response::{IntoResponse, Redirect};

use crate::support::*;

async fn fetch(client: &Mcp, url: &str) -> Answer {
    client.call("fetch", json!({"url": url})).await
}

#[tokio::test]
async fn loopback_stays_closed_whatever_a_tenant_allows() {
    let berth = Setup::sqlite().start().await;
    let mock = Mock::saying("hello").await;
    let client = berth.host(&["hostile"]).await;
    let by_name = format!("http://localhost:{}", mock.address.port());
    assert_has(&fetch(&client, &mock.url).await.tool_error(), "Denied");
    berth
        .configure("hostile", json!({"allowed_hosts": [mock.url, by_name]}))
        .await;
    for url in [&mock.url, &by_name] {
        assert_has(&fetch(&client, url).await.tool_error(), "Prohibited");
    }
    assert_eq!(*mock.connections.lock(), 0);
}

#[tokio::test]
async fn only_allowed_hosts_are_reached_over_connections_pooled_by_tenant() {
    let berth = Setup::sqlite()
        .with("egress_allow_network", "127.0.0.0/8")
        .start()
        .await;
    let allowed = Mock::saying("hello").await;
    let forbidden = Mock::saying("no").await;
    let target = forbidden.url.clone();
    let redirecting = Mock::start(move |_| Redirect::temporary(&target).into_response()).await;
    let client = berth.host(&["hostile"]).await;
    let other = berth.host_for("other", &["hostile"]).await;
    let settings = json!({"allowed_hosts": [allowed.url, redirecting.url]});
    berth.configure("hostile", settings.clone()).await;
    for _ in 0..20 {
        assert_eq!(
            client
                .call(
                    "fetch",
                    json!({"url": allowed.url, "method": "POST", "body": "sent"})
                )
                .await
                .text(),
            "200 hello"
        );
    }
    assert_eq!(allowed.requests.lock()[0].body(), "sent");
    assert_eq!(
        allowed.last_header("authorization"),
        None,
        "the caller's key is not passed on"
    );
    let pooled = *allowed.connections.lock();
    assert!(pooled < 5, "{pooled} connections");
    berth
        .put(
            "/v1/tenants/other/servers/tools/plugins/hostile/settings",
            settings,
        )
        .await;
    fetch(&other, &allowed.url).await.text();
    assert_eq!(*allowed.connections.lock(), pooled + 1);
    assert_eq!(fetch(&client, &redirecting.url).await.text(), "307 ");
    fetch(&client, &forbidden.url).await.tool_error();
    assert_eq!(*forbidden.connections.lock(), 0);
}

#[tokio::test]
async fn secrets_are_granted_rotated_and_injected_for_one_host_only() {
    let berth = Setup::sqlite()
        .with("egress_allow_network", "127.0.0.0/8")
        .start()
        .await;
    let api = Mock::saying("").await;
    let elsewhere = Mock::saying("").await;
    let client = berth.host(&["hostile"]).await;
    let setting = async |name| client.call("setting", json!({"name": name})).await.json();
    let injected = json!([{"secret": "token", "origin": api.url, "header": "Authorization", "prefix": "Bearer "}]);
    let settings = json!({"config": {"shown": "plain"}, "secrets": ["shown"], "allowed_hosts": [api.url, elsewhere.url], "secret_headers": injected});
    assert_eq!(
        berth.configure("hostile", settings).await["warnings"],
        json!(["the secret shown is not set", "the secret token is not set"])
    );
    for value in ["first", "second"] {
        for name in ["shown", "token"] {
            berth
                .put(&format!("{TENANT}/secrets/{name}"), json!({"value": value}))
                .await;
        }
        assert_eq!(
            (setting("shown").await, &setting("token").await["secret"]),
            (json!({"config": "plain", "secret": value}), &Value::Null)
        );
        client
            .call(
                "fetch",
                json!({"url": api.url, "headers": {"authorization": "the plugin's own"}}),
            )
            .await
            .text();
        assert_eq!(
            api.last_header("authorization"),
            Some(format!("Bearer {value}"))
        );
    }
    fetch(&client, &elsewhere.url).await.text();
    assert_eq!(elsewhere.last_header("authorization"), None);
    client
        .call("fetch", json!({"url": api.url, "method": "TRACE"}))
        .await
        .tool_error();
}
