//! A call fails on one node, and its cause is found through another.

use axum::response::IntoResponse;

use super::*;

const RESOURCE: &str = "https://mcp.example.com/mcp/acme/tools";
const USER: &str = "first-user@example.com";
/// It is in arguments and results, and so must be in no record.
const PRIVATE: &str = "private-words";

on_both_stores!(
    each_reason_is_found_by_id_and_by_principal_and_time,
    a_tasks_end_is_recorded
);

fn now() -> String {
    humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string()
}

/// Where calls are made, and where they are looked up.
struct Inquiry {
    other_node: Berth,
    failures: Vec<Expected>,
}

struct Expected {
    id: String,
    between: [String; 2],
    reason: &'static str,
    detail: String,
}

impl Inquiry {
    async fn expect(
        &mut self,
        reason: &'static str,
        detail: &str,
        call: impl Future<Output = Answer>,
    ) -> String {
        let from = now();
        let id = id_in(&call.await);
        self.failures.push(Expected {
            id: id.clone(),
            between: [from, now()],
            reason,
            detail: detail.to_owned(),
        });
        // So that no other call is within its time.
        tokio::time::sleep(Duration::from_millis(3)).await;
        id
    }

    async fn check(&self) {
        for Expected {
            id,
            between: [from, to],
            reason,
            detail,
        } in &self.failures
        {
            let found = record(&self.other_node, id).await;
            assert_eq!(found["reason"], *reason, "{found}");
            assert_has(found["detail"].as_str().unwrap(), detail);
            assert_eq!(found["node"], "one");
            assert!(!found.to_string().contains(PRIVATE), "{found}");
            let search = format!("{TENANT}/calls?principal={USER}&from={from}&to={to}");
            assert_eq!(items(&self.other_node, &search).await, [found]);
        }
    }
}

async fn each_reason_is_found_by_id_and_by_principal_and_time(setup: Setup) {
    let issuer = Issuer::start().await;
    let api = Mock::start(|_| (http::StatusCode::BAD_GATEWAY, PRIVATE).into_response()).await;
    let closed = format!("http://127.0.0.1:{}", free_port());
    let setup = setup
        .with("oauth_issuer", &issuer.mock.url)
        .with("public_url", PUBLIC_URL)
        .with("egress_allow_network", "127.0.0.0/8");
    let [berth, other_node] = two_nodes(setup).await;
    berth.host(&["demo", "hostile", "scripted"]).await;
    let limits = json!({"timeout_ms": 2000, "tool_calls_per_second": {"counter": 1}});
    berth
        .configure(
            "hostile",
            json!({"allowed_hosts": [closed], "limits": limits}),
        )
        .await;
    berth
        .configure("scripted", json!({"allowed_hosts": [api.url]}))
        .await;
    let allowed = [
        "echo", "trap", "fetch", "run", "sleep", "counter", "garbage", "fail",
    ];
    let rules = json!([{"subjects": ["user-1"], "tools": allowed}]);
    berth
        .put(SERVER, json!({"auth": "oauth", "rules": rules}))
        .await;
    let holder = |seconds_left: i64| {
        let claims =
            json!({"email": USER, "email_verified": true, "exp": Issuer::now() + seconds_left});
        berth
            .client("acme/tools")
            .token(&issuer.token(RESOURCE, claims))
    };
    let user = holder(3600);
    let mut inquiry = Inquiry {
        other_node,
        failures: Vec::new(),
    };

    let wrong = user.call("echo", json!({"text": [PRIVATE]}));
    inquiry.expect("bad_arguments", "/text", wrong).await;
    let trap = inquiry
        .expect("exception", "unreachable", user.call("trap", json!({})))
        .await;
    let url = format!("{}/{PRIVATE}?q={PRIVATE}", api.url);
    let actions = json!({"actions": [{"do": "send", "url": url}, {"do": "exit"}]});
    let detail = format!("{} answered a GET with 502", api.url);
    inquiry
        .expect("upstream_status", &detail, user.call("run", actions))
        .await;
    let unreachable = user.call("fetch", json!({"url": closed}));
    inquiry
        .expect("upstream_unreachable", "refused", unreachable)
        .await;
    let denied = user.call("fetch", json!({"url": url}));
    inquiry.expect("denied_host", &api.url, denied).await;
    inquiry
        .expect(
            "limit",
            "deadline",
            user.call("sleep", json!({"ms": 60_000})),
        )
        .await;
    let over_rate = async {
        loop {
            let answer = user.call("counter", json!({})).await;
            if answer.status == 429 {
                break answer;
            }
        }
    };
    inquiry.expect("limit", "calls per second", over_rate).await;
    // The second is within the leeway of the library that checks signatures.
    for seconds_left in [-3600, -1] {
        inquiry
            .expect("expired_token", "expired at", holder(seconds_left).echo())
            .await;
    }
    let result = json!({"content": PRIVATE}).to_string();
    let garbage = user.call("garbage", json!({"json": result}));
    inquiry
        .expect("invalid_result", "invalid result", garbage)
        .await;
    let own_error = json!({"content": [{"type": "text", "text": PRIVATE}], "isError": true});
    let own_error = user.call("garbage", json!({"json": own_error.to_string()}));
    inquiry
        .expect("tool_error", "answered with an error", own_error)
        .await;
    let failing = user.call("fail", json!({"code": 4000, "data": PRIVATE}));
    inquiry.expect("tool_error", "error 4000", failing).await;
    inquiry
        .expect("forbidden", "rules", user.call("whoami", json!({})))
        .await;
    inquiry
        .expect("not_found", "ecko", user.call("ecko", json!({})))
        .await;
    let mismatch = user.header("mcp-name", PRIVATE);
    inquiry
        .expect("bad_request", "header", mismatch.echo())
        .await;
    let trace = "0af7651916cd43dd8448eb211c80319c";
    let session = user.session("2025-06-18").await;
    let session = session.header("traceparent", &format!("00-{trace}-b7ad6b7169203331-01"));
    let traced = inquiry
        .expect("bad_arguments", "text", session.call("echo", json!({})))
        .await;
    inquiry.check().await;

    let found = record(&inquiry.other_node, &trap).await;
    let described = [
        "tenant", "server", "method", "tool", "plugin", "version", "outcome",
    ];
    assert_eq!(
        json!(described.map(|key| &found[key])),
        json!([
            "acme",
            "tools",
            "tools/call",
            "trap",
            "hostile",
            1,
            "tool_error"
        ])
    );
    assert_eq!(
        found["principal"],
        format!("oauth:{}#user-1", issuer.mock.url)
    );
    assert_eq!(each(&found["logs"], "source"), ["backtrace"]);
    let by_trace = berth.get(&format!("/v1/calls?trace_id={trace}")).await;
    assert_eq!(each(&by_trace["items"], "id"), [traced]);
}

