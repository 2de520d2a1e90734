//! Compiled code by digest: in memory while a plugin uses it, on disk across restarts, and in the
//! store for the other nodes.

mod cache;
mod compiling;
mod files;
mod loader;
mod preparation;
mod slot;
mod transfer;

pub use cache::{CodeCache, CodeCacheConfig};
pub use slot::CodeSlot;
