//! How much memory and how many descriptors the node has, and what is left of them for tenants.
//!
//! Not all that the process uses is charged to a tenant: there are also the catalog, loaded code, and
//! what the allocator has not given back. So a thread measures the process, and takes what nobody is
//! charged for off the two budgets.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use procfs::{Current, Meminfo, process::Process};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    budget::{Budget, Budgets},
    scheduler::Quota,
    telemetry::Metrics,
    vital,
};

/// Memory is measured more often while over half of it is in use.
const QUIET_INTERVAL: Duration = Duration::from_millis(50);
const BUSY_INTERVAL: Duration = Duration::from_millis(10);
const DESCRIPTOR_INTERVAL: Duration = Duration::from_secs(1);
/// mimalloc keeps freed memory for a second. Then whichever thread next frees a page gives all of it
/// back to the kernel, which can hold up a tenant's call for 20 ms. So this thread does it sooner.
const PURGE_INTERVAL: Duration = Duration::from_millis(750);
/// For the operator's connections, the store's, compilers' pipes and files that are open briefly.
const SPARE_DESCRIPTORS: usize = 64;
/// The most that one stranger's connection can make the node hold.
const STRANGER_BYTES: usize = 512 << 10;
const MAX_STRANGERS: usize = 4096;
const MAX_SIDE_STRANGERS: usize = 256;

/// The budgets whose capacities follow the measurements.
#[derive(Clone)]
pub(super) struct MeasuredBudgets {
    pub memory: Arc<Budget>,
    /// What child processes hold, which counts as this one's.
    pub compiler_memory: Arc<Quota>,
    pub descriptors: Arc<Budget>,
}

#[derive(Clone, Copy)]
pub(super) struct Capacity {
    pub memory_bytes: usize,
    descriptors: usize,
}

impl Capacity {
    /// Also raises the limit on descriptors as far as it goes.
    pub fn of(max_memory: Option<u64>) -> anyhow::Result<Self> {
        let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
        let current = maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
        let descriptors = getrlimit(Resource::Nofile)
            .current
            .unwrap_or(u32::MAX.into());
        let memory_bytes = match max_memory {
            Some(bytes) => bytes,
            None => available_memory().context("cannot find out how much memory there is")? / 4 * 3,
        };
        Ok(Self {
            memory_bytes: memory_bytes as usize,
            descriptors: descriptors as usize,
        })
    }

    /// The connections of the MCP listener that have shown no credential.
    pub fn strangers(self) -> usize {
        let in_memory = self.memory_bytes / 8 / STRANGER_BYTES;
        (self.descriptors / 16)
            .min(in_memory)
            .clamp(8, MAX_STRANGERS)
    }

    /// The same of the admin listener, and all of the metrics listener's.
    pub fn side_strangers(self) -> usize {
        (self.strangers() / 2).min(MAX_SIDE_STRANGERS)
    }

    /// Makes the budgets, and starts the thread that keeps their capacities true.
    pub fn budgets(self, all: &Budgets, metrics: &Metrics) -> anyhow::Result<MeasuredBudgets> {
        let budgets = MeasuredBudgets {
            memory: all.add("memory", self.memory_for_tenants(0)),
            compiler_memory: Quota::new(usize::MAX),
            descriptors: all.add("descriptors", self.descriptors_for_tenants(0)),
        };
        budgets.memory.give_allowances();
        let help = "The node's --max-memory.";
        let limit = metrics.gauge("berth_memory_limit_bytes", help);
        limit.set(self.memory_bytes as i64);
        let process = Process::myself()?;
        let watched = budgets.clone();
        std::thread::Builder::new()
            .name("berth-capacity".into())
            .spawn(vital::thread("the capacity", move || {
                self.watch(&process, &watched)
            }))?;
        Ok(budgets)
    }

    /// A fifth is kept for what is allocated between two measurements. Tenants always get an
    /// eighth, since shedding the last of their work would free next to nothing.
    fn memory_for_tenants(self, uncharged: usize) -> usize {
        let left = (self.memory_bytes / 5 * 4).saturating_sub(uncharged);
        left.max(self.memory_bytes / 8)
    }

