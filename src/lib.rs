//! berth hosts many tenants' MCP servers, whose tools are WebAssembly components.
//!
//! Each module imports only those below it in `docs/architecture.md`'s list.

pub mod access;
pub mod admin;
pub mod catalog;
pub mod cli;
pub mod daemon;
pub mod dispatch;
pub mod invoke;
pub mod protocol;
pub mod sandbox;
pub mod shard;
pub mod store;
pub mod subscriptions;
pub mod tasks;
pub mod telemetry;
pub mod transport;
