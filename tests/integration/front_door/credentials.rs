//! Who gets at a mounted tool, and as whom.

use super::*;

const FRONT: &str = "https://mcp.example.com/mcp/acme/tools";
const ELSEWHERE: &str = "https://staging.example.com/mcp/acme/tools";

async fn start(issuers: &[&Issuer]) -> Berth {
    let entry = |issuer: &&Issuer| {
        format!(
            "[[issuers]]\nurl = \"{}\"\ntrusted_for = [\"callers\"]\n",
            issuer.mock.url
        )
    };
    let file: String = issuers.iter().map(entry).collect();
    let setup = Setup::sqlite().with_access_file(&file);
    setup.with("public_url", PUBLIC_URL).start().await
}

/// Whether the client gets the tool, which it must see listed then and only then.
async fn reaches(client: &Mcp) -> bool {
    let answer = lab_echo(client).await;
    if answer.status == 401 {
        return false;
    }
    let is_listed = client.tools().await.contains(&"lab_echo".to_owned());
    if is_listed {
        assert_eq!(answer.text(), "hi");
    } else {
        assert_unknown(&answer);
    }
    is_listed
}

#[tokio::test]
async fn mounting_opens_nothing_else() {
    let issuer = Issuer::start().await;
    let other = Issuer::start().await;
    let berth = start(&[&issuer, &other]).await;
    berth.mount_lab(&["demo"]).await;
    berth.put("/v1/tenants/third", json!({})).await;
    let oauth = json!({"audiences": ["api://acme", ELSEWHERE], "claims": {"groups": "nickname"}});
    let front = json!({"auth": "key_or_oauth", "oauth": oauth, "mounts": [lab_mount()]});
    berth.set("acme/tools", front).await;
    let like_labs = json!({"name": "ci", "groups": ["staff"], "scopes": ["use"]});
    let staff = json!({"sub": "ann", "groups": ["staff"], "scope": "use"});
    let credentials = [
        ("key", berth.key_of("acme", like_labs.clone()).await),
        ("lab's key", berth.key_of("lab", like_labs.clone()).await),
        ("third's key", berth.key_of("third", like_labs).await),
        ("staff", issuer.token(FRONT, staff.clone())),
        ("poser", issuer.token(FRONT, json!({"nickname": "staff"}))),
        ("stranger", other.token(FRONT, json!({"sub": "bob"}))),
        ("for another berth", issuer.token(ELSEWHERE, staff.clone())),
        ("odd audience", issuer.token("api://acme", staff)),
    ];
    let all = ["key", "staff", "poser", "stranger"];
    let shared = |mut settings: Value| {
        settings["shares"] = json!([{"with": "acme"}]);
        settings
    };
    let rule = |kind: &str, name: &str| shared(json!({"rules": [{kind: [name], "tools": ["*"]}]}));
    let cases: [(Value, &[&str]); 17] = [
        (json!({}), &[]),
        (json!({"auth": "none"}), &[]),
        (json!({"shares": [{"with": "third"}]}), &[]),
        (json!({"shares": [{"with": "acme/other"}]}), &[]),
        (
            json!({"shares": [{"with": "acme", "tools": ["whoami"]}]}),
            &[],
        ),
        (json!({"shares": [{"with": "acme", "tools": []}]}), &[]),
        (json!({"shares": [{"with": "*"}]}), &all),
        (shared(json!({})), &all),
        (rule("keys", "ci"), &[]),
        (rule("keys", "tenant:acme/ci"), &["key"]),
        (rule("groups", "staff"), &["staff"]),
        (rule("groups", "tenant:acme/staff"), &["key"]),
        (rule("scopes", "use"), &["staff"]),
        (rule("subjects", "bob"), &["stranger"]),
        (
            shared(json!({"oauth": {"issuers": [other.mock.url]}})),
            &["key", "stranger"],
        ),
        (
            shared(json!({"oauth": {"scopes": ["use"]}})),
            &["key", "staff"],
        ),
        (
            shared(json!({"oauth": {"audiences": ["api://acme"]}})),
            &["key", "staff", "poser", "stranger", "odd audience"],
        ),
    ];
    let reached = async || {
        let mut names = Vec::new();
        for (name, token) in &credentials {
            if reaches(&berth.client("acme/tools").token(token)).await {
                names.push(*name);
            }
        }
        names
    };
    for (settings, expected) in cases {
        berth.set("lab/tools", settings.clone()).await;
        assert_eq!(reached().await, expected, "{settings}");
    }

    berth
        .set("lab/tools", shared(json!({"auth": "key_or_oauth"})))
        .await;
    for (name, token) in &credentials {
        let status = berth.client("lab/tools").token(token).echo().await.status;
        assert_eq!(status == 200, *name == "lab's key", "{name}");
    }
    let client = berth.client("acme/tools").token(&credentials[0].1);
    for (method, list) in [("prompts/list", "prompts"), ("resources/list", "resources")] {
        assert_eq!(
            client.ask(method, json!({})).await.result()[list],
            json!([])
        );
    }
    client
        .ask("resources/read", json!({"uri": "note://a"}))
        .await
        .error(200, -32602);

    for (policy, expected) in [
        (json!({"auth": ["oauth"]}), &all[1..]),
        (json!({"auth": ["key"]}), &all[..1]),
        (json!({"issuers": [issuer.mock.url]}), &all[..3]),
        (json!({"share_with": ["team-*"]}), &[]),
    ] {
        berth
            .put("/v1/tenants/lab", json!({"policy": policy}))
            .await;
        assert_eq!(reached().await, expected, "{policy}");
    }
    let refused = berth
        .admin(Method::PUT, &route_of("lab/tools"), shared(json!({})))
        .await;
    assert_has(&refused.problem(403), "policy.share_with");
}

