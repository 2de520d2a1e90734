//! What a call costs through a mount, and when it is passed on to a remote server.

use anyhow::Result;
use serde_json::json;

use super::{
    TENANT,
    contest::{CLIENTS, Contender, Pace, Score, compare},
};
use crate::{
    bench::Bench,
    client::{Call, Crowd, Endpoint, Expected},
    report::{Section, Target},
    servers::{Berth, Launch, Rival},
};

const OWNER: &str = "owner";

pub async fn mounted(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let berth = Berth::start(bench, 1).await?;
    let direct = berth.host(OWNER, &bench.plugin("demo.wasm")?).await?;
    let mut admin = berth.admin().await?;
    let shares = json!({"shares": [{"with": TENANT}]});
    admin.put_server_settings(OWNER, shares).await?;
    admin.put_tenant(TENANT).await?;
    let mounts = json!({"mounts": [{"server": format!("{OWNER}/tools")}]});
    admin.put_server_settings(TENANT, mounts).await?;
    let front = Endpoint {
        address: direct.address,
        path: direct.path.replace(OWNER, TENANT),
        key: admin.create_key(TENANT, "client").await?,
    };
    let call = Call::short_echo();
    let contenders = [
        contender("direct", &berth, &direct, &call),
        contender("mounted by another tenant", &berth, &front, &call),
    ];
    let [direct, mounted] = compare(bench, Pace::Peak, contenders).await?;
    let figure = "a mounted echo, CPU per call over a direct one";
    let target = Target::at_most(figure, mounted.cpu_micros.over(&direct.cpu_micros), 1.1);
    let rows = [direct.row(), mounted.row()];
    Ok(vec![
        Section::new("echo through a mount", rows).target(target),
    ])
}

pub async fn proxied(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let echo = Call::short_echo();
    let remote = Rival::rmcp(bench, &echo).await?;
    let api = Rival::hyper(bench, &echo).await?;
    let berth = Launch::new(bench, 1)?
        .flag("--egress-allow-network", "127.0.0.0/8")
        .start(bench)
        .await?;
    let mut admin = berth.admin().await?;

    let plugin = berth.host(OWNER, &bench.plugin("fetcher.wasm")?).await?;
    let origin = format!("http://{}", api.endpoint.address);
    let settings = json!({"allowed_hosts": [origin], "config": {"url": origin}});
    admin.put_plugin_settings(OWNER, settings).await?;
    let post = Call::tool(
        "post",
        echo.params["arguments"].clone(),
        Expected::TextWith("complete"),
    );

    let proxy = berth.host(TENANT, &bench.plugin("fetcher.wasm")?).await?;
    let origin = format!("http://{}", remote.endpoint.address);
    admin
        .put_plugin_settings(TENANT, json!({"allowed_hosts": [origin]}))
        .await?;
    let url = format!("{origin}{}", remote.endpoint.path);
    admin.upload(TENANT, "tools", url.as_bytes()).await?;

    let contenders = [
        contender("echo in a plugin", &berth, &plugin, &echo),
        contender("a plugin's own request", &berth, &plugin, &post),
        contender("echo at a remote server", &berth, &proxy, &echo),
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

fn contender<'a>(name: &str, berth: &'a Berth, endpoint: &Endpoint, call: &Call) -> Contender<'a> {
    Contender::new(name, &berth.process, Crowd::new(endpoint, call, CLIENTS))
}
