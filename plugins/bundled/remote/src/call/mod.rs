//! Passes one step of a call on to the server.

mod handshake;
mod notifications;
mod params;
mod state;
mod stateless;
mod suspended;
mod task;

use crate::{
    berth::plugin::{
        host,
        types::{Failure, Outcome, Request},
    },
    capabilities::Capabilities,
    error::{Error, Result, code},
    json::{Members, to_text},
    plan::{Era, Plan},
    wire::Connection,
};
use state::State;

const CALL_TOOL: &str = "tools/call";
const READ_RESOURCE: &str = "resources/read";
const COMPLETE: &str = "completion/complete";

/// What all the requests of one step share.
struct Step<'a> {
    request: &'a Request,
    plan: &'a Plan<'a>,
    capabilities: Capabilities<'a>,
    /// Outside any session.
    server: Connection<'a>,
}

pub fn handle(request: &Request, plan: &str) -> std::result::Result<Outcome, Failure> {
    let error = match run(request, plan) {
        Ok(outcome) => return Ok(outcome),
        Err(Error::Rpc(failure)) => return Err(with_exact_code(failure, request)),
        Err(error) => error,
    };
    let message = error.to_string();
    eprintln!("{} {}: {message}", request.method, request.name);
    if request.method == CALL_TOOL {
        // As with the host's own faults, a result lets the model read the cause.
        let text = to_text(&message);
        let result = format!(r#"{{"content":[{{"type":"text","text":{text}}}],"isError":true}}"#);
        return Ok(Outcome::Complete(result));
    }
    Err(Failure {
        code: code::INTERNAL,
        message,
        data: None,
    })
}

/// Each era lacks a code that the other has, and sends -32602 instead. With the exact code, the host
/// can give each caller that of its own era.
fn with_exact_code(mut failure: Failure, request: &Request) -> Failure {
    let data = Members::of(failure.data.as_deref().unwrap_or_default());
    if failure.code == code::INVALID_PARAMS {
        if request.method == READ_RESOURCE && data.get("uri").is_some() {
            failure.code = code::RESOURCE_NOT_FOUND;
        } else if data.object("requiredCapabilities").is_some() {
            failure.code = code::MISSING_CAPABILITY;
        }
    }
    failure
}

fn run(request: &Request, plan: &str) -> Result<Outcome> {
    let plan: Plan = serde_json::from_str(plan)
        .map_err(|error| Error::Local(format!("the stored plan cannot be read: {error}")))?;
    let declared = host::client_capabilities();
    let mut capabilities = match request.method.as_str() {
        // A completion cannot ask for input.
        COMPLETE => Capabilities::default(),
        _ => Capabilities::of(&declared),
    };
    let may_be_task = plan.tasks && request.method == CALL_TOOL;
    capabilities.has_tasks = may_be_task && (capabilities.has_tasks || host::task_id().is_some());
    let step = Step {
        request,
        plan: &plan,
        capabilities,
        server: Connection::new(&plan.url)?,
    };
    let state = request.state.as_deref().map(State::parse).transpose()?;
    match (plan.era, state) {
        (Era::Stateless, None) => stateless::call(&step, None),
        (Era::Handshake, None) => handshake::call(&step),
        (_, Some(State::Round { request_state })) => stateless::call(&step, request_state),
        (Era::Stateless, Some(State::Task(task))) => stateless::poll(&step, task),
        (Era::Handshake, Some(State::Task(task))) => handshake::poll(&step, task),
        (_, Some(State::Stream(ticket))) => handshake::resume(&step, ticket),
    }
}
