//! Turns components into machine code, in child processes. No static check bounds what a component
//! costs to compile, but a process can be measured and killed.

mod child;
mod core_module;
mod job;
mod mounts;
mod process;
mod scope;
mod split;
mod validation;

pub(super) use child::CODE_WRITE_BYTES;
pub use child::run_compiler;
pub(super) use job::{Format, Task};
pub use mounts::MAX_MOUNTS;
pub use process::CompilerConfig;
pub(super) use process::{Compilation, Compiler};
pub(super) use split::{FILES_PREFIX, SPLIT_VERSION, module_digest};
pub use split::{Thresholds, split};
pub(super) use validation::check_header;
