//! Every admin route with every role.

use super::*;

const READS_OF_DEPLOYERS: [&str; 10] = [
    "T",
    "T/servers",
    "S",
    "S/plugins",
    "P",
    "P/settings",
    "P/versions",
    "P/versions/{version}",
    "P/versions/{version}/changes",
    "P/logs",
];
const RELEASES: [&str; 7] = [
    "PUT P",
    "PUT P/stage",
    "POST P/promote",
    "POST P/rollback",
    "POST P/refresh",
    "POST P/approve",
    "POST /v1/inspect",
];

/// Whether a role may make a request that is written like `PUT S`.
fn may(role: &str, method: &str, route: &str) -> bool {
    let request = format!("{method} {route}");
    let is_for_all = ["GET /v1/status", "GET /v1/tenants"].contains(&&*request);
    let is_in_tenant = !route.starts_with('/');
    match role {
        "operator" => true,
        "node viewer" => method == "GET",
        "admin" => {
            is_for_all
                || route == "/v1/inspect"
                || (is_in_tenant && (route != "T" || method == "GET"))
        }
        "viewer" => is_for_all || (is_in_tenant && method == "GET"),
        "deployer" => {
            is_for_all
                || RELEASES.contains(&&*request)
                || (method == "GET" && READS_OF_DEPLOYERS.contains(&route))
        }
        "deployer elsewhere" => {
            is_for_all || ["GET T", "GET T/servers", "POST /v1/inspect"].contains(&&*request)
        }
        "foreign admin" => is_for_all || route == "/v1/inspect",
        _ => false,
    }
}

/// Each route's method and path, from the daemon's own document.
async fn routes(berth: &Berth) -> Vec<(String, String)> {
    let document = berth.get("/openapi.json").await;
    let mut routes = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        let methods = item
            .as_object()
            .unwrap()
            .keys()
            .filter(|key| *key != "parameters");
        routes.extend(methods.map(|method| (method.to_uppercase(), path.clone())));
    }
    routes
}

#[tokio::test]
async fn each_role_has_its_routes_and_no_others() {
    let company = Company::start().await;
    let berth = company.trusted(Setup::sqlite()).start().await;
    berth.host(&[]).await;
    let roles = json!([
        company.binding("admin", "leads"),
        company.binding("viewer", "staff"),
        company.binding("deployer", "ci"),
        with(
            company.binding("deployer", "other-ci"),
            json!({"servers": ["second"]})
        ),
    ]);
    berth.put(TENANT, json!({"roles": roles})).await;
    let foreign = json!({"roles": [company.binding("admin", "foreigners")]});
    berth.put("/v1/tenants/other", foreign).await;
    let mut holders = Vec::from(
        [
            ("operator", "operators"),
            ("node viewer", "auditors"),
            ("admin", "leads"),
            ("viewer", "staff"),
            ("deployer", "ci"),
            ("deployer elsewhere", "other-ci"),
            ("foreign admin", "foreigners"),
            ("nobody", "everyone"),
        ]
        .map(|(role, group)| (role, company.member_of(group))),
    );
    for role in ["admin", "viewer", "deployer"] {
        let key = berth
            .post(&format!("{TENANT}/keys"), json!({"role": role}))
            .await;
        holders.push((role, key["key"].as_str().unwrap().to_owned()));
    }
    let audit = berth.get("/v1/audit").await;
    let mut tried = 0;
    for (method, path) in routes(&berth).await {
        let short = path
            .replace("/v1/tenants/{tenant}", "T")
            .replace("T/servers/{server}", "S")
            .replace("S/plugins/{plugin}", "P");
        let route = path
            .replace("{tenant}", "acme")
            .replace("{server}", "tools")
            .replace(['{', '}'], "");
        for (role, token) in &holders {
            let is_allowed = may(role, &method, &short);
            if is_allowed && method == "DELETE" && ["T", "S"].contains(&&*short) {
                continue;
            }
            // No route takes this body, so that what is allowed changes nothing either.
            let answer = berth
                .admin_as(token, method.parse().unwrap(), &route, json!([]))
                .await;
            assert_ne!(answer.status, 401, "{role}: {method} {short}");
            assert_eq!(
                answer.status != 403,
                is_allowed,
                "{role}: {method} {short}: {}",
                answer.raw
            );
            tried += 1;
        }
    }
    assert!(tried > 500, "{tried}");
    assert_eq!(berth.get("/v1/audit").await, audit);

    for (role, key) in holders
        .iter()
        .filter(|(_, token)| token.starts_with("berth_"))
    {
        let answer = berth
            .client("acme/tools")
            .token(key)
            .ask("tools/list", json!({}))
            .await;
        assert_eq!(answer.status, if *role == "admin" { 200 } else { 403 });
    }
    let servers = format!("{TENANT}/servers");
    let listed = berth
        .admin_as(&holders[5].1, Method::GET, &servers, json!({}))
        .await;
    assert_eq!(listed.ok()["items"], json!([]));
}

