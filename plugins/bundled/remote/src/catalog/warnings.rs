//! What was left out of a manifest, for the plugin's administrator.

use std::collections::BTreeSet;

use crate::json::clip;

const MAX_WARNINGS: usize = 200;
const MAX_BYTES: usize = 1000;

/// Keeps the first ones in sorted order, so that the server's order makes no difference.
#[derive(Default)]
pub struct Warnings {
    kept: BTreeSet<String>,
    has_more: bool,
}

impl Warnings {
    pub fn add(&mut self, warning: String) {
        self.kept.insert(clip(&warning, MAX_BYTES).to_owned());
        if self.kept.len() > MAX_WARNINGS {
            self.kept.pop_last();
            self.has_more = true;
        }
    }

    pub fn left_out(&mut self, what: &str, name: &str, reason: &str) {
        let name = clip(name, 128);
        self.add(format!("left out {what} {name:?}: {reason}"));
    }

    pub fn finish(self) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.kept);
        if self.has_more {
            warnings.push("further warnings are not shown".into());
        }
        warnings
    }
}