#[tokio::test]
async fn an_open_server_opens_another_only_where_that_one_says_so() {
    let berth = Setup::sqlite().start().await;
    berth.mount_lab(&["demo"]).await;
    let open = json!({"auth": "none", "mounts": [lab_mount()]});
    for (front, with) in [("acme/tools", "acme"), ("lab/open", "lab")] {
        berth
            .set("lab/tools", json!({"shares": [{"with": with}]}))
            .await;
        let view = berth.set(front, open.clone()).await;
        assert_has(&view["warnings"].to_string(), "anonymous");
        assert!(!reaches(&berth.client(front)).await);
        berth
            .set(
                "lab/tools",
                json!({"shares": [{"with": with, "anonymous": true}]}),
            )
            .await;
        assert!(reaches(&berth.client(front)).await);
    }
}

#[tokio::test]
async fn the_plugin_is_told_the_real_caller_and_both_servers_rules_hold() {
    let issuer = Issuer::start().await;
    let berth = start(&[&issuer]).await;
    let client = berth.mount_lab(&["demo", "hostile"]).await;
    let rules = json!([{"tools": ["lab_whoami", "lab_context"]}]);
    let front = json!({"auth": "key_or_oauth", "mounts": [lab_mount()], "rules": rules});
    berth.set("acme/tools", front).await;
    assert_eq!(client.tools().await, ["lab_whoami", "lab_context"]);
    assert_unknown(&lab_echo(&client).await);
    let key = client.call("lab_whoami", json!({})).await.json();
    assert_eq!(
        [&key["kind"], &key["tenant"], &key["name"]],
        ["key", "acme", "tenant:acme/first"]
    );
    let user = client.token(&issuer.token(FRONT, json!({"sub": "ann"})));
    assert_eq!(
        user.call("lab_whoami", json!({})).await.json()["subject"],
        "ann"
    );

    // An administrator is past the rules of its own tenant's servers only.
    let trial = json!({"name": "lab_whoami"});
    let tried = berth.post(&format!("{SERVER}/call"), trial.clone()).await;
    assert_has(
        tried["content"][0]["text"].as_str().unwrap(),
        r#""kind":"guest""#,
    );
    let closed =
        json!({"shares": [{"with": "acme"}], "rules": [{"keys": ["first"], "tools": ["*"]}]});
    berth.set("lab/tools", closed).await;
    let refused = berth
        .admin(Method::POST, &format!("{SERVER}/call"), trial)
        .await;
    assert_has(&refused.raw, "unknown tool");
}
