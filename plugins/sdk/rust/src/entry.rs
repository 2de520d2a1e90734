use std::marker::PhantomData;

use serde_json::{Value, json};

/// A [`Tool`](crate::Tool), [`Resource`](crate::Resource) or [`Prompt`](crate::Prompt) being declared.
///
/// Its methods do nothing during a step. Those that take JSON take a closure, so that it is not even built.
pub struct Entry<'a, Kind> {
    definition: Option<&'a mut Value>,
    kind: PhantomData<Kind>,
}

impl<'a, Kind> Entry<'a, Kind> {
    pub(crate) fn new(definition: Option<&'a mut Value>) -> Self {
        Self {
            definition,
            kind: PhantomData,
        }
    }

    pub(crate) fn edit(mut self, change: impl FnOnce(&mut Value)) -> Self {
        if let Some(definition) = &mut self.definition {
            change(definition);
        }
        self
    }

    /// The name shown to people.
    pub fn title(self, title: &str) -> Self {
        self.field("title", || title.into())
    }

    /// Replaces the default, which is the doc comment of the argument struct.
    pub fn description(self, description: &str) -> Self {
        self.field("description", || description.into())
    }

    /// Adds an icon by its `https:` or `data:` URI.
    pub fn icon(self, src: &str, mime_type: &str) -> Self {
        self.edit(|definition| {
            let icon = json!({"src": src, "mimeType": mime_type});
            match &mut definition["icons"] {
                Value::Array(icons) => icons.push(icon),
                unset => *unset = json!([icon]),
            }
        })
    }

    /// Sets one key of the definition's `_meta`.
    pub fn meta(self, key: &str, value: impl FnOnce() -> Value) -> Self {
        self.edit(|definition| definition["_meta"][key] = value())
    }

    /// Sets any field of the MCP definition.
    pub fn field(self, key: &str, value: impl FnOnce() -> Value) -> Self {
        self.edit(|definition| definition[key] = value())
    }
}
