//! Everything that a plugin may import.

use wasmtime::{
    Engine,
    component::{HasSelf, Linker},
};

use super::{
    bindings::{host, types},
    capabilities::{http, kv},
    host_state::HostState,
};

pub(super) fn new_linker(engine: &Engine) -> wasmtime::Result<Linker<HostState>> {
    let mut linker = Linker::new(engine);
    // Files and sockets are linked, since language runtimes import them, but none is ever granted.
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    types::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    host::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    http::link(&mut linker)?;
    kv::link(&mut linker, HostState::kv)?;
    Ok(linker)
}