    fn descriptors_for_tenants(self, uncharged: usize) -> usize {
        let kept = self.strangers() + 2 * self.side_strangers() + SPARE_DESCRIPTORS;
        let left = self.descriptors.saturating_sub(kept + uncharged);
        left.max(self.descriptors / 8)
    }

    fn watch(self, process: &Process, budgets: &MeasuredBudgets) {
        let mut since_count = DESCRIPTOR_INTERVAL;
        let mut purged_at = Instant::now();
        loop {
            if purged_at.elapsed() >= PURGE_INTERVAL {
                purged_at = Instant::now();
                purge_freed_memory();
            }
            let resident = self.adjust_memory(process, budgets);
            if since_count >= DESCRIPTOR_INTERVAL
                && let Ok(open) = process.fd_count()
            {
                since_count = Duration::ZERO;
                let descriptors = &budgets.descriptors;
                let uncharged = open.saturating_sub(descriptors.used());
                descriptors.set_capacity(self.descriptors_for_tenants(uncharged));
                descriptors.shed();
            }
            let is_busy = resident > self.memory_bytes / 2;
            let interval = if is_busy {
                BUSY_INTERVAL
            } else {
                QUIET_INTERVAL
            };
            std::thread::sleep(interval);
            since_count += interval;
        }
    }

    /// Returns the memory that the node has, with its compilers.
    fn adjust_memory(self, process: &Process, budgets: &MeasuredBudgets) -> usize {
        let measure = || Some(own_memory(process)? + budgets.compiler_memory.used());
        if measure().is_some_and(|resident| resident > self.memory_bytes / 3 * 2) {
            // Memory that the allocator merely keeps must not cost work.
            purge_freed_memory();
        }
        // With no descriptor free to measure with, the capacity stays as it was.
        let Some(resident) = measure() else {
            return self.memory_bytes;
        };
        let memory = &budgets.memory;
        memory.set_capacity(self.memory_for_tenants(resident.saturating_sub(memory.used())));
        memory.shed();
        resident
    }
}

fn purge_freed_memory() {
    // SAFETY: it may be called at any time, from any thread.
    unsafe { libmimalloc_sys::mi_collect(true) };
}

/// What is resident and belongs to no file. The kernel can take the rest back by itself.
fn own_memory(process: &Process) -> Option<usize> {
    let pages = process.statm().ok()?;
    Some((pages.resident - pages.shared) as usize * rustix::param::page_size())
}

/// The least of the machine's memory and the limits of this process's control groups.
fn available_memory() -> anyhow::Result<u64> {
    let mut least = Meminfo::current()?.mem_total;
    for group in Process::myself()?.cgroups()? {
        let (root, file) = match group.controllers.as_slice() {
            [] => ("/sys/fs/cgroup", "memory.max"),
            names if names.contains(&"memory".into()) => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => continue,
        };
        least = least.min(cgroup_limit(root.as_ref(), &group.pathname, file));
    }
    Ok(least)
}

/// A limit may be set on any group above the process's own. A container sees its own as the root.
fn cgroup_limit(root: &Path, group: &str, file: &str) -> u64 {
    let read = |group: &Path| std::fs::read_to_string(root.join(group).join(file)).ok();
    let groups = Path::new(group.trim_start_matches('/')).ancestors();
    let limits = groups.filter_map(|group| read(group)?.trim().parse().ok());
    limits.min().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_above_a_group_holds() {
        let root = tempfile::tempdir().unwrap();
        let limit = |group| cgroup_limit(root.path(), group, "memory.max");
        assert_eq!(limit("/a/b"), u64::MAX);
        for (group, text) in [("", "3000\n"), ("a", "2000\n"), ("a/b", "max\n")] {
            std::fs::create_dir_all(root.path().join(group)).unwrap();
            std::fs::write(root.path().join(group).join("memory.max"), text).unwrap();
        }
        assert_eq!(
            [limit("/a/b"), limit("/"), limit("/unseen")],
            [2000, 3000, 3000]
        );
    }
}
