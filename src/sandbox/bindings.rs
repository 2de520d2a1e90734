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

mod adapter {
    wasmtime::component::bindgen!({
        path: ["plugins/wit", "plugins/wit/runtime", "plugins/wit/adapter"],
        world: "berth:adapter/adapter",
        imports: {
            "berth:adapter/forwarding.open": async | trappable,
            "berth:adapter/forwarding.keep-reading": async | trappable,
        },
        exports: { default: async },
        with: {
            "berth:plugin/types": super::berth::plugin::types,
            "berth:plugin/host": super::berth::plugin::host,
            "berth:plugin/kv": super::berth::plugin::kv,
            "berth:runtime/http": super::runtime::berth::runtime::http,
        },
    });
}

pub(super) use self::{
    adapter::{Adapter, AdapterPre, berth::adapter::forwarding},
    berth::plugin::{host, kv, types},
    runtime::{
        Server, ServerPre,
        berth::runtime::{environment, http},
    },
};
