//! A call to a handshake-era server, which asks its questions in the middle of its response.

use std::time::{Duration, Instant};

use super::{
    CALL_TOOL, Step, notifications, params,
    state::State,
    suspended::{self, Questions, Suspended, Ticket},
    task::{self, Task},
};
use crate::{
    berth::plugin::types::Outcome,
    error::{Error, Result},
    json::{Members, Object, clip},
    plan::Era,
    session_pool::with_session,
    wire::{Connection, Headers, Message, RequestId, Response},
};

/// Questions that follow each other this closely go to the caller together.
const GATHER_TIME: Duration = Duration::from_millis(20);
/// A task may take longer than a step, so one step reads its stream only for this long.
const TASK_READ_TIME: Duration = Duration::from_millis(500);
const TASK_PAUSE_MS: u64 = 500;

/// A request whose reply is awaited.
struct Exchange<'a> {
    connection: Connection<'a>,
    response: Response,
    questions: Questions,
    /// Whether the request asked for a task.
    expects_task: bool,
    /// The task whose result the request asked for.
    task: Option<Task>,
}

pub fn call(step: &Step) -> Result<Outcome> {
    let mut params = params::subject(step.request);
    let wants_task = step.plan.requires_task || step.capabilities.has_tasks;
    let expects_task = wants_task && step.request.method == CALL_TOOL;
    if expects_task {
        params.add("task", "{}");
    }
    let mut exchange = Exchange::begin(step, &step.request.method, params)?;
    exchange.expects_task = expects_task;
    exchange.follow(step)
}

pub fn poll(step: &Step, task: Task) -> Result<Outcome> {
    poll_once(step, &task).or_else(|error| task.retry_after(error))
}

fn poll_once(step: &Step, task: &Task) -> Result<Outcome> {
    let begin = |method| {
        let mut params = Object::new();
        params.add_string("taskId", &task.id);
        Exchange::begin(step, method, params)
    };
    let mut asked = begin("tasks/get")?;
    let status = asked.connection.result_of(&mut asked.response)?;
    drop(asked);
    let status = Members::of(&status);
    match status.string("status").as_deref().unwrap_or_default() {
        "working" => Ok(task.clone().wait(&status)),
        // A task's questions come on the stream of its result.
        "input_required" | "completed" | "failed" => {
            let mut exchange = begin("tasks/result")?;
            exchange.task = Some(task.clone());
            exchange.follow(step)
        }
        other => Err(task::ended_as(clip(other, 64), &status)),
    }
}

/// Sends the caller's answers, and goes on reading.
pub fn resume(step: &Step, ticket: Ticket) -> Result<Outcome> {
    let resumed = resume_stream(step, &ticket);
    match (resumed, ticket.task) {
        (Err(error), Some(task)) => task.retry_after(error),
        (resumed, _) => resumed,
    }
}

fn resume_stream(step: &Step, ticket: &Ticket) -> Result<Outcome> {
    let Some(suspended) = suspended::take(ticket) else {
        return Err(suspended::gone());
    };
    let mut exchange = Exchange {
        connection: step.server.in_session(suspended.session),
        response: suspended.response.resume(),
        questions: suspended.questions,
        expects_task: suspended.expects_task,
        task: ticket.task.clone(),
    };
    let responses = Members::of(step.request.responses.as_deref().unwrap_or_default());
    for (key, result) in responses.iter() {
        if let Some(question) = exchange.questions.remove(key) {
            exchange.connection.answer(&question.id, result)?;
        }
    }
    exchange.follow(step)
}

impl<'a> Exchange<'a> {
    fn begin(step: &Step<'a>, method: &str, params: Object) -> Result<Self> {
        let id = RequestId::new();
        let params = params::finish(step, params, &id);
        let capabilities = step.capabilities.to_json(Era::Handshake);
        let (connection, response) = with_session(&step.server, capabilities, |connection| {
            connection.request(id.clone(), method, &params, None, Headers::new())
        })?;
        Ok(Self {
            connection,
            response,
            questions: Questions::default(),
            expects_task: false,
            task: None,
        })
    }

    /// Reads until the reply, or until the step should end without it.
    fn follow(mut self, step: &Step) -> Result<Outcome> {
        let mut until = None;
        if !self.questions.is_empty() {
            until = Some(Instant::now());
        } else if self.task.is_some() {
            until = Some(Instant::now() + TASK_READ_TIME);
        }
        loop {
            let timeout = until.map(|until| until.saturating_duration_since(Instant::now()));
            match self.connection.next(&mut self.response, timeout)? {
                Some(Message::Reply { id, reply }) if self.response.is_reply(id.as_deref()) => {
                    self.response.let_end();
                    return self.finish(reply.map_err(Error::Rpc)?);
                }
                Some(Message::Reply { .. }) => {}
                Some(Message::Request(request))
                    if step.capabilities.can_answer(&request.method) =>
                {
                    self.questions.add(request)?;
                    until = Some(Instant::now() + GATHER_TIME);
                }
                Some(Message::Request(request)) => self.connection.answer_alone(&request)?,
                Some(Message::Notification { method, params }) => self.notice(&method, &params),
                None if timeout.is_some_and(|left| left >= Duration::from_millis(1)) => {}
                None if self.questions.is_empty() && self.task.is_none() => until = None,
                None => return self.suspend(),
            }
        }
    }

    fn notice(&mut self, method: &str, params: &str) {
        if method != "notifications/cancelled" {
            notifications::pass_on(method, params, &self.response.id);
        } else if let Some(id) = Members::of(params).get("requestId") {
            self.questions.withdraw(id);
        }
    }

    fn finish(&self, result: String) -> Result<Outcome> {
        // A server may run the call at once, although it was asked for a task.
        if self.expects_task
            && let Some(status) = Members::of(&result).object("task")
        {
            return Task::begin(&status);
        }
        Ok(Outcome::Complete(result))
    }

    fn suspend(self) -> Result<Outcome> {
        let requests = self.questions.to_requests();
        let key = suspended::new_key();
        let suspended = Suspended {
            session: self.connection.session.unwrap_or_default(),
            response: self.response.suspend(&format!("{key}/body"))?,
            questions: self.questions,
            expects_task: self.expects_task,
        };
        let state = State::Stream(suspended::put(key, suspended, self.task)?);
        Ok(match requests {
            Some(requests) => state.ask(requests),
            None => state.pause(TASK_PAUSE_MS, None),
        })
    }
}
