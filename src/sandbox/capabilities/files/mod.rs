//! A plugin's files: those of its build, which are read-only, and a scratch `/tmp` for each
//! instance. All are in memory. No path of a guest ever reaches the node's own file system.

mod descriptors;
mod scratch;
mod streams;
mod tree;

pub use descriptors::{FilesView, link};
pub use tree::Files;
