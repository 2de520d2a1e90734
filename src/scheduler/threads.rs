//! Settings that berth's threads have in common.

/// Schema compilation and validation recurse as deep as a tenant's schema. Untouched stack is free.
pub const STACK_BYTES: usize = 64 << 20;

/// The priority of compilers and of background threads, which is below that of any call.
pub const BACKGROUND_NICENESS: i32 = 15;

/// Lets the I/O workers run before the calling thread. Only Linux has priorities by thread.
pub fn lower_priority(niceness: i32) {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::nice(niceness) {
        tracing::warn!(%error, "cannot lower a background thread's priority");
    }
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
        .spawn(move || {
            lower_priority(niceness);
            runtime.block_on(std::future::pending::<()>())
        })?;
    Ok(handle)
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
