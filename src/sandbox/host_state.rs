//! The host's side of one instance: its WASI context, its capabilities and its current call.

use std::sync::{Arc, LazyLock};

use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

use super::{
    capabilities::{
        http::{self, Http, HttpClient},
        kv::KvView,
        logs::Logs,
    },
    config::ProgramConfig,
    context::CallContext,
    fault::Fault,
    memory::{InstanceMemory, MemoryLimiter},
};

/// Streams, pollables, requests and other WASI objects held at once.
const MAX_RESOURCES: usize = 512;
const MAX_RANDOM_BYTES: u64 = 256 << 10;

static NO_CALL: LazyLock<CallContext> = LazyLock::new(CallContext::default);

pub(super) struct HostState {
    pub config: Arc<ProgramConfig>,
    pub memory: MemoryLimiter,
    pub logs: Logs,
    /// A limit that was met where the host could not trap. It is the cause of the trap that follows.
    pub fault: Option<Fault>,
    http: Http,
    call: Option<Arc<CallContext>>,
    wasi: WasiCtx,
    resources: ResourceTable,
    /// How many of those it had when it last used `wasi:http`.
    handles: usize,
}

impl HostState {
    pub fn new(config: Arc<ProgramConfig>, memory: Arc<InstanceMemory>) -> Self {
        let ProgramConfig {
            owner,
            limits,
            grants,
        } = &*config;
        let mut wasi = WasiCtx::builder();
        wasi.allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES);
        let logs = Logs::new(&owner.journal, &mut wasi);
        let http = Http::new(HttpClient {
            grant: grants.http.clone(),
            connections: owner.connections.clone(),
            journal: owner.journal.clone(),
            timeout: limits.timeout,
        });
        let mut resources = ResourceTable::new();
        resources.set_max_capacity(MAX_RESOURCES);
        Self {
            config,
            memory: MemoryLimiter(memory),
            logs,
            fault: None,
            http,
            call: None,
            wasi: wasi.build(),
            resources,
            handles: 0,
        }
    }

    pub fn begin_step(&mut self, call: &Arc<CallContext>) {
        self.call = Some(call.clone());
        self.http.set_call(Some(call.clone()));
    }

    /// Lets go of the call, since an idle instance must not keep its last caller's stream open.
    pub fn end_step(&mut self) {
        self.call = None;
        self.http.set_call(None);
    }

    /// JavaScript's engine does not close every handle of a request, so they add up over calls.
    pub fn has_many_handles(&self) -> bool {
        self.handles > MAX_RESOURCES / 4
    }

    pub fn call(&self) -> &CallContext {
        self.call.as_deref().unwrap_or(&NO_CALL)
    }

    pub fn kv(&mut self) -> KvView<'_> {
        KvView {
            tenant: &self.config.owner.tenant,
            plugin_id: self.config.owner.plugin_id,
            grant: &self.config.grants.kv,
            call: self.call(),
        }
    }
}

impl WasiView for HostState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.resources,
        }
    }
}

impl WasiHttpView for HostState {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        // Every function of `wasi:http` comes through here, and only those make large buffers.
        self.handles = self.resources.iter_mut().count();
        let bytes = http::buffer_bytes(self.handles);
        if let Err(fault) = self.memory.0.hold_for_host(bytes) {
            self.fault = Some(fault);
            self.resources.set_max_capacity(0);
        }
        self.http.view(&mut self.resources)
    }
}
