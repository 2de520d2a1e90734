//! Runs plugins under wasmtime: the engine, their instances and what the host lets them do.

mod code;
mod compiler;
mod context;
pub mod egress;
mod engine;
mod fault;
mod guest;
mod host;
mod idle;
mod instance;
mod journal;
mod kv;
mod library;
mod plain;
mod program;
mod stdio;
mod ticker;

use std::{path::PathBuf, sync::Arc};

pub use code::{Code, LoadError};
pub use context::{CallContext, Outcome, Reporter, Step, StepOutcome};
pub use fault::Fault;
pub use journal::{Journal, Journals};
pub use library::{Library, Shelf};
pub use plain::with_wit_docs;
pub use program::{Grants, Program, ProgramLimits, Tenancy};

use crate::{
    shard::Quota,
    store::Store,
    telemetry::{Family, Metrics},
};

pub struct SandboxConfig {
    /// Where compiled code is kept.
    pub cache_dir: PathBuf,
    pub max_instances: u32,
    pub workers: usize,
}

pub struct Sandbox {
    pub library: Arc<Library>,
    pub journals: Journals,
    ticker: ticker::Ticker,
    instances: Arc<Quota>,
    idle: idle::IdlePrograms,
    faults: [prometheus::IntCounter; Fault::KINDS.len()],
    store: Store,
    workers: usize,
}

impl Sandbox {
    pub fn start(
        config: SandboxConfig,
        store: Store,
        metrics: &Metrics,
    ) -> anyhow::Result<Arc<Self>> {
        let engine = engine::build(config.max_instances)?;
        let sandbox = Arc::new(Self {
            library: Library::start(&engine, &config, store.clone(), metrics)?,
            journals: Journals::new(store.clone()),
            ticker: ticker::Ticker::start(engine)?,
            instances: Quota::new(config.max_instances as usize),
            idle: idle::IdlePrograms::default(),
            faults: metrics.counters(
                "berth_plugin_faults_total",
                "Steps that the sandbox ended.",
                "kind",
                Fault::KINDS,
            ),
            store,
            workers: config.workers,
        });
        let sampled = sandbox.clone();
        metrics.sample(move || {
            let (idle, all) = (sampled.idle.instances(), sampled.instances.used());
            let mut instances = Family::gauge("berth_instances", "Plugin instances.");
            instances.add(&[("state", "idle")], idle as f64);
            instances.add(&[("state", "running")], all.saturating_sub(idle) as f64);
            let capacity = Family::gauge(
                "berth_instance_capacity",
                "The most plugin instances at once.",
            );
            vec![instances, capacity.with(sampled.instances.limit() as f64)]
        });
        Ok(sandbox)
    }

    /// Drops the instances that no call has used for `age`.
    pub fn evict_idle(&self, age: std::time::Duration) {
        self.idle.evict_older_than(age);
    }
}
