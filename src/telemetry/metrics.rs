//! The registry in which each module declares its own metrics.

use std::{net::IpAddr, sync::Arc};

use parking_lot::Mutex;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder,
    core::Collector,
    proto::{self, MetricFamily, MetricType},
};

use super::{QueueMeter, QueueStatus, scrapers::Scrapers};

/// In seconds, from a warm call to a compilation.
pub(super) const BUCKETS: [f64; 13] = [
    0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0,
];

type Sampler = Box<dyn Fn() -> Vec<Family> + Send + Sync>;

#[derive(Clone)]
pub struct Metrics {
    registry: Registry,
    samplers: Arc<Mutex<Vec<Sampler>>>,
    scrapers: Arc<Mutex<Scrapers>>,
    queue_depth: IntGaugeVec,
    queue_capacity: IntGaugeVec,
    queue_wait: HistogramVec,
    queue_rejected: IntCounterVec,
}

impl Default for Metrics {
    fn default() -> Self {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        registry
            .register(Box::new(
                prometheus::process_collector::ProcessCollector::for_self(),
            ))
            .expect("it is the first");
        let gauges = |name, help| {
            register(
                &registry,
                IntGaugeVec::new(Opts::new(name, help), &["queue"]),
            )
        };
        let rejected = Opts::new("berth_queue_rejected_total", "Items that a queue refused.");
        Self {
            queue_depth: gauges("berth_queue_depth", "Items waiting in a queue."),
            queue_capacity: gauges("berth_queue_capacity", "Items that a queue can hold."),
            queue_wait: histograms(
                &registry,
                "berth_queue_wait_seconds",
                "Time spent in a queue.",
                &["queue"],
            ),
            queue_rejected: register(&registry, IntCounterVec::new(rejected, &["queue"])),
            samplers: Arc::default(),
            scrapers: Arc::default(),
            registry,
        }
    }
}

impl Metrics {
    pub fn counter(&self, name: &str, help: &str) -> IntCounter {
        register(&self.registry, IntCounter::new(name, help))
    }

    pub fn float_counter(&self, name: &str, help: &str) -> prometheus::Counter {
        register(&self.registry, prometheus::Counter::new(name, help))
    }

    /// One counter for each value of a label, all present from the start.
    pub fn counters<const N: usize>(
        &self,
        name: &str,
        help: &str,
        label: &str,
        values: [&str; N],
    ) -> [IntCounter; N] {
        let counters = self.labelled_counters(name, help, &[label]);
        values.map(|value| counters.with_label_values(&[value]))
    }

    pub fn labelled_counters(&self, name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
        let counters = IntCounterVec::new(Opts::new(name, help), labels);
        register(&self.registry, counters)
    }

    pub fn gauges(&self, name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
        register(
            &self.registry,
            IntGaugeVec::new(Opts::new(name, help), labels),
        )
    }

    pub fn gauge(&self, name: &str, help: &str) -> IntGauge {
        register(&self.registry, IntGauge::new(name, help))
    }

    pub fn histograms(&self, name: &str, help: &str, labels: &[&str]) -> HistogramVec {
        histograms(&self.registry, name, help, labels)
    }

    /// The meter of a queue. Queues that share a name are exported as their sum.
    pub fn queue(&self, name: &str, capacity: usize) -> QueueMeter {
        QueueMeter::new(
            self.queue_depth.with_label_values(&[name]),
            self.queue_capacity.with_label_values(&[name]),
            self.queue_wait.with_label_values(&[name]),
            self.queue_rejected.with_label_values(&[name]),
            capacity,
        )
    }

    /// Every queue, in the order of their names.
    pub fn queues(&self) -> Vec<QueueStatus> {
        let families = self.queue_depth.collect();
        let names = families
            .iter()
            .flat_map(MetricFamily::get_metric)
            .flat_map(|series| series.get_label())
            .map(|label| label.value());
        let read = |gauges: &IntGaugeVec, name| gauges.with_label_values(&[name]).get();
        let mut queues: Vec<_> = names
            .map(|name| QueueStatus {
                name: name.to_owned(),
                depth: read(&self.queue_depth, name),
                capacity: read(&self.queue_capacity, name),
            })
            .collect();
        queues.sort_by(|a, b| a.name.cmp(&b.name));
        queues
    }

    /// Adds families that are read at each scrape, so that a series ends when what it measures is
    /// gone.
    pub fn sample(&self, sampler: impl Fn() -> Vec<Family> + Send + Sync + 'static) {
        self.samplers.lock().push(Box::new(sampler));
    }

    /// `scraper` is the address of a Prometheus, if it is one that asks.
    pub fn render(&self, scraper: Option<IpAddr>) -> String {
        let mut families = self.registry.gather();
        let mut sampled: Vec<_> = self
            .samplers
            .lock()
            .iter()
            .flat_map(|sampler| sampler())
            .collect();
        if let Some(scraper) = scraper {
            self.scrapers.lock().zero_unseen(scraper, &mut sampled);
        }
        families.extend(
            sampled
                .into_iter()
                .map(|family| family.proto)
                .filter(|family| !family.get_metric().is_empty()),
        );
        TextEncoder::new()
            .encode_to_string(&families)
            .expect("every family has a name and a series")
    }
}

fn histograms(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> HistogramVec {
    register(
        registry,
        HistogramVec::new(
            HistogramOpts::new(name, help).buckets(BUCKETS.to_vec()),
            labels,
        ),
    )
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    collector: prometheus::Result<C>,
) -> C {
    let collector = collector.expect("metric names are valid");
    registry
        .register(Box::new(collector.clone()))
        .expect("each metric is declared once");
    collector
}

/// The series of one metric, as sampled for one scrape.
pub struct Family {
    pub(super) proto: MetricFamily,
    /// The indexes of the series that were at zero before they first appeared.
    pub(super) counted_from_zero: Vec<usize>,
}

impl Family {
    pub fn counter(name: &str, help: &str) -> Self {
        Self::new(name, help, MetricType::COUNTER)
    }

    pub fn gauge(name: &str, help: &str) -> Self {
        Self::new(name, help, MetricType::GAUGE)
    }

    pub(super) fn new(name: &str, help: &str, kind: MetricType) -> Self {
        let mut family = MetricFamily::default();
        family.set_name(name.to_owned());
        family.set_help(help.to_owned());
        family.set_field_type(kind);
        Self {
            proto: family,
            counted_from_zero: Vec::new(),
        }
    }

    pub fn add(&mut self, labels: &[(&str, &str)], value: f64) {
        let mut counter = proto::Counter::default();
        let mut gauge = proto::Gauge::default();
        counter.set_value(value);
        gauge.set_value(value);
        // The encoder reads whichever suits the family's type.
        let series = self.series(labels);
        series.set_counter(counter);
        series.set_gauge(gauge);
    }

    pub fn with(mut self, value: f64) -> Self {
        self.add(&[], value);
        self
    }

    pub(super) fn series(&mut self, labels: &[(&str, &str)]) -> &mut proto::Metric {
        let pairs = labels.iter().map(|(name, value)| {
            let mut pair = proto::LabelPair::default();
            pair.set_name((*name).to_owned());
            pair.set_value((*value).to_owned());
            pair
        });
        self.proto
            .mut_metric()
            .push_mut(proto::Metric::from_label(pairs.collect()))
    }
}
