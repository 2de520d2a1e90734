//! Many Python and TypeScript plugins on two nodes: the first's memory, what it costs the second to
//! join, and calls while new versions are pushed.

use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use super::{
    TENANT,
    interpreters::{call, host_and_call, start_keeping_instances},
};
use crate::{
    bench::Bench,
    client::{Call, Crowd, Endpoint},
    interpreted::Interpreted,
    load::{Run, open},
    report::{Row, Section, Series, Target, percentile_ms},
    servers::{Admin, Berth, Launch, SERVER},
};

const CALLS_PER_SECOND: f64 = 500.0;
const CLIENTS_PER_NODE: usize = 16;
const PUSHES_PER_ROUND: usize = 4;
/// Long enough for the other node to hear of the last push and take it up.
const SETTLING_TIME: Duration = Duration::from_millis(500);

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let plugins = Interpreted::both(bench).await?;
    let fleet = bench.options.fleet;
    let whole_seconds = whole_compilations(bench, &plugins).await? * fleet as f64 / 2.0;

    let first = start_node(bench, None).await?;
    // A Postgres database may hold the tenants of a run that was cut short.
    let tenant = |number| format!("bench-{}-{number}", std::process::id());
    let mut endpoints = Vec::new();
    for number in 0..fleet {
        let component = plugins[number % 2].variant(number);
        endpoints.push(host_and_call(&first, &tenant(number), &component).await?);
    }
    let first_usage = Usage::of(&first)?;

    let second = start_node(bench, Some(&first)).await?;
    for endpoint in &endpoints {
        call(&at(&second, endpoint)).await?;
    }
    let second_usage = Usage::of(&second)?;

    let rows = [
        first_usage.row("the node that took the uploads"),
        second_usage.row("the node that joined"),
    ];
    let memory = Series::single(first_usage.memory_mib / 1024.0);
    let share = Series::single(second_usage.cpu_seconds / whole_seconds);
    let joining = Section::new(format!("{fleet} plugins, each called once"), rows)
        .target(Target::at_most("the first node's memory, GiB", memory, 2.5))
        .target(Target::at_most(
            format!("the second's CPU time over the {whole_seconds:.0} s of compiling each whole"),
            share,
            0.05,
        ));
    let nodes = [&first, &second];
    let pushing = push_under_load(bench, nodes, &tenant(0), &endpoints[0], &plugins[0]).await?;
    for number in 0..fleet {
        first.admin().await?.delete_tenant(&tenant(number)).await?;
    }
    Ok(vec![joining, pushing])
}

/// The CPU seconds of one upload in each language, on a node that has compiled nothing.
async fn whole_compilations(bench: &Bench<'_>, plugins: &[Interpreted]) -> Result<f64> {
    let options = bench.options;
    let binary = options.baseline.as_ref().unwrap_or(&options.berth);
    let berth = Launch::of_binary(bench, binary, 2)?.start(bench).await?;
    for plugin in plugins {
        berth.host(TENANT, &plugin.component).await?;
    }
    Ok(berth.process.cpu_time()?.as_secs_f64())
}

async fn start_node(bench: &Bench<'_>, other: Option<&Berth>) -> Result<Berth> {
    let code = bench.new_folder()?;
    let launch = Launch::new(bench, 2)?.flag("--code-dir", &code.to_string_lossy());
    start_keeping_instances(launch.on_store_of(bench, other), bench).await
}

fn at(node: &Berth, endpoint: &Endpoint) -> Endpoint {
    Endpoint {
        address: node.mcp_address,
        ..endpoint.clone()
    }
}

struct Usage {
    cpu_seconds: f64,
    memory_mib: f64,
    seconds_to_ready: f64,
}

impl Usage {
    fn of(node: &Berth) -> Result<Self> {
        Ok(Self {
            cpu_seconds: node.process.cpu_time()?.as_secs_f64(),
            memory_mib: node.process.proportional_mib()?,
            seconds_to_ready: node.time_to_ready.as_secs_f64(),
        })
    }

    fn row(&self, label: &str) -> Row {
        Row::new(label)
            .figure("CPU s", Series::single(self.cpu_seconds))
            .figure("PSS MiB", Series::single(self.memory_mib))
            .figure("ready after s", Series::single(self.seconds_to_ready))
    }
}

#[derive(Default)]
struct Latencies {
    p99_ms: Series,
    worst_ms: Series,
    refused: Series,
}

impl Latencies {
    fn add(&mut self, mut run: Run) {
        self.p99_ms
            .push(percentile_ms(&mut run.tally.latencies, 99));
        self.worst_ms
            .push(percentile_ms(&mut run.tally.latencies, 100));
        self.refused.push(run.tally.refused() as f64);
    }

    fn row(&self, label: &str) -> Row {
        Row::new(label)
            .figure("p99 ms", self.p99_ms.clone())
            .figure("worst ms", self.worst_ms.clone())
    }
}

/// Calls and pushes both go to the two nodes in turn, as a balancer would send them.
async fn push_under_load(
    bench: &Bench<'_>,
    nodes: [&Berth; 2],
    tenant: &str,
    endpoint: &Endpoint,
    plugin: &Interpreted,
) -> Result<Section> {
    let clients = async || {
        let mut clients = Vec::new();
        for node in nodes.iter().cycle().take(2 * CLIENTS_PER_NODE) {
            let crowd = Crowd::new(&at(node, endpoint), &Call::short_echo(), 1);
            clients.extend(crowd.connect().await?);
        }
        anyhow::Ok(clients)
    };
    let mut quiet = Latencies::default();
    let mut pushing = Latencies::default();
    let mut numbers = bench.options.fleet..;
    for _ in 0..bench.options.rounds {
        let window = sleep(bench.options.window);
        quiet.add(open::drive(clients().await?, CALLS_PER_SECOND, window).await?);

        let addresses = nodes.map(|node| (node.admin_address, node.mcp_address));
        let numbers = numbers.by_ref().take(PUSHES_PER_ROUND);
        let versions: Vec<_> = numbers.map(|number| plugin.variant(number)).collect();
        let tenant = tenant.to_owned();
        let pushes = async move {
            for (version, (admin, mcp)) in versions.iter().zip(addresses.into_iter().cycle()) {
                let mut admin = Admin::connect(admin, mcp).await?;
                admin.upload(&tenant, SERVER, version).await?;
            }
            sleep(SETTLING_TIME).await;
            Ok(())
        };
        pushing.add(open::beside(clients().await?, CALLS_PER_SECOND, pushes).await?);
    }
    let title = format!(
        "{} at {CALLS_PER_SECOND} calls/s on two nodes",
        plugin.language
    );
    let allowed_ms = 2.0 * quiet.p99_ms.median() + 50.0;
    Ok(
        Section::new(title, [quiet.row("quiet"), pushing.row("during pushes")])
            .target(Target::at_most(
                "p99 during pushes, ms",
                pushing.p99_ms,
                allowed_ms,
            ))
            .target(Target::never(
                "calls refused during pushes",
                &pushing.refused,
            )),
    )
}
