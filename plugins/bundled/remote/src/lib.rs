//! Makes a plugin of a remote MCP server that speaks Streamable HTTP, in either era.
//!
//! `catalog` reads what the server offers, and `call` passes a step on. Both go through `wire`.

mod address;
mod call;
mod capabilities;
mod catalog;
mod error;
mod json;
mod plan;
mod session;
mod session_pool;
mod wire;

use berth::plugin::types::{Failure, Outcome, Request};

wit_bindgen::generate!({
    path: ["../../wit", "../../wit/runtime", "../../wit/adapter"],
    world: "berth:adapter/adapter",
    generate_all,
    ownership: Borrowing { duplicate_if_necessary: true },
});

pub struct Adapter;

#[cfg(target_family = "wasm")]
export!(Adapter);

impl exports::berth::adapter::source::Guest for Adapter {
    fn read() -> Result<String, String> {
        let source = std::fs::read("/source").map_err(|error| format!("/source: {error}"))?;
        let address = address::Address::parse(&source)?;
        catalog::read(&address).map_err(|error| error.to_string())
    }

    fn handle(request: Request, plan: String) -> Result<Outcome, Failure> {
        call::handle(&request, &plan)
    }
}
