//! Typed requests to the client. Each works like [`Context::ask`].

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::context::bad_answer;
use crate::{Context, Message, NoArgs, Result, numbers, schema};

/// What the user did with an elicitation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Elicited<T> {
    Accepted(T),
    Declined,
    Cancelled,
}

impl<T> Elicited<T> {
    pub fn accepted(self) -> Option<T> {
        match self {
            Self::Accepted(content) => Some(content),
            Self::Declined | Self::Cancelled => None,
        }
    }
}

#[derive(Deserialize)]
struct ElicitResult {
    action: Action,
    content: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Accept,
    Decline,
    Cancel,
}

/// A request for a completion from the client's model.
#[derive(Clone, Debug)]
pub struct Sampling(Value);

impl Sampling {
    pub fn new(messages: Vec<Message>, max_tokens: u32) -> Self {
        Self(json!({"messages": messages, "maxTokens": max_tokens}))
    }

    /// One message from the user.
    pub fn prompt(text: impl Into<String>, max_tokens: u32) -> Self {
        Self::new(vec![Message::user(text.into())], max_tokens)
    }

    pub fn system(self, prompt: &str) -> Self {
        self.param("systemPrompt", prompt.into())
    }

    /// Sets any other parameter of `sampling/createMessage`, such as `temperature` or `tools`.
    pub fn param(mut self, name: &str, value: Value) -> Self {
        self.0[name] = value;
        self
    }
}

/// The model's reply.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sampled {
    /// A content block, or an array of them.
    pub content: Value,
    pub model: String,
    pub stop_reason: Option<String>,
}

impl Sampled {
    /// The reply's text blocks, joined.
    pub fn text(&self) -> String {
        let blocks = self
            .content
            .as_array()
            .map_or(std::slice::from_ref(&self.content), Vec::as_slice);
        blocks
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect()
    }
}

/// A directory or file that the client works in.
#[derive(Clone, Debug, Deserialize)]
pub struct Root {
    pub uri: String,
    pub name: Option<String>,
}

impl Context<'_> {
    /// Has the user fill in a form with the fields of `T`: strings, numbers, booleans and unit enums.
    pub fn elicit<T: DeserializeOwned + JsonSchema>(
        &mut self,
        key: &str,
        message: &str,
    ) -> Result<Elicited<T>> {
        self.elicit_with(key, message, schema::form::<T>)
    }

    /// Like [`elicit`](Self::elicit), with the form's schema written out.
    pub fn elicit_with<T: DeserializeOwned>(
        &mut self,
        key: &str,
        message: &str,
        schema: impl FnOnce() -> Value,
    ) -> Result<Elicited<T>> {
        // Form is the default mode, and the only way to say so that every revision knows.
        self.elicitation(
            key,
            || json!({"message": message, "requestedSchema": schema()}),
        )
    }

    /// Sends the user to a web page, for what must not pass through the client.
    pub fn elicit_url(&mut self, key: &str, message: &str, url: &str) -> Result<Elicited<NoArgs>> {
        self.elicitation(
            key,
            || json!({"mode": "url", "message": message, "url": url}),
        )
    }

    pub fn sample(&mut self, key: &str, request: Sampling) -> Result<Sampled> {
        self.ask(
            key,
            || json!({"method": "sampling/createMessage", "params": request.0}),
        )
    }

    pub fn roots(&mut self, key: &str) -> Result<Vec<Root>> {
        #[derive(Deserialize)]
        struct Listed {
            roots: Vec<Root>,
        }
        self.ask(key, || json!({"method": "roots/list", "params": {}}))
            .map(|listed: Listed| listed.roots)
    }

    fn elicitation<T: DeserializeOwned>(
        &mut self,
        key: &str,
        params: impl FnOnce() -> Value,
    ) -> Result<Elicited<T>> {
        let answer: ElicitResult = self.ask(
            key,
            || json!({"method": "elicitation/create", "params": params()}),
        )?;
        match answer.action {
            Action::Accept => {
                numbers::from_json(&answer.content.unwrap_or_else(|| json!({})).to_string())
                    .map(Elicited::Accepted)
                    .map_err(|error| bad_answer(key, &error))
            }
            Action::Decline => Ok(Elicited::Declined),
            Action::Cancel => Ok(Elicited::Cancelled),
        }
    }
}
