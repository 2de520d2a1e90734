//! One running copy of a component.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::FutureExt;
use wasmtime::{Store, UpdateDeadline};

use super::{
    affinity::Affinity,
    bindings::{Adapter, Plugin, types::Outcome},
    code::{Code, Entry},
    config::ProgramConfig,
    context::CallContext,
    fault::Fault,
    host_state::HostState,
    memory::InstanceMemory,
    random::CallRandom,
    server::Session,
    step::{Returned, StepInput},
};
use crate::{
    budget::Spare,
    protocol::{LogLevel, json::mend_surrogates},
};

/// The bytes that a guest may pass to the host in one go, on top of the limit on results. They
/// leave room for state and messages.
const CROSSING_SLACK: usize = 1 << 20;

/// The largest body of a request through `berth:runtime/http`.
const MAX_BODY_BYTES: usize = 64 << 20;

/// How long a step waits for a slot, when every slot has a running step.
const SLOT_TIMEOUT: Duration = Duration::from_secs(2);

enum Exports {
    Plugin(Plugin),
    Adapter(Adapter),
    Server(Box<Session>),
    Plain(wasmtime::component::Instance),
}

pub(super) struct Instance {
    store: Store<HostState>,
    exports: Exports,
    has_snapshot: bool,
    /// Declared after `store`, so that its slot is given back only once wasmtime has freed it.
    memory: Arc<InstanceMemory>,
}

