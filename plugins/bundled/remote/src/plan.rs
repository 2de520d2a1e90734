//! What `read` leaves for `handle`. Plans are stored, so a new member needs a default.

use std::{borrow::Cow, ops::Not};

use serde::{Deserialize, Serialize};

/// The revision in which each request carries its own metadata.
pub const STATELESS_VERSION: &str = "2026-07-28";
/// The revisions that begin with `initialize`, the newest first.
pub const HANDSHAKE_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan<'a> {
    #[serde(borrow)]
    pub url: Cow<'a, str>,
    pub era: Era,
    /// Whether the server may run the call as a task.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub tasks: bool,
    /// Whether a handshake-era server runs it in no other way.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub requires_task: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<MirroredArgument>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Era {
    Stateless,
    Handshake,
}

/// An argument that a request repeats in the header `Mcp-Param-{name}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MirroredArgument {
    pub name: String,
    /// The property names that lead to it.
    pub path: Vec<String>,
}
