//! Keeps each worker to a core of its own.
//!
//! On a busy machine Linux often wakes two workers on one core, and leaves another to work of low
//! priority. Each worker's connections then wait for milliseconds while the other runs.

use rustix::{
    process::getpid,
    thread::{CpuSet, sched_getaffinity, sched_setaffinity},
};

/// A core for each worker, if the process has just as many. With more, the kernel can find free ones,
/// and a fixed choice would be the same as that of every other process.
pub(super) fn cores_for(workers: usize) -> Vec<usize> {
    let allowed = allowed_cores().unwrap_or_default();
    let cores: Vec<_> = (0..CpuSet::MAX_CPU)
        .filter(|core| allowed.is_set(*core))
        .collect();
    if cores.len() == workers {
        cores
    } else {
        Vec::new()
    }
}

/// Where this fails, the thread runs on any core.
pub(super) fn pin_thread(core: usize) {
    let mut cores = CpuSet::new();
    cores.set(core);
    let _ = sched_setaffinity(None, &cores);
}

/// For a thread that a worker may have started, since it inherits that worker's core.
pub(super) fn unpin_thread() {
    let _ = allowed_cores().and_then(|cores| sched_setaffinity(None, &cores));
}

/// Those of the main thread, which is never pinned.
fn allowed_cores() -> rustix::io::Result<CpuSet> {
    sched_getaffinity(Some(getpid()))
}
