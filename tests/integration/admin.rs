//! The admin API's collections and errors.

use crate::support::*;

on_both_stores!(
    each_change_is_audited_with_its_actor,
    concurrent_changes_of_one_tenant_all_land
);

#[tokio::test]
async fn put_creates_or_replaces_and_collections_are_paged() {
    let berth = Setup::sqlite()
        .with("tenant_limit", "streams=5")
        .start()
        .await;
    for (name, status) in [("b", 201), ("a", 201), ("c", 201), ("a", 200)] {
        assert_eq!(
            berth
                .admin(
                    Method::PUT,
                    &format!("/v1/tenants/{name}"),
                    json!({"limits": {"weight": 2}})
                )
                .await
                .status,
            status
        );
    }
    let replaced = berth.put("/v1/tenants/a", json!({})).await;
    assert_eq!(
        (
            &replaced["limits"],
            &replaced["effective_limits"]["streams"]
        ),
        (&json!({}), &json!(5))
    );
    let first = berth.get("/v1/tenants?limit=2").await;
    let second = berth
        .get(&format!(
            "/v1/tenants?limit=2&after={}",
            first["next"].as_str().unwrap()
        ))
        .await;
    assert_eq!(
        [
            each(&first["items"], "name"),
            each(&second["items"], "name")
        ]
        .concat(),
        ["a", "b", "c"]
    );
    assert!(second["next"].is_null());
    berth.delete("/v1/tenants/a").await;
    assert_eq!(
        berth
            .admin(Method::GET, "/v1/tenants/a", json!({}))
            .await
            .problem(404),
        "there is no tenant a"
    );
}

#[tokio::test]
async fn bad_input_is_a_problem_that_names_its_cause() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let settings = format!("{SERVER}/plugins/p/settings");
    for (route, body, status, cause) in [
        ("/v1/tenants/a%20b", json!({}), 422, "is not a name"),
        (TENANT, json!({"limit": {}}), 422, "unknown field `limit`"),
        (
            TENANT,
            json!({"limits": {"weight": 0}}),
            422,
            "limits.weight must be from 1",
        ),
        (TENANT, json!([]), 422, "JSON object"),
        (
            SERVER,
            json!({"auth": "basic"}),
            422,
            "auth: unknown variant",
        ),
        (SERVER, json!({"auth": "oauth"}), 422, "--oauth-issuer"),
        (
            SERVER,
            json!({"rules": [{"scopes": ["a\"b"]}]}),
            422,
            "not an OAuth scope",
        ),
        (
            SERVER,
            json!({"rules": [{"resources": ["*a*b*c*d*"]}]}),
            422,
            "4 stars",
        ),
        (
            "/v1/tenants/nobody/servers/s",
            json!({}),
            404,
            "no tenant nobody",
        ),
        (
            &settings,
            json!({"allowed_hosts": ["example.com"]}),
            422,
            "not an origin",
        ),
        (
            &settings,
            json!({"secret_headers": [{"secret": "s", "origin": "https://a.example", "header": "x"}]}),
            422,
            "among allowed_hosts",
        ),
        (
            &settings,
            json!({"limits": {"timeout_ms": 31_000}}),
            403,
            "call_timeout_ms 30000",
        ),
        ("/v1/status", json!({}), 405, "method"),
        ("/v2", json!({}), 404, "route"),
    ] {
        assert_has(
            &berth.admin(Method::PUT, route, body).await.problem(status),
            cause,
        );
    }
    for body in ["", "\u{feff}{\r\n}\r\n"] {
        Answer::of(
            berth
                .admin_request(Method::PUT, TENANT)
                .bearer_auth(ADMIN_TOKEN)
                .body(body),
        )
        .await
        .ok();
    }
}

#[tokio::test]
async fn keys_and_secrets_are_never_stored_or_shown_in_the_clear() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    berth
        .put(
            &format!("{TENANT}/secrets/token"),
            json!({"value": "the-secret-value"}),
        )
        .await;
    let key = client.headers["authorization"]
        .to_str()
        .unwrap()
        .trim_start_matches("Bearer ");
    let mut seen = ["berth.db", "berth.db-wal"]
        .map(|file| {
            String::from_utf8_lossy(&std::fs::read(berth.setup.file(file)).unwrap()).into_owned()
        })
        .concat();
    assert_has(&seen, "acme");
    for route in ["keys", "secrets", "secrets/token", "audit"] {
        seen += &berth.get(&format!("{TENANT}/{route}")).await.to_string();
    }
    assert!(!seen.contains(key) && !seen.contains("the-secret-value"));
}

async fn each_change_is_audited_with_its_actor(setup: Setup) {
    let berth = setup.start().await;
    berth.host(&[]).await;
    let key = berth
        .post(&format!("{TENANT}/keys"), json!({"role": "admin"}))
        .await;
    let delegated = berth
        .admin_request(Method::PUT, &format!("{SERVER}/plugins/p"))
        .bearer_auth(key["key"].as_str().unwrap());
    let digest = Answer::of(delegated.body(tiny_component("t", 1)))
        .await
        .ok()["digest"]
        .clone();
    berth.upload("p", b"refused".to_vec()).await.problem(422);
    berth.delete(TENANT).await;
    let audit = &berth.get("/v1/audit").await["items"];
    assert_eq!(
        each(audit, "action"),
        [
            "tenant.delete",
            "plugin.upload",
            "key.create",
            "key.create",
            "server.put",
            "tenant.put"
        ]
    );
    assert_eq!(
        audit[1]["actor"],
        format!("key:{}", key["id"].as_str().unwrap())
    );
    assert_eq!(
        audit[1]["subject"],
        format!("tools/p {}", digest.as_str().unwrap())
    );
    berth.put(TENANT, json!({})).await;
    assert_eq!(
        each(
            &berth.get(&format!("{TENANT}/audit")).await["items"],
            "action"
        ),
        ["tenant.put"],
        "a namesake's past is not its own"
    );
}

async fn concurrent_changes_of_one_tenant_all_land(setup: Setup) {
    let nodes = [setup.start().await, setup.start().await];
    let client = nodes[0].host(&[]).await;
    let changes = (0..16).map(async |index| {
        let node = &nodes[index % 2];
        node.new_key(json!({})).await;
        node.upload(
            &format!("p{index}"),
            tiny_component(&format!("t{}", index / 2), 1),
        )
        .await
        .status
    });
    let statuses = futures_util::future::join_all(changes).await;
    assert!(
        statuses
            .chunks(2)
            .all(|rivals| rivals == [200, 409] || rivals == [409, 200]),
        "{statuses:?}"
    );
    assert_eq!(
        nodes[0].get(&format!("{TENANT}/keys")).await["items"]
            .as_array()
            .unwrap()
            .len(),
        17
    );
    assert_eq!(client.tools().await.len(), 8);
}

#[tokio::test]
async fn the_openapi_document_is_the_one_in_docs() {
    let berth = Setup::sqlite().start().await;
    let served = Answer::of(berth.admin_request(Method::GET, "/openapi.json"))
        .await
        .ok();
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/openapi.json");
    if std::env::var_os("BERTH_UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(file, format!("{served:#}\n")).unwrap();
    }
    let kept: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert!(
        served == kept,
        "the API changed; if that is meant, run this test with BERTH_UPDATE_SNAPSHOTS=1"
    );
    let text = served.to_string();
    for name in text
        .split("\"#/components/schemas/")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
    {
        assert!(
            served["components"]["schemas"][name].is_object(),
            "{name} is not defined"
        );
    }
}
