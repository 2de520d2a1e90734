//! What a further Python or TypeScript plugin costs a node that has one already.

use std::fs;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::{
    bench::Bench,
    client::{Call, Endpoint, exchange_once},
    interpreted::Interpreted,
    load::{TIMEOUT, within},
    report::{Row, Section, Series, Target},
    servers::{Berth, Launch},
};

/// The allocator takes and returns memory in large pieces, so a round is the mean of several.
const PLUGINS_PER_ROUND: usize = 8;

/// What a node has used, or the difference between two such readings.
#[derive(Clone, Copy)]
struct Cost {
    cpu_seconds: f64,
    memory_mib: f64,
    store_mb: f64,
}

impl Cost {
    async fn so_far(bench: &Bench<'_>, berth: &Berth) -> Result<Self> {
        // A backup has neither free pages nor a write-ahead log.
        let backup = berth.data().join("backup.db");
        let mut command = Command::new(&bench.options.berth);
        command
            .arg("backup")
            .arg(&backup)
            .arg("--data-dir")
            .arg(berth.data());
        ensure!(
            command.output().await?.status.success(),
            "the backup failed"
        );
        let store_mb = backup.metadata()?.len() as f64 / 1e6;
        fs::remove_file(backup)?;
        Ok(Self {
            cpu_seconds: berth.process.cpu_time()?.as_secs_f64(),
            memory_mib: berth.process.proportional_mib()?,
            store_mb,
        })
    }

    fn each_since(self, before: Self, plugins: usize) -> Self {
        let plugins = plugins as f64;
        Self {
            cpu_seconds: (self.cpu_seconds - before.cpu_seconds) / plugins,
            memory_mib: (self.memory_mib - before.memory_mib) / plugins,
            store_mb: (self.store_mb - before.store_mb) / plugins,
        }
    }
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for plugin in Interpreted::both(bench).await? {
        sections.push(measure(bench, &plugin).await?);
    }
    Ok(sections)
}

async fn measure(bench: &Bench<'_>, plugin: &Interpreted) -> Result<Section> {
    let berth = start_keeping_instances(Launch::new(bench, 2)?, bench).await?;
    let mut hosted = 0;
    let mut host = async |plugins: usize| {
        let before = Cost::so_far(bench, &berth).await?;
        for _ in 0..plugins {
            hosted += 1;
            host_and_call(&berth, &format!("t{hosted}"), &plugin.variant(hosted)).await?;
        }
        anyhow::Ok(
            Cost::so_far(bench, &berth)
                .await?
                .each_since(before, plugins),
        )
    };
    let first = host(1).await?;
    let mut further = Vec::new();
    for _ in 0..bench.options.rounds {
        further.push(host(PLUGINS_PER_ROUND).await?);
    }

    let row = |label, costs: &[Cost]| {
        Row::new(label)
            .figure("CPU s", Series::of(costs, |cost| cost.cpu_seconds))
            .figure("PSS MiB", Series::of(costs, |cost| cost.memory_mib))
            .figure("store MB", Series::of(costs, |cost| cost.store_mb))
    };
    let language = plugin.language;
    let rows = [
        row("the first", &[first]),
        row("each further one", &further),
    ];
    let target = |figure, value: &dyn Fn(&Cost) -> f64, limit| {
        let figure = format!("a further {language} plugin, {figure}");
        Target::at_most(figure, Series::of(&further, value), limit)
    };
    let share = |cost: &Cost| cost.cpu_seconds / first.cpu_seconds;
    Ok(
        Section::new(format!("{language} plugins, uploaded and called"), rows)
            .target(target("CPU time over the first's", &share, 0.1))
            .target(target("MiB of memory", &|cost| cost.memory_mib, 10.0))
            .target(target("MB in the store", &|cost| cost.store_mb, 6.0)),
    )
}

/// With every plugin's instance still there when its memory is measured.
pub async fn start_keeping_instances(launch: Launch, bench: &Bench<'_>) -> Result<Berth> {
    launch.flag("--instance-idle-time", "1h").start(bench).await
}

pub async fn host_and_call(berth: &Berth, tenant: &str, component: &[u8]) -> Result<Endpoint> {
    let endpoint = berth.host(tenant, component).await?;
    call(&endpoint).await?;
    Ok(endpoint)
}

pub async fn call(endpoint: &Endpoint) -> Result<()> {
    let called = within(TIMEOUT, exchange_once(endpoint, &Call::short_echo())).await;
    called.map(drop).with_context(|| endpoint.path.clone())
}
