//! What a client says it can do.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::RpcError;

pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// A JSON object, kept as text since most calls never look inside.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClientCapabilities(Cow<'static, str>);

impl Default for ClientCapabilities {
    fn default() -> Self {
        Self(Cow::Borrowed("{}"))
    }
}

impl ClientCapabilities {
    pub(super) const MAX_BYTES: usize = 16 << 10;

    pub(super) fn new(object: &str) -> Self {
        if object == "{}" {
            Self::default()
        } else {
            Self(Cow::Owned(object.to_owned()))
        }
    }

    /// Those of a person who can fill in forms and wait for tasks.
    pub fn of_person() -> Self {
        let object =
            json!({"elicitation": {"form": {}, "url": {}}, "extensions": {TASKS_EXTENSION: {}}});
        Self::new(&object.to_string())
    }

    pub fn as_json(&self) -> &str {
        &self.0
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    pub fn has_tasks_extension(&self) -> bool {
        self.to_value()["extensions"][TASKS_EXTENSION].is_object()
    }

    pub fn tasks_extension_missing() -> RpcError {
        RpcError::missing_capability(json!({"extensions": {TASKS_EXTENSION: {}}}))
    }

    /// Small enough for a header: a long object keeps only the names that berth acts on.
    pub fn compact(&self) -> Self {
        const MAX_BYTES: usize = 1024;
        if self.0.len() <= MAX_BYTES {
            return self.clone();
        }
        let all = self.to_value();
        let mut kept = json!({});
        for name in ["elicitation", "sampling", "roots"]
            .into_iter()
            .filter(|name| all[name].is_object())
        {
            let parts = ["form", "url", "tools", "context"]
                .into_iter()
                .filter(|part| all[name][part].is_object());
            kept[name] = parts.map(|part| (part, json!({}))).collect();
        }
        Self::new(&kept.to_string())
    }
}
