//! Whether many tenants make anything dearer: a call, an upload, memory or a restart.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::contest::{CLIENTS, Contender, Pace, compare, turns};
use crate::{
    bench::Bench,
    client::{Call, Crowd, Endpoint},
    report::{Row, Section, Series, Target},
    servers::Berth,
};

const ADMIN_CONNECTIONS: usize = 8;
/// One tenant in so many is called.
pub(super) const IDLE_FACTOR: usize = 10;
const UPLOADS_PER_ROUND: usize = 200;
/// For work that berth does in the background after a change or a start.
pub(super) const SETTLING: Duration = Duration::from_secs(1);

/// A berth whose tenants each have a key, a server and the demo plugin.
struct Estate {
    berth: Berth,
    endpoints: Vec<Endpoint>,
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let (demo, population) = (bench.plugin("demo.wasm")?, bench.options.population);
    let single = Estate::build(bench, 1, &demo).await?;
    let tenth = Estate::build(bench, population / 10, &demo).await?;
    let full = Estate::build(bench, population, &demo).await?;
    // Memory comes first, while every tenant is still idle.
    let ([single, full], footprint) = footprint(bench, [single, full]).await?;
    Ok(vec![
        footprint,
        calls(bench, &single, &full).await?,
        uploads(bench, [&tenth, &full], &demo).await?,
    ])
}

impl Estate {
    async fn build(bench: &Bench<'_>, tenants: usize, demo: &[u8]) -> Result<Self> {
        let berth = Berth::start(bench, 1).await?;
        // Alone, so that the others find the plugin compiled.
        let mut endpoints = vec![berth.host(&tenant_name(0), demo).await?];
        let host_share = async |first| {
            let mut share = Vec::new();
            let mut admin = berth.admin().await?;
            for tenant in (first..tenants).step_by(ADMIN_CONNECTIONS) {
                share.push(
                    admin
                        .host(&tenant_name(tenant), serde_json::json!({}), demo)
                        .await?,
                );
            }
            anyhow::Ok(share)
        };
        endpoints.extend(
            try_join_all((1..=ADMIN_CONNECTIONS).map(host_share))
                .await?
                .into_iter()
                .flatten(),
        );
        Ok(Self { berth, endpoints })
    }

    async fn restart(mut self, bench: &Bench<'_>) -> Result<Self> {
        self.berth = self.berth.restart(bench).await?;
        self.endpoints
            .iter_mut()
            .for_each(|endpoint| endpoint.address = self.berth.mcp_address);
        Ok(self)
    }

    fn label(&self) -> String {
        match self.endpoints.len() {
            1 => "1 tenant".into(),
            count => format!("{count} tenants"),
        }
    }

    /// Wall and CPU milliseconds per upload of a plugin that is already compiled, each to a new
    /// server.
    async fn time_uploads(&self, demo: &[u8]) -> Result<(f64, f64)> {
        let spread = |upload| {
            (
                tenant_name(upload % self.endpoints.len()),
                format!("extra-{upload}"),
            )
        };
        let servers: Vec<_> = (0..UPLOADS_PER_ROUND.min(self.endpoints.len() * 50))
            .map(spread)
            .collect();
        let mut admin = self.berth.admin().await?;
        for (tenant, server) in &servers {
            admin.put_server(tenant, server).await?;
        }
        let (start, cpu_before) = (Instant::now(), self.berth.process.cpu_time()?);
        for (tenant, server) in &servers {
            admin.upload(tenant, server, demo).await?;
        }
        let (wall, cpu) = (start.elapsed(), self.berth.process.cpu_time()? - cpu_before);
        for (tenant, server) in &servers {
            admin.delete_server(tenant, server).await?;
        }
        let ms_each = |total: Duration| total.as_secs_f64() * 1e3 / servers.len() as f64;
        Ok((ms_each(wall), ms_each(cpu)))
    }
}

fn tenant_name(number: usize) -> String {
    format!("tenant-{number:05}")
}

