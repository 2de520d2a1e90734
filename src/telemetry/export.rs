//! Sends spans to a collector in batches, and counts those that do not get there.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use opentelemetry::Context;
use opentelemetry_otlp::{WithTonicConfig, tonic_types::transport::ClientTlsConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{BatchConfigBuilder, BatchSpanProcessor, Span, SpanData, SpanExporter, SpanProcessor},
};
use prometheus::IntCounter;

use super::LogLimit;

const DEFAULT_QUEUE_SIZE: usize = 2048;

/// The value of an environment variable, unless it is empty.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// An exporter's setting, which its variable for traces overrides.
pub(super) fn otlp_setting(name: &str) -> Option<String> {
    let for_traces = variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"));
    for_traces.or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// The library keeps its own count of dropped spans private. So this turns them away itself, just
/// before the library's queue is full.
#[derive(Debug)]
pub(super) struct CountingProcessor {
    batches: BatchSpanProcessor,
    queued: Arc<AtomicUsize>,
    capacity: usize,
    dropped: IntCounter,
}

impl CountingProcessor {
    pub fn from_environment(dropped: IntCounter) -> anyhow::Result<Self> {
        let capacity = variable("OTEL_BSP_MAX_QUEUE_SIZE").and_then(|size| size.parse().ok());
        let capacity = capacity.unwrap_or(DEFAULT_QUEUE_SIZE);
        let queued = Arc::<AtomicUsize>::default();
        let exporter = CountingExporter {
            otlp: otlp_exporter()?,
            queued: queued.clone(),
            dropped: dropped.clone(),
            failure_log: LogLimit::default(),
        };
        let config = BatchConfigBuilder::default().with_max_queue_size(capacity);
        let batches = BatchSpanProcessor::builder(exporter).with_batch_config(config.build());
        Ok(Self {
            batches: batches.build(),
            queued,
            capacity,
            dropped,
        })
    }
}

fn otlp_exporter() -> anyhow::Result<opentelemetry_otlp::SpanExporter> {
    let builder = opentelemetry_otlp::SpanExporter::builder();
    let is_grpc = otlp_setting("PROTOCOL").is_some_and(|protocol| protocol == "grpc");
    let is_insecure = otlp_setting("INSECURE").is_some_and(|set| set.eq_ignore_ascii_case("true"));
    let has_tls = otlp_setting("ENDPOINT").is_some_and(|endpoint| {
        endpoint.starts_with("https://") || !(endpoint.contains("://") || is_insecure)
    });
    if !(is_grpc && has_tls) {
        return Ok(builder.build()?);
    }
    // Left to itself, the library trusts no root at all.
    let tls = ClientTlsConfig::new().with_native_roots();
    Ok(builder.with_tonic().with_tls_config(tls).build()?)
}

impl SpanProcessor for CountingProcessor {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        let add = |queued| (queued < self.capacity).then_some(queued + 1);
        match self.queued.fetch_update(Relaxed, Relaxed, add) {
            Ok(_) => self.batches.on_end(span),
            Err(_) => self.dropped.inc(),
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.batches.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.batches.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.batches.set_resource(resource);
    }
}

#[derive(Debug)]
struct CountingExporter {
    otlp: opentelemetry_otlp::SpanExporter,
    queued: Arc<AtomicUsize>,
    dropped: IntCounter,
    failure_log: LogLimit<1>,
}

impl SpanExporter for CountingExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let count = batch.len();
        self.queued.fetch_sub(count, Relaxed);
        let exported = self.otlp.export(batch).await;
        if let Err(error) = &exported {
            self.dropped.inc_by(count as u64);
            if self.failure_log.allows() {
                tracing::warn!(%error, count, "spans were not exported");
            }
        }
        exported
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.otlp.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
