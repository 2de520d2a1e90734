//! Server CPU time per call: a Python or TypeScript plugin against the same tool on that language's
//! official SDK.

use anyhow::Result;
use tokio::process::Command;

use super::{
    TENANT,
    contest::{CLIENTS, Contender, Pace, Score, compare},
};
use crate::{
    bench::Bench,
    client::{Call, Crowd},
    interpreted::{Interpreted, prepared},
    load::closed,
    report::{Section, Target},
    servers::{Berth, Rival},
};

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let folder = prepared(bench).await?;
    let [in_python, in_typescript] = Interpreted::both(bench).await?;
    let mut python = Command::new(folder.join("venv/bin/python"));
    let mut node = Command::new("node");
    node.env("NODE_ENV", "production");
    Ok(vec![
        contest(bench, &in_python, python.arg(folder.join("server.py"))).await?,
        contest(bench, &in_typescript, node.arg(folder.join("server.js"))).await?,
    ])
}

async fn contest(bench: &Bench<'_>, plugin: &Interpreted, server: &mut Command) -> Result<Section> {
    let call = Call::short_echo();
    let berth = Berth::start(bench, 1).await?;
    let endpoint = berth.host(TENANT, &plugin.component).await?;
    let official = Rival::start(bench, server).await?;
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
        Contender::new(
            "berth",
            &berth.process,
            Crowd::new(&endpoint, &call, CLIENTS),
        ),
        Contender::rival("official SDK", &official, &call, CLIENTS),
    ];
    let scores = compare(bench, Pace::Peak, contenders).await?;
    let title = format!("echo in {}", plugin.language);
    let share = scores[0].cpu_micros.over(&scores[1].cpu_micros);
    let target = Target::at_most(
        format!("{title}, CPU per call over the official SDK's"),
        share,
        1.0 / 3.0,
    );
    Ok(Section::new(&title, scores.iter().map(Score::row))
        .charted()
        .target(target))
}