async fn footprint(bench: &Bench<'_>, mut estates: [Estate; 2]) -> Result<([Estate; 2], Section)> {
    let kib_per_tenant = async |[single, full]: &[Estate; 2]| {
        sleep(SETTLING).await;
        let growth = full.berth.process.resident_kib()? - single.berth.process.resident_kib()?;
        anyhow::Ok(growth / (full.endpoints.len() - 1) as f64)
    };
    let as_created = Series::single(kib_per_tenant(&estates).await?);
    let [mut restarted, mut resident, mut ready] = <[Series; 3]>::default();
    for _ in 0..bench.options.rounds {
        let [single, full] = estates;
        estates = [single.restart(bench).await?, full.restart(bench).await?];
        restarted.push(kib_per_tenant(&estates).await?);
        resident.push(estates[1].berth.process.resident_mib()?);
        ready.push(estates[1].berth.time_to_ready.as_secs_f64());
    }
    let label = estates[1].label();
    let row = Row::new(&label)
        .figure("KiB each, as created", as_created.clone())
        .figure("KiB each, restarted", restarted.clone())
        .figure("RSS MiB, restarted", resident)
        .figure("seconds to ready", ready.clone());
    let section = Section::new("idle tenants", [row])
        .target(Target::at_most(
            format!("{label}, KiB per idle tenant as created"),
            as_created,
            20.0,
        ))
        .target(Target::at_most(
            format!("{label}, KiB per idle tenant after a restart"),
            restarted,
            20.0,
        ))
        .target(Target::at_most(
            format!("{label}, seconds from start to ready"),
            ready,
            5.0,
        ));
    Ok((estates, section))
}

async fn calls(bench: &Bench<'_>, single: &Estate, full: &Estate) -> Result<Section> {
    let one = (&single.berth, &single.endpoints[0]);
    calls_across(bench, one, (&full.berth, &full.endpoints), 1.5).await
}

/// Calls to a tenth of a node's tenants may cost `most` times as much as those to a node's only one.
pub(super) async fn calls_across(
    bench: &Bench<'_>,
    (single, only): (&Berth, &Endpoint),
    (full, tenants): (&Berth, &[Endpoint]),
    most: f64,
) -> Result<Section> {
    let alone = Crowd::new(only, &Call::short_echo(), CLIENTS);
    let spread = Crowd {
        endpoints: tenants.iter().step_by(IDLE_FACTOR).cloned().collect(),
        ..alone.clone()
    };
    let label = format!("{} of {} tenants", spread.endpoints.len(), tenants.len());
    let contenders = [
        Contender::new("1 tenant", &single.process, alone),
        Contender::new(&label, &full.process, spread),
    ];
    let [one, many] = compare(bench, Pace::Peak, contenders).await?;
    let figure = format!("echo to {label}, CPU per call over one tenant's");
    let target = Target::at_most(figure, many.cpu_micros.over(&one.cpu_micros), most);
    Ok(Section::new("echo across tenants", [one.row(), many.row()]).target(target))
}

async fn uploads(bench: &Bench<'_>, estates: [&Estate; 2], demo: &[u8]) -> Result<Section> {
    let [mut wall, mut cpu] = <[[Series; 2]; 2]>::default();
    for turn in turns(bench, estates.len()) {
        let (wall_ms, cpu_ms) = estates[turn].time_uploads(demo).await?;
        wall[turn].push(wall_ms);
        cpu[turn].push(cpu_ms);
    }
    let labels = estates.map(Estate::label);
    let row = |at: usize| {
        Row::new(&labels[at])
            .figure("ms", wall[at].clone())
            .figure("CPU ms", cpu[at].clone())
    };
    let figure = format!(
        "an upload, CPU time with {} over that with {}",
        labels[1], labels[0]
    );
    Ok(
        Section::new("one upload", [0, 1].map(row)).target(Target::at_most(
            figure,
            cpu[1].over(&cpu[0]),
            1.0,
        )),
    )
}
