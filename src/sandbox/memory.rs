//! Limits an instance's memories and tables, and charges its tenant for what they hold.
//!
//! An interpreter's instance starts with tens of megabytes: its snapshot. Those are mapped from the
//! code's file, and cost nothing until a page is written. The first write to a page is a page fault,
//! so the faults that the instance's thread takes while it runs bound what it has made its own. Such
//! an instance is charged that bound, but no less than it has grown and no more than its size. An
//! instance without a snapshot is charged its size.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, LazyLock},
    task::Poll,
};

use parking_lot::Mutex;
use wasmtime::ResourceLimiter;

use super::{engine, fault::Fault};
use crate::{scheduler::Reservation, tenancy::TenantHandle};

/// A memory that starts smaller is not worth the system calls that count faults.
const MIN_SNAPSHOT_BYTES: usize = 4 << 20;

/// Some sandboxed kernels, such as gVisor, count none.
static KERNEL_COUNTS_FAULTS: LazyLock<bool> = LazyLock::new(|| page_faults() > 0);

/// A way to get memory back for a tenant that has reached its limit.
pub(super) trait Reclaim: Send + Sync {
    /// Drops one of the tenant's idle instances. Returns whether there was one.
    fn reclaim(&self, tenant_id: i64) -> bool;
}

/// One instance's memory. It is shared, since the limiter is out of reach while the guest runs.
pub(super) struct InstanceMemory {
    limit: usize,
    tenant: Arc<TenantHandle>,
    idle: Arc<dyn Reclaim>,
    usage: Mutex<Usage>,
}

/// All in bytes.
struct Usage {
    /// Of its memories and tables.
    size: usize,
    /// What `size` was when the instance had started. `None` until then.
    initial_size: Option<usize>,
    /// The part of `size` that is charged only as it is written.
    snapshot: usize,
    /// A page for each fault.
    faulted: usize,
    charged: Reservation,
}

impl InstanceMemory {
    pub fn new(limit: usize, tenant: Arc<TenantHandle>, idle: Arc<dyn Reclaim>) -> Arc<Self> {
        let usage = Usage {
            size: 0,
            initial_size: None,
            snapshot: 0,
            faulted: 0,
            charged: tenant.instance_memory(),
        };
        Arc::new(Self {
            limit,
            tenant,
            idle,
            usage: usage.into(),
        })
    }

    pub fn mark_started(&self) {
        let mut usage = self.usage.lock();
        usage.initial_size = Some(usage.size);
    }

    pub fn has_snapshot(&self) -> bool {
        self.usage.lock().snapshot > 0
    }

    /// Whether it has used more than half of the room that it had to grow in when it started.
    pub fn has_grown_far(&self) -> bool {
        let usage = self.usage.lock();
        let initial = usage.initial_size.unwrap_or(0);
        usage.size - initial > (self.limit - initial) / 2
    }

    /// Runs `guest`, and each time that it yields, charges for the pages that it has written.
    pub async fn charging_writes<T>(
        &self,
        guest: impl Future<Output = wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        let mut guest = pin!(guest);
        poll_fn(|context| {
            let before = page_faults();
            let poll = guest.as_mut().poll(context);
            let faults = page_faults() - before;
            if faults == 0 {
                return poll;
            }
            let mut usage = self.usage.lock();
            usage.faulted += faults * rustix::param::page_size();
            match self.charge(&mut usage) {
                Ok(()) => poll,
                Err(fault) => Poll::Ready(Err(fault.into())),
            }
        })
        .await
    }

    /// Traps instead of refusing, so that the caller hears of the limit and not of an abort.
    fn grow(&self, bytes: usize, is_new_memory: bool) -> wasmtime::Result<bool> {
        let mut usage = self.usage.lock();
        if usage.size.saturating_add(bytes) > self.limit {
            return Err(Fault::Memory(self.limit).into());
        }
        usage.size += bytes;
        let is_starting = usage.initial_size.is_none();
        if is_new_memory && is_starting && bytes >= MIN_SNAPSHOT_BYTES && *KERNEL_COUNTS_FAULTS {
            usage.snapshot += bytes;
        }
        self.charge(&mut usage)?;
        Ok(true)
    }

    fn charge(&self, usage: &mut Usage) -> Result<(), Fault> {
        let held = usage.faulted.clamp(usage.size - usage.snapshot, usage.size);
        let more = held - usage.charged.amount();
        while more > 0 && !usage.charged.try_grow(more) {
            if !self.idle.reclaim(self.tenant.tenant_id()) {
                return Err(Fault::TenantMemory(self.tenant.memory_limit()));
            }
        }
        Ok(())
    }
}

/// The page faults that this thread has taken. Huge pages are off, so each gave it one page at most.
fn page_faults() -> usize {
    // SAFETY: zeros are a valid `rusage`, and the call writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    };
    (usage.ru_minflt + usage.ru_majflt) as usize
}

pub(super) struct MemoryLimiter(pub Arc<InstanceMemory>);

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.0.grow(desired - current, current == 0)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= engine::MAX_TABLE_ELEMENTS
            && self
                .0
                .grow((desired - current) * size_of::<usize>(), false)?)
    }

    fn instances(&self) -> usize {
        engine::MAX_CORE_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        engine::MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        engine::MAX_MEMORIES as usize
    }
}
