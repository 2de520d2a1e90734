//! The threads that serve calls, and the means by which tenants share them.

mod account;
mod background;
mod compilers;
mod compute;
mod lifecycle;
mod metered;
pub mod passes;
mod placement;
mod quota;
mod semaphore;
mod threads;
mod timeout;
mod workers;

pub use account::CpuAccount;
pub use background::{BackgroundError, BackgroundPool};
pub use compilers::{CompilerPermit, Compilers, SHORT_COMPILATION, TenantCompilers};
pub use compute::ComputePool;
pub use lifecycle::{Lifecycle, Phase};
pub use metered::{Timed, leave_worker_for, run_metered};
pub use placement::{RunHistory, Work, leaves_worker};
pub use quota::{Quota, Reservation};
pub use semaphore::{Permit, QueuedSemaphore};
pub use threads::{BACKGROUND_NICENESS, STACK_BYTES, lower_priority};
pub use timeout::timeout;
pub use workers::{Workers, current_worker};
