//! Request counts and durations. A server owns its series, so they end when it does.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock, Weak},
};

use dashmap::DashMap;
use parking_lot::Mutex;
use prometheus::proto::MetricType;

use super::{
    Family, LogLimit, Metrics,
    folding::{Folder, Series},
    meter::{Meter, Outcome},
};

/// More than MCP has methods.
const METHOD_SLOTS: usize = 40;
const TOOL_METHOD: &str = "tools/call";

struct MethodMeter {
    name: &'static str,
    meter: Meter,
}

type MethodSlots = [OnceLock<Box<MethodMeter>>; METHOD_SLOTS];

pub struct ServerMeters {
    pub tenant: String,
    pub server: String,
    pub failure_log: LogLimit<1>,
    /// For the tokens that it refuses.
    pub refusal_log: LogLimit<10>,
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

    pub fn retain_tools(&self, exists: impl Fn(&str) -> bool) {
        self.tools.lock().retain(|name, _| exists(name));
    }

    fn methods(&self) -> impl Iterator<Item = &MethodMeter> {
        let slots = self
            .methods
            .get()
            .into_iter()
            .flat_map(|slots| slots.iter());
        slots.filter_map(|slot| slot.get().map(Box::as_ref))
    }

    /// Visits each meter with its method and tool.
    pub fn visit(&self, mut visit: impl FnMut(&'static str, &str, &Meter)) {
        self.methods()
            .for_each(|slot| visit(slot.name, "", &slot.meter));
        let tools = self.tools.lock().clone();
        tools
            .iter()
            .for_each(|(tool, meter)| visit(TOOL_METHOD, tool, meter));
    }
}

fn collect(servers: &[Arc<ServerMeters>], folder: &Folder) -> Vec<Family> {
    let mut counts = Family::counter("berth_requests_total", "MCP requests answered.");
    let mut durations = Family::new(
        "berth_request_duration_seconds",
        "Time to answer a request.",
        MetricType::HISTOGRAM,
    );
    let tools: Vec<_> = servers
        .iter()
        .map(|server| server.tools.lock().clone())
        .collect();
    let series = servers.iter().zip(&tools).flat_map(|(server, tools)| {
        let of_methods = server.methods().map(|slot| (slot.name, "", &slot.meter));
        let of_tools = tools
            .iter()
            .map(|(tool, meter)| (TOOL_METHOD, &**tool, &**meter));
        of_methods
            .chain(of_tools)
            .map(|(method, tool, meter)| Series {
                labels: [&server.tenant, &server.server, method, tool],
                meter,
            })
    });
    folder.fold(series, |[tenant, server, method, tool], totals| {
        let labels = [
            ("tenant", tenant),
            ("server", server),
            ("method", method),
            ("tool", tool),
        ];
        totals.count_into(&mut counts, &labels);
        totals.time_into(&mut durations, &labels);
    });
    vec![counts, durations]
}

#[derive(Clone)]
pub struct RequestMeters(Arc<DashMap<(String, String), Weak<ServerMeters>>>);

impl RequestMeters {
    pub fn new(max_series: usize, metrics: &Metrics) -> Self {
        let meters = Self(Arc::default());
        let servers = meters.0.clone();
        let folder = Folder::new(max_series);
        metrics.sample(move || {
            let live: Vec<_> = servers
                .iter()
                .filter_map(|server| server.upgrade())
                .collect();
            collect(&live, &folder)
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
                failure_log: LogLimit::default(),
                refusal_log: LogLimit::default(),
                methods: OnceLock::new(),
                tools: Mutex::default(),
            });
            *known = Arc::downgrade(&meters);
            meters
        })
    }

    /// Requests by outcome, of one tenant or of all.
    pub fn totals(&self, tenant: Option<&str>) -> BTreeMap<&'static str, u64> {
        let mut totals = BTreeMap::from(Outcome::NAMES.map(|name| (name, 0)));
        let servers = self.0.iter().filter_map(|server| server.upgrade());
        for server in servers.filter(|server| tenant.is_none_or(|name| name == server.tenant)) {
            server.visit(|_, _, meter| {
                for (name, count) in meter.totals().outcomes() {
                    *totals.entry(name).or_default() += count;
                }
            });
        }
        totals
    }

    pub fn forget(&self, tenant: &str, server: &str) {
        self.0.remove(&(tenant.to_owned(), server.to_owned()));
    }
}
