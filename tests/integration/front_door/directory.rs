//! The directory of servers, in the form of the MCP registry's API.

use super::*;

async fn read(berth: &Berth, path: &str, token: Option<&str>) -> Answer {
    let request = berth
        .http
        .get(format!("{}/v0.1/servers{path}", berth.mcp_url));
    Answer::of(match token {
        Some(token) => request.bearer_auth(token),
        None => request,
    })
    .await
}

fn names_in(list: &Value) -> Vec<&str> {
    let servers = list["servers"].as_array().unwrap().iter();
    servers
        .map(|one| one["server"]["name"].as_str().unwrap())
        .collect()
}

fn listed(mut settings: Value) -> Value {
    settings["directory"] = json!({"description": "Some tools"});
    settings
}

#[tokio::test]
async fn it_shows_the_listed_servers_that_a_credential_may_use() {
    let issuer = Issuer::start().await;
    let setup = Setup::sqlite().with("oauth_issuer", &issuer.mock.url);
    let berth = setup.with("public_url", PUBLIC_URL).start().await;
    for tenant in ["acme", "lab"] {
        berth.host_for(tenant, &[]).await;
    }
    let for_staff = json!([{"groups": ["staff"], "tools": ["*"]}]);
    for (server, settings) in [
        ("acme/hidden", json!({"auth": "none"})),
        ("acme/keyed", listed(json!({}))),
        ("acme/open", listed(json!({"auth": "none"}))),
        (
            "acme/staff",
            listed(json!({"auth": "key_or_oauth", "rules": for_staff})),
        ),
        ("lab/keyed", listed(json!({}))),
        ("lab/users", listed(json!({"auth": "oauth"}))),
    ] {
        berth.set(server, settings).await;
    }
    let staff = json!({"groups": ["staff"]});
    let of_one = format!("{PUBLIC_URL}/mcp/lab/users");
    let cases: [(String, &[&str]); 8] = [
        (
            berth.key_of("acme", json!({})).await,
            &["acme/keyed", "acme/open"],
        ),
        (
            berth.key_of("acme", staff.clone()).await,
            &["acme/keyed", "acme/open", "acme/staff"],
        ),
        (
            berth.key_of("acme", json!({"role": "viewer"})).await,
            &["acme/open"],
        ),
        (
            berth.key_of("lab", staff.clone()).await,
            &["acme/open", "lab/keyed"],
        ),
        (
            issuer.token(PUBLIC_URL, json!({})),
            &["acme/open", "lab/users"],
        ),
        (
            issuer.token(PUBLIC_URL, staff.clone()),
            &["acme/open", "acme/staff", "lab/users"],
        ),
        (
            issuer.token(&of_one, staff.clone()),
            &["acme/open", "lab/users"],
        ),
        (issuer.token("api://other", staff), &["acme/open"]),
    ];
    for (token, expected) in &cases {
        assert_eq!(
            names_in(&read(&berth, "", Some(token)).await.ok()),
            *expected
        );
        let status = read(&berth, "/lab%2Fkeyed/versions", Some(token))
            .await
            .status;
        assert_eq!(status == 200, expected.contains(&"lab/keyed"));
    }
    assert_eq!(names_in(&read(&berth, "", None).await.ok()), ["acme/open"]);
    let expired = issuer.token(PUBLIC_URL, json!({"exp": 1}));
    for token in [&expired, &issuer.unsigned_token(PUBLIC_URL)] {
        assert_eq!(read(&berth, "", Some(token)).await.status, 401);
    }
    assert_eq!(
        read(&berth, "/acme%2Fhidden/versions/latest", None)
            .await
            .status,
        404
    );

    berth
        .put(TENANT, json!({"policy": {"suspended": true}}))
        .await;
    berth.set("lab/users", json!({"auth": "oauth"})).await;
    assert_eq!(
        names_in(&read(&berth, "", Some(&cases[5].0)).await.ok()),
        [""; 0]
    );
}

#[tokio::test]
async fn it_pages_searches_and_describes_as_the_registry_does() {
    let berth = Setup::sqlite().start().await;
    berth
        .put("/v1/tenants/my_team", json!({"limits": {"servers": 200}}))
        .await;
    for number in 0..140 {
        let auth = if number % 20 == 19 { "none" } else { "key" };
        berth
            .set(
                &format!("my_team/s{number:03}"),
                listed(json!({"auth": auth})),
            )
            .await;
    }
    let mut names = Vec::new();
    let mut cursor = String::new();
    for count in [3, 3, 1] {
        let page = read(&berth, &format!("?limit=3&cursor={cursor}"), None)
            .await
            .ok();
        assert_eq!(page["metadata"]["count"], count);
        names.extend(names_in(&page).into_iter().map(str::to_owned));
        cursor = page["metadata"]["nextCursor"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
    }
    assert_eq!(
        (names.len(), &*names[6], &*cursor),
        (7, "my--team/s139", "")
    );
    let found = read(&berth, "?search=S11&version=latest", None).await.ok();
    assert_eq!(names_in(&found), ["my--team/s119"]);
    for query in ["?limit=many", "?cursor=nonsense"] {
        assert_eq!(read(&berth, query, None).await.status, 400);
    }

    let entry =
        json!({"description": "Notes", "title": "N", "website_url": "https://example.com/n"});
    berth
        .set("my_team/notes", json!({"directory": entry}))
        .await;
    let key = berth.key_of("my_team", json!({})).await;
    let one = read(&berth, "/my--team%2Fnotes/versions/latest", Some(&key))
        .await
        .ok();
    let server = &one["server"];
    assert_eq!(
        [&server["description"], &server["websiteUrl"]],
        ["Notes", "https://example.com/n"]
    );
    assert_eq!(
        one["_meta"]["io.modelcontextprotocol.registry/official"]["status"],
        "active"
    );
    let remote = &server["remotes"][0];
    assert_eq!(remote["type"], "streamable-http");
    let header = remote["headers"][0]["value"]
        .as_str()
        .unwrap()
        .replace("{key}", &key);
    let client = Mcp::new(berth.http.clone(), remote["url"].as_str().unwrap().into());
    assert_eq!(
        client.header("authorization", &header).tools().await,
        [""; 0]
    );
    let other_version = "/my--team%2Fnotes/versions/2.0.0";
    assert_eq!(read(&berth, other_version, Some(&key)).await.status, 404);
}
