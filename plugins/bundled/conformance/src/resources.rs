//! Resources, a template and a skill.

use berth_sdk::{Context, NoArgs, Plugin, Result, json, kv, resource_updated};
use serde::Deserialize;

use crate::PIXEL;

pub const TEXT: &str = "test://static-text";
pub const APP: &str = "ui://conformance/app.html";
const WATCHED: &str = "test://watched-resource";

pub fn declare(p: &mut Plugin) {
    p.resource(TEXT, "static-text", "text/plain", |_| {
        Ok("This is the content of the static text resource.")
    })
    .description("Text that never changes.");
    p.resource("test://static-binary", "static-binary", "image/png", |_| {
        Ok(PIXEL)
    })
    .description("One red pixel.");
    p.resource(APP, "app", "text/html;profile=mcp-app", |_| {
        Ok(include_str!("../assets/app.html"))
    })
    .description("The page of test_app.");
    p.resource(WATCHED, "watched-resource", "text/plain", watched)
        .description("Text to subscribe to.");
    p.tool("test_update_watched_resource", update)
        .description("Changes test://watched-resource.");
    p.resource_template(
        "test://template/{id}/data",
        "data",
        "application/json",
        data,
    )
    .description("Data for any id.");
    // The directory scenario needs a skill with a subdirectory.
    p.skill("fixture-tour", include_str!("../skill/SKILL.md"))
        .text(
            "references/checklist.md",
            include_str!("../skill/references/checklist.md"),
        )
        .blob("assets/pixel.png", PIXEL, "image/png");
}

fn watched(_: &mut Context) -> Result<String> {
    Ok(format!(
        "Revision {}",
        kv::get_json::<u64>(WATCHED)?.unwrap_or(0)
    ))
}

fn update(_: &mut Context, _: NoArgs) -> Result<String> {
    let revision = kv::update(WATCHED, |revision: Option<u64>| revision.unwrap_or(0) + 1)?;
    resource_updated(WATCHED);
    Ok(format!("Revision {revision}"))
}

#[derive(Deserialize)]
struct Data {
    id: String,
}

fn data(_: &mut Context, Data { id }: Data) -> Result<String> {
    Ok(json!({"id": id, "templateTest": true, "data": format!("Data for ID: {id}")}).to_string())
}
