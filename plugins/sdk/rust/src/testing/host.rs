//! Stands for `berth:plugin/host` outside wasm.

use serde_json::{Value, json};

use super::state::{Logged, Progress, current};
pub use crate::raw::bindings::berth::plugin::host::Level;

pub fn caller() -> String {
    json_or(
        current(|state| state.caller.clone()),
        json!({"kind": "anonymous"}),
    )
}

pub fn client_capabilities() -> String {
    let all = json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}});
    json_or(current(|state| state.client_capabilities.clone()), all)
}

pub fn request_meta() -> String {
    json_or(current(|state| state.meta.clone()), json!({}))
}

pub fn task_id() -> Option<String> {
    None
}

pub fn progress(done: f64, total: Option<f64>, message: Option<&str>) {
    let message = message.map(str::to_owned);
    current(|state| {
        state.seen.progress.push(Progress {
            done,
            total,
            message,
        })
    });
}

pub fn log(level: Level, logger: Option<&str>, data: &str) {
    let logger = logger.map(str::to_owned);
    let data = serde_json::from_str(data).unwrap_or_else(|_| data.into());
    current(|state| {
        state.seen.logs.push(Logged {
            level,
            logger,
            data,
        })
    });
}

pub fn resource_updated(uri: &str) {
    current(|state| state.seen.updated_resources.push(uri.into()));
}

pub fn catalog_changed() {
    current(|state| state.seen.catalog_changes += 1);
}

pub fn config(name: &str) -> Option<String> {
    current(|state| state.config.get(name).cloned())
}

pub fn secret(name: &str) -> Option<String> {
    current(|state| state.secrets.get(name).cloned())
}

fn json_or(value: Option<Value>, default: Value) -> String {
    value.unwrap_or(default).to_string()
}
