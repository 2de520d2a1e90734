//! The error of every check on what a tenant, a plugin or an operator wrote.

use std::fmt::Display;

/// Says what is wrong with a document or a value, in words that are meant for its author.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

impl Invalid {
    pub fn new(reason: impl Display) -> Self {
        Self(reason.to_string())
    }

    /// Names the part of a larger document in which the mistake lies.
    pub fn within(self, part: impl Display) -> Self {
        Self(format!("{part}: {self}"))
    }
}

impl From<String> for Invalid {
    fn from(reason: String) -> Self {
        Self(reason)
    }
}

impl From<&str> for Invalid {
    fn from(reason: &str) -> Self {
        Self(reason.to_owned())
    }
}

impl From<Invalid> for String {
    fn from(invalid: Invalid) -> Self {
        invalid.0
    }
}
