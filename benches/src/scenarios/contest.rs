//! Measures several servers, or several loads on one, in interleaved rounds.

use anyhow::{Context, Result};
use tokio::time::sleep;

use crate::{
    bench::Bench,
    client::{Call, Crowd},
    load::{closed, open},
    report::{CPU_PER_CALL, Row, Series, percentile_ms},
    servers::{Process, Rival},
};

pub const CLIENTS: usize = 64;

pub struct Contender<'a> {
    label: String,
    process: &'a Process,
    crowd: Crowd,
}

impl<'a> Contender<'a> {
    pub fn new(label: impl Into<String>, process: &'a Process, crowd: Crowd) -> Self {
        Self {
            label: label.into(),
            process,
            crowd,
        }
    }

    pub fn rival(label: &str, rival: &'a Rival, call: &Call, clients: usize) -> Self {
        Self::new(
            label,
            &rival.process,
            Crowd::new(&rival.endpoint, call, clients),
        )
    }

    async fn measure(&self, bench: &Bench<'_>, pace: Pace, score: &mut Score) -> Result<()> {
        let window = bench.options.window;
        let mut clients = self.crowd.connect().await?;
        closed::drive(&mut clients, window / 5)
            .await?
            .tally
            .ensure_all_served()?;

        let cpu_before = self.process.cpu_time()?;
        let mut run = match pace {
            Pace::Peak => closed::drive(&mut clients, window).await?,
            Pace::CallsPerSecond(rate) => open::drive(clients, rate, sleep(window)).await?,
        };
        let cpu = self.process.cpu_time()? - cpu_before;
        run.tally.ensure_all_served()?;

        score.calls_per_second.push(run.calls_per_second);
        score
            .p50_ms
            .push(percentile_ms(&mut run.tally.latencies, 50));
        score
            .p99_ms
            .push(percentile_ms(&mut run.tally.latencies, 99));
        score
            .cpu_micros
            .push(cpu.as_secs_f64() * 1e6 / run.tally.served() as f64);
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub enum Pace {
    Peak,
    CallsPerSecond(f64),
}

#[derive(Default)]
pub struct Score {
    label: String,
    pub calls_per_second: Series,
    p50_ms: Series,
    pub p99_ms: Series,
    pub cpu_micros: Series,
}

impl Score {
    pub fn row(&self) -> Row {
        Row::new(&self.label)
            .figure("calls/s", self.calls_per_second.clone())
            .figure("p50 ms", self.p50_ms.clone())
            .figure("p99 ms", self.p99_ms.clone())
            .figure(CPU_PER_CALL, self.cpu_micros.clone())
    }
}

pub async fn compare<const N: usize>(
    bench: &Bench<'_>,
    pace: Pace,
    contenders: [Contender<'_>; N],
) -> Result<[Score; N]> {
    let mut scores = contenders.each_ref().map(|contender| Score {
        label: contender.label.clone(),
        ..Score::default()
    });
    for turn in turns(bench, N) {
        let contender = &contenders[turn];
        contender
            .measure(bench, pace, &mut scores[turn])
            .await
            .with_context(|| contender.label.clone())?;
    }
    Ok(scores)
}

/// Every index below `count` once per round. Each round starts one further on, so that none is
/// always first.
pub fn turns(bench: &Bench, count: usize) -> impl Iterator<Item = usize> + use<> {
    (0..bench.options.rounds)
        .flat_map(move |round| (0..count).map(move |place| (round + place) % count))
}
