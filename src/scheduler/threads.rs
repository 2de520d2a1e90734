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
