//! What the tenants of a node share, and the handle through which each of them reaches it.
//!
//! Code that works for a tenant is given its `TenantHandle` and none of the pools. So a limit is
//! applied here, once, and no call site can forget it. `tests/integration/layering/` checks that.

mod buffers;
mod handle;
mod limiters;
mod limits;
mod permits;
mod pools;
mod upstreams;

pub use buffers::{Buffer, Buffers};
pub use handle::{TenantHandle, TenantUsage};
pub use limits::{LimitOverrides, Limits, MAX_OUTGOING_REQUESTS, UNCOUNTED_BYTES};
pub use permits::{SlicesPermit, StreamPermit};
pub use pools::{NodeBudgets, SharedPools, Shares};
pub use upstreams::{Upstream, UpstreamPermit};
