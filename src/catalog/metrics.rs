//! Metrics by tenant and by plugin version, read from the snapshots at each scrape.

use super::Catalog;
use crate::telemetry::Family;

impl Catalog {
    /// A tenant that has done nothing on this node has no series.
    pub(super) fn families(&self) -> Vec<Family> {
        let mut by_tenant = [
            Family::counter(
                "berth_tenant_cpu_seconds_total",
                "Thread time spent on a tenant's calls.",
            ),
            Family::gauge("berth_tenant_calls_in_flight", "A tenant's running steps."),
            Family::gauge(
                "berth_tenant_calls_queued",
                "A tenant's calls that wait for a place.",
            ),
            Family::gauge(
                "berth_tenant_calls_in_flight_limit",
                "The most steps that a tenant may run.",
            ),
            Family::gauge(
                "berth_tenant_calls_queued_limit",
                "The most calls of a tenant that may wait.",
            ),
            Family::gauge(
                "berth_tenant_memory_bytes",
                "Memory of a tenant's instances.",
            ),
            Family::gauge(
                "berth_tenant_memory_limit_bytes",
                "The most memory that a tenant's instances may have.",
            ),
            Family::gauge("berth_tenant_streams", "A tenant's open streams."),
        ];
        let mut by_version = Family::counter(
            "berth_plugin_calls_total",
            "Calls that a live plugin version ended.",
        );
        let tenants = self.tenants();
        for tenant in tenants.iter().filter(|tenant| {
            !tenant.account.cpu_time().is_zero() || tenant.account.streams.used() > 0
        }) {
            let (account, calls) = (&tenant.account, &tenant.throttles.calls);
            let counts = [
                calls.in_flight(),
                calls.waiting(),
                tenant.limits.calls_in_flight as usize,
                tenant.limits.queued_calls as usize,
                account.memory.used(),
                account.memory.limit(),
                account.streams.used(),
            ];
            let values = std::iter::once(account.cpu_time().as_secs_f64())
                .chain(counts.map(|count| count as f64));
            by_tenant
                .iter_mut()
                .zip(values)
                .for_each(|(family, value)| family.add(&[("tenant", &tenant.name)], value));
            for server in tenant.servers.values() {
                for runner in server
                    .plugins
                    .values()
                    .flat_map(|plugin| plugin.releases())
                    .map(|release| &release.runner)
                {
                    let version = runner.version.to_string();
                    let labels = [
                        ("tenant", &*tenant.name),
                        ("server", &server.name),
                        ("plugin", &runner.plugin),
                        ("version", &version),
                    ];
                    runner.meter.count_into(&mut by_version, &labels);
                }
            }
        }
        let count = Family::gauge("berth_tenants", "Tenants that this node knows.")
            .with(tenants.len() as f64);
        let age = Family::gauge(
            "berth_snapshot_age_seconds",
            "Time since this node last read the catalog from the store.",
        );
        by_tenant
            .into_iter()
            .chain([
                by_version,
                count,
                age.with(self.last_read.lock().elapsed().as_secs_f64()),
            ])
            .collect()
    }
}
