//! A steady mix of calls, uploads, tasks and reconnects, under which memory and descriptors should
//! stay flat.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::TENANT;
use crate::{
    bench::Bench,
    client::{Call, Crowd, Endpoint, Expected, Listener, exchange_once},
    components,
    load::{TIMEOUT, open, within},
    report::{Row, Section, Series, Target},
    servers::{Berth, Launch, SERVER},
};

/// The run is reported in this many periods. The first two are warm-up.
const PERIODS: usize = 10;
const FIRST_WARM_PERIOD: usize = 2;
const SAMPLES_PER_PERIOD: usize = 20;
const UPLOAD_PAUSE: Duration = Duration::from_secs(10);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// The streams that come and go hold a few descriptors at any moment.
const DESCRIPTOR_TOLERANCE: f64 = 4.0;

#[derive(Default)]
struct Period {
    resident_mib: Series,
    descriptors: Series,
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let (length, demo) = (bench.options.soak, bench.plugin("demo.wasm")?);
    // Tasks must expire within the run for the store to reach a steady size.
    let berth = Launch::new(bench, 2)?
        .flag("--task-ttl", "60s")
        .start(bench)
        .await?;
    let endpoint = berth.host(TENANT, &demo).await?;
    let note = Call::tool(
        "note_set",
        json!({"name": "soak", "text": "hello"}),
        Expected::Text("saved soak".into()),
    );

    let end = Instant::now() + length;
    let (periods, echoes, notes, tasks, uploads, reconnects) = tokio::try_join!(
        watch(&berth, length),
        call_steadily(Crowd::new(&endpoint, &Call::short_echo(), 32), 1000.0, end),
        call_steadily(Crowd::new(&endpoint, &note, 4), 20.0, end),
        call_steadily(
            Crowd::new(&endpoint, &Call::countdown_task(3, 500), 4),
            20.0,
            end
        ),
        repeat(UPLOAD_PAUSE, end, async |salt| {
            berth
                .admin()
                .await?
                .upload(TENANT, SERVER, &components::salted(&demo, salt))
                .await
        }),
        repeat(RECONNECT_PAUSE, end, async |id| within(
            TIMEOUT,
            reconnect(&berth, &endpoint, id)
        )
        .await),
    )?;

    let counts = [
        ("echoes", echoes),
        ("notes", notes),
        ("tasks", tasks),
        ("uploads", uploads),
        ("reconnects", reconnects),
    ];
    let work =
        counts.map(|(kind, count)| Row::new(kind).figure("count", Series::single(count as f64)));
    Ok(vec![
        Section::new("soak, work done", work),
        section(&periods, length),
    ])
}

async fn call_steadily(crowd: Crowd, calls_per_second: f64, end: Instant) -> Result<usize> {
    let run = open::drive(crowd.connect().await?, calls_per_second, sleep_until(end)).await?;
    run.tally.ensure_all_served()?;
    Ok(run.tally.served())
}

async fn repeat(
    pause: Duration,
    end: Instant,
    work: impl AsyncFn(usize) -> Result<()>,
) -> Result<usize> {
    let mut count = 0;
    while Instant::now() < end {
        work(count).await?;
        count += 1;
        sleep_until(end.min(Instant::now() + pause)).await;
    }
    Ok(count)
}

/// A client that connects, listens, hears of a change, makes a call and goes away without a word.
async fn reconnect(berth: &Berth, endpoint: &Endpoint, id: usize) -> Result<()> {
    let uri = format!("note://visitor-{}", id % 50);
    let mut listener = Listener::open(endpoint, id, &[&uri]).await?;
    berth.admin().await?.notify(TENANT, &uri).await?;
    listener
        .expect_update(&uri)
        .await
        .context("a listener that came back")?;
    exchange_once(endpoint, &Call::short_echo()).await.map(drop)
}

async fn watch(berth: &Berth, length: Duration) -> Result<[Period; PERIODS]> {
    let mut periods = <[Period; PERIODS]>::default();
    let (start, step) = (
        Instant::now(),
        length / (PERIODS * SAMPLES_PER_PERIOD) as u32,
    );
    for sample in 0..PERIODS * SAMPLES_PER_PERIOD {
        sleep_until(start + step * sample as u32).await;
        let period = &mut periods[sample / SAMPLES_PER_PERIOD];
        period.resident_mib.push(berth.process.resident_mib()?);
        period.descriptors.push(berth.process.descriptors()? as f64);
    }
    Ok(periods)
}

fn section(periods: &[Period; PERIODS], length: Duration) -> Section {
    let rows = periods.iter().zip(1..).map(|(period, number)| {
        Row::new(format!(
            "to {} s",
            (length * number / PERIODS as u32).as_secs_f32()
        ))
        .figure("RSS MiB", period.resident_mib.clone())
        .figure("descriptors", period.descriptors.clone())
    });
    let (warm, last) = (&periods[FIRST_WARM_PERIOD], &periods[PERIODS - 1]);
    let memory_growth = Series::single(last.resident_mib.median() / warm.resident_mib.median());
    let descriptors_gained = Series::single(last.descriptors.median() - warm.descriptors.median());
    Section::new("soak, over time", rows)
        .target(Target::at_most(
            "soak, RSS at the end over that after warm-up",
            memory_growth,
            1.1,
        ))
        .target(Target::at_most(
            "soak, descriptors gained after warm-up",
            descriptors_gained,
            DESCRIPTOR_TOLERANCE,
        ))
}
