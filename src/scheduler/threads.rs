//! Settings that berth's threads have in common.

use std::{sync::LazyLock, time::Duration};

use rustix::{
    process::{Pid, getpid, getpriority_process, setpriority_pgrp, setpriority_process},
    time::{ClockId, clock_gettime},
};

use crate::vital;

/// Schema compilation and validation recurse as deep as a tenant's schema. Untouched stack is free.
pub const STACK_BYTES: usize = 64 << 20;

/// Below the workers, and above the compute threads. It is for work that is short so far.
pub const SHORT_WORK_NICENESS: i32 = 3;
pub const COMPUTE_NICENESS: i32 = 10;
/// Below any call. Compilers and background jobs drop to it once they have had `SHORT_WORK`.
pub const BACKGROUND_NICENESS: i32 = 15;
pub const SHORT_WORK: Duration = Duration::from_millis(150);

/// The daemon's own niceness, which all others are relative to. A new thread would otherwise add to
/// that of the thread that started it.
fn niceness_of(steps: i32) -> i32 {
    static BASE: LazyLock<i32> = LazyLock::new(|| getpriority_process(Some(getpid())).unwrap_or(0));
    *BASE + steps
}

/// Lowers the priority of a thread, or with `None` of this one. It fails, and does no harm, if the
/// thread has ended or has a lower one already.
pub fn set_niceness(thread: Option<Pid>, steps: i32) {
    let _ = setpriority_process(thread, niceness_of(steps));
}

/// The same for every thread of a process group.
pub fn set_group_niceness(group: Pid, steps: i32) {
    let _ = setpriority_pgrp(Some(group), niceness_of(steps));
}

/// Starts a thread that runs whatever is spawned on the returned runtime.
pub fn start_runtime(name: &str, niceness: i32) -> std::io::Result<tokio::runtime::Handle> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_name(name)
        .build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name(name.into())
        .stack_size(STACK_BYTES)
        .spawn(vital::thread("a runtime", move || {
            set_niceness(None, niceness);
            runtime.block_on(std::future::pending::<()>())
        }))?;
    Ok(handle)
}

pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}

/// The page faults that this thread has taken. Huge pages are off, so each gave it one page at most.
pub fn page_faults() -> usize {
    // SAFETY: zeros are a valid `rusage`, and the call writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    };
    (usage.ru_minflt + usage.ru_majflt) as usize
}
