//! What one scenario runs in: the options, a scratch folder and a division of the cores.

use std::{fmt::Write, fs, path::PathBuf};

use anyhow::{Context, Result};
use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};
use tempfile::TempDir;

use crate::options::Options;

#[derive(Clone, Copy)]
pub enum Placement {
    /// The servers on one core and the load generator on another.
    Pinned,
    /// Everything on every core.
    Free,
}

pub struct Bench<'a> {
    pub options: &'a Options,
    scratch: TempDir,
    all_cores: CpuSet,
    generator_cores: CpuSet,
    server_cores: CpuSet,
}

impl<'a> Bench<'a> {
    /// Moves the calling thread to the load generator's cores, until the bench is dropped.
    pub fn new(options: &'a Options, placement: Placement) -> Result<Self> {
        let all_cores = sched_getaffinity(None)?;
        let cores: Vec<_> = (0..CpuSet::MAX_CPU)
            .filter(|core| all_cores.is_set(*core))
            .collect();
        let [generator_cores, server_cores] = match (placement, cores.as_slice()) {
            (Placement::Pinned, &[first, second, ..]) => [only(first), only(second)],
            _ => [all_cores; 2],
        };
        sched_setaffinity(None, &generator_cores)?;
        Ok(Self {
            options,
            scratch: TempDir::with_prefix("berth-bench-")?,
            all_cores,
            generator_cores,
            server_cores,
        })
    }

    /// A process inherits the cores of the thread that starts it.
    pub fn on_server_cores<T>(&self, start: impl FnOnce() -> T) -> Result<T> {
        sched_setaffinity(None, &self.server_cores)?;
        let started = start();
        sched_setaffinity(None, &self.generator_cores)?;
        Ok(started)
    }

    /// For a server with one thread.
    pub fn move_to_generator_cores(&self, process_id: u32) -> Result<()> {
        let thread = Pid::from_raw(process_id.try_into()?).context("no such process")?;
        Ok(sched_setaffinity(Some(thread), &self.generator_cores)?)
    }

    pub fn plugin(&self, file: &str) -> Result<Vec<u8>> {
        let path = self.options.plugins.join(file);
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn new_folder(&self) -> Result<PathBuf> {
        Ok(TempDir::new_in(&self.scratch)?.keep())
    }

    pub fn new_log(&self) -> Result<fs::File> {
        Ok(tempfile::Builder::new()
            .suffix(".log")
            .tempfile_in(&self.scratch)?
            .keep()?
            .0)
    }

    /// The last lines that each server logged.
    pub fn log_tails(&self) -> String {
        let entries = fs::read_dir(&self.scratch).into_iter().flatten().flatten();
        let mut tails = String::new();
        for log in entries.filter_map(|entry| fs::read_to_string(entry.path()).ok()) {
            for line in log.lines().skip(log.lines().count().saturating_sub(8)) {
                let _ = writeln!(tails, "  | {line}");
            }
        }
        tails
    }
}

impl Drop for Bench<'_> {
    fn drop(&mut self) {
        // The thread had these cores before, so it may have them again.
        let _ = sched_setaffinity(None, &self.all_cores);
    }
}

fn only(core: usize) -> CpuSet {
    let mut set = CpuSet::new();
    set.set(core);
    set
}
