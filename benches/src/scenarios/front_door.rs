//! What a call costs through a mount, and when it is passed on to a remote server.
//!
//! A worker counts as shared for a second after it has gone from one tenant to another, and calls then
//! cost more. So contenders of different tenants have a daemon each.

use anyhow::Result;
use serde_json::json;

use super::{
    TENANT,
    contest::{CLIENTS, Contender, Pace, Score, compare},
};
use crate::{
    bench::Bench,
    client::{Call, Crowd, Endpoint, Expected, Protocol},
    report::{Section, Target},
    servers::{Berth, Launch, Rival},
};

const OWNER: &str = "owner";

pub async fn mounted(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let alone = Berth::start(bench, 1).await?;
    let direct = alone.host(OWNER, &bench.plugin("demo.wasm")?).await?;
    let (of_one, own_front) = start_with_mount(bench, OWNER).await?;
    let (of_two, other_front) = start_with_mount(bench, TENANT).await?;
    let call = Call::short_echo();
    let contenders = [
        contender("direct", &alone, &direct, &call),
        contender("mounted by its own tenant", &of_one, &own_front, &call),
        contender("mounted by another tenant", &of_two, &other_front, &call),
    ];
    let [direct, own, other] = compare(bench, Pace::Peak, contenders).await?;
    let target = |score: &Score, by: &str| {
        let figure = format!("echo mounted by {by} tenant, CPU per call over a direct one");
        Target::at_most(figure, score.cpu_micros.over(&direct.cpu_micros), 1.1)
    };
    let rows = [direct.row(), own.row(), other.row()];
    let section = Section::new("echo through a mount", rows)
        .target(target(&own, "its own"))
        .target(target(&other, "another"));
    Ok(vec![section])
}

/// A daemon on which a server of `mounter` offers the owner's tools.
async fn start_with_mount(bench: &Bench<'_>, mounter: &str) -> Result<(Berth, Endpoint)> {
    let berth = Berth::start(bench, 1).await?;
    let mut admin = berth.admin().await?;
    for tenant in [OWNER, mounter] {
        admin.put_tenant(tenant).await?;
    }
    let shares = json!({"shares": [{"with": mounter}]});
    admin.put_named_server(OWNER, "inner", shares).await?;
    admin
        .upload(OWNER, "inner", &bench.plugin("demo.wasm")?)
        .await?;
    let mounts = json!({"mounts": [{"server": format!("{OWNER}/inner")}]});
    admin.put_named_server(mounter, "front", mounts).await?;
    let front = Endpoint {
        address: berth.mcp_address,
        path: format!("/mcp/{mounter}/front"),
        key: admin.create_key(mounter, "client").await?,
    };
    Ok((berth, front))
}

pub async fn proxied(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let echo = Call::short_echo();
    let remote = Rival::rmcp(bench, &echo, Protocol::Http1).await?;
    let api = Rival::hyper(bench, &echo, Protocol::Http1).await?;
    // On berth's core, each request would have them interrupt it and take its caches.
    for upstream in [&remote, &api] {
        bench.move_to_generator_cores(upstream.process.id)?;
    }
    let workloads = bench.plugin("workloads.wasm")?;

    let berth = start_reaching_loopback(bench).await?;
    let plugin = berth.host(TENANT, &workloads).await?;
    let origin = format!("http://{}", api.endpoint.address);
    let settings = json!({"allowed_hosts": [origin], "config": {"url": origin}});
    let mut admin = berth.admin().await?;
    admin.put_plugin_settings(TENANT, settings).await?;
    let arguments = echo.params["arguments"].clone();
    let post = Call::tool("post", arguments, Expected::TextWith("complete"));

    let gateway = start_reaching_loopback(bench).await?;
    let proxy = gateway.host(TENANT, &workloads).await?;
    let origin = format!("http://{}", remote.endpoint.address);
    let settings = json!({"allowed_hosts": [origin]});
    let mut admin = gateway.admin().await?;
    admin.put_plugin_settings(TENANT, settings).await?;
    // The URL replaces the plugin.
    let url = format!("{origin}{}", remote.endpoint.path);
    admin.upload(TENANT, "tools", url.as_bytes()).await?;

    let contenders = [
        contender("echo in a plugin", &berth, &plugin, &echo),
        contender("a plugin's own request", &berth, &plugin, &post),
        contender("echo at a remote server", &gateway, &proxy, &echo),
    ];
    let scores = compare(bench, Pace::Peak, contenders).await?;
    let [local, own, proxied] = &scores;
    let added = |score: &Score| {
        score
            .cpu_micros
            .over(&local.cpu_micros)
            .map(|ratio| ratio - 1.0)
    };
    let figure = "the CPU time that proxying adds to echo, over what a plugin's own request adds";
    let target = Target::at_most(figure, added(proxied).over(&added(own)), 1.5);
    let rows = scores.iter().map(Score::row);
    Ok(vec![
        Section::new("a call that is passed on", rows).target(target),
    ])
}

async fn start_reaching_loopback(bench: &Bench<'_>) -> Result<Berth> {
    Launch::new(bench, 1)?
        .reaching_loopback()
        .start(bench)
        .await
}

fn contender<'a>(name: &str, berth: &'a Berth, endpoint: &Endpoint, call: &Call) -> Contender<'a> {
    Contender::new(name, &berth.process, Crowd::new(endpoint, call, CLIENTS))
}
