//! The command line of `benches/run`.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum, builder::RangedU64ValueParser};

use crate::scenarios::{Scenario, hostile};

#[derive(Args)]
pub struct Options {
    /// What to measure; with none, everything but hostile, soak and baseline
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<Scenario>,
    /// How often each figure is measured
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub rounds: usize,
    /// The length of one measurement
    #[arg(long = "seconds", value_name = "S", default_value = "3", value_parser = seconds)]
    pub window: Duration,
    /// The length of the soak
    #[arg(long = "soak-seconds", value_name = "S", default_value = "1200", value_parser = seconds)]
    pub soak: Duration,
    /// How many tenants or streams the scenarios of those names make, and hostile's many-tenants
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(10..))]
    pub population: usize,
    /// How many Python and TypeScript plugins the cluster scenario uploads
    #[arg(long, value_name = "N", default_value_t = 200)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(2..))]
    pub fleet: usize,
    /// The berth binary; benches/run builds one without this
    #[arg(long, value_name = "PATH")]
    pub berth: PathBuf,
    /// Another berth binary, for the baseline and cluster scenarios
    #[arg(long, value_name = "PATH")]
    pub baseline: Option<PathBuf>,
    /// The folder of the bundled plugins
    #[arg(long, value_name = "DIR", overrides_with = "plugins")]
    pub plugins: PathBuf,
    /// A Postgres database that the tasks, cluster and hostile scenarios may write to
    #[arg(
        long,
        value_name = "URL",
        env = "BERTH_BENCH_DATABASE_URL",
        hide_env_values = true
    )]
    pub database_url: Option<String>,
    /// Writes every round's figures here
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Draws CPU time per call here
    #[arg(long, value_name = "FILE.svg")]
    pub chart: Option<PathBuf>,
    #[command(flatten)]
    pub hostile: hostile::HostileOptions,
    /// Where the scenarios of this run share the Python and TypeScript plugins.
    #[arg(skip)]
    pub sdk_folder: tokio::sync::OnceCell<tempfile::TempDir>,
}

impl Options {
    pub fn scenarios(&self) -> Vec<Scenario> {
        if self.scenarios.is_empty() {
            return Scenario::value_variants()
                .iter()
                .copied()
                .filter(|scenario| scenario.is_default())
                .collect();
        }
        self.scenarios.clone()
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.1..=86_400.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds from 0.1 to 86400")
}
