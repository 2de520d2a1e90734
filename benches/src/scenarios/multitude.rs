//! A node with more tenants in use than its instance pool holds, and ten times as many idle.

use anyhow::{Result, ensure};
use tokio::time::sleep;

use super::{
    contest::turns,
    tenants::{IDLE_FACTOR, SETTLING, calls_across},
};
use crate::{
    bench::Bench,
    client::Endpoint,
    report::{Row, Section, Series, Target},
    servers::{Berth, SERVER},
};

const PAGE: usize = 100;
const PAGES_PER_ROUND: usize = 1000;

/// A berth whose tenants each have a key, a server and the demo plugin.
struct Node {
    berth: Berth,
    tenants: usize,
    key: String,
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let single = Node::start(bench, 1).await?;
    let small = Node::start(bench, 2 * PAGE).await?;
    let full = Node::start(bench, IDLE_FACTOR * bench.options.population).await?;
    // Memory comes first, while every tenant is still idle.
    let (full, footprint) = footprint(bench, &single, full).await?;
    Ok(vec![
        footprint,
        pages(bench, [&small, &full]).await?,
        calls(bench, &single, &full).await?,
    ])
}

impl Node {
    async fn start(bench: &Bench<'_>, tenants: usize) -> Result<Self> {
        let berth = Berth::start(bench, 1).await?;
        let first = berth.host(&name(0), &bench.plugin("demo.wasm")?).await?;
        let copying = berth.restart_after(bench, |store| match tenants - 1 {
            0 => Ok(()),
            copies => store.copy_tenant(copies),
        });
        Ok(Self {
            berth: copying.await?,
            tenants,
            key: first.key,
        })
    }

    fn endpoint(&self, tenant: usize) -> Endpoint {
        Endpoint {
            address: self.berth.mcp_address,
            path: format!("/mcp/{}/{SERVER}", name(tenant)),
            key: self.key.clone(),
        }
    }

    fn label(&self) -> String {
        format!("{} tenants", self.tenants)
    }

    /// The CPU time of a full page, from all over the list.
    async fn page_ms(&self) -> Result<f64> {
        let mut admin = self.berth.admin().await?;
        let before = self.berth.process.cpu_time()?;
        for page in 0..PAGES_PER_ROUND {
            let after = name(page * (self.tenants - PAGE) / PAGES_PER_ROUND);
            let found = admin.get(&format!("/v1/tenants?after={after}")).await?;
            let items = found["items"].as_array().map_or(0, Vec::len);
            ensure!(items == PAGE, "a page has {items} tenants");
        }
        let cpu = self.berth.process.cpu_time()? - before;
        Ok(cpu.as_secs_f64() * 1e3 / PAGES_PER_ROUND as f64)
    }
}

fn name(number: usize) -> String {
    format!("tenant-{number:06}")
}

async fn footprint(bench: &Bench<'_>, single: &Node, mut full: Node) -> Result<(Node, Section)> {
    let [mut each, mut ready] = <[Series; 2]>::default();
    for _ in 0..bench.options.rounds {
        full.berth = full.berth.restart(bench).await?;
        sleep(SETTLING).await;
        let growth = full.berth.process.resident_kib()? - single.berth.process.resident_kib()?;
        each.push(growth / (full.tenants - 1) as f64);
        ready.push(full.berth.time_to_ready.as_secs_f64());
    }
    let label = full.label();
    let row = Row::new(&label)
        .figure("KiB each", each.clone())
        .figure("seconds to ready", ready.clone());
    let small = Target::at_most(format!("{label}, KiB per idle tenant"), each, 10.0);
    let quick = Target::at_most(format!("{label}, seconds from start to ready"), ready, 5.0);
    let section = Section::new("idle tenants, after a restart", [row]);
    Ok((full, section.target(small).target(quick)))
}

async fn pages(bench: &Bench<'_>, nodes: [&Node; 2]) -> Result<Section> {
    let mut cpu = <[Series; 2]>::default();
    for turn in turns(bench, nodes.len()) {
        cpu[turn].push(nodes[turn].page_ms().await?);
    }
    let [small, full] = nodes.map(Node::label);
    let figure = format!("a page of {full}, CPU time over one of {small}");
    let target = Target::at_most(figure, cpu[1].over(&cpu[0]), 2.0);
    let rows = nodes.iter().zip(cpu);
    let rows = rows.map(|(node, cpu)| Row::new(node.label()).figure("CPU ms", cpu));
    Ok(Section::new("a page of the list of tenants", rows).target(target))
}

async fn calls(bench: &Bench<'_>, single: &Node, full: &Node) -> Result<Section> {
    let tenants = Vec::from_iter((0..full.tenants).map(|tenant| full.endpoint(tenant)));
    let one = (&single.berth, &single.endpoint(0));
    calls_across(bench, one, (&full.berth, &tenants), 2.0).await
}
