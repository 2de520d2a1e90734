//! A plugin's result, checked for shape and stripped of what the host owns.

use serde::Deserialize;

use super::{
    Invalid, Members, Method, Raw, Version,
    json::{self, clip, push_members},
    members::{Reader, Stop},
    meta,
};
use crate::budget::Holding;

/// Leaves room for the envelope within the 128 levels that common parsers read.
const MAX_DEPTH: usize = 120;
const MAX_COMPLETIONS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PayloadKind {
    Tool,
    Prompt,
    Resource,
    Completion,
}

impl PayloadKind {
    pub fn method(self) -> Method {
        match self {
            Self::Tool => Method::CallTool,
            Self::Prompt => Method::GetPrompt,
            Self::Resource => Method::ReadResource,
            Self::Completion => Method::Complete,
        }
    }
}

#[derive(Debug)]
pub struct Payload {
    kind: PayloadKind,
    members: String,
    meta_members: String,
    /// Where `structuredContent`'s value starts in `members`. It is always the last member.
    structured_at: Option<usize>,
    is_error: bool,
    ttl_ms: u64,
    /// The oldest revision that has everything in it.
    since: Version,
    /// Counts a large result as its tenant's memory, for as long as it exists.
    memory: Option<Box<Holding>>,
}

impl Payload {
    fn empty(kind: PayloadKind, capacity: usize) -> Self {
        Self {
            kind,
            members: String::with_capacity(capacity),
            meta_members: String::new(),
            structured_at: None,
            is_error: false,
            ttl_ms: 0,
            since: Version::V2024_11_05,
            memory: None,
        }
    }

    pub fn hold(&mut self, memory: Holding) {
        self.memory = Some(Box::new(memory));
    }

    pub fn tool_error(message: &str) -> Self {
        let members = format!(
            r#""content":[{{"type":"text","text":{}}}],"isError":true"#,
            json::to_text(message)
        );
        Self {
            members,
            is_error: true,
            ..Self::empty(PayloadKind::Tool, 0)
        }
    }

    pub fn parse(kind: PayloadKind, text: &str) -> Result<Self, Invalid> {
        let mut payload = Self::empty(kind, text.len());
        let read = Reader::within(text, MAX_DEPTH, |reader| {
            reader.object_with("content", |reader| {
                check_each(reader, |block| {
                    if kind == PayloadKind::Tool {
                        payload.check_block(block)
                    } else {
                        Ok(())
                    }
                })
            })
        });
        let (result, blocks) = read.map_err(|stop| match stop {
            Stop::TooDeep => format!("it nests deeper than {MAX_DEPTH} levels").into(),
            other => {
                let fault = "it is not a JSON object whose content is a list of objects";
                because(fault)(other.describe(text))
            }
        })?;
        blocks.transpose()?;
        match kind {
            PayloadKind::Tool => payload.take_tool(&result)?,
            PayloadKind::Prompt => payload.take_prompt(&result)?,
            PayloadKind::Resource => payload.take_resource(&result)?,
            PayloadKind::Completion => payload.take_completion(&result)?,
        }
        if let Some(own) = result.given("_meta") {
            let own = object(own, "_meta is not an object")?;
            let is_plugins = |key: &str| !meta::is_reserved(key) && key != meta::CALL_ID;
            for (key, value) in own.iter().filter(|(key, _)| is_plugins(key)) {
                push_members(
                    &mut payload.meta_members,
                    &[&json::to_text(key), ":", value.get()],
                );
            }
        }
        Ok(payload)
    }

