use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Context, Entry, Message, Plugin, Result, schema};

/// Marks an [`Entry`] as a prompt.
pub enum Prompt {}

impl Plugin<'_> {
    /// Declares a prompt. `A` has a `String` or `Option<String>` field for each argument.
    pub fn prompt<A, R>(
        &mut self,
        name: &str,
        get: impl FnOnce(&mut Context, A) -> Result<R>,
    ) -> Entry<'_, Prompt>
    where
        A: DeserializeOwned + JsonSchema,
        R: Into<PromptResult>,
    {
        if let Some(request) = self.request_for("prompts/get", name) {
            self.answer(request, |ctx| {
                let arguments = ctx.arguments()?;
                Ok(serde_json::to_string(&get(ctx, arguments)?.into())?)
            });
        }
        Entry::new(self.push("prompts", || definition(name, schema::input::<A>())))
    }
}

fn definition(name: &str, mut input: Value) -> Value {
    let mut prompt = schema::definition(name, &mut input);
    let arguments =
        input["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, property)| {
                let required = input["required"]
                    .as_array()
                    .is_some_and(|names| names.iter().any(|other| other == name));
                let mut argument = json!({"name": name, "required": required});
                for key in ["title", "description"] {
                    if let Some(text) = property.get(key) {
                        argument[key] = text.clone();
                    }
                }
                argument
            });
    prompt["arguments"] = arguments.collect();
    prompt
}

/// A prompt's messages. Plain text converts to one message from the user.
#[derive(Clone, Debug, Serialize)]
pub struct PromptResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub messages: Vec<Message>,
}

impl From<Vec<Message>> for PromptResult {
    fn from(messages: Vec<Message>) -> Self {
        Self {
            description: None,
            messages,
        }
    }
}

impl From<String> for PromptResult {
    fn from(text: String) -> Self {
        vec![Message::user(text)].into()
    }
}

impl From<&str> for PromptResult {
    fn from(text: &str) -> Self {
        vec![Message::user(text)].into()
    }
}