async fn a_tasks_end_is_recorded(setup: Setup) {
    let setup = setup
        .with_own_code()
        .with_movable_clock()
        .with("task_ttl", "1h");
    let berth = setup.start().await;
    let client = berth.host(&["demo", "hostile"]).await;
    let denied = json!({"url": "https://api.example.com", "rounds": 1, "interval_ms": 1});
    let failed = client.start_task("fetch_later", denied).await;
    let quick = json!({"steps": 1, "interval_ms": 1});
    let completed = client.start_task("countdown", quick).await;
    let slow = json!({"steps": 1, "interval_ms": 7_200_000});
    let cancelled = client.start_task("countdown", slow.clone()).await;
    let expired = client.start_task("countdown", slow).await;
    client.task("tasks/cancel", &cancelled).await.result();
    client.settled(&failed).await;
    client.settled(&completed).await;
    berth.advance_clock(Duration::from_secs(3700)).await;

    for (id, status, reason) in [
        (&failed, "completed", "denied_host"),
        (&cancelled, "cancelled", "cancelled"),
        (&expired, "expired", "cancelled"),
    ] {
        let found = record(&berth, id).await;
        let seen = ["task_status", "reason", "principal_name"].map(|key| &found[key]);
        assert_eq!(seen, [status, reason, "first"], "{found}");
    }
    assert_eq!(items(&berth, &format!("{TENANT}/calls")).await.len(), 3);
    let usage = berth
        .get(&format!("{TENANT}/usage/report?from=2020-01-01"))
        .await;
    assert_eq!(
        [&usage["total"]["calls"], &usage["total"]["errors"]],
        [4, 3]
    );
}

