//! What tracing costs when one call in a hundred is sampled and exported.

use std::{net::Ipv4Addr, sync::Arc};

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use tokio::{net::TcpListener, sync::Notify};

use super::{
    TENANT,
    contest::{CLIENTS, Contender, Pace, compare},
};
use crate::{
    bench::Bench,
    client::{Call, Crowd},
    load::{TIMEOUT, within},
    reference::accept,
    report::{Section, Target},
    servers::{Berth, Launch},
};

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let collector = format!("http://{}", listener.local_addr()?);
    let exported = Arc::new(Notify::new());
    let on_export = exported.clone();
    let sink = accept(
        listener,
        Some(http1::Builder::new()),
        service_fn(move |request| discard(request, on_export.clone())),
    );
    tokio::select! {
        Err(error) = sink => Err(error),
        sections = measure(bench, &collector, &exported) => sections,
    }
}

async fn discard(
    request: Request<Incoming>,
    exported: Arc<Notify>,
) -> hyper::Result<Response<String>> {
    if !request.into_body().collect().await?.to_bytes().is_empty() {
        exported.notify_one();
    }
    Ok(Response::default())
}

async fn measure(bench: &Bench<'_>, collector: &str, exported: &Notify) -> Result<Vec<Section>> {
    let untraced = Berth::start(bench, 1).await?;
    let traced = Launch::new(bench, 1)?
        .variable("OTEL_EXPORTER_OTLP_ENDPOINT", collector)
        .variable("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
        .variable("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
        .variable("OTEL_TRACES_SAMPLER_ARG", "0.01")
        // With the default of five seconds, a round's spans would be exported after it, uncounted.
        .variable("OTEL_BSP_SCHEDULE_DELAY", "250")
        .variable("NO_PROXY", "127.0.0.1")
        .start(bench)
        .await?;
    let demo = bench.plugin("demo.wasm")?;
    let crowd = |endpoint| Crowd::new(&endpoint, &Call::short_echo(), CLIENTS);
    let contenders = [
        Contender::new(
            "tracing off",
            &untraced.process,
            crowd(untraced.host(TENANT, &demo).await?),
        ),
        Contender::new(
            "1% sampled",
            &traced.process,
            crowd(traced.host(TENANT, &demo).await?),
        ),
    ];
    let [off, on] = compare(bench, Pace::Peak, contenders).await?;
    let first_export = async {
        exported.notified().await;
        Ok(())
    };
    within(TIMEOUT, first_export)
        .await
        .context("berth exported no spans")?;

    let figure = "echo with 1% traced, CPU per call over tracing off";
    let target = Target::at_most(figure, on.cpu_micros.over(&off.cpu_micros), 1.1);
    Ok(vec![
        Section::new("echo with traces", [off.row(), on.row()]).target(target),
    ])
}