#[tokio::test]
async fn no_route_takes_an_operators_claims_in_a_wrong_token() {
    let company = Company::start().await;
    let for_callers = Issuer::start().await;
    let stranger = Issuer::start().await;
    let setup = company
        .trusted(Setup::sqlite())
        .with("oauth_issuer", &for_callers.mock.url);
    let berth = setup.start().await;
    berth.host(&[]).await;
    let issuer = &company.issuer;
    let operator = |more: Value| with(json!({"groups": ["operators"]}), more);
    let tokens = [
        issuer.token(RESOURCE, operator(json!({}))),
        issuer.token("berth-admin", operator(json!({"exp": Issuer::now() - 1}))),
        issuer.token("berth", operator(json!({"azp": "an-mcp-client"}))),
        issuer.exact_token(operator(json!({"iss": issuer.mock.url, "sub": "s", "exp": Issuer::now() + 60, "client_id": "berth"}))),
        issuer.token("berth", operator(json!({"client_id": "an-mcp-client"}))),
        issuer.token("berth", operator(json!({"cid": "an-mcp-client"}))),
        for_callers.token("berth-admin", operator(json!({}))),
        stranger.token("berth-admin", operator(json!({"iss": issuer.mock.url}))),
        issuer.unsigned_token("berth-admin"),
    ];
    for (method, path) in routes(&berth).await {
        let route = path.replace("{tenant}", "acme").replace(['{', '}'], "");
        for token in &tokens {
            berth
                .admin_as(token, method.parse().unwrap(), &route, json!({}))
                .await
                .problem(401);
        }
    }
}

async fn the_audit_record_names_the_person_and_a_binding_ends_at_once(setup: Setup) {
    let company = Company::start().await;
    let setup = company.trusted(setup);
    let [first, second] = [setup.start().await, setup.start().await];
    let by_address = json!({"role": "admin", "issuer": company.issuer.mock.url, "claims": {"email": "*@example.com"}});
    for tenant in ["acme", "beta"] {
        first
            .put(
                &format!("/v1/tenants/{tenant}"),
                json!({"roles": [by_address]}),
            )
            .await;
    }
    first.put("/v1/tenants/other", json!({})).await;
    let lead = company.member_of("lead");
    second
        .admin_as(&lead, Method::PUT, SERVER, json!({}))
        .await
        .ok();
    let record = first.get("/v1/audit").await["items"][0].take();
    assert_eq!(
        record["actor"],
        format!("oauth:{}#lead", company.issuer.mock.url)
    );
    assert_eq!(record["actor_name"], "lead@example.com");
    let own = second
        .admin_as(&lead, Method::GET, "/v1/tenants", json!({}))
        .await;
    assert_eq!(each(&own.ok()["items"], "name"), ["acme", "beta"]);

    let unverified = json!({"email": "posing@example.com", "email_verified": false});
    let unverified = company.issuer.token("berth-admin", unverified);
    second
        .admin_as(&unverified, Method::GET, TENANT, json!({}))
        .await
        .problem(403);
    first.put(TENANT, json!({})).await;
    second
        .admin_as(&lead, Method::GET, TENANT, json!({}))
        .await
        .problem(403);

    for wrong in [
        json!({"role": "operator"}),
        json!({"claims": {}}),
        json!({"issuer": "https://other.example.com"}),
        json!({"servers": ["tools"]}),
    ] {
        let roles = json!({"roles": [with(by_address.clone(), wrong)]});
        first.admin(Method::PUT, TENANT, roles).await.problem(422);
    }
}

on_both_stores!(the_audit_record_names_the_person_and_a_binding_ends_at_once);

#[tokio::test]
async fn a_code_is_redeemed_only_with_its_own_verifier_and_nonce() {
    let company = Company::start().await;
    let berth = company.trusted(Setup::sqlite()).start().await;
    let listed = berth.get("/login").await["issuers"][0].take();
    let browser = Browser::of(json!({"sub": "person", "groups": ["operators"]}), &[&berth]);
    // RFC 7636's own example.
    let verifier = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
    let challenge = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
    let log_in = async |nonce: &str, verifier: &str| {
        let url = listed["authorization_url"].as_str().unwrap();
        let url = format!(
            "{url}&redirect_uri=http://localhost/&code_challenge={challenge}&nonce={nonce}"
        );
        let back = browser.authorize(&url).await;
        let code = form_of(back.split_once('?').unwrap().1.as_bytes())["code"].take();
        let grant = json!({"issuer": listed["issuer"], "code": code, "code_verifier": verifier, "redirect_uri": "http://localhost/"});
        Answer::of(berth.admin_request(Method::POST, "/login").json(&grant)).await
    };
    assert_has(
        &log_in(challenge, "guessed").await.problem(401),
        "invalid_grant",
    );
    assert_has(
        &log_in("another", verifier).await.problem(401),
        "another sign-in",
    );
    let login = log_in(challenge, verifier).await.ok();
    let renewal = json!({"issuer": listed["issuer"], "refresh_token": login["refresh_token"]});
    let renewed = berth
        .admin_as("", Method::POST, "/login", renewal)
        .await
        .ok();
    for token in [&login["token"], &renewed["token"]] {
        berth
            .admin_as(token.as_str().unwrap(), Method::GET, "/v1/audit", json!({}))
            .await
            .ok();
    }
    let redirect_uri = format!("{PUBLIC_URL}/oauth/callback/acme/n");
    let of_tenant = json!({"issuer": listed["issuer"], "code": "0", "code_verifier": verifier, "redirect_uri": redirect_uri});
    berth
        .admin_as("", Method::POST, "/login", of_tenant)
        .await
        .problem(422);
    let elsewhere = json!({"issuer": company.provider.mock.url, "refresh_token": "r"});
    berth
        .admin_as("", Method::POST, "/login", elsewhere)
        .await
        .problem(422);
}
