//! One server's offer of other servers' tools.

use futures_util::{StreamExt, stream};

use super::*;
use crate::{input::retry, tasks::text_of};

async fn one_client_uses_three_tenants_tools_at_one_url(setup: Setup) {
    let first = setup.clone().with("page_size", 2).start().await;
    let second = setup.with("page_size", 2).start().await;
    let client = first.host(&[]).await;
    first.upload("own", tiny_component("own", 0)).await.ok();
    let mut mounts = Vec::new();
    for (number, tenant) in (1..).zip(["red", "green", "blue"]) {
        first.host_for(tenant, &[]).await;
        let server = format!("{tenant}/tools");
        for tool in ["number", "private"] {
            let plugin = format!("{}/plugins/{tool}", route_of(&server));
            first
                .upload_to(&plugin, tiny_component(tool, number))
                .await
                .ok();
        }
        let share = json!({"with": "acme/tools", "tools": ["num*"]});
        first.set(&server, json!({"shares": [share]})).await;
        mounts.push(json!({"server": server, "prefix": format!("{tenant}_")}));
    }
    let view = first.set("acme/tools", json!({"mounts": mounts})).await;
    assert_eq!(view["warnings"], json!([]));
    let tools = ["own", "red_number", "green_number", "blue_number"];
    let page = client.ask("tools/list", json!({})).await.result();
    assert_eq!(each(&page["tools"], "name"), tools[..2]);
    // This has the second node catch up.
    second.set("acme/tools", json!({"mounts": mounts})).await;
    let next = json!({"cursor": page["nextCursor"]});
    let page = client.at(&second).ask("tools/list", next).await.result();
    assert_eq!(each(&page["tools"], "name"), tools[2..]);
    assert_eq!(page["nextCursor"], Value::Null);

    let older = client.session("2025-06-18").await;
    let clients = [client.clone(), client.at(&second), older.at(&second)];
    let calls = stream::iter(0..300).for_each_concurrent(8, async |turn| {
        let answer = clients[turn % 3].call(tools[turn % 4], json!({})).await;
        assert_eq!(answer.text(), (turn % 4).to_string());
    });
    calls.await;
    for name in ["red_private", "number", "red_"] {
        assert_unknown(&client.call(name, json!({})).await);
    }
    let listed = first.get(&format!("{SERVER}/tools")).await;
    assert_eq!(each(&listed["items"], "name").len(), 4);
}

async fn changes_flow_through_and_a_withdrawn_share_acts_at_once(setup: Setup) {
    let first = setup.start().await;
    let client = first.mount_lab(&[]).await;
    let second = setup.start().await;
    let at_second = client.at(&second);
    let mut events = at_second.listen(json!({"toolsListChanged": true})).await;
    let plugin = "/v1/tenants/lab/servers/tools/plugins/one";
    let shared = json!({"shares": [{"with": "acme"}]});
    let mut hears = async |tools: &[&str]| {
        // An earlier change may have been announced too.
        loop {
            events.expect(TOOLS_CHANGED).await;
            if at_second.tools().await == tools {
                break;
            }
        }
    };

    first.upload_to(plugin, tiny_component("one", 1)).await.ok();
    hears(&["lab_one"]).await;
    first.set("lab/tools", json!({})).await;
    assert_unknown(&client.call("lab_one", json!({})).await);
    hears(&[]).await;
    assert_has(
        &first.get(SERVER).await["warnings"].to_string(),
        "is not shared",
    );
    first.set("lab/tools", shared).await;
    hears(&["lab_one"]).await;
    first
        .put("/v1/tenants/lab", json!({"policy": {"suspended": true}}))
        .await;
    hears(&[]).await;
    first.put("/v1/tenants/lab", json!({})).await;
    hears(&["lab_one"]).await;
    first.delete("/v1/tenants/lab").await;
    hears(&[]).await;
}

