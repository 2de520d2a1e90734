//! Reads what the server offers, and makes a manifest of it. The same catalog always gives the same
//! text, since the host makes a new version of any other.

mod discovery;
mod items;
mod lists;
mod mirrored;
mod template;
mod warnings;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::{
    address::Address,
    error::Result,
    json::{Object, clip, to_text},
    plan::{Era, Plan},
    session_pool,
};
use discovery::Server;
pub use items::is_uri;
use items::{Definition, Kind};
use lists::Lists;
use warnings::Warnings;

const MAX_INSTRUCTION_BYTES: usize = 64 << 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Source<'a> {
    kind: &'a str,
    live: bool,
    origins: [&'a str; 1],
    warnings: Vec<String>,
    plan: Plan<'a>,
    tool_plans: BTreeMap<String, Plan<'a>>,
}

pub fn read(address: &Address) -> Result<String> {
    // A wrong setting is reported now, and not at the first call.
    session_pool::max_sessions()?;
    let server = discovery::discover(&address.url)?;
    let manifest = make_manifest(address, &server);
    server.connection.end_session();
    manifest
}

fn make_manifest(address: &Address, server: &Server) -> Result<String> {
    let mut warnings = Warnings::default();
    let mut manifest = Object::new();
    if let Some(instructions) = &server.instructions {
        if instructions.len() > MAX_INSTRUCTION_BYTES {
            let limit = MAX_INSTRUCTION_BYTES;
            warnings.add(format!("the instructions are cut to {limit} bytes"));
        }
        manifest.add_string("instructions", clip(instructions, MAX_INSTRUCTION_BYTES));
    }
    manifest.add("completions", &server.offers("completions").to_string());

    let plan = Plan {
        url: address.url.as_str().into(),
        era: server.era(),
        tasks: server.era() == Era::Stateless && server.has_tasks(),
        requires_task: false,
        headers: Vec::new(),
    };
    let mut tool_plans = BTreeMap::new();
    let mut lists = Lists::new(server);
    for kind in Kind::ALL {
        if !server.offers(kind.capability()) {
            continue;
        }
        let listed = lists.read(kind.method(), kind.member())?;
        let mut texts = Vec::new();
        items::for_each_accepted(kind, listed, &mut warnings, |name, mut definition| {
            if kind == Kind::Tool {
                let own_plan = plan_tool(&mut definition, server, &plan);
                tool_plans.extend(own_plan.map(|plan| (name, plan)));
            }
            texts.push(to_text(&definition));
        });
        manifest.add(kind.member(), &format!("[{}]", texts.join(",")));
    }

    let source = Source {
        kind: "remote",
        live: true,
        origins: [&address.origin],
        warnings: warnings.finish(),
        plan,
        tool_plans,
    };
    manifest.add("source", &to_text(&source));
    Ok(manifest.finish())
}

/// Sets the tool's `execution`, and returns its plan if the general one does not fit it.
fn plan_tool<'a>(tool: &mut Definition, server: &Server, general: &Plan<'a>) -> Option<Plan<'a>> {
    let mut plan = general.clone();
    if !server.has_tasks() {
        tool.remove("execution");
    }
    match server.era() {
        Era::Stateless => {
            // This era's definitions do not say which tools become tasks.
            if server.has_tasks() {
                let execution = serde_json::json!({"taskSupport": "optional"});
                tool.insert("execution".into(), execution);
            }
            plan.headers = mirrored::find_all(&tool["inputSchema"]);
            (!plan.headers.is_empty()).then_some(plan)
        }
        Era::Handshake => {
            let support = &tool.get("execution").unwrap_or(&Value::Null)["taskSupport"];
            plan.requires_task = support == "required";
            plan.tasks = plan.requires_task || support == "optional";
            plan.tasks.then_some(plan)
        }
    }
}
