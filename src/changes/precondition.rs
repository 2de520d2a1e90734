//! What a client expects to find, so that it never replaces what it has not seen (RFC 9110, 13.1).

use super::error::{ChangeError, Result};

/// The default has no expectation.
#[derive(Clone, Default)]
pub struct Precondition {
    /// The value of `If-Match`: entity tags with commas between them, or `*`.
    pub if_match: Option<String>,
    pub if_none_match: Option<String>,
}

impl Precondition {
    /// `current` is the entity tag of `what`, if that exists.
    pub(super) fn check(&self, what: &str, current: Option<&str>) -> Result {
        let is_among = |tags: &str| {
            let mut tags = tags.split(',').map(str::trim);
            current.is_some_and(|current| tags.any(|tag| tag == "*" || tag == current))
        };
        let fault = if !self.if_match.as_deref().is_none_or(is_among) {
            match current {
                Some(_) => "has changed since it was read",
                None => "no longer exists",
            }
        } else if self.if_none_match.as_deref().is_some_and(is_among) {
            "exists already"
        } else {
            return Ok(());
        };
        Err(ChangeError::PreconditionFailed(format!("{what} {fault}")))
    }
}
