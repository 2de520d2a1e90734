//! Settings that berth's threads have in common.

/// Schema compilation and validation recurse as deep as a tenant's schema. Untouched stack is free.
pub const STACK_BYTES: usize = 64 << 20;

/// Lets the I/O workers run before the calling thread. Only Linux has priorities by thread.
pub(super) fn lower_priority(niceness: i32) {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::nice(niceness) {
        tracing::warn!(%error, "cannot lower a background thread's priority");
    }
}
