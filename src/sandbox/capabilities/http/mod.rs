//! Plugins' outgoing HTTP: only to the origins granted, and never to a closed address.
//!
//! A plugin has two interfaces to it. `wasi:http` shows redirects and bodies as they come, and
//! `berth:runtime/http` behaves like a mainstream client. Both send through `HttpClient`.

mod addresses;
mod body;
mod client;
mod connections;
mod decoding;
mod dialer;
mod egress;
mod errors;
mod events;
mod fetch;
mod forms;
mod grant;
mod likeness;
mod links;
mod pool;
mod recording;
mod redirects;
mod sockets;
mod transfers;
mod wasi;

pub use client::HttpConfig;
pub use connections::{Connections, EgressPolicy};
pub use egress::{Egress, EgressConfig, parse_proxy};
pub use grant::{HttpGrant, InjectedSecret, check_injection};
pub use recording::{Recorded, Recording};
pub use transfers::{Transfers, TransfersView, link_runtime};
pub use wasi::{Http, link_wasi};
