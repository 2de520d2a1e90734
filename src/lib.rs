//! berth hosts many tenants' MCP servers, whose tools are WebAssembly components.
//!
//! This crate is the `berth` program, not a library. Its modules are internal, and any release may
//! change them. What a release does promise is listed in `docs/development.md`.
//!
//! Each module imports only those below it in the table of `docs/architecture.md`.

// Proving that the admin handlers are `Send` walks through every part of a node, down to wasmtime.
#![recursion_limit = "256"]

mod access;
mod accounting;
mod admin;
mod budget;
mod catalog;
mod changes;
mod cli;
mod clock;
mod daemon;
mod delegation;
mod dispatch;
mod invoke;
mod manifest;
mod protocol;
mod relay;
mod sandbox;
mod scheduler;
mod store;
mod subscriptions;
mod tasks;
mod telemetry;
mod tenancy;
mod transport;
mod vital;

pub use cli::run;
pub use clock::SystemClock;

/// What this repository's tests and fuzzers need beside the program.
#[doc(hidden)]
pub mod internals {
    pub use crate::{
        access::{Purpose, Sealer, digest, sha256, tls_provider},
        clock::Clock,
        manifest::{CompiledSchema, Manifest, Pace},
        protocol::{
            Decoder, Encoder, Incoming, Members, Message, Method, Raw, Reply, Version,
            error_message,
            headers::{McpHeaders, encode as encode_header},
            split,
        },
        sandbox::{Thresholds, pack, split as split_component, unpack},
        store::StoredComponent,
        tenancy::Limits,
    };
}
