//! What an open listen stream weighs, and how soon one change reaches all of them.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio::{task::JoinSet, time::sleep};

use super::{TENANT, contest::CLIENTS};
use crate::{
    bench::Bench,
    client::{Endpoint, Listener},
    load::{TIMEOUT, within},
    report::{Row, Section, Series, Target},
    servers::Berth,
};

pub(super) const SHARED_URI: &str = "note://shared";
/// For berth to finish what the last step began, before its memory is read.
pub(super) const SETTLING: Duration = Duration::from_millis(500);

struct Round {
    opened_per_second: f64,
    kib_each: f64,
    fan_out_ms: f64,
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let mut rounds = Vec::new();
    for _ in 0..bench.options.rounds {
        rounds.push(measure(bench).await?);
    }
    let label = format!("{} streams", bench.options.population);
    let (kib_each, fan_out) = (
        Series::of(&rounds, |round| round.kib_each),
        Series::of(&rounds, |round| round.fan_out_ms),
    );
    let row = Row::new(&label)
        .figure(
            "opened/s",
            Series::of(&rounds, |round| round.opened_per_second),
        )
        .figure("KiB each", kib_each.clone())
        .figure("ms to reach all", fan_out.clone());
    let section = Section::new("listen streams", [row])
        .target(Target::at_most(
            format!("{label}, KiB each"),
            kib_each,
            16.0,
        ))
        .target(Target::at_most(
            format!("{label}, ms for one change to reach all"),
            fan_out,
            500.0,
        ));
    Ok(vec![section])
}

/// Each round has a new berth, because one that has held streams would reuse their memory.
async fn measure(bench: &Bench<'_>) -> Result<Round> {
    let count = bench.options.population;
    let berth = Berth::start(bench, 2).await?;
    let limits = json!({"streams": count, "streams_per_principal": count});
    let endpoint = berth
        .admin()
        .await?
        .host(TENANT, limits, &bench.plugin("demo.wasm")?)
        .await?;
    // For the same reason, the memory that the compiler used must not be there to reuse.
    let berth = berth.restart(bench).await?;
    let endpoint = Endpoint {
        address: berth.mcp_address,
        ..endpoint
    };
    sleep(SETTLING).await;

    let (resident_before, start) = (berth.process.resident_kib()?, Instant::now());
    let listeners = open_all(&endpoint, count).await?;
    let opened_per_second = count as f64 / start.elapsed().as_secs_f64();

    let waiting = await_change(listeners);
    sleep(SETTLING).await;
    let mut admin = berth.admin().await?;
    let announced = Instant::now();
    admin.notify(TENANT, SHARED_URI).await?;
    let reached = all_reached(waiting).await?;
    let fan_out_ms = announced.elapsed().as_secs_f64() * 1e3;

    sleep(SETTLING).await;
    let kib_each = (berth.process.resident_kib()? - resident_before) / reached.len() as f64;
    Ok(Round {
        opened_per_second,
        kib_each,
        fan_out_ms,
    })
}

pub(super) async fn open_all(endpoint: &Endpoint, count: usize) -> Result<Vec<Listener>> {
    let opening = stream::iter(0..count).map(|id| within(TIMEOUT, listen(endpoint, id)));
    opening.buffer_unordered(CLIENTS).try_collect().await
}

pub(super) fn await_change(listeners: Vec<Listener>) -> JoinSet<Result<Listener>> {
    listeners.into_iter().map(receive).collect()
}

pub(super) async fn all_reached(mut waiting: JoinSet<Result<Listener>>) -> Result<Vec<Listener>> {
    let mut reached = Vec::with_capacity(waiting.len());
    while let Some(listener) = within(TIMEOUT, async { Ok(waiting.join_next().await) }).await? {
        reached.push(listener??);
    }
    Ok(reached)
}

/// A URI of its own makes each stream a separate stored subscription, as those of separate clients
/// are.
async fn listen(endpoint: &Endpoint, id: usize) -> Result<Listener> {
    Listener::open(endpoint, id, &[SHARED_URI, &format!("note://own-{id}")]).await
}

/// Hands the stream back open, so that closing it does not compete with the others' delivery.
async fn receive(mut listener: Listener) -> Result<Listener> {
    listener.expect_update(SHARED_URI).await?;
    Ok(listener)
}
