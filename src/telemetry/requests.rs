//! Request counts and durations. A server owns its series, so they end when it does.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use dashmap::DashMap;
use parking_lot::Mutex;
use prometheus::proto::{self, MetricType};
use serde::Serialize;

use super::{Family, Metrics, metrics::BUCKETS};

/// More than MCP has methods.
const METHOD_SLOTS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    /// A result with `isError`.
    ToolError,
    /// A JSON-RPC error for which the request is to blame, or that a plugin chose.
    Error,
    /// -32603.
    Internal,
    Denied,
    Limited,
    Unavailable,
    Cancelled,
}

impl Outcome {
    const NAMES: [&str; 8] = [
        "ok",
        "tool_error",
        "error",
        "internal",
        "denied",
        "limited",
        "unavailable",
        "cancelled",
    ];

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

#[derive(Default)]
pub struct Meter {
    outcomes: [AtomicU64; Outcome::NAMES.len()],
    buckets: [AtomicU64; BUCKETS.len() + 1],
    total_micros: AtomicU64,
}

impl Meter {
    /// Counts an outcome without a duration.
    pub fn count(&self, outcome: Outcome) {
        self.outcomes[outcome as usize].fetch_add(1, Relaxed);
    }

    pub fn record(&self, outcome: Outcome, duration: Duration) {
        let seconds = duration.as_secs_f64();
        self.count(outcome);
        self.buckets[BUCKETS.partition_point(|bound| *bound < seconds)].fetch_add(1, Relaxed);
        self.total_micros
            .fetch_add(duration.as_micros() as u64, Relaxed);
    }

    /// Adds a series for each outcome that has occurred. Returns whether any has.
    pub fn count_into(&self, family: &mut Family, labels: &[(&str, &str)]) -> bool {
        let counts = Outcome::NAMES
            .iter()
            .zip(&self.outcomes)
            .map(|(name, count)| (name, count.load(Relaxed)));
        let occurred: Vec<_> = counts.filter(|(_, count)| *count > 0).collect();
        for (name, count) in &occurred {
            family.add(&[labels, &[("outcome", name)]].concat(), *count as f64);
        }
        !occurred.is_empty()
    }

    fn histogram(&self) -> proto::Histogram {
        let mut count = 0;
        let buckets = BUCKETS.iter().zip(&self.buckets).map(|(bound, hits)| {
            count += hits.load(Relaxed);
            let mut bucket = proto::Bucket::default();
            bucket.set_upper_bound(*bound);
            bucket.set_cumulative_count(count);
            bucket
        });
        let mut histogram = proto::Histogram::default();
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(count + self.buckets[BUCKETS.len()].load(Relaxed));
        histogram.set_sample_sum(self.total_micros.load(Relaxed) as f64 / 1e6);
        histogram
    }
}

struct MethodMeter {
    name: &'static str,
    meter: Meter,
}

type MethodSlots = [OnceLock<Box<MethodMeter>>; METHOD_SLOTS];

pub struct ServerMeters {
    pub tenant: String,
    pub server: String,
    logged_at: AtomicI64,
    methods: OnceLock<Box<MethodSlots>>,
    tools: Mutex<HashMap<String, Arc<Meter>>>,
}

impl ServerMeters {
    /// The meter of the method with this name. `slot` is a small number that only it has.
    pub fn method(&self, slot: usize, name: &'static str) -> &Meter {
        let slots = self
            .methods
            .get_or_init(|| Box::new(std::array::from_fn(|_| OnceLock::new())));
        let new = || {
            Box::new(MethodMeter {
                name,
                meter: Meter::default(),
            })
        };
        &slots[slot].get_or_init(new).meter
    }

    /// The meter of requests whose method is unknown, or was never read.
    pub fn unknown_method(&self) -> &Meter {
        self.method(METHOD_SLOTS - 1, "unknown")
    }

    /// Only for tools that exist, so that made-up names make no series.
    pub fn tool(&self, name: &str) -> Arc<Meter> {
        self.tools
            .lock()
            .entry(name.to_owned())
            .or_default()
            .clone()
    }

    /// True once a second, so that one server's failures cannot flood the daemon's log.
    pub fn may_log(&self) -> bool {
        let second = crate::clock::now_ms() / 1000;
        self.logged_at.swap(second, Relaxed) != second
    }

    pub fn retain_tools(&self, exists: impl Fn(&str) -> bool) {
        self.tools.lock().retain(|name, _| exists(name));
    }

    /// Visits each meter with its method and tool.
    fn visit(&self, mut visit: impl FnMut(&str, &str, &Meter)) {
        for slot in self
            .methods
            .get()
            .into_iter()
            .flat_map(|slots| slots.iter())
            .filter_map(OnceLock::get)
        {
            visit(slot.name, "", &slot.meter);
        }
        let tools = self.tools.lock().clone();
        tools
            .iter()
            .for_each(|(tool, meter)| visit("tools/call", tool, meter));
    }

    fn collect(&self, counts: &mut Family, durations: &mut Family) {
        self.visit(|method, tool, meter| {
            let labels = [
                ("tenant", &*self.tenant),
                ("server", &self.server),
                ("method", method),
                ("tool", tool),
            ];
            if meter.count_into(counts, &labels) {
                durations.series(&labels).set_histogram(meter.histogram());
            }
        });
    }
}

#[derive(Clone)]
pub struct RequestMeters(Arc<DashMap<(String, String), Weak<ServerMeters>>>);

impl RequestMeters {
    pub fn new(metrics: &Metrics) -> Self {
        let meters = Self(Arc::default());
        let servers = meters.0.clone();
        metrics.sample(move || {
            let mut counts = Family::counter("berth_requests_total", "MCP requests answered.");
            let mut durations = Family::new(
                "berth_request_duration_seconds",
                "Time to answer a request.",
                MetricType::HISTOGRAM,
            );
            let live: Vec<_> = servers
                .iter()
                .filter_map(|server| server.upgrade())
                .collect();
            live.iter()
                .for_each(|server| server.collect(&mut counts, &mut durations));
            vec![counts, durations]
        });
        meters
    }

    /// The server's meters, which carry on from its previous snapshot.
    pub fn server(&self, tenant: &str, server: &str) -> Arc<ServerMeters> {
        let mut known = self
            .0
            .entry((tenant.to_owned(), server.to_owned()))
            .or_default();
        known.upgrade().unwrap_or_else(|| {
            let tenant = tenant.to_owned();
            let server = server.to_owned();
            let meters = Arc::new(ServerMeters {
                tenant,
                server,
                logged_at: 0.into(),
                methods: OnceLock::new(),
                tools: Mutex::default(),
            });
            *known = Arc::downgrade(&meters);
            meters
        })
    }

    /// Requests by outcome, of one tenant or of all.
    pub fn totals(&self, tenant: Option<&str>) -> BTreeMap<&'static str, u64> {
        let mut totals = [0; Outcome::NAMES.len()];
        let servers = self.0.iter().filter_map(|server| server.upgrade());
        for server in servers.filter(|server| tenant.is_none_or(|name| name == server.tenant)) {
            server.visit(|_, _, meter| {
                for (total, count) in totals.iter_mut().zip(&meter.outcomes) {
                    *total += count.load(Relaxed);
                }
            });
        }
        Outcome::NAMES.into_iter().zip(totals).collect()
    }

    pub fn forget(&self, tenant: &str, server: &str) {
        self.0.remove(&(tenant.to_owned(), server.to_owned()));
    }
}
