//! Whether a change costs more in a tenant that has as many plugins as the default limits allow.

use anyhow::Result;
use serde_json::json;

use super::{TENANT, contest::turns};
use crate::{
    bench::Bench,
    report::{Row, Section, Series, Target},
    servers::{Admin, Berth},
};

const SERVERS: usize = 100;
const PLUGINS_PER_SERVER: usize = 32;
/// CPU time is counted in steps of 10 ms, so a round needs many.
const CHANGES_PER_ROUND: usize = 200;

#[derive(Clone, Copy)]
enum Change {
    Secret,
    ServerSettings,
    PluginSettings,
    Upload,
}

/// A berth with one tenant.
struct Node {
    berth: Berth,
    servers: usize,
    plugins_per_server: usize,
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let plugin = bench.plugin("workloads.wasm")?;
    let nodes = [
        Node::start(bench, 1, 1, &plugin).await?,
        Node::start(bench, SERVERS, PLUGINS_PER_SERVER, &plugin).await?,
    ];
    let mut sections = Vec::new();
    for (change, title) in [
        (Change::Secret, "a change of a secret"),
        (Change::ServerSettings, "a change of a server's settings"),
        (Change::PluginSettings, "a change of a plugin's settings"),
        (Change::Upload, "an upload"),
    ] {
        let mut cpu = <[Series; 2]>::default();
        for (pass, turn) in turns(bench, nodes.len()).enumerate() {
            cpu[turn].push(nodes[turn].time(change, pass, &plugin).await?);
        }
        let [small, large] = nodes.each_ref().map(Node::label);
        let figure = format!("{title}, CPU time with {large} over that with {small}");
        let target = Target::at_most(figure, cpu[1].over(&cpu[0]), 2.0);
        let rows = nodes.iter().zip(cpu);
        let rows = rows.map(|(node, cpu)| Row::new(node.label()).figure("CPU ms", cpu));
        sections.push(Section::new(title, rows).target(target));
    }
    Ok(sections)
}

impl Node {
    async fn start(
        bench: &Bench<'_>,
        servers: usize,
        plugins_per_server: usize,
        plugin: &[u8],
    ) -> Result<Self> {
        let berth = Berth::start(bench, 1).await?;
        let mut admin = berth.admin().await?;
        // Each version counts whole, though the store keeps one copy.
        let limits = json!({"stored_bytes": 64_u64 << 30});
        admin.put(TENANT, json!({"limits": limits})).await?;
        for server in 0..servers {
            admin.put(&server_path(server), json!({})).await?;
            for number in 0..plugins_per_server {
                put_plugin_settings(&mut admin, server, number, "").await?;
                admin
                    .upload_to(&plugin_path(server, number), plugin)
                    .await?;
            }
        }
        Ok(Self {
            berth,
            servers,
            plugins_per_server,
        })
    }

    fn label(&self) -> String {
        match self.servers * self.plugins_per_server {
            1 => "1 plugin".into(),
            count => format!("{count} plugins"),
        }
    }

    /// CPU milliseconds for each change. They go round the servers, and each differs from the last.
    async fn time(&self, change: Change, pass: usize, plugin: &[u8]) -> Result<f64> {
        let mut admin = self.berth.admin().await?;
        let before = self.berth.process.cpu_time()?;
        for count in 0..CHANGES_PER_ROUND {
            let server = count % self.servers;
            let number = count % self.plugins_per_server;
            let text = format!("{pass}-{count}");
            match change {
                Change::Secret => {
                    let path = format!("{TENANT}/secrets/token");
                    admin.put(&path, json!({"value": text})).await?;
                }
                Change::ServerSettings => {
                    let settings = json!({"instructions": text});
                    admin.put(&server_path(server), settings).await?;
                }
                Change::PluginSettings => {
                    put_plugin_settings(&mut admin, server, number, &text).await?;
                }
                Change::Upload => {
                    admin
                        .upload_to(&plugin_path(server, number), plugin)
                        .await?
                }
            }
        }
        let cpu = self.berth.process.cpu_time()? - before;
        Ok(cpu.as_secs_f64() * 1e3 / CHANGES_PER_ROUND as f64)
    }
}

/// The first plugin of the first server uses the secret.
async fn put_plugin_settings(
    admin: &mut Admin,
    server: usize,
    number: usize,
    text: &str,
) -> Result<()> {
    let secrets = Vec::from_iter((server + number == 0).then_some("token"));
    let prefix = format!("p{number}_");
    let settings = json!({"prefix": prefix, "config": {"text": text}, "secrets": secrets});
    let path = format!("{}/settings", plugin_path(server, number));
    admin.put(&path, settings).await
}

fn server_path(server: usize) -> String {
    format!("{TENANT}/servers/server-{server}")
}

fn plugin_path(server: usize, number: usize) -> String {
    format!("{}/plugins/plugin-{number}", server_path(server))
}