impl Instance {
    pub async fn start(
        code: &Code,
        config: &Arc<ProgramConfig>,
        idle: Arc<dyn Spare>,
        context: &Arc<CallContext>,
    ) -> Result<Box<Self>, Fault> {
        let tenant = config.owner.tenant.clone();
        let slot = tenant.shares().instances.take(1, SLOT_TIMEOUT).await;
        let slot = slot.map_err(|_| Fault::NoInstance)?;
        let memory = InstanceMemory::new(config.limits.memory_bytes, tenant, slot, idle)
            .map_err(|denied| Fault::NoRoom(denied.0))?;
        let random = matches!(code.entry, Entry::Server(_)).then(CallRandom::new);
        let mut state = HostState::new(&code.needs, config.clone(), memory.clone(), random.clone());
        state.begin_step(context);
        let mut store = Store::new(code.component.engine(), state);
        store.limiter(|state| &mut state.memory);
        let body_bytes = if code.needs.sends_whole_bodies {
            MAX_BODY_BYTES
        } else {
            0
        };
        store.set_hostcall_fuel(config.limits.result_bytes.max(body_bytes) + CROSSING_SLACK);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::Yield(1)));
        store.set_epoch_deadline(1);
        let starting = async {
            match &code.entry {
                Entry::Plugin(plugin) => plugin
                    .instantiate_async(&mut store)
                    .await
                    .map(Exports::Plugin),
                Entry::Adapter(adapter) => adapter
                    .instantiate_async(&mut store)
                    .await
                    .map(Exports::Adapter),
                Entry::Server(server) => {
                    let guest = server.instantiate_async(&mut store).await?;
                    let random = random.expect("a server has its own");
                    Ok(Exports::Server(Box::new(Session::new(guest, random))))
                }
                Entry::Plain(component, _) => component
                    .instantiate_async(&mut store)
                    .await
                    .map(Exports::Plain),
            }
        };
        let exports = memory
            .until_revoked(pin!(memory.charging_writes(starting)))
            .await;
        let exports = exports.map_err(|error| match fault(store.data(), &error) {
            Fault::Shed(resource) => Fault::NoRoom(resource),
            other => other,
        })?;
        memory.mark_started();
        Ok(Box::new(Self {
            store,
            exports,
            has_snapshot: memory.has_snapshot(),
            memory,
        }))
    }

    pub async fn describe(&mut self) -> Result<Option<String>, Fault> {
        self.store.data().logs.remember_errors();
        let describing = match &mut self.exports {
            Exports::Plugin(plugin) => plugin.call_describe(&mut self.store).boxed(),
            Exports::Adapter(adapter) => read_source(adapter, &mut self.store).boxed(),
            Exports::Server(session) => session.describe(&mut self.store).boxed(),
            Exports::Plain(_) => return Ok(None),
        };
        let memory = &self.memory;
        let manifest = memory
            .until_revoked(pin!(memory.charging_writes(describing)))
            .await;
        match self.finish(manifest) {
            Ok(manifest) => Ok(Some(mend_surrogates(manifest))),
            // A runtime that aborts prints why, and its trap says only that it did.
            Err(Fault::Trap(trap)) => Err(Fault::Trap(match self.store.data().logs.errors() {
                printed if printed.is_empty() => trap,
                printed => format!("{trap}, after it printed: {printed}"),
            })),
            Err(fault) => Err(fault),
        }
    }

    pub async fn run_step(
        &mut self,
        code: &Code,
        step: &StepInput,
        plan: Option<&str>,
        context: &Arc<CallContext>,
    ) -> Result<Returned, Fault> {
        self.store.data_mut().begin_step(context);
        self.store.set_epoch_deadline(1);
        let running = async {
            match (&mut self.exports, &code.entry) {
                (Exports::Plugin(plugin), _) => plugin.call_handle(&mut self.store, step).await,
                (Exports::Adapter(adapter), _) => {
                    let source = adapter.berth_adapter_source();
                    let plan = plan.unwrap_or("null");
                    Box::pin(source.call_handle(&mut self.store, step, plan)).await
                }
                (Exports::Server(session), _) => {
                    Box::pin(session.run_step(&mut self.store, step)).await
                }
                (Exports::Plain(instance), Entry::Plain(_, functions)) => {
                    let called = Box::pin(functions.call(&mut self.store, instance, step)).await;
                    called.map(|text| Ok(Outcome::Complete(text)))
                }
                (Exports::Plain(_), _) => {
                    unreachable!("an instance stays with its code")
                }
            }
        };
        let outcome = if self.has_snapshot {
            // Boxed, so that the other instances' calls carry no room for it.
            let mut charged = Box::pin(self.memory.charging_writes(running));
            self.memory.until_revoked(charged.as_mut()).await
        } else {
            self.memory.until_revoked(pin!(running)).await
        };
        self.finish(outcome)
    }

    /// An instance that has grown far, or that is cluttered, would make some later call fail
    /// for what earlier ones took.
    pub fn is_worth_keeping(&self) -> bool {
        let host = self.store.data();
        let is_worn = self.memory.has_grown_far() || host.is_cluttered();
        !is_worn && !self.is_revoked() && host.fault.is_none()
    }

    /// An interpreter's costs far more to start again, and a server's may hold a question.
    pub fn is_cheap(&self) -> bool {
        !self.has_snapshot && !matches!(self.exports, Exports::Server(_))
    }

    pub fn affinity(&self) -> Affinity {
        match &self.exports {
            Exports::Server(session) => session.affinity(),
            _ => Affinity::Any,
        }
    }

    pub fn is_revoked(&self) -> bool {
        self.memory.is_revoked()
    }

    fn finish<T>(&mut self, result: wasmtime::Result<T>) -> Result<T, Fault> {
        self.store.data().logs.flush();
        let result = result.map_err(|error| fault(self.store.data(), &error));
        self.store.data_mut().end_step();
        result
    }
}

async fn read_source(adapter: &Adapter, store: &mut Store<HostState>) -> wasmtime::Result<String> {
    let manifest = adapter.berth_adapter_source().call_read(store).await?;
    Ok(manifest.map_err(|message| Fault::bad_source(&message))?)
}

fn fault(state: &HostState, error: &wasmtime::Error) -> Fault {
    if let Some(backtrace) = error.downcast_ref::<wasmtime::WasmBacktrace>() {
        state.config.owner.journal.log_for_call(
            LogLevel::Error,
            "backtrace",
            &backtrace.to_string(),
            state.call(),
        );
    }
    let read = || Fault::from_wasmtime(error, state.config.limits.result_bytes);
    state.fault.clone().unwrap_or_else(read)
}
