//! The host's side of one instance: its WASI context, its capabilities and its current call.

use std::sync::{Arc, LazyLock};

use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

use super::{
    capabilities::{
        files::{Files, FilesView},
        http::{Http, HttpConfig, Transfers, TransfersView},
        kv::KvView,
        logs::Logs,
    },
    config::ProgramConfig,
    context::CallContext,
    fault::Fault,
    handles::Handles,
    image::Image,
    memory::{InstanceMemory, MemoryLimiter},
    random::CallRandom,
};

const MAX_RANDOM_BYTES: u64 = 256 << 10;

static NO_CALL: LazyLock<CallContext> = LazyLock::new(CallContext::default);

/// What a component brings or asks for, beside the interfaces that any may use.
pub(super) struct Needs {
    /// The files of its build.
    pub images: Arc<[Image]>,
    pub asks_for_environment: bool,
    /// Whether it imports `berth:runtime/http`, which takes a request's body in one piece.
    pub sends_whole_bodies: bool,
}

pub(super) struct HostState {
    pub config: Arc<ProgramConfig>,
    pub memory: MemoryLimiter,
    pub logs: Logs,
    /// A limit that was met where the host could not trap. It is the cause of the trap that follows.
    pub fault: Option<Fault>,
    pub transfers: Transfers,
    http: Http,
    files: Files,
    call: Option<Arc<CallContext>>,
    wasi: WasiCtx,
    handles: Handles,
}

impl HostState {
    /// `random` replaces the usual source of `wasi:random`.
    pub fn new(
        needs: &Needs,
        config: Arc<ProgramConfig>,
        memory: Arc<InstanceMemory>,
        random: Option<CallRandom>,
    ) -> Self {
        let mut wasi = WasiCtx::builder();
        wasi.allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES);
        if needs.asks_for_environment {
            wasi.envs(&config.grants.settings.environment());
        }
        if let Some(random) = random {
            wasi.secure_random(random.clone()).insecure_random(random);
        }
        let logs = Logs::new(&config.owner.journal, &mut wasi);
        let http = Http::new(HttpConfig {
            grant: config.grants.http.clone(),
            tenant: config.owner.tenant.clone(),
            plugin_id: config.owner.plugin_id,
            connections: config.owner.connections.clone(),
            journal: config.owner.journal.clone(),
            timeout: config.limits.timeout,
            memory_bytes: config.limits.memory_bytes,
        });
        let files = Files::new(needs.images.clone(), memory.clone());
        Self {
            config,
            memory: MemoryLimiter(memory),
            logs,
            fault: None,
            transfers: Transfers::default(),
            http,
            files,
            call: None,
            wasi: wasi.build(),
            handles: Handles::new(),
        }
    }

    pub fn begin_step(&mut self, call: &Arc<CallContext>) {
        self.call = Some(call.clone());
        self.logs.set_call(Some(call.clone()));
        self.http.set_call(Some(call.clone()));
    }

    /// Lets go of the call, since an idle instance must not keep its last caller's stream open.
    pub fn end_step(&mut self) {
        self.call = None;
        self.logs.set_call(None);
        self.http.set_call(None);
    }

    /// Whether calls have left many handles open, as JavaScript's own `fetch` does, or many files.
    pub fn is_cluttered(&self) -> bool {
        self.handles.are_many() || self.files.is_half_full()
    }

    pub fn call(&self) -> &CallContext {
        self.call.as_deref().unwrap_or(&NO_CALL)
    }

    pub fn files(&mut self) -> FilesView<'_> {
        FilesView {
            files: &mut self.files,
            table: self.handles.for_call(&self.memory.0, &mut self.fault),
        }
    }

    pub fn transfers(&mut self) -> TransfersView<'_> {
        TransfersView {
            transfers: &mut self.transfers,
            config: self.http.config(),
            call: self.call.as_deref().unwrap_or(&NO_CALL),
        }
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
            table: self.handles.for_call(&self.memory.0, &mut self.fault),
        }
    }
}

impl WasiHttpView for HostState {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let table = self.handles.for_call(&self.memory.0, &mut self.fault);
        self.http.view(table)
    }
}
