//! Runs plugins under wasmtime: the engine, their instances and what the host lets them do.

mod affinity;
mod bindings;
mod capabilities;
mod code;
mod code_cache;
mod compiler;
mod config;
mod context;
mod engine;
mod fault;
mod forwarding;
mod handles;
mod host;
mod host_state;
mod idle;
mod image;
mod instance;
mod linker;
mod load_error;
mod memory;
mod notes;
mod origin;
mod packing;
mod plain;
mod program;
mod random;
mod runtime;
mod server;
mod sources;
mod step;
mod ticker;
mod user_tokens;

pub use capabilities::{
    http::{
        Connections, Egress, EgressConfig, EgressPolicy, HttpGrant, InjectedSecret,
        check_injection, parse_proxy,
    },
    kv::KvGrant,
    logs::Journals,
    settings::SettingsGrant,
};
pub use code_cache::{CodeCache, CodeCacheConfig, CodeSlot};
pub use compiler::{CompilerConfig, MAX_MOUNTS, Thresholds, run_compiler, split};
pub use config::{Grants, Owner, ProgramConfig, ProgramLimits};
pub use context::{CallContext, Reporter};
pub use engine::new_engine;
pub use fault::Fault;
pub use load_error::LoadError;
pub use notes::CallNotes;
pub use origin::Origin;
pub use packing::{pack, unpack};
pub use plain::with_wit_docs;
pub use program::Program;
pub use runtime::Sandbox;
pub use sources::{FILES_SECTION, SourceKind};
pub use step::{StepError, StepInput, StepResult};
pub use user_tokens::{UserHeader, UserToken, UserTokens};
