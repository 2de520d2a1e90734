//! A quiet tenant beside each way to take too much of a node, and then beside all of them at once.

mod answer;
mod background;
mod cases;
mod findings;
mod load;
mod loads;
mod quiet;
mod stage;
mod tally;
mod trial;
mod upstream;
mod verdict;
mod wire;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, builder::PossibleValuesParser};

pub use self::quiet::make_visit;
use self::{
    cases::{ALL, CASES},
    trial::Trial,
};
use crate::{
    bench::Bench,
    options::{Options, seconds},
    report::Section,
    servers::StoreKind,
};

#[derive(Args)]
#[command(next_help_heading = "The hostile scenario")]
pub struct HostileOptions {
    /// The cases to run; without this, each load alone and then all at once
    #[arg(long = "case", value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(cases::names()))]
    cases: Vec<String>,
    /// The cases to leave out
    #[arg(long = "skip-case", value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(cases::names()), hide_possible_values = true)]
    skipped: Vec<String>,
    /// The only store to use; without this, SQLite, and Postgres if there is a database
    #[arg(long, value_name = "STORE")]
    store: Option<StoreKind>,
    /// The length of the case that runs all loads at once
    #[arg(long = "all-seconds", value_name = "S", default_value = "600", value_parser = seconds)]
    all_length: Duration,
    /// The quiet tenant's weight
    #[arg(long, value_name = "N", default_value_t = 1)]
    quiet_weight: u32,
    /// Also shows what each load achieved, and the first refusal and cut that it met
    #[arg(long)]
    verbose: bool,
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let options = &bench.options.hostile;
    let mut sections = Vec::new();
    let mut failed = Vec::new();
    for store in stores(bench.options)? {
        eprintln!("\nhostile on {store}: p99 in ms alone > beside the load");
        let mut measured = Vec::new();
        for trial in trials(bench.options, store) {
            // One case that cannot run should not cost the figures of the others.
            match trial.run(bench).await {
                Ok(findings) => {
                    eprintln!("{}", findings.progress(options.verbose));
                    if !findings.idle_loads().is_empty() {
                        failed.push(format!("{} on {store}", trial.name));
                    }
                    measured.push(findings);
                }
                Err(error) => {
                    eprintln!("{} FAILED: {error:#}", trial.name);
                    failed.push(format!("{} on {store}", trial.name));
                }
            }
        }
        sections.push(verdict::section(store, &measured));
    }
    ensure!(
        failed.is_empty(),
        "these cases never got going: {}",
        failed.join(", ")
    );
    Ok(sections)
}

fn stores(options: &Options) -> Result<Vec<StoreKind>> {
    let url = options.database_url.as_ref();
    match options.hostile.store {
        Some(StoreKind::Postgres) => {
            url.context("--store postgres needs BERTH_BENCH_DATABASE_URL")?;
            Ok(vec![StoreKind::Postgres])
        }
        None if url.is_some() => Ok(vec![StoreKind::Sqlite, StoreKind::Postgres]),
        Some(StoreKind::Sqlite) | None => Ok(vec![StoreKind::Sqlite]),
    }
}

fn trials(options: &Options, store: StoreKind) -> Vec<Trial> {
    let hostile = &options.hostile;
    let mut trials = Vec::new();
    // Round by round, so that a slow spell of the machine falls on one round of several cases.
    for case in (0..options.rounds).flat_map(|_| CASES) {
        trials.push(Trial {
            name: case.name,
            cases: std::slice::from_ref(case),
            store,
            descriptors: case.descriptors,
            // A load needs some of this time to build up.
            length: 2 * options.window,
        });
    }
    trials.push(Trial {
        name: ALL,
        cases: CASES,
        store,
        descriptors: None,
        length: hostile.all_length,
    });
    if !hostile.cases.is_empty() {
        trials.retain(|trial| hostile.cases.iter().any(|name| name == trial.name));
    }
    trials.retain(|trial| hostile.skipped.iter().all(|name| name != trial.name));
    trials
}
