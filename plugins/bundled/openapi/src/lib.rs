//! The adapter that makes a tool of each operation of an OpenAPI document.
//!
//! `manifest` reads the document once, and leaves a `plan` for each tool. `call` makes an HTTP
//! request of a plan and a call's arguments, and never sees the document.

pub mod call;
mod document;
pub mod manifest;
mod media;
mod plan;
mod schema;
mod settings;
#[cfg(test)]
mod tests;
mod text;

use berth::plugin::{
    host,
    types::{Failure, Outcome, Request},
};
pub use settings::Settings;

wit_bindgen::generate!({
    path: ["../../wit", "../../wit/runtime", "../../wit/adapter"],
    world: "berth:adapter/adapter",
    generate_all,
});

const INTERNAL_ERROR: i32 = -32603;

pub struct Component;

#[cfg(target_family = "wasm")]
export!(Component);

impl exports::berth::adapter::source::Guest for Component {
    fn read() -> Result<String, String> {
        let source = std::fs::read("/source")
            .map_err(|error| format!("the document cannot be read: {error}"))?;
        manifest::build(source, &Component)
    }

    fn handle(request: Request, plan: String) -> Result<Outcome, Failure> {
        let plan = serde_json::from_str(&plan).map_err(|error| Failure {
            code: INTERNAL_ERROR,
            message: format!("the tool's stored plan cannot be read: {error}"),
            data: None,
        })?;
        let result = call::run(&plan, &request.arguments, &Component);
        Ok(Outcome::Complete(result))
    }
}

impl Settings for Component {
    fn config(&self, name: &str) -> Option<String> {
        host::config(name)
    }

    fn secret(&self, name: &str) -> Option<String> {
        host::secret(name)
    }
}
