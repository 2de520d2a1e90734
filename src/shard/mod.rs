//! The threads that serve calls, and how tenants share them.

mod account;
mod compute;
mod gate;
mod lifecycle;
mod slice;
mod timeout;
mod turn;
mod workers;

pub use account::{Account, Held, Quota};
pub use compute::Compute;
pub use gate::Gate;
pub use lifecycle::{Lifecycle, Phase};
pub use slice::{Cost, leave_worker, run_fairly};
pub use timeout::timeout;
pub use turn::requeue;
pub use workers::{Workers, current_worker};

/// Schema compilation and validation recurse as deep as a tenant's schema. Untouched stack is free.
pub const STACK_BYTES: usize = 64 << 20;

/// Lets the I/O workers run before the calling thread. Only Linux has priorities by thread.
pub fn lower_priority(niceness: i32) {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::nice(niceness) {
        tracing::warn!(%error, "cannot lower a background thread's priority");
    }
}
