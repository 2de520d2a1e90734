//! Server CPU time per call: berth against rmcp, with bare hyper as the floor.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    TENANT,
    contest::{CLIENTS, Contender, Pace, Score, compare},
};
use crate::{
    bench::Bench,
    client::{Call, Crowd, Endpoint, Expected, Protocol, tool_definitions},
    reference::Table,
    report::{Section, Target},
    servers::{Berth, Rival},
};

const LISTED_TOOLS: usize = 100;
const LARGE_CLIENTS: usize = 8;
const HTTP2_CONNECTIONS: usize = 4;
const ROWS: u32 = 5000;
const KIB: usize = 1024;
/// How much more a byte may cost in the larger message before the growth stops counting as linear.
const LINEAR_TOLERANCE: f64 = 1.25;

/// The three servers, ready for the same call.
pub struct Field {
    berth: Berth,
    endpoint: Endpoint,
    rmcp: Rival,
    hyper: Rival,
    call: Call,
    protocol: Protocol,
}

impl Field {
    pub async fn start(bench: &Bench<'_>, plugin: &str, call: Call) -> Result<Self> {
        Self::start_over(bench, plugin, call, Protocol::Http1).await
    }

    async fn start_over(
        bench: &Bench<'_>,
        plugin: &str,
        call: Call,
        protocol: Protocol,
    ) -> Result<Self> {
        let berth = Berth::start(bench, 1).await?;
        let endpoint = berth.host(TENANT, &bench.plugin(plugin)?).await?;
        let rmcp = Rival::rmcp(bench, &call, protocol).await?;
        let hyper = Rival::hyper(bench, &call, protocol).await?;
        Ok(Self {
            berth,
            endpoint,
            rmcp,
            hyper,
            call,
            protocol,
        })
    }

    /// berth, rmcp and hyper, in that order.
    pub fn contenders(&self, clients: usize) -> [Contender<'_>; 3] {
        let crowd = |endpoint| Crowd {
            protocol: self.protocol,
            ..Crowd::new(endpoint, &self.call, clients)
        };
        let Self { rmcp, hyper, .. } = self;
        [
            Contender::new("berth", &self.berth.process, crowd(&self.endpoint)),
            Contender::new("rmcp", &rmcp.process, crowd(&rmcp.endpoint)),
            Contender::new("bare hyper", &hyper.process, crowd(&hyper.endpoint)),
        ]
    }

    async fn with_settings(self, settings: Value) -> Result<Self> {
        self.berth
            .admin()
            .await?
            .put_plugin_settings(TENANT, settings)
            .await?;
        Ok(self)
    }

    async fn hold_to(
        &self,
        bench: &Bench<'_>,
        title: &str,
        share_of_rmcp: f64,
    ) -> Result<Vec<Section>> {
        let scores = compare(bench, Pace::Peak, self.contenders(CLIENTS)).await?;
        Ok(vec![table(title, &scores).target(against_rmcp(
            title,
            &scores,
            share_of_rmcp,
        ))])
    }
}

pub async fn echo(bench: &Bench<'_>) -> Result<Vec<Section>> {
    Field::start(bench, "demo.wasm", Call::short_echo())
        .await?
        .hold_to(bench, "echo", 1.0 / 3.0)
        .await
}

pub async fn http2(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let protocol = Protocol::Http2 {
        connections: HTTP2_CONNECTIONS,
    };
    Field::start_over(bench, "demo.wasm", Call::short_echo(), protocol)
        .await?
        .hold_to(bench, "echo over HTTP/2", 1.0 / 3.0)
        .await
}

pub async fn structured(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let expected = Expected::Structured(serde_json::to_value(Table::of(ROWS))?);
    let call = Call::tool("rows", json!({"count": ROWS}), expected);
    let field = Field::start(bench, "workloads.wasm", call).await?;
    let scores = compare(bench, Pace::Peak, field.contenders(LARGE_CLIENTS)).await?;
    let title = format!("a structured result of {ROWS} rows");
    let target = against_rmcp(&title, &scores, 1.0);
    Ok(vec![table(&title, &scores).target(target)])
}

pub async fn isolated(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let field = Field::start(bench, "demo.wasm", Call::short_echo()).await?;
    let field = field.with_settings(json!({"isolation": "call"})).await?;
    field
        .hold_to(bench, "echo, new instance per call", 1.0)
        .await
}

pub async fn list(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let manifest = json!({"tools": tool_definitions(LISTED_TOOLS)}).to_string();
    let field = Field::start(bench, "hostile.wasm", Call::list_tools(LISTED_TOOLS)).await?;
    let field = field
        .with_settings(json!({"config": {"manifest": manifest}}))
        .await?;
    field
        .hold_to(
            bench,
            &format!("tools/list of {LISTED_TOOLS} tools"),
            1.0 / 5.0,
        )
        .await
}

pub async fn large(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let (smaller_bytes, larger_bytes) = (100 * KIB, 1024 * KIB);
    let smaller = Field::start(bench, "demo.wasm", Call::echo(smaller_bytes)).await?;
    let larger = Field::start(bench, "demo.wasm", Call::echo(larger_bytes)).await?;
    let ([a, b, c], [d, e, f]) = (
        smaller.contenders(LARGE_CLIENTS),
        larger.contenders(LARGE_CLIENTS),
    );
    let scores = compare(bench, Pace::Peak, [a, b, c, d, e, f]).await?;
    let (smaller, larger) = scores.split_at(3);

    let per_byte =
        |scores: &[Score], bytes: usize| scores[0].cpu_micros.map(|micros| micros / bytes as f64);
    let growth = per_byte(larger, larger_bytes).over(&per_byte(smaller, smaller_bytes));
    Ok(vec![
        table("echo of 100 KiB", smaller),
        table("echo of 1 MiB", larger)
            .target(against_rmcp("echo of 1 MiB", larger, 1.0))
            .target(Target::at_most(
                "echo, CPU per byte at 1 MiB over that at 100 KiB",
                growth,
                LINEAR_TOLERANCE,
            )),
    ])
}

fn table(title: &str, scores: &[Score]) -> Section {
    Section::new(title, scores.iter().map(Score::row)).charted()
}

fn against_rmcp(title: &str, scores: &[Score], share: f64) -> Target {
    Target::at_most(
        format!("{title}, CPU per call over rmcp's"),
        scores[0].cpu_micros.over(&scores[1].cpu_micros),
        share,
    )
}
