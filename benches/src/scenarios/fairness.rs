//! One tenant's echo latency, alone and beside a tenant that takes all it can.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::contest::{CLIENTS, turns};
use crate::{
    bench::Bench,
    client::{Call, Client, Crowd, Endpoint, Expected},
    components,
    load::{Run, closed, open},
    report::{Row, Section, Series, Target, percentile_ms},
    servers::{Admin, Berth},
};

const NEIGHBOUR: &str = "neighbour";
const UPLOAD_SERVER: &str = "large";
const UPLOAD_BYTES: usize = 20_000_000;
const VICTIM_CALLS_PER_SECOND: f64 = 500.0;
/// For berth to cancel one neighbour's calls before the next is measured.
const SETTLING: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
enum Neighbour {
    Quiet,
    Calling(&'static str),
    Uploading,
}

const NEIGHBOURS: [Neighbour; 5] = [
    Neighbour::Quiet,
    Neighbour::Calling("spin"),
    Neighbour::Calling("hog"),
    Neighbour::Calling("flood"),
    Neighbour::Uploading,
];

impl Neighbour {
    fn label(self) -> String {
        match self {
            Self::Quiet => "quiet".into(),
            Self::Calling(tool) => format!("beside {CLIENTS} {tool}"),
            Self::Uploading => format!("beside a {} MB upload", UPLOAD_BYTES / 1_000_000),
        }
    }
}

#[derive(Default)]
struct Score {
    p50_ms: Series,
    p99_ms: Series,
    worst_ms: Series,
    refused: Series,
    seconds: Series,
    busy_cores: Series,
}

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let (berth, demo) = (Berth::start(bench, 2).await?, bench.plugin("demo.wasm")?);
    let victim = Crowd::new(
        &berth.host("victim", &demo).await?,
        &Call::short_echo(),
        CLIENTS,
    );
    let hostile = berth
        .host(NEIGHBOUR, &bench.plugin("hostile.wasm")?)
        .await?;

    let mut scores = NEIGHBOURS.map(|_| Score::default());
    for (salt, turn) in turns(bench, NEIGHBOURS.len()).enumerate() {
        sleep(SETTLING).await;
        let neighbour = NEIGHBOURS[turn];
        let mut clients = victim.connect().await?;
        closed::drive(&mut clients, Duration::ZERO)
            .await?
            .tally
            .ensure_all_served()?;
        let (start, cpu_before) = (Instant::now(), berth.process.cpu_time()?);
        let run = match neighbour {
            Neighbour::Quiet => {
                open::drive(
                    clients,
                    VICTIM_CALLS_PER_SECOND,
                    sleep(bench.options.window),
                )
                .await
            }
            Neighbour::Calling(tool) => {
                open::beside(
                    clients,
                    VICTIM_CALLS_PER_SECOND,
                    keep_calling(hostile.clone(), tool, bench.options.window),
                )
                .await
            }
            Neighbour::Uploading => {
                beside_upload(
                    clients,
                    &berth,
                    components::padded(&demo, UPLOAD_BYTES, salt),
                )
                .await
            }
        };
        let mut tally = run.with_context(|| neighbour.label())?.tally;
        let (score, elapsed) = (&mut scores[turn], start.elapsed());
        score
            .busy_cores
            .push((berth.process.cpu_time()? - cpu_before).div_duration_f64(elapsed));
        score.seconds.push(elapsed.as_secs_f64());
        score.p50_ms.push(percentile_ms(&mut tally.latencies, 50));
        score.p99_ms.push(percentile_ms(&mut tally.latencies, 99));
        score
            .worst_ms
            .push(percentile_ms(&mut tally.latencies, 100));
        score.refused.push(tally.refused() as f64);
    }
    Ok(vec![section(&scores)])
}

/// Ends by closing its connections, which cancels the calls that are still running.
async fn keep_calling(endpoint: Endpoint, tool: &str, window: Duration) -> Result<()> {
    async fn without_end(mut client: Client) -> Result<Infallible> {
        loop {
            client.call().await?;
        }
    }
    let clients = Crowd::new(
        &endpoint,
        &Call::tool(tool, json!({}), Expected::ToolError),
        CLIENTS,
    )
    .connect()
    .await?;
    tokio::select! {
        Err(error) = try_join_all(clients.into_iter().map(without_end)) => Err(error),
        () = sleep(window) => Ok(()),
    }
}

async fn beside_upload(victim: Vec<Client>, berth: &Berth, component: Vec<u8>) -> Result<Run> {
    berth
        .admin()
        .await?
        .put_server(NEIGHBOUR, UPLOAD_SERVER)
        .await?;
    let (admin_address, mcp_address) = (berth.admin_address, berth.mcp_address);
    let upload = async move {
        Admin::connect(admin_address, mcp_address)
            .await?
            .upload(NEIGHBOUR, UPLOAD_SERVER, &component)
            .await
    };
    let run = open::beside(victim, VICTIM_CALLS_PER_SECOND, upload).await?;
    berth
        .admin()
        .await?
        .delete_server(NEIGHBOUR, UPLOAD_SERVER)
        .await?;
    Ok(run)
}

fn section(scores: &[Score]) -> Section {
    let rows = NEIGHBOURS.iter().zip(scores).map(|(neighbour, score)| {
        Row::new(neighbour.label())
            .figure("p50 ms", score.p50_ms.clone())
            .figure("p99 ms", score.p99_ms.clone())
            .figure("worst ms", score.worst_ms.clone())
            .figure("seconds", score.seconds.clone())
            .figure("berth's busy cores", score.busy_cores.clone())
    });
    let mut section = Section::new(
        format!("a victim's echo at {VICTIM_CALLS_PER_SECOND} calls/s"),
        rows,
    );
    let allowed_ms = 2.0 * scores[0].p99_ms.median() + 5.0;
    for (neighbour, score) in NEIGHBOURS.iter().zip(scores).skip(1) {
        let figure = format!("the victim's p99 {}, ms", neighbour.label());
        section = section.target(Target::at_most(figure, score.p99_ms.clone(), allowed_ms));
    }
    section.target(Target::never(
        "the victim's refused calls",
        &Series::of(scores, |score| score.refused.sum()),
    ))
}
