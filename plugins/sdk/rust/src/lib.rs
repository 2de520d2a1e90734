//! Write berth plugins in Rust.
//!
//! ```
//! use berth_sdk::{Context, Plugin, Result};
//!
//! /// Greets someone by name.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Greet {
//!     /// Who to greet.
//!     name: String,
//! }
//!
//! fn greet(_: &mut Context, args: Greet) -> Result<String> {
//!     Ok(format!("Hello, {}!", args.name))
//! }
//!
//! fn plugin(p: &mut Plugin) {
//!     p.tool("greet", greet).read_only();
//! }
//!
//! berth_sdk::export!(plugin);
//! # fn main() {}
//! ```
//!
//! Build it as a `cdylib` with `cargo build --release --target wasm32-wasip2`. In `cargo test`, the
//! `testing` module stands for the host.
//!
//! `std::fs` reads the folders that `[files]` in `berth-plugin.toml` mounts, and writes to `/tmp`.

mod completion;
mod content;
mod context;
mod entry;
mod error;
mod escape;
mod filter;
mod host;
pub mod http;
mod input;
pub mod kv;
mod long_arguments;
mod numbers;
mod plugin;
mod prompt;
pub mod raw;
mod resource;
#[cfg(target_family = "wasm")]
mod runtime;
mod schema;
mod skill;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod tool;
mod uri_template;

pub use completion::Completion;
pub use content::{Content, Message, Role};
pub use context::Context;
pub use entry::Entry;
pub use error::{Error, Pause, Result};
pub use filter::{FilteredRequest, FilteredResult};
pub use host::{Caller, Level, catalog_changed, config, resource_updated, secret};
pub use input::{Elicited, Root, Sampled, Sampling};
pub use plugin::Plugin;
pub use prompt::{Prompt, PromptResult};
pub use resource::{Resource, ResourceContents, ResourceResult};
pub use schema::NoArgs;
pub use serde_json::{Value, json};
pub use skill::Skill;
pub use tool::{Json, TaskSupport, Tool, ToolOutput, ToolResult};

/// Makes a `fn(&mut Plugin)` the component's entry point.
#[macro_export]
macro_rules! export {
    ($declare:path) => {
        const _: () = {
            struct Component;

            impl $crate::raw::Guest for Component {
                fn describe() -> ::std::string::String {
                    $crate::raw::describe($declare)
                }

                fn handle(
                    request: $crate::raw::Request,
                ) -> ::std::result::Result<$crate::raw::Outcome, $crate::raw::Failure> {
                    $crate::raw::handle($declare, &request)
                }
            }

    $crate::raw::export_guest!(Component with_types_in $crate::raw::bindings);
        };
    };
}
