//! berth as an OAuth resource server.

use crate::support::*;

#[tokio::test]
async fn a_challenge_leads_to_the_metadata_and_a_token_to_an_identity() {
    let issuers = [Issuer::start().await, Issuer::start().await];
    let flag = format!("{},{1}={1}/keys", issuers[0].mock.url, issuers[1].mock.url);
    let berth = Setup::sqlite()
        .with("oauth_issuer", flag)
        .with("public_url", "https://mcp.example.com")
        .start()
        .await;
    let client = berth.host(&["hostile"]).await.without("authorization");
    let resource = "https://mcp.example.com/mcp/acme/tools";
    berth
        .put(
            SERVER,
            json!({"auth": "oauth", "oauth": {"scopes": ["mcp"]}}),
        )
        .await;
    let path = "/.well-known/oauth-protected-resource/mcp/acme/tools";
    let challenge = format!(
        r#"Bearer realm="berth", resource_metadata="https://mcp.example.com{path}", scope="mcp""#
    );
    assert_eq!(client.echo().await.header("www-authenticate"), challenge);
    let metadata = Answer::of(berth.http.get(format!("{}{path}", berth.mcp_url)))
        .await
        .ok();
    assert_eq!(
        (&metadata["resource"], &metadata["authorization_servers"]),
        (
            &json!(resource),
            &json!([issuers[0].mock.url, issuers[1].mock.url])
        )
    );

    for issuer in &issuers {
        let token = issuer.token(resource, json!({"scope": "mcp more", "groups": ["staff"]}));
        let seen = client.token(&token).call("context", json!({})).await;
        let caller = &seen.json()["caller"];
        assert_eq!(
            (&caller["issuer"], &caller["subject"], &caller["groups"]),
            (&json!(issuer.mock.url), &json!("user-1"), &json!(["staff"]))
        );
        assert!(!seen.raw.contains(&token));
    }
    berth
        .put(
            SERVER,
            json!({"auth": "oauth", "oauth": {"issuers": [issuers[0].mock.url]}}),
        )
        .await;
    assert_has(
        &client
            .token(&issuers[1].token(resource, json!({})))
            .echo()
            .await
            .refused(401),
        "does not accept",
    );
}

#[tokio::test]
async fn a_missing_scope_is_asked_for_and_keys_are_cached_until_they_rotate() {
    let issuer = Issuer::start().await;
    let berth = Setup::sqlite()
        .with_movable_clock()
        .with("oauth_issuer", &issuer.mock.url)
        .start()
        .await;
    let client = berth.host(&["demo"]).await;
    berth.put(SERVER, json!({"auth": "oauth", "oauth": {"scopes": ["mcp"]}, "rules": [{"tools": ["whoami"]}, {"scopes": ["talk"], "tools": ["echo"]}]})).await;
    let holding = |scope: &str| client.token(&issuer.token(&client.url, json!({"scope": scope})));
    for (scope, wanted) in [("", "mcp"), ("mcp", "mcp talk")] {
        let refused = holding(scope).echo().await;
        refused.refused(403);
        assert_has(
            refused.header("www-authenticate"),
            r#"error="insufficient_scope""#,
        );
        assert_has(
            refused.header("www-authenticate"),
            &format!(r#"scope="{wanted}""#),
        );
    }
    assert_eq!(holding("mcp").tools().await, ["whoami"]);
    assert_eq!(holding("mcp talk").echo().await.text(), "hi");
    assert_eq!(
        issuer.mock.requests.lock().len(),
        2,
        "metadata and keys, once"
    );
    issuer.rotate();
    berth.advance_clock(Duration::from_secs(3)).await;
    until("the new key to be fetched", async || {
        holding("mcp talk").echo().await.status == 200
    })
    .await;
    let mut events = client
        .token(&issuer.token(
            &client.url,
            json!({"scope": "mcp", "exp": Issuer::now() + 300}),
        ))
        .listen(json!({}))
        .await;
    berth.advance_clock(Duration::from_secs(300)).await;
    assert_eq!(events.next().await["error"]["code"], -31401);
}
