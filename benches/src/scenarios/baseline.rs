//! Whether a change has made `echo` dearer: two builds of berth and rmcp, in the same rounds.

use anyhow::{Context, Result};

use super::{
    TENANT,
    contest::{CLIENTS, Contender, Pace, Score, compare},
};
use crate::{
    bench::Bench,
    client::{Call, Crowd},
    report::{Section, Target},
    servers::{Berth, Launch, Rival},
};

const TOLERANCE: f64 = 1.05;

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let binary = bench
        .options
        .baseline
        .as_ref()
        .context("this scenario needs --baseline")?;
    let call = Call::short_echo();
    let plugin = bench.plugin("demo.wasm")?;
    let berth = Berth::start(bench, 1).await?;
    let baseline = Launch::of_binary(bench, binary, 1)?.start(bench).await?;
    let rmcp = Rival::rmcp(bench, &call).await?;
    let crowd = async |server: &Berth| {
        let endpoint = server.host(TENANT, &plugin).await?;
        anyhow::Ok(Crowd::new(&endpoint, &call, CLIENTS))
    };
    let contenders = [
        Contender::new("berth", &berth.process, crowd(&berth).await?),
        Contender::new("baseline", &baseline.process, crowd(&baseline).await?),
        Contender::rival("rmcp", &rmcp, &call, CLIENTS),
    ];
    let scores = compare(bench, Pace::Peak, contenders).await?;
    let [berth, baseline, rmcp] = &scores;
    let row = |score: &Score| {
        score
            .row()
            .figure("over rmcp", score.cpu_micros.over(&rmcp.cpu_micros))
    };
    let target = Target::at_most(
        "echo, CPU per call over the baseline's",
        berth.cpu_micros.over(&baseline.cpu_micros),
        TOLERANCE,
    );
    Ok(vec![
        Section::new("echo against a baseline", scores.iter().map(row)).target(target),
    ])
}
