//! Limits what an instance's memories and tables can grow to, alone and with its tenant's others.

use std::sync::Arc;

use wasmtime::ResourceLimiter;

use super::{engine, fault::Fault};
use crate::{scheduler::Reservation, tenancy::TenantHandle};

/// A way to get memory back for a tenant that has reached its limit.
pub(super) trait Reclaim: Send + Sync {
    /// Drops one of the tenant's idle instances. Returns whether there was one.
    fn reclaim(&self, tenant_id: i64) -> bool;
}

pub(super) struct MemoryLimiter {
    limit: usize,
    reservation: Reservation,
    tenant: Arc<TenantHandle>,
    idle: Arc<dyn Reclaim>,
}

impl MemoryLimiter {
    pub fn new(limit: usize, tenant: Arc<TenantHandle>, idle: Arc<dyn Reclaim>) -> Self {
        Self {
            limit,
            reservation: tenant.instance_memory(),
            tenant,
            idle,
        }
    }

    pub fn used(&self) -> usize {
        self.reservation.amount()
    }

    /// Traps instead of refusing, so that the caller hears of the limit and not of an abort.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        if self.used().saturating_add(bytes) > self.limit {
            return Err(Fault::Memory(self.limit).into());
        }
        while !self.reservation.try_grow(bytes) {
            if !self.idle.reclaim(self.tenant.tenant_id()) {
                return Err(Fault::TenantMemory(self.tenant.memory_limit()).into());
            }
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(desired - current)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= engine::MAX_TABLE_ELEMENTS
            && self.grow((desired - current) * size_of::<usize>())?)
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
