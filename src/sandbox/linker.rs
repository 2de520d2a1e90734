//! Everything that a plugin may import.

use wasmtime::{
    Engine,
    component::{HasSelf, Linker},
};

use super::{
    bindings::{environment, forwarding, host, types},
    capabilities::{files, http, kv, settings},
    host_state::HostState,
};

pub(super) fn new_linker(engine: &Engine) -> wasmtime::Result<Linker<HostState>> {
    let mut linker = Linker::new(engine);
    // Sockets are linked, since language runtimes import them, but none is ever granted.
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    types::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    host::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    environment::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    forwarding::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    http::link_runtime(&mut linker, HostState::transfers)?;
    kv::link(&mut linker, HostState::kv)?;
    settings::link_wasi_config(&mut linker, |state| &state.config.grants.settings)?;
    // These replace functions of wasmtime's.
    linker.allow_shadowing(true);
    files::link(&mut linker, HostState::files)?;
    http::link_wasi(&mut linker)?;
    linker.allow_shadowing(false);
    Ok(linker)
}
