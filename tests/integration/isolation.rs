//! Every route and method with every wrong credential, and one tenant's things in another's hands.

use berth::internals::Method as Rpc;

use crate::{input::retry, support::*};

fn token_of(client: &Mcp) -> String {
    client.headers["authorization"]
        .to_str()
        .unwrap()
        .trim_start_matches("Bearer ")
        .to_owned()
}

/// None, made up, expired, revoked, and another tenant's, all of the given role.
async fn wrong_keys(berth: &Berth, role: &str) -> Vec<Option<String>> {
    let expired = berth
        .new_key(json!({"role": role, "expires_at": "2020-01-01T00:00:00Z"}))
        .await
        .0;
    let (revoked, route) = berth.new_key(json!({"role": role})).await;
    berth.delete(&route).await;
    berth.host_for("other", &[]).await;
    let foreign = berth
        .post("/v1/tenants/other/keys", json!({"role": role}))
        .await["key"]
        .as_str()
        .map(str::to_owned);
    vec![
        None,
        Some(format!("berth_{}", "0".repeat(48))),
        Some(token_of(&expired)),
        Some(token_of(&revoked)),
        foreign,
    ]
}

#[tokio::test]
async fn no_admin_route_takes_a_wrong_credential() {
    let issuer = Issuer::start().await;
    let berth = Setup::sqlite()
        .with("oauth_issuer", &issuer.mock.url)
        .start()
        .await;
    let client = berth.host(&["demo"]).await;
    let mut credentials = wrong_keys(&berth, "admin").await;
    let foreign = credentials[4].clone();
    credentials.extend(
        [
            token_of(&client),
            issuer.token(&berth.admin_url, json!({})),
            issuer.unsigned_token(&berth.admin_url),
            format!("{ADMIN_TOKEN}x"),
        ]
        .map(Some),
    );
    let audit = berth.get("/v1/audit").await;
    let document = berth.get("/openapi.json").await;
    let mut tried = 0;
    for (path, item) in document["paths"].as_object().unwrap() {
        let route = path
            .replace("{tenant}", "acme")
            .replace("{server}", "tools")
            .replace("{plugin}", "demo")
            .replace("{version}", "1")
            .replace(['{', '}'], "");
        let is_for_any_administrator =
            ["/v1/status", "/v1/tenants", "/v1/inspect"].contains(&path.as_str());
        for method in item
            .as_object()
            .unwrap()
            .keys()
            .filter(|key| *key != "parameters")
        {
            for credential in credentials
                .iter()
                .filter(|credential| **credential != foreign || !is_for_any_administrator)
            {
                let request = berth.admin_request(method.to_uppercase().parse().unwrap(), &route);
                let request = credential
                    .iter()
                    .fold(request, |request, token| request.bearer_auth(token));
                Answer::of(request)
                    .await
                    .problem(if *credential == foreign { 403 } else { 401 });
                tried += 1;
            }
        }
    }
    assert!(tried > 350, "{tried}");
    assert_eq!(berth.get("/v1/audit").await, audit);
}

