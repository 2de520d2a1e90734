//! Limits an instance's memories and tables, and charges its tenant for all that it holds.
//!
//! An interpreter's instance starts with tens of megabytes: its snapshot. Those are mapped from the
//! code's file, and cost nothing until a page is written. The first write to a page is a page fault,
//! so the faults that the instance's thread takes while it runs bound what it has made its own. Such
//! an instance is charged that bound, but no less than it has grown and no more than its size. An
//! instance without a snapshot is charged its size.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::{Arc, LazyLock},
    task::Poll,
};

use parking_lot::Mutex;
use wasmtime::ResourceLimiter;

use super::{engine, fault::Fault};
use crate::{
    budget::{Denied, Holding, Revocation, Spare, SpareOf},
    scheduler::{Reservation, page_faults},
    tenancy::TenantHandle,
};

/// A memory that starts smaller is not worth the system calls that count faults.
const MIN_SNAPSHOT_BYTES: usize = 4 << 20;

/// What an instance takes of the node beside its memories: its stack, and wasmtime's and WASI's state.
const OVERHEAD_BYTES: usize = 128 << 10;

/// Some sandboxed kernels, such as gVisor, count none.
static KERNEL_COUNTS_FAULTS: LazyLock<bool> = LazyLock::new(|| page_faults() > 0);

/// One instance's memory. It is shared, since the limiter is out of reach while the guest runs.
pub(super) struct InstanceMemory {
    limit: usize,
    tenant: Arc<TenantHandle>,
    idle: Arc<dyn Spare>,
    /// Set when the node needs the instance's slot or its memory for a tenant that has less.
    revocation: Arc<Revocation>,
    usage: Mutex<Usage>,
}

/// What the host holds for an instance.
#[derive(Clone, Copy)]
pub(super) enum HostUse {
    /// Buffers of its WASI handles.
    Handles,
    /// Its `/tmp`.
    Scratch,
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
    /// The most that the host has held for it, by `HostUse`.
    of_host: [usize; 2],
    /// Against the tenant's `memory_bytes`.
    charged: Reservation,
    of_node: Holding,
    /// These three are counts.
    memories: usize,
    tables: usize,
    slots: Holding,
}

impl Usage {
    fn host_bytes(&self) -> usize {
        self.of_host.iter().sum()
    }
}

impl InstanceMemory {
    pub fn new(
        limit: usize,
        tenant: Arc<TenantHandle>,
        slot: Holding,
        idle: Arc<dyn Spare>,
    ) -> Result<Arc<Self>, Denied> {
        let revocation = Arc::<Revocation>::default();
        let usage = Usage {
            size: 0,
            initial_size: None,
            snapshot: 0,
            faulted: 0,
            of_host: [0; 2],
            charged: tenant.instance_memory(),
            of_node: tenant
                .memory()
                .try_take(OVERHEAD_BYTES)?
                .revocable(&revocation),
            memories: 0,
            tables: 0,
            slots: slot.revocable(&revocation),
        };
        Ok(Arc::new(Self {
            limit,
            tenant,
            idle,
            revocation,
            usage: usage.into(),
        }))
    }

    pub fn is_revoked(&self) -> bool {
        self.revocation.is_revoked()
    }

    /// Runs `guest`, and ends it at its next yield if the instance is revoked.
    pub fn until_revoked<T>(
        &self,
        mut guest: Pin<&mut impl Future<Output = wasmtime::Result<T>>>,
    ) -> impl Future<Output = wasmtime::Result<T>> {
        poll_fn(move |context| match guest.as_mut().poll(context) {
            Poll::Pending => self
                .revocation
                .poll_revoked(context)
                .map(|resource| Err(Fault::Shed(resource).into())),
            ready => ready,
        })
    }

    /// Charges for what the host holds, if that is now more than ever before.
    pub fn hold_for_host(&self, purpose: HostUse, bytes: usize) -> Result<(), Fault> {
        let mut usage = self.usage.lock();
        let more = bytes.saturating_sub(usage.of_host[purpose as usize]);
        if usage.size + usage.host_bytes() + more > self.limit {
            return Err(Fault::Memory(self.limit));
        }
        usage.of_host[purpose as usize] += more;
        let charged = self.charge(&mut usage);
        if charged.is_err() {
            usage.of_host[purpose as usize] -= more;
        }
        charged
    }

    /// A component with several memories, or many tables, takes as much of wasmtime's pool as
    /// several instances do.
    fn count_new(&self, memories: usize, tables: usize) -> Result<(), Fault> {
        let mut usage = self.usage.lock();
        // Later, a size of zero is an empty memory or table that grows.
        if usage.initial_size.is_some() {
            return Ok(());
        }
        usage.memories += memories;
        usage.tables += tables;
        let slots = usage
            .memories
            .max(usage.tables.div_ceil(engine::TABLES_PER_SLOT));
        match slots.saturating_sub(usage.slots.amount()) {
            0 => Ok(()),
            more => usage.slots.try_grow(more).map_err(|_| Fault::NoInstance),
        }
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
        if (usage.size + usage.host_bytes()).saturating_add(bytes) > self.limit {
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
        let due = held + usage.host_bytes();
        let more = due.saturating_sub(usage.charged.amount());
        while more > 0 && !usage.charged.try_grow(more) {
            if !self.idle.drop_one(SpareOf::Party(self.tenant.tenant_id())) {
                return Err(Fault::TenantMemory(self.tenant.memory_limit()));
            }
        }
        match (OVERHEAD_BYTES + due).saturating_sub(usage.of_node.amount()) {
            0 => Ok(()),
            more => Ok(usage.of_node.try_grow(more)?),
        }
    }
}

pub(super) struct MemoryLimiter(pub Arc<InstanceMemory>);

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if current == 0 {
            self.0.count_new(1, 0)?;
        }
        self.0.grow(desired - current, current == 0)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if current == 0 {
            self.0.count_new(0, 1)?;
        }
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
