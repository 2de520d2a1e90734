//! The host's side of one instance: its WASI context and the limits on what it can grow.

use std::sync::{Arc, LazyLock};

use wasmtime::{ResourceLimiter, component::ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::{CallContext, Fault, egress::Outbound, engine, program::Terms, stdio::Output};
use crate::shard::Held;

/// Streams, pollables, requests and other WASI objects held at once.
const MAX_HANDLES: usize = 512;
const MAX_HEADER_BYTES: usize = 32 << 10;
const MAX_RANDOM_BYTES: u64 = 256 << 10;

static NO_CALL: LazyLock<CallContext> = LazyLock::new(CallContext::default);

pub(super) struct Guest {
    pub terms: Arc<Terms>,
    pub memory: MemoryLimiter,
    /// Also holds the current call, since the HTTP hooks see nothing else.
    outbound: Outbound,
    output: [Output; 2],
    wasi: WasiCtx,
    http: WasiHttpCtx,
    handles: ResourceTable,
}

impl Guest {
    pub fn new(terms: Arc<Terms>, call: Arc<CallContext>) -> Self {
        let output =
            ["stdout", "stderr"].map(|source| Output::new(terms.tenancy.journal.clone(), source));
        let wasi = WasiCtx::builder()
            .stdout(output[0].clone())
            .stderr(output[1].clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES)
            .build();
        let (mut http, mut handles) = (WasiHttpCtx::new(), ResourceTable::new());
        http.set_field_size_limit(MAX_HEADER_BYTES);
        handles.set_max_capacity(MAX_HANDLES);
        Self {
            memory: MemoryLimiter {
                held: terms.tenancy.account.memory.overdraw(0),
                terms: terms.clone(),
            },
            outbound: Outbound {
                terms: terms.clone(),
                call: Some(call),
            },
            terms,
            output,
            wasi,
            http,
            handles,
        }
    }

    pub fn begin(&mut self, call: Arc<CallContext>) {
        self.outbound.call = Some(call);
    }

    /// An idle instance must not keep its last caller's stream open.
    pub fn end(&mut self) {
        self.outbound.call = None;
    }

    pub fn call(&self) -> &CallContext {
        self.outbound.call.as_deref().unwrap_or(&NO_CALL)
    }

    pub fn flush_output(&self) {
        self.output.iter().for_each(Output::end_line);
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.handles,
        }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            hooks: &mut self.outbound,
            table: &mut self.handles,
            ctx: &mut self.http,
        }
    }
}

/// Counts all of an instance's memories and tables together, and against its tenant.
pub(super) struct MemoryLimiter {
    terms: Arc<Terms>,
    held: Held,
}

impl MemoryLimiter {
    pub fn used(&self) -> usize {
        self.held.amount()
    }

    /// Traps instead of refusing, so that the caller hears of the limit and not of an abort.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let (account, limit) = (&self.terms.tenancy.account, self.terms.limits.memory_bytes);
        if self.used().saturating_add(bytes) > limit {
            return Err(Fault::Memory(limit).into());
        }
        while !self.held.grow(bytes) {
            if !self
                .terms
                .sandbox
                .idle
                .evict_oldest(Some(account.tenant_id))
            {
                return Err(Fault::TenantMemory(account.memory.limit()).into());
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
