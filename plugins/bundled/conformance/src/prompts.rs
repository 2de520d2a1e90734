//! Prompts, and completion of their arguments.

use berth_sdk::{Completion, Content, Context, Message, NoArgs, Plugin, ResourceContents, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::PIXEL;

pub fn declare(p: &mut Plugin) {
    p.prompt("test_simple_prompt", |_, _: NoArgs| {
        Ok("This is a simple prompt for testing.")
    })
    .description("A prompt without arguments.");
    p.prompt("test_prompt_with_arguments", with_arguments);
    p.completion("test_prompt_with_arguments", suggest);
    p.prompt("test_prompt_with_embedded_resource", with_resource);
    p.prompt("test_prompt_with_image", with_image)
        .description("A prompt with an image.");
}

/// A prompt that repeats its arguments.
#[derive(Deserialize, JsonSchema)]
struct Pair {
    /// The first argument.
    arg1: String,
    /// The second argument.
    arg2: String,
}

fn with_arguments(_: &mut Context, Pair { arg1, arg2 }: Pair) -> Result<String> {
    Ok(format!(
        "Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"
    ))
}

fn suggest(_: &mut Context, typed: Completion) -> Result<Vec<String>> {
    let words = ["paris", "park", "party", "test", "testing"];
    Ok(words
        .into_iter()
        .filter(|word| word.starts_with(&typed.value))
        .map(Into::into)
        .collect())
}

/// A prompt with an embedded resource.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Embed {
    /// The URI to give the resource.
    resource_uri: String,
}

fn with_resource(_: &mut Context, Embed { resource_uri }: Embed) -> Result<Vec<Message>> {
    let contents = ResourceContents::text(resource_uri, "Embedded resource content for testing.");
    Ok(vec![
        Message::user(Content::resource(contents.mime_type("text/plain"))),
        Message::user("Please process the embedded resource above."),
    ])
}

fn with_image(_: &mut Context, _: NoArgs) -> Result<Vec<Message>> {
    Ok(vec![
        Message::user(Content::image(PIXEL, "image/png")),
        Message::user("Please analyze the image above."),
    ])
}
