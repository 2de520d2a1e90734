//! The tenant or server that a command is confined to.

use std::fmt;

use crate::cli::paths::Names;

/// A tenant, a server, or without any names everything.
pub struct Selection(Vec<String>);

impl Selection {
    pub fn new(path: Option<Names<1, 2>>) -> Self {
        Self(path.map(|path| path.0).unwrap_or_default())
    }

    pub fn tenant(&self) -> Option<&String> {
        self.0.first()
    }

    pub fn server(&self) -> Option<&String> {
        self.0.get(1)
    }

    pub fn has_tenant(&self, name: &str) -> bool {
        self.tenant().is_none_or(|selected| selected == name)
    }

    pub fn has_server(&self, name: &str) -> bool {
        self.server().is_none_or(|selected| selected == name)
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.join("/"))
    }
}
