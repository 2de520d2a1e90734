//! A call to a 2026-07-28 server. Nothing stays open between its steps.

use super::{
    CALL_TOOL, COMPLETE, Step, notifications, params,
    state::State,
    task::{self, Task},
};
use crate::{
    berth::plugin::types::Outcome,
    error::{Error, Result},
    json::{Members, Object, clip},
    wire::{Headers, Message, RequestId, mirror_arguments, read_failure},
};

/// `request_state` is the server's own, from its last `input_required`.
pub fn call(step: &Step, request_state: Option<String>) -> Result<Outcome> {
    let request = step.request;
    let mut params = params::subject(request);
    if let Some(responses) = &request.responses {
        params.add("inputResponses", responses);
    }
    if let Some(state) = &request_state {
        params.add_string("requestState", state);
    }
    let name = Some(request.name.as_str()).filter(|_| request.method != COMPLETE);
    let headers = match request.method.as_str() {
        CALL_TOOL => mirror_arguments(&step.plan.headers, &request.arguments),
        _ => Headers::new(),
    };
    read_result(exchange(step, &request.method, params, name, headers)?)
}

fn read_result(result: String) -> Result<Outcome> {
    // Most results have neither word, and are passed on without a second parse.
    if !result.contains("\"input_required\"") && !result.contains("\"taskId\"") {
        return Ok(Outcome::Complete(result));
    }
    let members = Members::of(&result);
    match members.string("resultType").as_deref() {
        Some("input_required") => {
            let request_state = members.read("requestState");
            let requests = members.get("inputRequests").unwrap_or("{}");
            Ok(State::Round { request_state }.ask(requests.to_owned()))
        }
        Some("task") => Task::begin(&members),
        _ => Ok(Outcome::Complete(result)),
    }
}

pub fn poll(step: &Step, mut task: Task) -> Result<Outcome> {
    let status = match update_and_get(step, &mut task) {
        Ok(status) => status,
        Err(error) => return task.retry_after(error),
    };
    let status = Members::of(&status);
    match status.string("status").as_deref().unwrap_or_default() {
        "working" => Ok(task.wait(&status)),
        "input_required" => Ok(ask_for_task(task, &status)),
        "completed" => match status.get("result") {
            Some(result) => Ok(Outcome::Complete(result.to_owned())),
            None => Err(Error::protocol("completed a task with no result")),
        },
        other => Err(match status.object("error") {
            Some(error) => Error::Rpc(read_failure(&error)),
            None => task::ended_as(clip(other, 64), &status),
        }),
    }
}

/// If the answers do not arrive, a later poll shows their requests again.
fn update_and_get(step: &Step, task: &mut Task) -> Result<String> {
    let send = |method, responses: Option<&str>| {
        let mut params = Object::new();
        params.add_string("taskId", &task.id);
        if let Some(responses) = responses {
            params.add("inputResponses", responses);
        }
        exchange(step, method, params, Some(&task.id), Headers::new())
    };
    if let Some(responses) = &step.request.responses {
        send("tasks/update", Some(responses))?;
        let responses = Members::of(responses);
        task.answered = responses.iter().map(|(key, _)| key.to_owned()).collect();
    }
    send("tasks/get", None)
}

fn ask_for_task(task: Task, status: &Members) -> Outcome {
    let listed = status.object("inputRequests").unwrap_or_default();
    let mut requests = Object::new();
    for (key, request) in listed.iter() {
        if task.answered.iter().all(|answered| answered != key) {
            requests.add(key, request);
        }
    }
    let requests = requests.finish();
    if requests == "{}" {
        return task.wait(status);
    }
    State::Task(task).ask(requests)
}

/// Sends a request, passes its notifications on, and returns its result.
fn exchange(
    step: &Step,
    method: &str,
    params: Object,
    name: Option<&str>,
    headers: Headers,
) -> Result<String> {
    let id = RequestId::new();
    let params = params::finish(step, params, &id);
    let mut response = step.server.request(id, method, &params, name, headers)?;
    loop {
        match step.server.next(&mut response, None)? {
            Some(Message::Reply { id, reply }) if response.is_reply(id.as_deref()) => {
                response.let_end();
                return reply.map_err(Error::Rpc);
            }
            Some(Message::Notification { method, params }) => {
                notifications::pass_on(&method, &params, &response.id);
            }
            Some(Message::Request(request)) => step.server.answer_alone(&request)?,
            Some(Message::Reply { .. }) | None => {}
        }
    }
}
