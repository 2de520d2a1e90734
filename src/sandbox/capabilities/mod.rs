//! What the host lets a plugin do, with one module for each capability.
//!
//! Each module holds all that its capability needs: the grant that is made from a plugin's
//! settings, the checks on those settings, the state of one instance, and the functions that the
//! plugin calls. Logs and settings are functions of the `host` interface, which `sandbox/host.rs`
//! passes on.

pub mod files;
pub mod http;
pub mod kv;
pub mod logs;
pub mod settings;
