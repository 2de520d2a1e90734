//! What the adapter tells the server that it can do: what its caller can, and it can pass on.

use crate::{
    json::{Members, Object},
    plan::Era,
};

pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";

/// Some servers list a tool only to a client that could use it, so the catalog is read with these.
const EVERYTHING: &str = r#"{
    "elicitation": {"form": {}, "url": {}},
    "sampling": {"tools": {}},
    "roots": {},
    "extensions": {
        "io.modelcontextprotocol/tasks": {},
        "io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}
    }
}"#;

/// A request for input, the capability that it needs, and that capability's parts.
const INPUTS: [(&str, &str, &[&str]); 3] = [
    ("elicitation/create", "elicitation", &["form", "url"]),
    ("roots/list", "roots", &[]),
    ("sampling/createMessage", "sampling", &["context", "tools"]),
];

#[derive(Default)]
pub struct Capabilities<'a> {
    declared: Members<'a>,
    /// Whether the caller can wait for a task.
    pub has_tasks: bool,
}

impl<'a> Capabilities<'a> {
    pub fn of(declared: &'a str) -> Self {
        let declared = Members::of(declared);
        let extensions = declared.object("extensions").unwrap_or_default();
        Self {
            has_tasks: extensions.get(TASKS_EXTENSION).is_some(),
            declared,
        }
    }

    pub fn everything() -> Self {
        Self::of(EVERYTHING)
    }

    pub fn can_answer(&self, method: &str) -> bool {
        let input = INPUTS.iter().find(|(known, ..)| *known == method);
        input.is_some_and(|(_, name, _)| self.declared.object(name).is_some())
    }

    /// Callers that can do the same get the same text, and so can use the same session.
    pub fn to_json(&self, era: Era) -> String {
        let mut all = Object::new();
        for (_, name, parts) in INPUTS {
            let Some(declared) = self.declared.object(name) else {
                continue;
            };
            let mut capability = Object::new();
            for part in parts.iter().filter(|part| declared.get(part).is_some()) {
                capability.add(part, "{}");
            }
            all.add(name, &capability.finish());
        }
        if era == Era::Stateless
            && let Some(extensions) = self.extensions()
        {
            all.add("extensions", &extensions);
        }
        all.finish()
    }

    fn extensions(&self) -> Option<String> {
        let declared = self.declared.object("extensions").unwrap_or_default();
        let apps = declared.get(APPS_EXTENSION);
        if apps.is_none() && !self.has_tasks {
            return None;
        }
        let mut extensions = Object::new();
        if self.has_tasks {
            extensions.add(TASKS_EXTENSION, "{}");
        }
        if let Some(apps) = apps {
            extensions.add(APPS_EXTENSION, apps);
        }
        Some(extensions.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_can_be_passed_on_is_declared() {
        let capabilities = Capabilities::of(
            r#"{"roots": {"listChanged": true}, "elicitation": {"url": {"x": 1}}, "sampling": 1,
                "experimental": {}, "extensions": {"a/b": {}, "io.modelcontextprotocol/tasks": {}}}"#,
        );
        assert_eq!(
            capabilities.to_json(Era::Handshake),
            r#"{"elicitation":{"url":{}},"roots":{}}"#
        );
        let stateless = capabilities.to_json(Era::Stateless);
        assert!(stateless.ends_with(r#""extensions":{"io.modelcontextprotocol/tasks":{}}}"#));
        assert!(capabilities.can_answer("roots/list"));
        assert!(!capabilities.can_answer("sampling/createMessage"));
        assert!(!capabilities.can_answer("tools/call"));
    }
}
