//! Metrics by tenant and by plugin version, read from the snapshots at each scrape.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{follower::Follower, lookup::Catalog, snapshot::Tenant};
use crate::{
    telemetry::{ACTIVITY_DECAY, Family, Folder, Metrics, NAMED_ADVANTAGE, OTHER, Series},
    tenancy::TenantUsage,
};

pub fn export_metrics(
    catalog: Arc<Catalog>,
    follower: Arc<Follower>,
    max_series: usize,
    metrics: &Metrics,
) {
    let history = Mutex::new(History::default());
    let versions = Folder::new(max_series);
    metrics.sample(move || {
        let tenants = catalog.tenants();
        // A tenant that has done nothing on this node has no series.
        let mut active: Vec<_> = tenants
            .iter()
            .map(|tenant| Sample {
                tenant,
                usage: tenant.handle.usage(),
            })
            .filter(|sample| !sample.usage.cpu_time.is_zero() || sample.usage.streams > 0)
            .collect();
        let mut history = history.lock();
        history.rank(&mut active, max_series);
        let (named, folded) = active.split_at(max_series.min(active.len()));
        let mut families = counters(named, &history.folded);
        families.extend(gauges(named, folded));
        families.push(by_version(&active, &versions));
        let count = Family::gauge("berth_tenants", "Tenants that this node knows.");
        families.push(count.with(tenants.len() as f64));
        let unreadable = Family::gauge(
            "berth_tenants_unreadable",
            "Tenants whose stored settings this release cannot read, and which get 503 here.",
        );
        families.push(unreadable.with(catalog.unreadable_tenants() as f64));
        let age = Family::gauge(
            "berth_snapshot_age_seconds",
            "Time since this node last read the catalog from the store.",
        );
        families.push(age.with(follower.snapshot_age().as_secs_f64()));
        let outdated = Family::gauge(
            "berth_plugins_outdated",
            "Plugins for which this node serves an earlier version, until it has the new code.",
        );
        families.push(outdated.with(follower.switchovers.plugins() as f64));
        families
    });
}

struct Sample<'a> {
    tenant: &'a Tenant,
    usage: TenantUsage,
}

/// What earlier scrapes saw.
#[derive(Default)]
struct History {
    tenants: HashMap<i64, Seen>,
    /// The times of tenants while they were not named.
    folded: TenantUsage,
}

#[derive(Default)]
struct Seen {
    cpu_time: Duration,
    store_time: Duration,
    /// Its seconds of threads and of the store, with the older ones counting for less.
    activity: f64,
    was_named: bool,
}

impl History {
    /// Puts first the tenants that have the largest part of something: of a budget, or of the time
    /// that all have had lately.
    fn rank(&mut self, samples: &mut [Sample], named: usize) {
        let mut before = std::mem::take(&mut self.tenants);
        for Sample { tenant, usage } in samples.iter() {
            let mut seen = before.remove(&tenant.id).unwrap_or_default();
            let new_time = usage.cpu_time + usage.store_time - seen.cpu_time - seen.store_time;
            seen.activity = seen.activity * ACTIVITY_DECAY + new_time.as_secs_f64();
            self.tenants.insert(tenant.id, seen);
        }
        let all_activity: f64 = self.tenants.values().map(|seen| seen.activity).sum();
        samples.sort_by_cached_key(|Sample { tenant, usage }| {
            let seen = &self.tenants[&tenant.id];
            let part = usage.largest_fraction.max(seen.activity / all_activity);
            let advantage = if seen.was_named { NAMED_ADVANTAGE } else { 1.0 };
            // The bits of numbers that are not negative are in the numbers' order.
            std::cmp::Reverse((part * advantage).to_bits())
        });
        for (index, Sample { tenant, usage }) in samples.iter().enumerate() {
            let seen = self.tenants.get_mut(&tenant.id).expect("it was just added");
            seen.was_named = index < named;
            if !seen.was_named {
                self.folded.cpu_time += usage.cpu_time - seen.cpu_time;
                self.folded.store_time += usage.store_time - seen.store_time;
            }
            seen.cpu_time = usage.cpu_time;
            seen.store_time = usage.store_time;
        }
    }
}

fn counters(named: &[Sample], folded: &TenantUsage) -> Vec<Family> {
    let counter = |name, help, value: fn(&TenantUsage) -> Duration| {
        let mut family = Family::counter(name, help);
        for Sample { tenant, usage } in named {
            family.add(&[("tenant", &tenant.name)], value(usage).as_secs_f64());
        }
        if !value(folded).is_zero() {
            family.add(&[("tenant", OTHER)], value(folded).as_secs_f64());
        }
        family
    };
    vec![
        counter(
            "berth_tenant_cpu_seconds_total",
            "Thread time spent on a tenant's calls and compilations.",
            |usage| usage.cpu_time,
        ),
        counter(
            "berth_tenant_store_seconds_total",
            "Time for which a tenant's transactions had a connection to the store.",
            |usage| usage.store_time,
        ),
    ]
}

fn gauges(named: &[Sample], folded: &[Sample]) -> Vec<Family> {
    let gauge = |name, help, value: fn(&Sample) -> f64| {
        let mut family = Family::gauge(name, help);
        for sample in named {
            family.add(&[("tenant", &sample.tenant.name)], value(sample));
        }
        if !folded.is_empty() {
            family.add(&[("tenant", OTHER)], folded.iter().map(value).sum());
        }
        family
    };
    vec![
        gauge(
            "berth_tenant_calls_in_flight",
            "A tenant's running steps.",
            |sample| sample.usage.calls_in_flight as f64,
        ),
        gauge(
            "berth_tenant_calls_queued",
            "A tenant's calls that wait for a permit.",
            |sample| sample.usage.calls_queued as f64,
        ),
        gauge(
            "berth_tenant_calls_in_flight_limit",
            "The most steps that a tenant may run.",
            |sample| sample.tenant.limits.calls_in_flight as f64,
        ),
        gauge(
            "berth_tenant_calls_queued_limit",
            "The most calls of a tenant that may wait.",
            |sample| sample.tenant.limits.queued_calls as f64,
        ),
        gauge(
            "berth_tenant_memory_bytes",
            "Memory of a tenant's instances.",
            |sample| sample.usage.memory_bytes as f64,
        ),
        gauge(
            "berth_tenant_memory_limit_bytes",
            "The most memory that a tenant's instances may have.",
            |sample| sample.tenant.limits.memory_bytes as f64,
        ),
        gauge(
            "berth_tenant_streams",
            "A tenant's open streams.",
            |sample| sample.usage.streams as f64,
        ),
    ]
}

fn by_version(samples: &[Sample], folder: &Folder) -> Family {
    let mut calls = Family::counter(
        "berth_plugin_calls_total",
        "Calls that a live plugin version ended.",
    );
    let runners: Vec<_> = samples
        .iter()
        .flat_map(|sample| sample.tenant.live_runners())
        .map(|(server, runner)| (server, runner, runner.version.to_string()))
        .collect();
    let series = runners.iter().map(|(server, runner, version)| Series {
        labels: [&server.tenant, &server.name, &runner.plugin, version],
        meter: &runner.meter,
    });
    folder.fold(series, |[tenant, server, plugin, version], totals| {
        let labels = [
            ("tenant", tenant),
            ("server", server),
            ("plugin", plugin),
            ("version", version),
        ];
        totals.count_into(&mut calls, &labels);
    });
    calls
}
