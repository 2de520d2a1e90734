//! Server CPU time per call: a Python or TypeScript plugin against the same tool on that language's
//! official SDK.

use anyhow::Result;
use tokio::process::Command;

use super::{
    TENANT,
    contest::{CLIENTS, Contender, Pace, Score, compare},
    fetch::host_reaching,
};
use crate::{
    bench::Bench,
    client::{Call, Crowd},
    interpreted::{Interpreted, prepared},
    load::closed,
    report::{Section, Target},
    servers::{Berth, Rival, Upstream, Wire},
};

pub async fn echo(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for (plugin, mut server) in both(bench).await? {
        let berth = Berth::start(bench, 1).await?;
        let endpoint = berth.host(TENANT, &plugin.component).await?;
        let official = Rival::start(bench, &mut server).await?;
        let crowd = Crowd::new(&endpoint, &Call::short_echo(), CLIENTS);
        let scores = contest(bench, &berth, crowd, &official).await?;
        let title = format!("echo in {}", plugin.language);
        sections.push(section(&title, &scores, 1.0 / 3.0));
    }
    Ok(sections)
}

pub async fn fetch(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for wire in [Wire::Plain, Wire::Tls] {
        let upstream = Upstream::start(bench, wire).await?;
        for (plugin, mut server) in both(bench).await? {
            let (berth, endpoint) = host_reaching(bench, &upstream, &plugin.component).await?;
            server.env("NODE_EXTRA_CA_CERTS", &upstream.ca_file);
            let official = Rival::start(bench, server.arg(&upstream.ca_file)).await?;
            let crowd = Crowd::new(&endpoint, &upstream.call(), CLIENTS);
            let scores = contest(bench, &berth, crowd, &official).await?;
            let title = format!("a fetch over {} in {}", wire.name(), plugin.language);
            sections.push(section(&title, &scores, 0.5));
        }
    }
    Ok(sections)
}

/// Each language's plugin, and the command of its official server.
async fn both(bench: &Bench<'_>) -> Result<[(Interpreted, Command); 2]> {
    let folder = prepared(bench).await?;
    let [in_python, in_typescript] = Interpreted::both(bench).await?;
    let mut python = Command::new(folder.join("venv/bin/python"));
    python.arg(folder.join("server.py"));
    let mut node = Command::new("node");
    node.env("NODE_ENV", "production");
    node.arg(folder.join("server.js"));
    Ok([(in_python, python), (in_typescript, node)])
}

async fn contest(
    bench: &Bench<'_>,
    berth: &Berth,
    crowd: Crowd,
    official: &Rival,
) -> Result<[Score; 2]> {
    let call = crowd.call.clone();
    // A turn's own warm-up is too short for a JIT compiler to settle.
    let mut clients = Crowd::new(&official.endpoint, &call, CLIENTS)
        .connect()
        .await?;
    closed::drive(&mut clients, bench.options.window * 3)
        .await?
        .tally
        .ensure_all_served()?;
    drop(clients);

    let contenders = [
        Contender::new("berth", &berth.process, crowd),
        Contender::rival("official SDK", official, &call, CLIENTS),
    ];
    compare(bench, Pace::Peak, contenders).await
}

fn section(title: &str, scores: &[Score; 2], most: f64) -> Section {
    let share = scores[0].cpu_micros.over(&scores[1].cpu_micros);
    let figure = format!("{title}, CPU per call over the official SDK's");
    Section::new(title, scores.iter().map(Score::row))
        .charted()
        .target(Target::at_most(figure, share, most))
}
