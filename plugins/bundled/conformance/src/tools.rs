//! Tools for each kind of content and notification.

use std::thread::sleep;
use std::time::Duration;

use berth_sdk::{Content, Context, Error, Level, NoArgs, Plugin, ResourceContents, Result, json};

use crate::{PIXEL, resources};

/// Long enough that a client sees notifications arrive one by one.
const GAP: Duration = Duration::from_millis(50);

pub fn declare(p: &mut Plugin) {
    p.tool("test_simple_text", |_, _: NoArgs| {
        Ok("This is a simple text response for testing.")
    })
    .description("Returns text.");
    p.tool("test_image_content", |_, _: NoArgs| {
        Ok(Content::image(PIXEL, "image/png"))
    })
    .description("Returns an image.");
    p.tool("test_audio_content", audio)
        .description("Returns audio.");
    p.tool("test_embedded_resource", embedded)
        .description("Returns an embedded resource.");
    p.tool("test_multiple_content_types", mixed)
        .description("Returns text, an image and a resource.");
    p.tool("test_resource_link", |_, _: NoArgs| {
        Ok(Content::link(
            resources::TEXT,
            "static-text",
            Some("text/plain"),
        ))
    })
    .description("Returns a link to a resource.");
    p.tool("test_app", |_, _: NoArgs| Ok("Hello from an MCP App."))
        .description("Returns a greeting, with a page that shows it.")
        .meta("ui", || json!({"resourceUri": resources::APP}));
    p.tool("test_error_handling", fail)
        .description("Returns a tool error.");
    p.tool("test_tool_with_logging", log)
        .description("Logs three messages.");
    p.tool("test_logging_tool", log)
        .description("Logs three messages.");
    p.tool("test_tool_with_progress", progress)
        .description("Reports progress three times.");
    p.tool("test_reconnection", linger)
        .description("Answers after a short wait.");
}

fn audio(_: &mut Context, _: NoArgs) -> Result<Content> {
    Ok(Content::audio(
        include_bytes!("../assets/silence.wav"),
        "audio/wav",
    ))
}

fn embedded(_: &mut Context, _: NoArgs) -> Result<Content> {
    let contents = ResourceContents::text(
        "test://embedded-resource",
        "This is an embedded resource content.",
    );
    Ok(Content::resource(contents.mime_type("text/plain")))
}

fn mixed(_: &mut Context, _: NoArgs) -> Result<Vec<Content>> {
    let contents = ResourceContents::text(
        "test://mixed-content-resource",
        r#"{"test":"data","value":123}"#,
    );
    Ok(vec![
        Content::text("Multiple content types test:"),
        Content::image(PIXEL, "image/png"),
        Content::resource(contents.mime_type("application/json")),
    ])
}

fn fail(_: &mut Context, _: NoArgs) -> Result<String> {
    Err(Error::new(
        "This tool intentionally returns an error for testing",
    ))
}

fn log(ctx: &mut Context, _: NoArgs) -> Result<&'static str> {
    for message in [
        "Tool execution started",
        "Tool processing data",
        "Tool execution completed",
    ] {
        ctx.log(Level::Info, message);
        sleep(GAP);
    }
    Ok("Logged three messages.")
}

fn progress(ctx: &mut Context, _: NoArgs) -> Result<&'static str> {
    for done in [0.0, 50.0, 100.0] {
        ctx.progress(done, Some(100.0), None);
        sleep(GAP);
    }
    Ok("Reported progress three times.")
}

fn linger(_: &mut Context, _: NoArgs) -> Result<&'static str> {
    sleep(2 * GAP);
    Ok("Answered after a wait.")
}