    fn take_tool(&mut self, result: &Members) -> Result<(), Invalid> {
        let content = result.given("content");
        let structured = result.get("structuredContent");
        if content.is_none() && structured.is_none() {
            return Err("content is missing".into());
        }
        self.members.push_str(r#""content":"#);
        self.members.push_str(content.map_or("[]", Raw::get));
        if let Some(is_error) = result.given("isError") {
            self.is_error = read(is_error.get(), "isError is not a boolean")?;
            push_members(&mut self.members, &[r#""isError":"#, is_error.get()]);
        }
        if let Some(structured) = structured {
            let since = if structured.is_object() {
                Version::V2025_06_18
            } else {
                Version::V2026_07_28
            };
            self.since = self.since.max(since);
            self.members.push_str(r#","structuredContent":"#);
            self.structured_at = Some(self.members.len());
            self.members.push_str(structured.get());
        }
        Ok(())
    }

    fn take_prompt(&mut self, result: &Members) -> Result<(), Invalid> {
        let messages = member(result, "messages")?.get();
        let check = |message: &Members| {
            if !matches!(message.text("role").as_deref(), Some("user" | "assistant")) {
                return Err("a message's role is neither user nor assistant".into());
            }
            self.check_block(&object(
                member(message, "content")?,
                "a message's content is not an object",
            )?)
        };
        Reader::whole(messages, |reader| check_each(reader, check))
            .map_err(because("messages is not a list of objects"))??;
        push_members(&mut self.members, &[r#""messages":"#, messages]);
        if let Some(description) = result.get("description").filter(|value| value.is_string()) {
            push_members(&mut self.members, &[r#""description":"#, description.get()]);
        }
        Ok(())
    }

    fn take_resource(&mut self, result: &Members) -> Result<(), Invalid> {
        let contents = member(result, "contents")?.get();
        Reader::whole(contents, |reader| check_each(reader, check_contents))
            .map_err(because("contents is not a list of objects"))??;
        push_members(&mut self.members, &[r#""contents":"#, contents]);
        if let Some(ttl) = result.given("ttlMs") {
            self.ttl_ms = read(ttl.get(), "ttlMs is not a whole number")?;
        }
        Ok(())
    }

    fn take_completion(&mut self, result: &Members) -> Result<(), Invalid> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Completion {
            values: Vec<String>,
            total: Option<usize>,
            has_more: Option<bool>,
        }
        let Completion {
            values,
            total,
            has_more,
        } = read(
            member(result, "completion")?.get(),
            "completion is malformed",
        )?;
        let mut completion = serde_json::json!({
            "values": values[..values.len().min(MAX_COMPLETIONS)],
            "hasMore": has_more.unwrap_or(false) || values.len() > MAX_COMPLETIONS,
        });
        if let Some(total) = total {
            completion["total"] = total.into();
        }
        push_members(
            &mut self.members,
            &[r#""completion":"#, &completion.to_string()],
        );
        Ok(())
    }

    fn check_block(&mut self, block: &Members) -> Result<(), Invalid> {
        let (strings, since): (&[&str], _) = match block.text("type").as_deref() {
            Some("text") => (&["text"], Version::V2024_11_05),
            Some("image") => (&["data", "mimeType"], Version::V2024_11_05),
            Some("audio") => (&["data", "mimeType"], Version::V2025_03_26),
            Some("resource_link") => (&["uri", "name"], Version::V2025_06_18),
            Some("resource") => {
                return check_contents(&object(
                    member(block, "resource")?,
                    "resource is not an object",
                )?);
            }
            other => {
                return Err(format!(
                    "{:?} is not a content type",
                    clip(other.unwrap_or_default(), 64)
                )
                .into());
            }
        };
        self.since = self.since.max(since);
        strings
            .iter()
            .try_for_each(|name| check_string(block, name))
    }

    pub fn kind(&self) -> PayloadKind {
        self.kind
    }

    pub fn is_error(&self) -> bool {
        self.is_error
    }

    pub fn structured_content(&self) -> Option<&str> {
        self.structured_at.map(|start| &self.members[start..])
    }

    pub fn add_call_id(&mut self, id: &str) {
        let member = json::to_members(&serde_json::json!({meta::CALL_ID: id}));
        push_members(&mut self.meta_members, &[&member]);
    }

    /// Tells clients not to cache this result.
    pub fn forbid_caching(&mut self) {
        self.ttl_ms = 0;
    }

    pub fn size(&self) -> usize {
        self.members.len() + self.meta_members.len()
    }

    pub fn to_json(&self) -> String {
        match self.meta_members.as_str() {
            "" => format!("{{{}}}", self.members),
            meta => format!(r#"{{{},"_meta":{{{meta}}}}}"#, self.members),
        }
    }

    pub(super) fn members(&self) -> &str {
        &self.members
    }

    pub(super) fn meta_members(&self) -> &str {
        &self.meta_members
    }

    pub(super) fn ttl_ms(&self) -> u64 {
        self.ttl_ms
    }

    pub(super) fn since(&self) -> Version {
        self.since
    }
}

fn read<'a, T: Deserialize<'a>>(text: &'a str, fault: &str) -> Result<T, Invalid> {
    serde_json::from_str(text).map_err(because(fault))
}

fn object<'a>(value: Raw<'a>, fault: &str) -> Result<Members<'a>, Invalid> {
    Members::parse(value.get()).map_err(because(fault))
}

fn because(fault: &str) -> impl Fn(serde_json::Error) -> Invalid {
    move |error| format!("{fault} ({})", clip(&error.to_string(), 200)).into()
}

/// Reads a list of objects, and gives the first fault that `check` finds in one.
fn check_each(
    reader: &mut Reader,
    mut check: impl FnMut(&Members) -> Result<(), Invalid>,
) -> Result<Result<(), Invalid>, Stop> {
    let mut verdict = Ok(());
    reader.list(|reader| {
        let item = reader.object()?;
        if verdict.is_ok() {
            verdict = check(&item);
        }
        Ok(())
    })?;
    Ok(verdict)
}

fn member<'a>(object: &Members<'a>, name: &str) -> Result<Raw<'a>, Invalid> {
    object
        .given(name)
        .ok_or_else(|| format!("{name} is missing").into())
}

fn check_string(object: &Members, name: &str) -> Result<(), Invalid> {
    if member(object, name)?.is_string() {
        Ok(())
    } else {
        Err(format!("{name} is not a string").into())
    }
}

fn check_contents(contents: &Members) -> Result<(), Invalid> {
    check_string(contents, "uri")?;
    check_string(
        contents,
        if contents.given("blob").is_some() {
            "blob"
        } else {
            "text"
        },
    )
}
