use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::escape::push_string;
use crate::{Content, Context, Entry, Plugin, Result, schema};

/// Marks an [`Entry`] as a tool.
pub enum Tool {}

impl Plugin<'_> {
    /// Declares a tool. Its input schema and description come from `A` and its doc comments.
    pub fn tool<A, R>(
        &mut self,
        name: &str,
        handler: impl FnOnce(&mut Context, A) -> Result<R>,
    ) -> Entry<'_, Tool>
    where
        A: DeserializeOwned + JsonSchema,
        R: ToolOutput,
    {
        if let Some(request) = self.request_for("tools/call", name) {
            self.answer(request, |ctx| {
                let arguments = ctx.arguments()?;
                handler(ctx, arguments)?.into_json()
            });
        }
        Entry::new(self.push("tools", || {
            definition(name, schema::input::<A>(), R::schema())
        }))
    }
}

fn definition(name: &str, mut input: Value, output: Option<Value>) -> Value {
    let mut tool = schema::definition(name, &mut input);
    tool["inputSchema"] = input;
    if let Some(output) = output {
        tool["outputSchema"] = output;
    }
    tool
}

/// Whether a tool's calls may become tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskSupport {
    Forbidden,
    Optional,
    Required,
}

impl Entry<'_, Tool> {
    /// The tool changes nothing.
    pub fn read_only(self) -> Self {
        self.hint("readOnlyHint", true)
    }

    /// Repeating a call has no further effect, so the host may run a step again after a crash.
    pub fn idempotent(self) -> Self {
        self.hint("idempotentHint", true)
    }

    /// Whether the tool may delete or overwrite. Clients assume that it may.
    pub fn destructive(self, destructive: bool) -> Self {
        self.hint("destructiveHint", destructive)
    }

    /// Whether the tool reaches outside systems. Clients assume that it does.
    pub fn open_world(self, open: bool) -> Self {
        self.hint("openWorldHint", open)
    }

    pub fn task(self, support: TaskSupport) -> Self {
        self.field("execution", || json!({"taskSupport": support}))
    }

    /// Replaces the derived input schema. Take the arguments as a [`Value`] if no struct fits.
    pub fn input_schema(self, schema: impl FnOnce() -> Value) -> Self {
        self.field("inputSchema", schema)
    }

    /// Sets the output schema of a tool that does not return [`Json`].
    pub fn output_schema(self, schema: impl FnOnce() -> Value) -> Self {
        self.field("outputSchema", schema)
    }

    fn hint(self, name: &str, value: bool) -> Self {
        self.edit(|tool| tool["annotations"][name] = value.into())
    }
}

/// A tool's result in full.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub content: Vec<Content>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_content: Option<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<Value>,
}

impl ToolResult {
    pub fn new(content: Vec<Content>) -> Self {
        Self {
            content,
            ..Self::default()
        }
    }

    pub fn error(content: impl Into<Content>) -> Self {
        Self {
            is_error: true,
            ..Self::new(vec![content.into()])
        }
    }

    pub fn structured(self, value: Value) -> Self {
        Self {
            structured_content: Some(value),
            ..self
        }
    }

    /// Sets one key of the result's `_meta`.
    pub fn meta(mut self, key: &str, value: Value) -> Self {
        self.meta.get_or_insert_default()[key] = value;
        self
    }

    /// Its one text, if that is all that it has.
    fn as_plain_text(&self) -> Option<&str> {
        let has_more = self.is_error || self.meta.is_some() || self.structured_content.is_some();
        match &self.content[..] {
            [only] if !has_more => only.as_plain_text(),
            _ => None,
        }
    }
}

/// What a tool can return: text, one or more [`Content`] blocks, [`Json`] or a [`ToolResult`].
pub trait ToolOutput {
    fn into_result(self) -> Result<ToolResult>;

    /// The result as the host takes it.
    #[doc(hidden)]
    fn into_json(self) -> Result<String>
    where
        Self: Sized,
    {
        let result = self.into_result()?;
        match result.as_plain_text() {
            Some(text) => Ok(text_result(text, None)),
            None => Ok(serde_json::to_string(&result)?),
        }
    }

    /// The tool's output schema.
    fn schema() -> Option<Value> {
        None
    }
}

impl ToolOutput for ToolResult {
    fn into_result(self) -> Result<ToolResult> {
        Ok(self)
    }
}

impl ToolOutput for Vec<Content> {
    fn into_result(self) -> Result<ToolResult> {
        Ok(ToolResult::new(self))
    }
}

impl<T: Into<Content>> ToolOutput for T {
    fn into_result(self) -> Result<ToolResult> {
        Ok(ToolResult::new(vec![self.into()]))
    }
}

/// Structured output. `T` gives the tool its output schema, and the JSON is repeated as text for older clients.
#[derive(Clone, Debug)]
pub struct Json<T>(pub T);

impl<T: Serialize + JsonSchema> ToolOutput for Json<T> {
    fn into_result(self) -> Result<ToolResult> {
        let value = serde_json::to_value(self.0)?;
        Ok(ToolResult::new(vec![value.to_string().into()]).structured(value))
    }

    /// Builds no [`Value`], and serialises only once.
    fn into_json(self) -> Result<String> {
        let json = serde_json::to_string(&self.0)?;
        Ok(text_result(&json, Some(&json)))
    }

    fn schema() -> Option<Value> {
        Some(schema::output::<T>())
    }
}

/// The JSON of the commonest results: one text, with or without structured content.
fn text_result(text: &str, structured: Option<&str>) -> String {
    // This leaves room for the escapes in most texts.
    let room = 128 + text.len() + text.len() / 4 + structured.map_or(0, str::len);
    let mut out = Vec::with_capacity(room);
    out.extend_from_slice(br#"{"content":[{"type":"text","text":"#);
    push_string(&mut out, text);
    out.extend_from_slice(b"}]");
    if let Some(structured) = structured {
        out.extend_from_slice(br#","structuredContent":"#);
        out.extend_from_slice(structured.as_bytes());
    }
    out.push(b'}');
    // SAFETY: it is made of whole strings, in which only ASCII was replaced, and by ASCII.
    unsafe { String::from_utf8_unchecked(out) }
}
