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

pub(super) use self::berth::plugin::{host, kv, types};
