//! The daemon's own log, on standard error.

use tracing_subscriber::{
    Layer,
    filter::{FilterExt, Targets, filter_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

use super::{Metrics, SPAN_TARGET, Tracer, lines::LineWriter};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub struct Logs(LineWriter);

impl Logs {
    /// Installs the process's subscriber: events to the log, spans to the tracer.
    pub fn install(
        format: LogFormat,
        levels: Targets,
        tracer: &Tracer,
        metrics: &Metrics,
    ) -> anyhow::Result<Self> {
        let writer = LineWriter::start("log", metrics, std::io::stderr())?;
        let sink = writer.clone();
        let lines = tracing_subscriber::fmt::layer().with_writer(move || sink.clone());
        let lines = match format {
            LogFormat::Text => lines.boxed(),
            LogFormat::Json => lines
                .json()
                .flatten_event(true)
                .with_span_list(false)
                .with_current_span(false)
                .boxed(),
        };
        let spans = tracer.sdk().map(|sdk| {
            let layer = tracing_opentelemetry::layer().with_tracer(sdk);
            let layer = layer
                .with_location(false)
                .with_threads(false)
                .with_target(false)
                .with_tracked_inactivity(false);
            layer.with_filter(Targets::new().with_target(SPAN_TARGET, tracing::Level::INFO))
        });
        // Without a hint here, the level of every silent `debug!` would be looked up as it runs.
        let is_event =
            filter_fn(|metadata| metadata.is_event()).with_max_level_hint(tracing::Level::TRACE);
        let events = levels.and(is_event);
        tracing_subscriber::registry()
            .with(lines.with_filter(events))
            .with(spans)
            .try_init()?;
        Ok(Self(writer))
    }

    pub fn flush(&self) {
        self.0.flush_queued();
    }
}