async fn questions_and_tasks_go_on_at_any_node_while_the_share_lasts(setup: Setup) {
    let first = setup.start().await;
    let client = first.mount_lab(&["demo"]).await.capable();
    let second = setup.start().await;
    let asked = client
        .call("lab_note_delete", json!({"name": "a"}))
        .await
        .result();
    let mut answer = retry(&asked, "a");
    answer["name"] = "lab_note_delete".into();
    let answered = client.at(&second).ask("tools/call", answer.clone()).await;
    assert_eq!(answered.text(), "deleted a");

    let short = json!({"steps": 3, "interval_ms": 10});
    let id = client.start_task("lab_countdown", short).await;
    assert_eq!(
        text_of(&client.at(&second).settled(&id).await),
        "counted down from 3"
    );

    let endless = json!({"steps": 100_000, "interval_ms": 20});
    let id = client.start_task("lab_countdown", endless.clone()).await;
    let without_tasks = client.able(json!({}));
    let progress =
        json!({"name": "lab_countdown", "arguments": endless, "_meta": {"progressToken": 1}});
    let mut running = Events::open(without_tasks.asking("tools/call", progress)).await;
    running.expect("notifications/progress").await;
    first.set("lab/tools", json!({})).await;
    client.ask("tools/call", answer).await.refused(403);
    let task = client.settled(&id).await;
    assert_eq!(task["status"], "failed");
    assert_has(&task.to_string(), "no longer");
    let mut last = running.next().await;
    while last["method"].is_string() {
        last = running.next().await;
    }
    assert_has(&last["error"].to_string(), "no longer");
}

on_both_stores!(
    one_client_uses_three_tenants_tools_at_one_url,
    changes_flow_through_and_a_withdrawn_share_acts_at_once,
    questions_and_tasks_go_on_at_any_node_while_the_share_lasts,
);

#[tokio::test]
async fn a_tool_runs_with_its_owners_secrets_and_through_both_servers_filters() {
    let berth = Setup::sqlite().start().await;
    let client = berth.mount_lab(&["demo", "hostile"]).await;
    for tenant in ["lab", "acme"] {
        let secret = format!("/v1/tenants/{tenant}/secrets/TOKEN");
        berth
            .put(&secret, json!({"value": format!("of-{tenant}")}))
            .await;
    }
    let lab_settings = "/v1/tenants/lab/servers/tools/plugins/hostile/settings";
    berth
        .put(
            lab_settings,
            json!({"secrets": ["TOKEN"], "config": {"filter": "shout"}}),
        )
        .await;
    let setting = client.call("lab_setting", json!({"name": "TOKEN"})).await;
    assert_has(&setting.text(), "of-lab");

    berth
        .set(
            "lab/tools",
            json!({"shares": [{"with": "acme"}], "filters": ["hostile"]}),
        )
        .await;
    berth.upload("redact", bundled("redact")).await.ok();
    berth
        .set(
            "acme/tools",
            json!({"mounts": [lab_mount()], "filters": ["redact"]}),
        )
        .await;
    let echoed = client
        .call("lab_echo", json!({"text": "ask ops@example.com"}))
        .await;
    assert_eq!(echoed.text(), "ASK [redacted]");
    berth
        .put(lab_settings, json!({"config": {"filter": "refuse"}}))
        .await;
    lab_echo(&client).await.error(200, 4003);
}

#[tokio::test]
async fn its_own_tools_and_earlier_mounts_come_first() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    for (number, server) in (1..).zip(["acme/one", "acme/two"]) {
        berth.set(server, json!({})).await;
        for tool in ["a", "b", "c"] {
            let plugin = format!("{}/plugins/{tool}", route_of(server));
            berth
                .upload_to(&plugin, tiny_component(tool, number))
                .await
                .ok();
        }
    }
    berth.upload("a", tiny_component("a", 0)).await.ok();
    let mounts = json!([{"server": "acme/one", "tools": ["a", "b"]}, {"server": "acme/two"}]);
    berth.set("acme/tools", json!({"mounts": mounts})).await;
    assert_eq!(client.tools().await, ["a", "b", "c"]);
    for (tool, number) in [("a", "0"), ("b", "1"), ("c", "2")] {
        assert_eq!(client.call(tool, json!({})).await.text(), number);
    }
}

