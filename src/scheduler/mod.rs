//! The threads that serve calls, and the means by which tenants share them.

mod account;
mod affinity;
mod background;
mod compilers;
mod compute;
mod lifecycle;
mod metered;
pub mod passes;
mod placement;
mod quota;
mod run_queues;
mod semaphore;
mod sliced;
mod threads;
mod timeout;
mod wait_queue;
mod workers;

pub use account::CpuAccount;
pub use background::{BackgroundError, BackgroundPool};
pub use compilers::{Compilers, SHORT_COMPILATION, TenantCompilers};
pub use compute::ComputePool;
pub use lifecycle::{Lifecycle, Phase};
pub use metered::{CallTime, Timed, leave_worker_for, run_metered, run_on_compute};
pub use placement::{RunHistory, Work, charge_request, is_worker_shared, leaves_worker};
pub use quota::{Quota, Reservation};
pub use semaphore::{Permit, QueuedSemaphore};
pub use sliced::{Pacer, Slice, Sliced};
pub use threads::{
    BACKGROUND_NICENESS, SHORT_WORK, SHORT_WORK_NICENESS, STACK_BYTES, page_faults,
    set_group_niceness, start_runtime,
};
pub use timeout::timeout;
pub use wait_queue::WaitQueue;
pub use workers::{Workers, current_worker};
