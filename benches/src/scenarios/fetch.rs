//! Server CPU time per call of a tool that fetches 2 kB, against the same tool on rmcp with reqwest.

use anyhow::Result;
use serde_json::json;

use super::{
    TENANT,
    contest::{CLIENTS, Contender, Pace, Score, compare},
};
use crate::{
    bench::Bench,
    client::{Crowd, Endpoint},
    report::{Section, Target},
    servers::{Berth, Launch, Rival, Upstream, Wire},
};

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for wire in [Wire::Plain, Wire::Tls, Wire::TlsWithHttp2] {
        sections.push(contest(bench, wire).await?);
    }
    Ok(sections)
}

async fn contest(bench: &Bench<'_>, wire: Wire) -> Result<Section> {
    let upstream = Upstream::start(bench, wire).await?;
    let call = upstream.call();
    let plugin = bench.plugin("workloads.wasm")?;
    let (berth, endpoint) = host_reaching(bench, &upstream, &plugin).await?;
    let rmcp = Rival::rmcp_trusting(bench, &call, &upstream.ca_file).await?;
    let crowd = Crowd::new(&endpoint, &call, CLIENTS);
    let contenders = [
        Contender::new("berth", &berth.process, crowd),
        Contender::rival("rmcp", &rmcp, &call, CLIENTS),
    ];
    let scores = compare(bench, Pace::Peak, contenders).await?;
    let title = format!("a fetch over {}", wire.name());
    let share = scores[0].cpu_micros.over(&scores[1].cpu_micros);
    let target = Target::at_most(format!("{title}, CPU per call over rmcp's"), share, 0.8);
    let section = Section::new(&title, scores.iter().map(Score::row));
    Ok(section.charted().target(target))
}

/// A new daemon with a plugin that is granted the upstream.
pub async fn host_reaching(
    bench: &Bench<'_>,
    upstream: &Upstream,
    plugin: &[u8],
) -> Result<(Berth, Endpoint)> {
    let launch = Launch::new(bench, 1)?
        .reaching_loopback()
        .flag("--egress-ca-file", &upstream.ca_file.to_string_lossy());
    let berth = launch.start(bench).await?;
    let endpoint = berth.host(TENANT, plugin).await?;
    let settings = json!({"allowed_hosts": [upstream.origin]});
    let mut admin = berth.admin().await?;
    admin.put_plugin_settings(TENANT, settings).await?;
    Ok((berth, endpoint))
}
