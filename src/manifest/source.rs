//! What an adapter says of the source that it has read.

use std::{collections::HashMap, sync::Arc};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::protocol::{Invalid, json::clip};

const MAX_ORIGINS: usize = 256;
const MAX_WARNINGS: usize = 1000;
const MAX_TEXT_BYTES: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Source {
    pub kind: String,
    /// Whether it can change by itself, and so is read again from time to time.
    pub live: bool,
    /// Those that its calls need.
    pub origins: Vec<String>,
    pub warnings: Vec<String>,
    plan: Option<Arc<RawValue>>,
    tool_plans: HashMap<String, Arc<RawValue>>,
}

impl Source {
    pub(super) fn checked(mut self) -> Result<Self, Invalid> {
        let names = self.origins.iter().chain([&self.kind]);
        let longest = names.map(String::len).max();
        if self.origins.len() > MAX_ORIGINS || longest > Some(MAX_TEXT_BYTES) {
            return Err(format!(
                "its source has at most {MAX_ORIGINS} origins, of {MAX_TEXT_BYTES} bytes each"
            )
            .into());
        }
        self.warnings.truncate(MAX_WARNINGS);
        for warning in &mut self.warnings {
            warning.truncate(clip(warning, MAX_TEXT_BYTES).len());
        }
        Ok(self)
    }

    /// What the adapter is given with each step of this tool, or with `None` of anything else.
    pub fn plan(&self, tool: Option<&str>) -> Option<&Arc<RawValue>> {
        let own = tool.and_then(|tool| self.tool_plans.get(tool));
        own.or(self.plan.as_ref())
    }
}
