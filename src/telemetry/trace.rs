//! W3C trace context in and out, and spans exported over OTLP.

use std::{borrow::Cow, collections::HashMap, time::Duration};

use http::{HeaderMap, HeaderValue};
use opentelemetry::{
    Context,
    propagation::{Extractor, TextMapPropagator},
    trace::{SpanKind, TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{
        Config, IdGenerator, RandomIdGenerator, Sampler, SamplingDecision, SdkTracer,
        SdkTracerProvider, ShouldSample,
    },
};
use serde::{Deserialize, Serialize};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{
    Metrics,
    export::{CountingProcessor, otlp_setting, variable},
};

/// Spans of this target are exported; no others are.
pub const SPAN_TARGET: &str = "berth::span";

const MAX_VALUE_BYTES: usize = 8192;

/// The W3C headers that carry a trace from one service to the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Values", into = "Values")]
pub struct TraceHeaders {
    traceparent: Option<Box<str>>,
    tracestate: Option<Box<str>>,
    baggage: Option<Box<str>>,
}

/// The values in the order of `TraceHeaders::NAMES`. Tasks' rows hold them in this form.
type Values = [Option<Box<str>>; 3];

impl From<Values> for TraceHeaders {
    fn from([traceparent, tracestate, baggage]: Values) -> Self {
        Self {
            traceparent,
            tracestate,
            baggage,
        }
    }
}

impl From<TraceHeaders> for Values {
    fn from(headers: TraceHeaders) -> Self {
        [headers.traceparent, headers.tracestate, headers.baggage]
    }
}

impl TraceHeaders {
    pub const NAMES: [&str; 3] = ["traceparent", "tracestate", "baggage"];

    /// Reads each header through `get`, and leaves out whatever is malformed.
    pub fn read<'a>(get: impl Fn(&str) -> Option<Cow<'a, str>>) -> Self {
        let usable = |value: &Cow<str>| {
            value.len() <= MAX_VALUE_BYTES
                && value.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        };
        let mut headers =
            Self::from(Self::NAMES.map(|name| get(name).filter(usable).map(Box::from)));
        if headers.traceparent.is_none() || !headers.context().span().span_context().is_valid() {
            headers.traceparent = None;
            headers.tracestate = None;
        }
        headers
    }

    /// Takes from the HTTP headers what `_meta` did not give.
    pub fn fill_from(&mut self, http: &HeaderMap) {
        if self.traceparent.is_none() {
            let baggage = self.baggage.take();
            *self = Self::read(|name| http.get(name)?.to_str().ok().map(Cow::Borrowed));
            self.baggage = baggage.or(self.baggage.take());
        }
    }

    /// The same baggage, with `span` as the parent if it is being recorded.
    pub fn under(&self, span: &Span) -> Self {
        if span.is_disabled() {
            return self.clone();
        }
        let mut injected = HashMap::new();
        TraceContextPropagator::new().inject_context(&span.context(), &mut injected);
        let mut take = |name| {
            injected
                .remove(name)
                .filter(|value| !value.is_empty())
                .map(Box::from)
        };
        Self {
            traceparent: take("traceparent"),
            tracestate: take("tracestate"),
            baggage: self.baggage.clone(),
        }
    }

    /// The names and values of those that it has.
    pub fn pairs(&self) -> Vec<(String, String)> {
        let pair = |name: &str| Some((name.to_owned(), self.get(name)?.to_owned()));
        Self::NAMES.into_iter().filter_map(pair).collect()
    }

    pub fn write_to(&self, http: &mut HeaderMap) {
        for name in Self::NAMES {
            if let Some(value) = self
                .get(name)
                .and_then(|value| HeaderValue::from_str(value).ok())
            {
                http.insert(name, value);
            }
        }
    }

    fn context(&self) -> Context {
        match self.traceparent {
            Some(_) => TraceContextPropagator::new().extract_with_context(&Context::new(), self),
            None => Context::new(),
        }
    }
}

impl Extractor for TraceHeaders {
    fn get(&self, key: &str) -> Option<&str> {
        match key {
            "traceparent" => self.traceparent.as_deref(),
            "tracestate" => self.tracestate.as_deref(),
            "baggage" => self.baggage.as_deref(),
            _ => None,
        }
    }

