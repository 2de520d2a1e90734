//! One case on a new daemon: the quiet tenant alone, the loads' set-up, and both together.

use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit, setpriority_process};
use tokio::sync::{oneshot, watch};

use super::{
    background::Background,
    cases::Case,
    findings::Findings,
    quiet::{QuietTenant, Timings, Visit},
    stage::Stage,
    tally::Tally,
};
use crate::{
    bench::Bench,
    load::within,
    servers::{Berth, Database, Launch, Process, ScratchDatabase, StoreKind},
};

pub const MAX_MEMORY_MIB: f64 = 1024.0;
const MEMORY_CHECK_PERIOD: Duration = Duration::from_millis(20);
const SET_UP_TIMEOUT: Duration = Duration::from_secs(600);
/// How long a load may go on after the measurement, to finish its first check.
const PROOF_TIMEOUT: Duration = Duration::from_secs(30);
const LOWEST_PRIORITY: i32 = 19;

pub struct Trial {
    pub name: &'static str,
    pub cases: &'static [Case],
    pub store: StoreKind,
    pub descriptors: Option<u64>,
    /// Of the measurement beside the loads.
    pub length: Duration,
}

/// What a trial has started. It outlives a measurement that the daemon's death cuts short.
#[derive(Default)]
struct Running {
    threads: Vec<Background>,
    tallies: Vec<(&'static str, Tally)>,
    alone: Timings,
    beside: Timings,
}

impl Trial {
    pub async fn run(&self, bench: &Bench<'_>) -> Result<Findings> {
        let scratch = match (self.store, &bench.options.database_url) {
            (StoreKind::Postgres, Some(url)) => Some(ScratchDatabase::create(url)?),
            _ => None,
        };
        let mut berth = self.launch(bench, scratch.as_ref())?.start(bench).await?;
        let database = match &scratch {
            Some(scratch) => Database::Postgres(scratch.url.clone()),
            None => Database::Sqlite(berth.data().join("berth.db")),
        };

        let mut running = Running::default();
        let mut peak_mib = 0.0;
        let measuring = self.measure(bench, &berth, database, &mut running);
        let ending = tokio::select! {
            measured = measuring => measured.map(|()| None),
            death = watch_memory(&berth.process, &mut peak_mib) => Ok(Some(death)),
        };
        // Read first, since what follows would count as errors.
        let findings = ending.map(|death| Findings {
            name: self.name,
            alone: std::mem::take(&mut running.alone),
            beside: std::mem::take(&mut running.beside),
            loads: running
                .tallies
                .iter()
                .map(|(name, tally)| (*name, tally.counts().clone()))
                .collect(),
            peak_mib,
            death,
        });
        // A load's thread gets little time to end in while the daemon is busy.
        running.threads.iter_mut().for_each(Background::stop);
        berth.process.kill().await?;
        drop(running);
        // Only to free the disk early: the bench removes whatever is left.
        let _ = std::fs::remove_dir_all(berth.data());
        findings
    }

    fn launch(&self, bench: &Bench, scratch: Option<&ScratchDatabase>) -> Result<Launch> {
        // As a variable, so that a release without the setting starts too.
        let mut launch = Launch::new(bench, 2)?
            .variable("BERTH_MAX_MEMORY", &format!("{MAX_MEMORY_MIB}MiB"))
            .reaching_loopback();
        if let Some(scratch) = scratch {
            launch = launch.on_postgres(&scratch.url);
        }
        if let Some(descriptors) = self.descriptors {
            launch = launch.descriptor_limit(descriptors);
        }
        Ok(launch)
    }

