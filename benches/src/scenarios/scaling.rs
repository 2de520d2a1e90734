//! Whether a second worker doubles a CPU-bound tool's rate, even when one connection carries every
//! call.

use anyhow::Result;

use super::{
    TENANT,
    contest::{Contender, Pace, Score, compare},
};
use crate::{
    bench::Bench,
    client::{Call, Crowd, Protocol},
    report::{Section, Target},
    servers::Berth,
};

/// A few milliseconds of work, next to which the load generator's share of the cores is small.
const PRIMES_BELOW: u32 = 30_000;
const CLIENTS: usize = 16;

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let (demo, call) = (bench.plugin("demo.wasm")?, Call::count_primes(PRIMES_BELOW));
    let (one, two) = (Berth::start(bench, 1).await?, Berth::start(bench, 2).await?);
    let (at_one, at_two) = (
        one.host(TENANT, &demo).await?,
        two.host(TENANT, &demo).await?,
    );

    let mut sections = Vec::new();
    for (protocol, name) in [
        (Protocol::Http1, "HTTP/1.1"),
        (Protocol::Http2 { connections: 1 }, "one HTTP/2 connection"),
    ] {
        let crowd = |endpoint| Crowd {
            protocol,
            ..Crowd::new(endpoint, &call, CLIENTS)
        };
        let contenders = [
            Contender::new("1 worker", &one.process, crowd(&at_one)),
            Contender::new("2 workers", &two.process, crowd(&at_two)),
        ];
        let scores = compare(bench, Pace::Peak, contenders).await?;
        let gain = scores[1].calls_per_second.over(&scores[0].calls_per_second);
        let title = format!("count_primes over {name}");
        let target = Target::at_least(
            format!("{title}, rate of 2 workers over that of 1"),
            gain,
            1.7,
        );
        sections.push(Section::new(title, scores.iter().map(Score::row)).target(target));
    }
    Ok(sections)
}
