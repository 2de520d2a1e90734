//! Whether a change has made `echo` dearer: two builds of berth in the same rounds.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    TENANT,
    contest::{CLIENTS, Contender, Pace, Score, compare},
};
use crate::{
    bench::Bench,
    client::{Call, Crowd, Protocol},
    interpreted::Interpreted,
    report::{Section, Target},
    servers::{Berth, Launch, Rival},
};

const TOLERANCE: f64 = 1.03;
const CASE_TOLERANCE: f64 = 1.1;

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let binary = bench
        .options
        .baseline
        .as_ref()
        .context("this scenario needs --baseline")?;
    let call = Call::short_echo();
    let plugin = bench.plugin("demo.wasm")?;
    let berth = Berth::start(bench, 1).await?;
    let baseline = Launch::of_binary(bench, binary, 1)?.start(bench).await?;
    let rmcp = Rival::rmcp(bench, &call, Protocol::Http1).await?;
    let contenders = [
        Contender::new("berth", &berth.process, crowd(&berth, &plugin).await?),
        Contender::new(
            "baseline",
            &baseline.process,
            crowd(&baseline, &plugin).await?,
        ),
        Contender::rival("rmcp", &rmcp, &call, CLIENTS),
    ];
    let scores = compare(bench, Pace::Peak, contenders).await?;
    let [berth, baseline, rmcp] = &scores;
    let row = |score: &Score| {
        score
            .row()
            .figure("over rmcp", score.cpu_micros.over(&rmcp.cpu_micros))
    };
    let target = Target::at_most(
        "echo, CPU per call over the baseline's",
        berth.cpu_micros.over(&baseline.cpu_micros),
        TOLERANCE,
    );
    let mut sections =
        vec![Section::new("echo against a baseline", scores.iter().map(row)).target(target)];
    let isolated = Case {
        title: "echo, new instance per call".into(),
        component: &plugin,
        settings: json!({"isolation": "call"}),
    };
    sections.push(isolated.run(bench, binary).await?);
    for plugin in Interpreted::both(bench).await? {
        let interpreted = Case {
            title: format!("echo in {}", plugin.language),
            component: &plugin.component,
            settings: json!({}),
        };
        sections.push(interpreted.run(bench, binary).await?);
    }
    Ok(sections)
}

/// A further way to run `echo`, which is measured on the two builds alone.
struct Case<'a> {
    title: String,
    component: &'a [u8],
    settings: Value,
}

impl Case<'_> {
    async fn run(&self, bench: &Bench<'_>, binary: &Path) -> Result<Section> {
        let berth = Berth::start(bench, 1).await?;
        let baseline = Launch::of_binary(bench, binary, 1)?.start(bench).await?;
        let contenders = [
            Contender::new("berth", &berth.process, self.crowd(&berth).await?),
            Contender::new("baseline", &baseline.process, self.crowd(&baseline).await?),
        ];
        let scores = compare(bench, Pace::Peak, contenders).await?;
        let title = &self.title;
        let target = Target::at_most(
            format!("{title}, CPU per call over the baseline's"),
            scores[0].cpu_micros.over(&scores[1].cpu_micros),
            CASE_TOLERANCE,
        );
        let rows = scores.iter().map(Score::row);
        Ok(Section::new(format!("{title}, against a baseline"), rows).target(target))
    }

    async fn crowd(&self, server: &Berth) -> Result<Crowd> {
        let crowd = crowd(server, self.component).await?;
        let mut admin = server.admin().await?;
        let settings = self.settings.clone();
        admin.put_plugin_settings(TENANT, settings).await?;
        Ok(crowd)
    }
}

async fn crowd(server: &Berth, plugin: &[u8]) -> Result<Crowd> {
    let endpoint = server.host(TENANT, plugin).await?;
    Ok(Crowd::new(&endpoint, &Call::short_echo(), CLIENTS))
}
