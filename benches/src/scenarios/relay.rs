//! What a stream weighs in the relay, and how soon all hear of a change after their node is killed.

use std::{
    net::TcpListener,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde_json::json;
use tokio::time::sleep;

use super::streams::{SETTLING, SHARED_URI, all_reached, await_change, open_all};
use crate::{
    bench::Bench,
    client::Endpoint,
    report::{Row, Section, Series, Target},
    servers::{Launch, start_relay},
};

/// For the relay to probe a node that has just started.
const PROBING: Duration = Duration::from_secs(1);

struct Round {
    kib_at_rest: f64,
    kib_at_peak: f64,
    seconds: f64,
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let mut rounds = Vec::new();
    for _ in 0..bench.options.rounds {
        rounds.push(measure(bench).await?);
    }
    let label = format!("{} streams", bench.options.population);
    let at_rest = Series::of(&rounds, |round| round.kib_at_rest);
    let at_peak = Series::of(&rounds, |round| round.kib_at_peak);
    let seconds = Series::of(&rounds, |round| round.seconds);
    let row = Row::new(&label)
        .figure("KiB each", at_rest)
        .figure("KiB each at the peak", at_peak.clone())
        .figure("s from the kill", seconds.clone());
    let memory = format!("{label}, KiB each in the relay at its peak");
    let time = format!("{label}, s from the kill until all have heard a change");
    let section = Section::new("streams through a relay", [row])
        .target(Target::at_most(memory, at_peak, 32.0))
        .target(Target::at_most(time, seconds, 5.0));
    Ok(vec![section])
}

async fn measure(bench: &Bench<'_>) -> Result<Round> {
    let count = bench.options.population;
    // A Postgres database may hold the tenant of a run that was cut short.
    let tenant = format!("relayed-{}", std::process::id());
    let mut first = Launch::new(bench, 2)?
        .on_store_of(bench, None)
        .start(bench)
        .await?;
    let limits = json!({"streams": count, "streams_per_principal": count});
    let demo = bench.plugin("demo.wasm")?;
    let endpoint = first.admin().await?.host(&tenant, limits, &demo).await?;
    // The second node starts only once the first has every stream.
    let later = TcpListener::bind("127.0.0.2:0")?.local_addr()?;
    let (relay, address) = start_relay(bench, &[first.mcp_address, later]).await?;
    sleep(SETTLING).await;

    let resident_before = relay.resident_kib()?;
    let waiting = await_change(
        open_all(
            &Endpoint {
                address,
                ..endpoint
            },
            count,
        )
        .await?,
    );
    let second = Launch::new(bench, 2)?.on_store_of(bench, Some(&first));
    let second = second
        .variable("BERTH_LISTEN", &later.to_string())
        .start(bench)
        .await?;
    sleep(PROBING).await;
    let kib_at_rest = (relay.resident_kib()? - resident_before) / count as f64;

    let mut admin = second.admin().await?;
    let killed = Instant::now();
    first.process.kill().await?;
    admin.notify(&tenant, SHARED_URI).await?;
    let _still_open = all_reached(waiting).await?;
    let seconds = killed.elapsed().as_secs_f64();

    let kib_at_peak = (relay.peak_resident_mib()? * 1024.0 - resident_before) / count as f64;
    admin.delete_tenant(&tenant).await?;
    Ok(Round {
        kib_at_rest,
        kib_at_peak,
        seconds,
    })
}
