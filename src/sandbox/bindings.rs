//! The Rust types and traits that wasmtime generates from `plugins/wit`.

wasmtime::component::bindgen!({
    path: "plugins/wit",
    world: "plugin",
    imports: {
        "berth:plugin/host.progress": async | trappable,
        "berth:plugin/host.log": async | trappable,
        "berth:plugin/host.resource-updated": async | trappable,
        "berth:plugin/kv": async | trappable,
    },
    exports: { default: async },
    additional_derives: [Clone],
});

mod runtime {
    wasmtime::component::bindgen!({
        path: "plugins/wit/runtime",
        world: "server",
        imports: {
            "berth:runtime/http.send": async | trappable,
            "berth:runtime/http.start": async | trappable,
            "berth:runtime/http.wait": async,
        },
        exports: { default: async },
        additional_derives: [Clone, serde::Serialize, serde::Deserialize],
    });
}

pub(super) use self::{
    berth::plugin::{host, kv, types},
    runtime::{
        Server, ServerPre,
        berth::runtime::{environment, http},
    },
};
