//! Offers ten times what berth can serve, and watches how it refuses the rest.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

use super::{TENANT, contest::CLIENTS};
use crate::{
    bench::Bench,
    client::{Call, Crowd, Endpoint},
    load::{Tally, closed, open},
    report::{Row, Section, Series, Target, percentile_ms},
    servers::Berth,
};

const PRIMES_BELOW: u32 = 100_000;
const OVERLOAD: f64 = 10.0;
/// More than a tenant's default calls in flight and queued together, so that there is always one
/// free to be refused.
const CONNECTIONS: usize = 1024;
const PROBE_PAUSE: Duration = Duration::from_millis(50);

struct Round {
    peak_rate: f64,
    goodput: f64,
    seconds: f64,
    served_p99_ms: f64,
    tally: Tally,
    first_half: Vitals,
    second_half: Vitals,
}

/// The worst that was seen in a period.
#[derive(Default)]
struct Vitals {
    resident_mib: f64,
    admin_ms: f64,
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let berth = Berth::start(bench, 1).await?;
    let endpoint = berth.host(TENANT, &bench.plugin("demo.wasm")?).await?;
    let mut rounds = Vec::new();
    for _ in 0..bench.options.rounds {
        rounds.push(measure(bench, &berth, &endpoint).await?);
    }
    Ok(sections(&rounds))
}

async fn measure(bench: &Bench<'_>, berth: &Berth, endpoint: &Endpoint) -> Result<Round> {
    let (window, call) = (bench.options.window, Call::count_primes(PRIMES_BELOW));
    let mut clients = Crowd::new(endpoint, &call, CLIENTS).connect().await?;
    closed::drive(&mut clients, window / 5).await?;
    let peak = closed::drive(&mut clients, window).await?;
    peak.tally.ensure_all_served()?;

    let clients = Crowd::new(endpoint, &call, CONNECTIONS).connect().await?;
    let (mut run, (first_half, second_half)) = tokio::try_join!(
        open::drive(clients, OVERLOAD * peak.calls_per_second, sleep(2 * window)),
        async { Ok((watch(berth, window).await?, watch(berth, window).await?)) },
    )?;
    Ok(Round {
        peak_rate: peak.calls_per_second,
        goodput: run.calls_per_second,
        seconds: 2.0 * window.as_secs_f64(),
        served_p99_ms: percentile_ms(&mut run.tally.latencies, 99),
        tally: run.tally,
        first_half,
        second_half,
    })
}

async fn watch(berth: &Berth, period: Duration) -> Result<Vitals> {
    let (end, mut vitals) = (Instant::now() + period, Vitals::default());
    while Instant::now() < end {
        let asked = Instant::now();
        berth.admin().await?.get_tenant(TENANT).await?;
        vitals.admin_ms = vitals.admin_ms.max(asked.elapsed().as_secs_f64() * 1e3);
        vitals.resident_mib = vitals.resident_mib.max(berth.process.resident_mib()?);
        sleep(PROBE_PAUSE).await;
    }
    Ok(vitals)
}

fn sections(rounds: &[Round]) -> Vec<Section> {
    let of = |figure: fn(&Round) -> f64| Series::of(rounds, figure);
    let refusals = |status| {
        Series::of(rounds, |round| {
            round
                .tally
                .refusals
                .get(&status)
                .map_or(0.0, |count| *count as f64 / round.seconds)
        })
    };
    let (peak_rate, goodput) = (of(|round| round.peak_rate), of(|round| round.goodput));
    let unadvised = of(|round| round.tally.refusals_without_retry_after as f64);
    let answers = Row::new("berth")
        .figure("peak calls/s", peak_rate.clone())
        .figure("served/s", goodput.clone())
        .figure("429/s", refusals(429))
        .figure("503/s", refusals(503))
        .figure("served p99 ms", of(|round| round.served_p99_ms));

    let (earlier, later) = (
        of(|round| round.first_half.resident_mib),
        of(|round| round.second_half.resident_mib),
    );
    let admin_ms = of(|round| round.first_half.admin_ms.max(round.second_half.admin_ms));
    let vitals = Row::new("berth")
        .figure("RSS MiB, first half", earlier.clone())
        .figure("RSS MiB, second half", later.clone())
        .figure("slowest admin request ms", admin_ms.clone());
    vec![
        Section::new("count_primes at ten times the peak rate", [answers])
            .target(Target::at_least(
                "overload, goodput over the peak rate",
                goodput.over(&peak_rate),
                0.8,
            ))
            .target(Target::at_least(
                "overload, calls refused",
                of(|round| round.tally.refused() as f64),
                1.0,
            ))
            .target(Target::never(
                "overload, refusals without Retry-After",
                &unadvised,
            )),
        Section::new("health under that load", [vitals])
            .target(Target::at_most(
                "overload, RSS in the second half over the first",
                later.over(&earlier),
                1.1,
            ))
            .target(Target::at_most(
                "overload, slowest admin request, ms",
                admin_ms,
                1000.0,
            )),
    ]
}