    fn keys(&self) -> Vec<&str> {
        Self::NAMES.to_vec()
    }
}

/// The trace of one request or task step. The span is disabled unless it is sampled.
#[derive(Clone)]
pub struct Trace {
    pub span: Span,
    pub incoming: TraceHeaders,
}

impl Default for Trace {
    fn default() -> Self {
        Self {
            span: Span::none(),
            incoming: TraceHeaders::default(),
        }
    }
}

impl Trace {
    /// The headers that make later work a child of this span.
    pub fn headers(&self) -> TraceHeaders {
        self.incoming.under(&self.span)
    }

    pub fn id(&self) -> Option<String> {
        self.headers()
            .traceparent
            .as_deref()?
            .split('-')
            .nth(1)
            .map(str::to_owned)
    }
}

/// A span within the current one, or none if that is not being recorded.
pub fn child_span(name: &'static str, kind: &'static str) -> Span {
    let parent = Span::current();
    if parent.is_disabled() {
        return parent;
    }
    tracing::info_span!(
        target: SPAN_TARGET,
        parent: &parent,
        "child",
        otel.name = name,
        otel.kind = kind
    )
}

/// Starts and exports spans. It holds nothing while tracing is off.
pub struct Tracer(Option<Exporting>);

struct Exporting {
    provider: SdkTracerProvider,
    sampler: Box<dyn ShouldSample>,
}

impl Tracer {
    pub fn off() -> Self {
        Self(None)
    }

    /// Exports if the `OTEL_*` variables name an endpoint or the `otlp` exporter. Needs a runtime.
    pub fn from_environment(metrics: &Metrics) -> anyhow::Result<Self> {
        let help = "Spans that were lost to a full queue or a failed export.";
        let dropped = metrics.counter("berth_spans_dropped_total", help);
        let wanted = match variable("OTEL_TRACES_EXPORTER").as_deref() {
            None => otlp_setting("ENDPOINT").is_some(),
            Some("otlp") => true,
            Some("none") => false,
            Some(other) => {
                anyhow::bail!("OTEL_TRACES_EXPORTER is {other}; berth has otlp and none")
            }
        };
        if !wanted
            || variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
        {
            return Ok(Self(None));
        }
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES")
                .is_some_and(|attributes| attributes.contains("service.name="));
        let resource = if is_named {
            Resource::builder()
        } else {
            Resource::builder().with_service_name("berth")
        };
        let provider = SdkTracerProvider::builder()
            .with_span_processor(CountingProcessor::from_environment(dropped)?)
            .with_resource(resource.build())
            // `start` asks the configured sampler first, so that an unsampled call builds no span.
            .with_sampler(Sampler::AlwaysOn)
            .build();
        Ok(Self(Some(Exporting {
            provider,
            sampler: Config::default().sampler,
        })))
    }

    pub(super) fn sdk(&self) -> Option<SdkTracer> {
        self.0
            .as_ref()
            .map(|exporting| exporting.provider.tracer("berth"))
    }

    pub fn start(&self, incoming: TraceHeaders, make_span: impl FnOnce() -> Span) -> Trace {
        let Some(Exporting { sampler, .. }) = &self.0 else {
            return Trace {
                span: Span::none(),
                incoming,
            };
        };
        let parent = incoming.context();
        let trace_id = match parent.has_active_span() {
            true => parent.span().span_context().trace_id(),
            false => RandomIdGenerator::default().new_trace_id(),
        };
        let decision = sampler
            .should_sample(Some(&parent), trace_id, "", &SpanKind::Server, &[], &[])
            .decision;
        if decision != SamplingDecision::RecordAndSample {
            return Trace {
                span: Span::none(),
                incoming,
            };
        }
        let span = make_span();
        // Fails only for a span that has started, and this one is new.
        let _ = span.set_parent(parent);
        Trace { span, incoming }
    }

    /// Exports the spans that are still queued. It blocks the thread for two seconds at most.
    pub fn flush(&self) {
        if let Some(Exporting { provider, .. }) = &self.0
            && let Err(error) = provider.shutdown_with_timeout(Duration::from_secs(2))
        {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}