#[tokio::test]
async fn a_tenant_sees_only_its_own_and_a_stranger_learns_no_tenants_name() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    let neighbour = berth.host_for("other", &["demo"]).await;
    let foreign = id_in(&neighbour.call("echo", json!({})).await);
    let [mistyped, unknown] =
        ["acme/tols", "nobody/tols"].map(|path| berth.client(path).as_holder(&client));
    assert_eq!(mistyped.echo().await.raw, unknown.echo().await.raw);
    let (expiring, _) = berth
        .new_key(json!({"name": "old", "expires_at": "2020-01-01T00:00:00Z"}))
        .await;
    let of_expired = id_in(&expiring.echo().await);
    let of_stranger = id_in(&client.token("berth_guessed").echo().await);

    let found = record(&berth, &of_stranger).await;
    assert_eq!(
        json!([found["reason"], found["principal"]]),
        json!(["unauthenticated", null])
    );
    let found = record(&berth, &of_expired).await;
    assert_eq!(
        [&found["reason"], &found["principal_name"]],
        ["expired_token", "old"]
    );
    let of_mistyped = items(&berth, &format!("{TENANT}/calls?server=tols")).await;
    assert_eq!(
        [&of_mistyped[0]["reason"], &of_mistyped[0]["principal_name"]],
        ["not_found", "first"]
    );

    let of_operator = format!("/v1/calls/{foreign}");
    let status = async |route: &str| berth.admin(Method::GET, route, json!({})).await.status;
    until("its record", async || status(&of_operator).await == 200).await;
    assert_eq!(status(&format!("{TENANT}/calls/{foreign}")).await, 404);
    assert!(
        items(&berth, &format!("{TENANT}/calls?tenant=other"))
            .await
            .is_empty()
    );
    berth.delete("/v1/tenants/other").await;
    berth.put("/v1/tenants/other", json!({})).await;
    assert!(items(&berth, "/v1/tenants/other/calls").await.is_empty());
    assert_eq!(status(&of_operator).await, 200);
}

#[tokio::test]
async fn a_record_has_its_own_calls_last_lines() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    berth
        .limit(json!({"sampled_calls_per_million": 1_000_000}))
        .await;
    repeat(100, |call| {
        client.call("chatter", json!({"lines": call + 1}))
    })
    .await;
    let records = eventually("all records", async || {
        Some(items(&berth, &format!("{TENANT}/calls?outcome=ok")).await)
            .filter(|all| all.len() == 100)
    })
    .await;
    let mut counts = Vec::new();
    for found in records {
        let mut lines = each(&found["logs"], "message");
        let summary = lines.pop().unwrap();
        let count: usize = summary.split(' ').nth(1).unwrap().parse().unwrap();
        let printed: Vec<_> = (1..=count).map(|line| format!("line {line}")).collect();
        assert!(
            printed.ends_with(&lines) && lines.len() >= count.min(60),
            "{found}"
        );
        assert!(found["logs"].to_string().len() < 4500 && found["reason"].is_null());
        counts.push(count);
    }
    counts.sort();
    assert!(counts.into_iter().eq(1..=100));
}

#[tokio::test]
async fn a_client_that_leaves_and_a_filter_that_refuses_are_recorded() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo", "hostile"]).await;
    tokio::select! {
        answer = client.call("sleep", json!({"ms": 60_000})) => panic!("{}", answer.raw),
        () = until("the call to run", async || berth.metric("berth_tenant_calls_in_flight", &[]).await == 1.0) => {}
    }
    let cancelled = format!("{TENANT}/calls?reason=cancelled&tool=sleep");
    until("its record", async || {
        items(&berth, &cancelled).await.len() == 1
    })
    .await;

    berth
        .configure("hostile", json!({"config": {"filter": "refuse"}}))
        .await;
    berth.put(SERVER, json!({"filters": ["hostile"]})).await;
    let found = record(&berth, &id_in(&client.echo().await)).await;
    assert_eq!(
        [&found["reason"], &found["detail"]],
        ["forbidden", "the filter hostile refused it"]
    );
}

#[tokio::test]
async fn a_tenant_does_not_learn_of_users_whose_issuer_it_does_not_accept() {
    let issuer = Issuer::start().await;
    let setup = Setup::sqlite().with("oauth_issuer", &issuer.mock.url);
    let berth = setup.with("public_url", PUBLIC_URL).start().await;
    berth.host(&["demo"]).await;
    berth.host_for("other", &[]).await;
    berth.put(SERVER, json!({"auth": "oauth"})).await;
    let token = issuer.token(RESOURCE, json!({"email": USER}));
    berth.client("acme/tools").token(&token).echo().await.text();
    berth
        .client("other/tools")
        .token(&token)
        .echo()
        .await
        .refused(401);
    let found = eventually("its record", async || {
        items(&berth, "/v1/tenants/other/calls").await.pop()
    })
    .await;
    assert_eq!(
        [&found["principal"], &found["principal_name"]],
        [&json!(null); 2]
    );
}
