//! A node reads again only the part of a tenant that a change has touched.

use crate::support::*;

const SERVERS: [&str; 2] = ["a", "b"];
const PLUGINS: [&str; 2] = ["p", "q"];

/// What a node shows of the tenant, and what its plugins are given.
async fn picture(berth: &Berth) -> Vec<Value> {
    let mut parts = Vec::new();
    for server in berth.get(&format!("{TENANT}/servers")).await["items"]
        .as_array()
        .unwrap()
    {
        parts.push(server["etag"].clone());
    }
    for server in SERVERS {
        let client = berth.client(&format!("acme/{server}"));
        let route = format!("{TENANT}/servers/{server}/plugins");
        let plugins = berth.admin(Method::GET, &route, json!({})).await;
        if plugins.status == 404 {
            continue;
        }
        for plugin in plugins.ok()["items"].as_array().unwrap() {
            parts.extend(["etag", "settings_etag"].map(|tag| plugin[tag].clone()));
        }
        for tool in client.tools().await {
            if tool.ends_with("setting") {
                parts.push(client.call(&tool, json!({"name": "token"})).await.json());
            }
            parts.push(tool.into());
        }
    }
    parts
}

/// Returns whether it was accepted. Many name something that does not exist.
async fn change_something(berth: &Berth, random: &mut fastrand::Rng) -> bool {
    let server = format!("{TENANT}/servers/{}", SERVERS[random.usize(..2)]);
    let name = PLUGINS[random.usize(..2)];
    let plugin = format!("{server}/plugins/{name}");
    let secret = format!("{TENANT}/secrets/token");
    let text = random.u32(..).to_string();
    let put = async |route: &str, body| berth.admin(Method::PUT, route, body).await;
    let delete = async |route: &str| berth.admin(Method::DELETE, route, json!({})).await;
    let answer = match random.u8(..20) {
        0..3 => put(&server, json!({"auth": "none", "instructions": text})).await,
        3..8 => {
            let config = json!({"token": text});
            let settings = json!({"prefix": name, "config": config, "secrets": ["token"]});
            put(&format!("{plugin}/settings"), settings).await
        }
        8..11 => berth.upload_to(&plugin, bundled("hostile")).await,
        11 => berth.upload_to(&plugin, tiny_component("tiny", 1)).await,
        12..15 => put(&secret, json!({"value": text})).await,
        15 => put(TENANT, json!({"limits": {"kv_bytes": random.u32(..)}})).await,
        16 => delete(&secret).await,
        17 | 18 => delete(&plugin).await,
        _ => delete(&server).await,
    };
    answer.status < 300
}

async fn after_any_changes_nodes_agree_with_one_that_reads_all(setup: Setup) {
    let (one, two) = tokio::join!(setup.start(), setup.start());
    let nodes = [one, two];
    nodes[0].put(TENANT, json!({})).await;
    let mut random = fastrand::Rng::with_seed(20);
    let mut accepted = 0;
    for _ in 0..6 {
        for _ in 0..25 {
            let node = &nodes[random.usize(..2)];
            accepted += usize::from(change_something(node, &mut random).await);
        }
        let expected = picture(&setup.start().await).await;
        for node in &nodes {
            until("the nodes to agree", async || {
                picture(node).await == expected
            })
            .await;
        }
    }
    assert!(accepted > 75, "{accepted}");
}

async fn a_change_reads_no_other_server_unless_the_tenant_was_unreadable(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.host(&["demo"]).await;
    let other = format!("{TENANT}/servers/other");
    berth.put(&other, json!({})).await;
    let store = async |settings: &str| {
        let sql = format!("UPDATE servers SET settings = '{settings}' WHERE name = 'other'");
        setup.sql(&sql).await;
    };
    let announce = async |also: &str| {
        let next = "UPDATE catalog_clock SET revision = revision + 1 RETURNING revision";
        let revision = setup.sql(next).await;
        let also = also.replace("NEXT", &revision.to_string());
        let sql = format!("UPDATE catalog_changes SET revision = {revision} {also}");
        setup.sql(&format!("{sql} WHERE tenant = 'acme'")).await;
    };

    // A node that read this row would stop serving the tenant.
    store(r#"{"newer":1}"#).await;
    berth.configure("demo", json!({"config": {"a": "b"}})).await;
    berth.put(SERVER, json!({"instructions": "New."})).await;
    berth.new_key(json!({})).await;
    assert_eq!(client.echo().await.status, 200);

    // An earlier release does not say what it has touched.
    announce("").await;
    until("it to be unreadable", async || {
        client.echo().await.status == 503
    })
    .await;

    store("{}").await;
    announce(", part_of = NEXT, based_on = revision, server = 'other', plugin = NULL").await;
    until("it to be back", async || client.echo().await.status == 200).await;
    berth.get(&other).await;
}

on_both_stores!(
    after_any_changes_nodes_agree_with_one_that_reads_all,
    a_change_reads_no_other_server_unless_the_tenant_was_unreadable,
);
