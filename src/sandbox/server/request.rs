//! A step as the request that a client would have sent to the server.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{messages::Object, peer::Peer};
use crate::{
    protocol::{Members, Method, json::to_text, meta},
    sandbox::{context::CallContext, step::StepInput},
};

/// What a request repeats after the server's result was `input_required`. Such a handler is written
/// to be run again, so nothing is replayed to it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Round {
    pub request_state: Option<String>,
    pub responses: Option<String>,
}

pub(super) fn is_server_task(peer: &Peer, step: &StepInput) -> bool {
    step.method == Method::CallTool.as_str() && peer.task_tools.contains(&step.name)
}

/// The request's parameters as JSON. Its `id` serves as its progress token.
pub(super) fn params(
    peer: &Peer,
    step: &StepInput,
    round: &Round,
    context: &CallContext,
    id: u64,
) -> String {
    let mut params = Object::new();
    if step.method == Method::ReadResource.as_str() {
        params.add("uri", &to_text(&step.name));
    } else if step.method == Method::Complete.as_str() {
        add_completion(&mut params, step);
    } else {
        params.add("name", &to_text(&step.name));
        params.add("arguments", &step.arguments);
    }
    if is_server_task(peer, step) {
        params.add("task", "{}");
    }
    if let Some(responses) = &round.responses {
        params.add("inputResponses", responses);
    }
    if let Some(state) = &round.request_state {
        params.add("requestState", &to_text(state));
    }
    let meta = request_meta(peer, context, id);
    if meta != "{}" {
        params.add("_meta", &meta);
    }
    params.finish()
}

fn add_completion(params: &mut Object, step: &StepInput) {
    let given = Members::parse(&step.arguments).unwrap_or_default();
    for (key, value) in given.iter().filter(|(key, _)| *key != "ref") {
        params.add(key, value.get());
    }
    // The client's name for a prompt has the plugin's prefix.
    let reference = given.get("ref").map_or("{}", |reference| reference.get());
    let kind = Members::parse(reference).unwrap_or_default();
    let reference = match kind.text("type").as_deref() {
        Some("ref/prompt") => serde_json::json!({"type": "ref/prompt", "name": step.name}),
        _ => serde_json::json!({"type": "ref/resource", "uri": step.name}),
    };
    params.add("ref", &reference.to_string());
}

/// The client's own keys, such as its trace context, and those of the session.
fn request_meta(peer: &Peer, context: &CallContext, id: u64) -> String {
    let mut meta = Object::new();
    let given = context.meta.as_deref().map(Members::parse);
    let given = given.and_then(Result::ok).unwrap_or_default();
    for (key, value) in given.iter() {
        match key {
            "progressToken" => meta.add(key, &id.to_string()),
            _ if meta::is_reserved(key) => {}
            _ => meta.add(key, value.get()),
        }
    }
    for (key, value) in &peer.envelope {
        meta.add(key, &Value::to_string(value));
    }
    meta.finish()
}