    async fn measure(
        &self,
        bench: &Bench<'_>,
        berth: &Berth,
        database: Database,
        running: &mut Running,
    ) -> Result<()> {
        let demo = bench.plugin("demo.wasm")?.into();
        let quiet = QuietTenant::create(berth, &demo, bench.options.hostile.quiet_weight).await?;
        flush_disk(berth)?;
        let alone = Visit::start(&quiet, bench.options.window).await?;
        running.alone = alone.timings().await?;

        let stage = Stage {
            name: self.name,
            mcp_address: berth.mcp_address,
            admin_address: berth.admin_address,
            metrics_address: berth.metrics_address,
            database,
            demo,
            hostile: bench.plugin("hostile.wasm")?.into(),
            quiet: quiet.endpoint.clone(),
            population: bench.options.population,
            most_connections: self.most_connections(),
            tally: Tally::default(),
        };
        let go = watch::Sender::new(false);
        for case in self.cases {
            let set_up = running.set_up(case, &stage, go.subscribe());
            let set_up = within(SET_UP_TIMEOUT, set_up).await;
            set_up.with_context(|| format!("cannot set up {}", case.name))?;
        }

        flush_disk(berth)?;
        let beside = Visit::start(&quiet, self.length).await?;
        go.send_replace(true);
        running.beside = beside.timings().await?;
        // A proof that is still owed after this is reported with the findings.
        let _ = tokio::time::timeout(PROOF_TIMEOUT, running.proofs()).await;
        // A death in the last moment must still be seen.
        tokio::time::sleep(2 * MEMORY_CHECK_PERIOD).await;
        Ok(())
    }

    /// Leaves descriptors for the quiet tenant and the other loads, which share this process.
    fn most_connections(&self) -> usize {
        // One address has about 28,000 ports to connect from.
        const MOST: u64 = 25_000;
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let room = match self.cases {
            [_] => limit.saturating_sub(1000),
            // Two loads take what the others leave.
            _ => limit.saturating_sub(8000) / 2,
        };
        room.min(MOST) as usize
    }
}

impl Running {
    /// Sets a load up on a thread of its own, where it then waits for `go`.
    async fn set_up(
        &mut self,
        case: &'static Case,
        stage: &Stage,
        mut go: watch::Receiver<bool>,
    ) -> Result<()> {
        let tally = Tally::default();
        let stage = Stage {
            name: case.name,
            tally: tally.clone(),
            ..stage.clone()
        };
        let (report, is_set_up) = oneshot::channel();
        let thread = Background::start(case.name, async move || {
            let ready = (case.set_up)(&stage).await.and_then(|load| {
                // On Linux this lowers one thread, and not the whole process.
                setpriority_process(Some(rustix::thread::gettid()), LOWEST_PRIORITY)?;
                Ok(load)
            });
            let load = match ready {
                Ok(load) => load,
                Err(error) => return drop(report.send(Err(error))),
            };
            stage.tally.reset(load.owes_proof);
            let _ = report.send(Ok(()));
            if go.wait_for(|go| *go).await.is_ok() {
                load.start(stage).await;
            }
        })?;
        self.threads.push(thread);
        is_set_up.await.context("its thread ended")??;
        self.tallies.push((case.name, tally));
        Ok(())
    }

    async fn proofs(&self) {
        while self
            .tallies
            .iter()
            .any(|(_, tally)| tally.counts().owes_proof)
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

/// What was written earlier would otherwise delay the first commits of a measurement.
fn flush_disk(berth: &Berth) -> Result<()> {
    Ok(rustix::fs::syncfs(std::fs::File::open(berth.data())?)?)
}

/// Keeps `peak_mib` up to date. Returns why the daemon is lost, when it has died or must be killed
/// to protect the machine.
async fn watch_memory(daemon: &Process, peak_mib: &mut f64) -> &'static str {
    loop {
        match daemon.peak_resident_mib() {
            Ok(mib) => *peak_mib = mib,
            Err(_) => return "the daemon died",
        }
        if *peak_mib > 2.0 * MAX_MEMORY_MIB {
            return "the daemon was killed at twice --max-memory";
        }
        tokio::time::sleep(MEMORY_CHECK_PERIOD).await;
    }
}
