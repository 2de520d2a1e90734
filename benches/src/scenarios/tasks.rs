//! How fast durable tasks are created. Many clients should share commits, and so beat one by far.

use anyhow::Result;
use serde_json::json;

use super::contest::{CLIENTS, Contender, Pace, compare};
use crate::{
    bench::Bench,
    client::{Call, Crowd, exchange_once},
    load::{TIMEOUT, within},
    report::{Section, Target},
    servers::Launch,
};

/// Each task waits this long after its first step, so that only its creation is measured.
const WAIT_MS: u64 = 3_600_000;

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let mut sections = vec![measure(bench, "SQLite", Launch::new(bench, 2)?).await?];
    match &bench.options.database_url {
        Some(url) => {
            let launch = Launch::new(bench, 2)?.on_postgres(url);
            sections.push(measure(bench, "Postgres", launch).await?);
        }
        None => {
            eprintln!("\ntasks: leaving out Postgres, because BERTH_BENCH_DATABASE_URL is not set")
        }
    }
    Ok(sections)
}

async fn measure(bench: &Bench<'_>, store: &str, launch: Launch) -> Result<Section> {
    let berth = launch.start(bench).await?;
    // A Postgres database may hold the tenant of a run that was cut short.
    let tenant = format!("bench-{}", std::process::id());
    let limits = json!({"tasks": 100_000_000, "stored_bytes": 1_u64 << 40});
    let endpoint = berth
        .admin()
        .await?
        .host(&tenant, limits, &bench.plugin("demo.wasm")?)
        .await?;

    let call = Call::countdown_task(1, WAIT_MS);
    let created = within(TIMEOUT, exchange_once(&endpoint, &call)).await?;
    let contenders = [
        Contender::new("1 client", &berth.process, Crowd::new(&endpoint, &call, 1)),
        Contender::new(
            format!("{CLIENTS} clients"),
            &berth.process,
            Crowd::new(&endpoint, &call, CLIENTS),
        ),
    ];
    let [one, many] = compare(bench, Pace::Peak, contenders).await?;
    within(
        TIMEOUT,
        exchange_once(&endpoint, &Call::get_task(&created["taskId"])),
    )
    .await?;
    berth.admin().await?.delete_tenant(&tenant).await?;

    let title = format!("task creation on {store}");
    let gain = many.calls_per_second.over(&one.calls_per_second);
    let target = Target::at_least(
        format!("{title}, rate of {CLIENTS} clients over that of 1"),
        gain,
        5.0,
    );
    Ok(Section::new(title, [one.row(), many.row()]).target(target))
}
