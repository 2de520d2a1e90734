//! Metrics by tenant and by plugin version, read from the snapshots at each scrape.

use std::sync::Arc;

use super::{
    follower::Follower,
    lookup::Catalog,
    release::Release,
    snapshot::{Plugin, Tenant},
};
use crate::{
    telemetry::{Family, Metrics},
    tenancy::TenantUsage,
};

pub fn export_metrics(catalog: Arc<Catalog>, follower: Arc<Follower>, metrics: &Metrics) {
    metrics.sample(move || {
        let tenants = catalog.tenants();
        // A tenant that has done nothing on this node has no series.
        let active: Vec<_> = tenants
            .iter()
            .map(|tenant| Sample {
                tenant,
                usage: tenant.handle.usage(),
            })
            .filter(|sample| !sample.usage.cpu_time.is_zero() || sample.usage.streams > 0)
            .collect();
        let mut families = by_tenant(&active);
        families.push(by_version(&active));
        let count = Family::gauge("berth_tenants", "Tenants that this node knows.");
        families.push(count.with(tenants.len() as f64));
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

fn by_tenant(samples: &[Sample]) -> Vec<Family> {
    let fill = |mut family: Family, value: fn(&Sample) -> f64| {
        for sample in samples {
            family.add(&[("tenant", &sample.tenant.name)], value(sample));
        }
        family
    };
    let gauge = |name, help, value| fill(Family::gauge(name, help), value);
    let cpu = Family::counter(
        "berth_tenant_cpu_seconds_total",
        "Thread time spent on a tenant's calls and compilations.",
    );
    vec![
        fill(cpu, |sample| sample.usage.cpu_time.as_secs_f64()),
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

fn by_version(samples: &[Sample]) -> Family {
    let mut calls = Family::counter(
        "berth_plugin_calls_total",
        "Calls that a live plugin version ended.",
    );
    for server in samples
        .iter()
        .flat_map(|sample| sample.tenant.servers.values())
    {
        for release in server.plugins.values().flat_map(|plugin| live(plugin)) {
            let runner = &release.runner;
            let version = runner.version.to_string();
            let labels = [
                ("tenant", &*server.tenant),
                ("server", &server.name),
                ("plugin", &runner.plugin),
                ("version", &version),
            ];
            runner.meter.count_into(&mut calls, &labels);
        }
    }
    calls
}

/// A plugin's releases and their stand-ins, with each version once.
fn live(plugin: &Plugin) -> Vec<&Arc<Release>> {
    let mut releases: Vec<_> = plugin.releases_and_stand_ins().collect();
    releases.sort_by_key(|release| release.runner.version);
    releases.dedup_by_key(|release| release.runner.version);
    releases
}
