//! Latency at a rate that all three servers can sustain.

use anyhow::Result;

use super::{
    contest::{CLIENTS, Pace, Score, compare},
    cost::Field,
};
use crate::{
    bench::Bench,
    client::Call,
    report::{Section, Target},
};

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let field = Field::start(bench, "demo.wasm", Call::short_echo()).await?;
    let [_, rmcp, _] = field.contenders(CLIENTS);
    let [peak] = compare(bench, Pace::Peak, [rmcp]).await?;
    let rate = peak.calls_per_second.median() / 2.0;

    let scores = compare(bench, Pace::CallsPerSecond(rate), field.contenders(CLIENTS)).await?;
    let [berth, rmcp, _] = &scores;
    let title = format!("echo, open loop at half of rmcp's peak ({rate:.0} calls/s)");
    let target = Target::at_most(
        "echo in an open loop, p99 over rmcp's",
        berth.p99_ms.over(&rmcp.p99_ms),
        1.0,
    );
    Ok(vec![
        Section::new(title, scores.iter().map(Score::row)).target(target),
    ])
}
