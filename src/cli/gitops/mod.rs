//! `berth apply` and `berth export`: a daemon's tenants, servers and plugins as TOML files.

mod apply;
mod components;
mod document;
mod export;
mod files;
mod part;
mod plan;
mod policy;
mod secrets;
mod selection;
mod state;
mod steps;

pub use apply::{Apply, Drift};
pub use export::Export;
pub use state::settings_in;