#[tokio::test]
async fn no_mcp_method_takes_a_wrong_credential() {
    let issuer = Issuer::start().await;
    let stranger = Issuer::start().await;
    let berth = Setup::sqlite()
        .with("oauth_issuer", &issuer.mock.url)
        .start()
        .await;
    let client = berth.host(&["demo"]).await;
    let url = &client.url;
    let good_token = issuer.token(&client.url, json!({}));
    let mut keys = wrong_keys(&berth, "client").await;
    keys.extend([ADMIN_TOKEN.to_owned(), good_token.clone()].map(Some));
    let tokens = [
        token_of(&client),
        issuer.token(url, json!({"exp": Issuer::now() - 1})),
        issuer.token(url, json!({"exp": null})),
        issuer.token(url, json!({"nbf": Issuer::now() + 3600})),
        // A claim of the wrong type must not be taken for an absent one.
        issuer.token(url, json!({"nbf": (Issuer::now() + 3600).to_string()})),
        issuer.token(&url.replace("acme", "other"), json!({})),
        issuer.token(url, json!({"aud": null})),
        issuer.unsigned_token(url),
        stranger.token(url, json!({})),
        stranger.token(url, json!({"iss": issuer.mock.url})),
    ];
    for (auth, good, credentials) in [
        ("key", token_of(&client), keys),
        (
            "oauth",
            good_token,
            tokens.into_iter().map(Some).chain([None]).collect(),
        ),
    ] {
        berth.put(SERVER, json!({"auth": auth})).await;
        let eras = [
            client.token(&good),
            client.token(&good).session("2025-11-25").await,
        ];
        for (era, credential) in eras
            .iter()
            .flat_map(|era| credentials.iter().map(move |credential| (era, credential)))
        {
            let wrong = credential
                .as_ref()
                .map_or_else(|| era.without("authorization"), |token| era.token(token));
            let posts = Rpc::ALL
                .iter()
                .map(|method| wrong.asking(method.as_str(), json!({"name": "echo"})));
            for request in posts.chain([wrong.bare(Method::GET), wrong.bare(Method::DELETE)]) {
                let answer = Answer::of(request).await;
                answer.refused(401);
                assert_has(answer.header("www-authenticate"), "Bearer");
            }
        }
    }
    assert_eq!(berth.metric("berth_plugin_calls_total", &[]).await, 0.0);
}

#[tokio::test]
async fn what_one_principal_holds_is_useless_to_any_other() {
    let berth = Setup::sqlite().start().await;
    let owner = berth.host(&["demo", "hostile"]).await.capable();
    let foreigner = berth
        .host_for("other", &["demo", "hostile"])
        .await
        .capable();
    berth
        .put(&format!("{TENANT}/servers/second"), json!({}))
        .await;
    berth
        .upload_to(
            &format!("{TENANT}/servers/second/plugins/demo"),
            bundled("demo"),
        )
        .await
        .ok();
    let task = owner
        .start_task("countdown", json!({"steps": 1, "interval_ms": 600_000}))
        .await;
    let asked = owner
        .call("note_delete", json!({"name": "a"}))
        .await
        .result();
    let session = owner.session("2025-11-25").await;
    let session_id = session.headers["mcp-session-id"].to_str().unwrap();

    for other in [
        berth.new_key(json!({})).await.0.capable(),
        foreigner.clone(),
        berth.client("acme/second").as_holder(&owner).capable(),
    ] {
        let older = other.session("2025-11-25").await;
        for (client, method) in [
            (&other, "tasks/get"),
            (&other, "tasks/update"),
            (&other, "tasks/cancel"),
            (&older, "tasks/result"),
            (&older, "tasks/cancel"),
        ] {
            assert_has(
                &client.task(method, &task).await.error(200, -32602),
                "unknown task",
            );
        }
        assert_eq!(
            older.ask("tasks/list", json!({})).await.result()["tasks"],
            json!([])
        );
        other
            .ask("tools/call", retry(&asked, "a"))
            .await
            .error(200, -32602);
        older
            .header("mcp-session-id", session_id)
            .echo()
            .await
            .refused(404);
    }
    assert_eq!(
        owner.task("tasks/get", &task).await.result()["status"],
        "working"
    );

    berth
        .put(&format!("{TENANT}/secrets/s"), json!({"value": "acme's"}))
        .await;
    berth
        .put(
            "/v1/tenants/other/servers/tools/plugins/hostile/settings",
            json!({"secrets": ["s"]}),
        )
        .await;
    owner
        .call("kv", json!({"op": "set", "key": "k"}))
        .await
        .text();
    assert_eq!(
        foreigner.call("setting", json!({"name": "s"})).await.json()["secret"],
        Value::Null
    );
    assert_eq!(
        foreigner
            .call("kv", json!({"op": "get", "key": "k"}))
            .await
            .json(),
        Value::Null
    );
    for route in [
        format!("/v1/tenants/other/servers/tools/tasks/{task}"),
        berth.new_key(json!({})).await.1.replace("acme", "other"),
    ] {
        berth
            .admin(Method::DELETE, &route, json!({}))
            .await
            .problem(404);
    }

    berth.delete(SERVER).await;
    berth.put(SERVER, json!({})).await;
    session.echo().await.refused(404);
}
