//! Keeps track of the plugins for which this node serves an earlier version, until it can stop.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    rollout::Track,
    snapshot::{Plugin, Tenant},
};

#[derive(Default)]
pub(super) struct Switchovers {
    /// The current snapshots that have stand-ins, by name.
    waiting: Mutex<HashMap<String, Arc<Tenant>>>,
    /// Servers whose lists have changed as a stand-in left. A client that heard of the upload may
    /// have been given the stand-in's list, so it must be told again.
    unannounced: Mutex<HashSet<i64>>,
}

impl Switchovers {
    /// To be called with each new snapshot of a tenant, and with `None` when it is gone.
    pub fn note(&self, name: &str, next: Option<&Arc<Tenant>>) {
        let mut waiting = self.waiting.lock();
        let previous = waiting.remove(name);
        let Some(next) = next else { return };
        if next.servers.values().any(|server| server.has_stand_ins) {
            waiting.insert(name.to_owned(), next.clone());
        }
        for before in previous
            .iter()
            .flat_map(|previous| previous.servers.values())
        {
            let Some(after) = next.servers.get(&before.name) else {
                continue;
            };
            let has_changed = |plugin: &Arc<Plugin>| {
                let successor = after.plugins.get(&plugin.name);
                successor.is_some_and(|successor| offers_differ(plugin, successor))
            };
            if before.plugins.values().any(has_changed) {
                self.unannounced.lock().insert(after.id);
            }
        }
    }

    pub fn are_waiting(&self) -> bool {
        !self.waiting.lock().is_empty()
    }

    /// The number of plugins that have a stand-in.
    pub fn plugins(&self) -> usize {
        let waiting = self.waiting.lock();
        let plugins = waiting.values().flat_map(|tenant| tenant.plugins());
        plugins.filter(|plugin| plugin.stand_ins.is_some()).count()
    }

    /// The revisions of the tenants that have a stand-in which is no longer needed.
    pub fn due(&self) -> Vec<i64> {
        let waiting = self.waiting.lock();
        let is_due =
            |tenant: &&Arc<Tenant>| tenant.plugins().any(|plugin| plugin.can_switch_over());
        let due = waiting.values().filter(is_due);
        due.map(|tenant| tenant.revision).collect()
    }

    pub fn unannounced(&self) -> Vec<i64> {
        self.unannounced.lock().iter().copied().collect()
    }

    pub fn announced(&self, server_id: i64) {
        self.unannounced.lock().remove(&server_id);
    }
}

/// Whether a stand-in has given way to a version with another manifest.
fn offers_differ(before: &Plugin, after: &Plugin) -> bool {
    Track::ALL.into_iter().any(|track| {
        let served = before.stand_in(track).zip(after.served(track));
        served.is_some_and(|(old, new)| old.row.manifest != new.row.manifest)
    })
}
