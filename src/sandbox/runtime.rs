//! What all the programs of a node share.

use std::{collections::HashMap, sync::Arc, time::Duration};

use prometheus::IntCounter;
use wasmtime::Engine;

use super::{code_cache::CodeCache, fault::Fault, idle::IdleIndex, ticker::Ticker};
use crate::{
    budget::Budget,
    telemetry::{Family, Metrics},
};

pub struct Sandbox {
    pub(super) code_cache: Arc<CodeCache>,
    pub(super) ticker: Ticker,
    pub(super) idle: Arc<IdleIndex>,
    pub(super) workers: usize,
    faults: HashMap<&'static str, IntCounter>,
}

impl Sandbox {
    /// The budgets are given the idle instances to drop. Programs take from them through their
    /// tenant's handle.
    pub fn start(
        engine: Engine,
        code_cache: Arc<CodeCache>,
        instances: Arc<Budget>,
        memory: &Budget,
        workers: usize,
        metrics: &Metrics,
    ) -> anyhow::Result<Arc<Self>> {
        let idle = Arc::<IdleIndex>::default();
        instances.set_spare(idle.clone());
        memory.set_spare(idle.clone());
        let sampled = idle.clone();
        metrics.sample(move || instance_metrics(&sampled, &instances));
        let help = "Steps that the sandbox ended.";
        let faults = metrics.counters("berth_plugin_faults_total", help, "kind", Fault::KINDS);
        Ok(Arc::new(Self {
            code_cache,
            ticker: Ticker::start(engine)?,
            idle,
            workers,
            faults: Fault::KINDS.into_iter().zip(faults).collect(),
        }))
    }

    /// Drops the instances that no call has used for `age`.
    pub fn evict_idle(&self, age: Duration) {
        self.idle.evict_older_than(age);
    }

    pub(super) fn count(&self, fault: &Fault) {
        self.faults[fault.kind()].inc();
    }
}

fn instance_metrics(idle: &IdleIndex, pool: &Budget) -> Vec<Family> {
    let idle = idle.instances();
    let running = pool.used().saturating_sub(idle);
    let mut instances = Family::gauge("berth_instances", "Plugin instances.");
    instances.add(&[("state", "idle")], idle as f64);
    instances.add(&[("state", "running")], running as f64);
    let capacity = Family::gauge(
        "berth_instance_capacity",
        "The most plugin instances at once.",
    );
    vec![instances, capacity.with(pool.capacity() as f64)]
}
