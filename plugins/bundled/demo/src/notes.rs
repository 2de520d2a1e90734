//! Notes in the key-value store, offered as tools, resources, a prompt and a skill.

use berth_sdk::{
    Completion, Content, Context, Error, Message, Plugin, ResourceContents, Result, TaskSupport,
    http, kv, resource_updated,
};
use schemars::JsonSchema;
use serde::Deserialize;

const TEMPLATE: &str = "note://{name}";
const KEY_PREFIX: &str = "note:";

pub fn declare(p: &mut Plugin) {
    p.tool("note_set", set).idempotent().open_world(false);
    p.tool("note_delete", delete)
        .description("Deletes a note, once the user has confirmed.")
        .destructive(true)
        .open_world(false)
        .task(TaskSupport::Optional);
    p.resource_template(TEMPLATE, "note", "text/plain", read)
        .description("A note saved with note_set.");
    p.completion(TEMPLATE, names);
    p.prompt("summarize_note", summarize)
        .description("Asks for a summary of a note.");
    p.completion("summarize_note", names);
    p.skill("note-taking", include_str!("../skill/SKILL.md"));
}

/// Saves a note, replacing any of the same name.
#[derive(Deserialize, JsonSchema)]
struct NoteSet {
    /// The note's name.
    #[schemars(length(min = 1))]
    name: String,
    /// What the note says.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Note {
    /// The note's name.
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    /// Delete the note for good.
    confirm: bool,
}

fn set(_: &mut Context, NoteSet { name, text }: NoteSet) -> Result<String> {
    kv::set(&key(&name), text, None)?;
    resource_updated(&uri(&name));
    Ok(format!("saved {name}"))
}

fn delete(ctx: &mut Context, Note { name }: Note) -> Result<String> {
    let answer = ctx.elicit::<Confirmation>("confirm", &format!("Delete the note \"{name}\"?"))?;
    if !answer.accepted().is_some_and(|form| form.confirm) {
        return Ok(format!("kept {name}"));
    }
    kv::delete(&key(&name));
    resource_updated(&uri(&name));
    Ok(format!("deleted {name}"))
}

fn read(ctx: &mut Context, Note { name }: Note) -> Result<String> {
    load(&name).ok_or_else(|| Error::resource_not_found(ctx.name()))
}

fn summarize(_: &mut Context, Note { name }: Note) -> Result<Vec<Message>> {
    let text = load(&name)
        .ok_or_else(|| Error::invalid_params(format!("there is no note named {name}")))?;
    Ok(vec![
        Message::user(format!("Summarize the note \"{name}\" in one sentence.")),
        Message::user(Content::resource(
            ResourceContents::text(uri(&name), text).mime_type("text/plain"),
        )),
    ])
}

fn names(_: &mut Context, typed: Completion) -> Result<Vec<String>> {
    Ok(kv::keys(&key(&typed.value))
        .map(|mut key| key.split_off(KEY_PREFIX.len()))
        .collect())
}

fn load(name: &str) -> Option<String> {
    kv::get(&key(name)).map(|entry| String::from_utf8_lossy(&entry.value).into())
}

fn key(name: &str) -> String {
    format!("{KEY_PREFIX}{name}")
}

/// Encoded as a client would expand the template, or its subscription would not match.
fn uri(name: &str) -> String {
    format!("note://{}", http::encode(name))
}
