//! One step of a call, for requests and tasks alike: stages 4 to 7 of `docs/architecture.md`.

mod call;
mod filters;
mod validation;

pub use call::{Call, StepServices};
