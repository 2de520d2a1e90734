//! One running copy of a component.

use std::sync::Arc;

use wasmtime::{Store, UpdateDeadline};

use super::{
    CallContext, Code, Fault, Step, StepOutcome, code::Entry, engine::Plugin, guest::Guest,
    program::Terms,
};
use crate::{protocol::LogLevel, shard::Held};

/// What may cross from the guest in one go, beyond a result: state, messages and the like.
const CROSSING_SLACK: usize = 1 << 20;

enum Exports {
    Plugin(Plugin),
    Plain(wasmtime::component::Instance),
}

pub(super) struct Instance {
    store: Store<Guest>,
    exports: Exports,
    /// After `store`, so that it is given back only when the pool's slot is free.
    _place: Held,
}

impl Instance {
    pub async fn start(
        code: &Code,
        terms: &Arc<Terms>,
        context: &Arc<CallContext>,
    ) -> Result<Box<Self>, Fault> {
        let place = terms.sandbox.instances.take(1).ok_or(Fault::NoInstance)?;
        let mut store = Store::new(
            code.component.engine(),
            Guest::new(terms.clone(), context.clone()),
        );
        store.limiter(|guest| &mut guest.memory);
        store.set_hostcall_fuel(terms.limits.result_bytes + CROSSING_SLACK);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::Yield(1)));
        store.set_epoch_deadline(1);
        let exports = match &code.entry {
            Entry::Plugin(plugin) => plugin
                .instantiate_async(&mut store)
                .await
                .map(Exports::Plugin),
            Entry::Plain(component, _) => component
                .instantiate_async(&mut store)
                .await
                .map(Exports::Plain),
        };
        let exports = exports.map_err(|error| fault(store.data(), &error))?;
        Ok(Box::new(Self {
            store,
            exports,
            _place: place,
        }))
    }

    pub async fn describe(&mut self) -> Result<Option<String>, Fault> {
        let Exports::Plugin(plugin) = &self.exports else {
            return Ok(None);
        };
        let manifest = plugin.call_describe(&mut self.store).await;
        self.finish(manifest).map(Some)
    }

    pub async fn handle(
        &mut self,
        code: &Code,
        step: &Step,
        context: &Arc<CallContext>,
    ) -> Result<StepOutcome, Fault> {
        self.store.data_mut().begin(context.clone());
        self.store.set_epoch_deadline(1);
        let outcome = match (&self.exports, &code.entry) {
            (Exports::Plugin(plugin), _) => plugin.call_handle(&mut self.store, step).await,
            (Exports::Plain(instance), Entry::Plain(_, functions)) => {
                Box::pin(functions.call(&mut self.store, instance, step))
                    .await
                    .map(Ok)
            }
            (Exports::Plain(_), Entry::Plugin(_)) => {
                unreachable!("an instance stays with its code")
            }
        };
        self.finish(outcome)
    }

    /// Memory never shrinks, so one that has grown far would fail some later call for this one's sake.
    pub fn is_worth_keeping(&self) -> bool {
        self.store.data().memory.used() <= self.store.data().terms.limits.memory_bytes / 2
    }

    fn finish<T>(&mut self, result: wasmtime::Result<T>) -> Result<T, Fault> {
        self.store.data().flush_output();
        let result = result.map_err(|error| fault(self.store.data(), &error));
        self.store.data_mut().end();
        result
    }
}

fn fault(guest: &Guest, error: &wasmtime::Error) -> Fault {
    if let Some(backtrace) = error.downcast_ref::<wasmtime::WasmBacktrace>() {
        guest.terms.tenancy.journal.log(
            LogLevel::Error,
            "backtrace",
            &backtrace.to_string(),
            &guest.call().trace,
        );
    }
    Fault::from_wasmtime(error, guest.terms.limits.result_bytes)
}
