//! A tool and a prompt whose definitions change on request, so that lists really differ when clients are told so.

use berth_sdk::{NoArgs, Plugin, Result, catalog_changed, kv};

pub fn declare(p: &mut Plugin) {
    p.tool("test_trigger_tool_change", |_, _: NoArgs| revise("tools"))
        .description("Changes the list of tools.");
    p.tool("test_trigger_prompt_change", |_, _: NoArgs| {
        revise("prompts")
    })
    .description("Changes the list of prompts.");
    p.tool("test_changing_tool", |_, _: NoArgs| Ok(revision("tools")))
        .field("description", || revision("tools").into());
    p.prompt("test_changing_prompt", |_, _: NoArgs| {
        Ok(revision("prompts"))
    })
    .field("description", || revision("prompts").into());
}

fn revise(list: &str) -> Result<String> {
    kv::update(list, |count: Option<u64>| count.unwrap_or(0) + 1)?;
    catalog_changed();
    Ok(revision(list))
}

fn revision(list: &str) -> String {
    let count: u64 = kv::get_json(list).ok().flatten().unwrap_or(0);
    format!("Revision {count} of the list of {list}.")
}