#[tokio::test]
async fn what_is_shared_cannot_be_passed_on_and_cycles_are_refused() {
    let berth = Setup::sqlite().start().await;
    berth.mount_lab(&["demo"]).await;
    let third = berth.host_for("third", &[]).await;
    berth
        .set(
            "acme/tools",
            json!({"mounts": [lab_mount()], "shares": [{"with": "*"}]}),
        )
        .await;
    let of_third = json!({"mounts": [{"server": "acme/tools"}], "shares": [{"with": "lab"}]});
    berth.set("third/tools", of_third).await;
    assert_eq!(third.tools().await, [""; 0]);
    assert_unknown(&lab_echo(&third).await);

    let shares = json!([{"with": "acme"}, {"with": "third", "tools": ["echo"]}]);
    let mut events = third.listen(json!({"toolsListChanged": true})).await;
    berth.set("lab/tools", json!({"shares": shares})).await;
    events.expect(TOOLS_CHANGED).await;
    assert_eq!(third.tools().await, ["lab_echo"]);
    assert_eq!(lab_echo(&third).await.text(), "hi");

    for mounted in ["lab/tools", "acme/tools", "third/tools"] {
        let settings = json!({"shares": shares, "mounts": [{"server": mounted}]});
        let answer = berth
            .admin(Method::PUT, &route_of("lab/tools"), settings)
            .await;
        assert_has(&answer.problem(409), "cycle");
    }
}

#[tokio::test]
async fn bad_mounts_and_shares_are_refused_with_their_cause() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let many = vec![json!({"server": "a/b"}); 65];
    for (settings, cause) in [
        (json!({"mounts": [{"server": "lab"}]}), "TENANT/SERVER"),
        (
            json!({"mounts": [{"server": "lab/tools", "prefix": "a b"}]}),
            "prefix",
        ),
        (json!({"mounts": many}), "at most 64"),
        (json!({"shares": [{"with": "a/b/c"}]}), "not a name"),
        (
            json!({"shares": [{"with": "a", "tools": ["*a*b*c*d*"]}]}),
            "4 stars",
        ),
        (json!({"directory": {"description": ""}}), "1 to 100"),
    ] {
        assert_has(
            &berth
                .admin(Method::PUT, SERVER, settings)
                .await
                .problem(422),
            cause,
        );
    }
}

#[tokio::test]
async fn a_server_three_mounts_away_hears_of_changes_and_of_the_default_policy() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    let mut mounts = json!([]);
    for (tenant, mounter) in [("owner", "inner"), ("inner", "outer"), ("outer", "acme")] {
        berth.host_for(tenant, &[]).await;
        let settings = json!({"mounts": mounts, "shares": [{"with": mounter}, {"with": "acme"}]});
        berth.set(&format!("{tenant}/tools"), settings).await;
        mounts = json!([{"server": format!("{tenant}/tools")}]);
    }
    berth.put(SERVER, json!({"mounts": mounts})).await;
    let mut events = client.listen(json!({"toolsListChanged": true})).await;
    let plugin = "/v1/tenants/owner/servers/tools/plugins/one";
    berth.upload_to(plugin, tiny_component("one", 1)).await.ok();
    events.expect(TOOLS_CHANGED).await;
    assert_eq!(client.call("one", json!({})).await.text(), "1");
    berth.put("/v1/policy", json!({"share_with": []})).await;
    events.expect(TOOLS_CHANGED).await;
    assert_eq!(client.tools().await, [""; 0]);
}
