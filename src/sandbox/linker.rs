//! Everything that a plugin may import.

use wasmtime::{
    Engine,
    component::{HasSelf, Linker},
};

use super::{
    bindings::{host, types},
    capabilities::{http, kv},
    guest::Guest,
};

pub(super) fn new_linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    // Files and sockets are linked, since language runtimes import them, but none is ever granted.
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    types::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    host::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    http::link(&mut linker)?;
    kv::link(&mut linker, Guest::kv)?;
    Ok(linker)
}
