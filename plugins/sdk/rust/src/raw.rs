//! The WIT interface itself, for plugins that implement [`Guest`] and for tests that run without a host.

use crate::{Error, Plugin, Value, completion};

#[allow(
    clippy::too_many_arguments,
    reason = "the generated export takes a request field by field"
)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "plugin",
        pub_export_macro: true,
        export_macro_name: "export_guest",
        default_bindings_module: "berth_sdk::raw::bindings",
    });
}

pub use bindings::berth::plugin::types::{Failure, InputNeeded, Outcome, Pause, Request};
#[cfg(target_family = "wasm")]
pub use bindings::berth::plugin::{host, kv};
pub use bindings::{Guest, export_guest};

#[cfg(not(target_family = "wasm"))]
pub use crate::testing::{host, kv};

/// The manifest of what `declare` declares.
pub fn describe(declare: fn(&mut Plugin)) -> String {
    Value::Object(Plugin::manifest(declare)).to_string()
}

/// Runs one step.
pub fn handle(declare: fn(&mut Plugin), request: &Request) -> Result<Outcome, Failure> {
    try_handle(declare, request).unwrap_or_else(|| match request.method.as_str() {
        "completion/complete" => Ok(Outcome::Complete(completion::result(Vec::new()))),
        "resources/read" => Err(Error::resource_not_found(&request.name).into_failure()),
        method => Err(Error::invalid_params(format!(
            "nothing handles {method} of {}",
            request.name
        ))
        .into_failure()),
    })
}

/// Like [`handle`], but `None` if nothing was declared for the request.
pub fn try_handle(declare: fn(&mut Plugin), request: &Request) -> Option<Result<Outcome, Failure>> {
    Plugin::dispatch(declare, request)
}
