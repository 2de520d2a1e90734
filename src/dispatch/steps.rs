//! Drives a call that its first step did not finish: it gets the input or the time that the plugin
//! asked for and runs the next step, or it hands the call to the client or to a task.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    continuation::{self, Connecting, Continuation},
    invocation::CallHandler,
    requester::Requester,
};
use crate::{
    catalog::{Caller, Target},
    invoke::Call,
    manifest::TaskSupport,
    protocol::{OverLimit, Payload, Reply, RpcError, TaskMode, json::to_text},
    sandbox::{Fault, StepInput, StepResult},
    tasks::NewTask,
    tenancy::StreamPermit,
};

/// How often one call may ask a client that answers the server's requests.
const MAX_INPUT_ROUNDS: usize = 64;

/// A call between two of its steps.
pub(super) struct Unfinished<'a> {
    pub requester: Requester<'a>,
    pub call: &'a Call<'a>,
    pub target: &'a Arc<Target>,
    /// The step that ran last, from which the next is made.
    pub step: StepInput,
    pub task_mode: TaskMode,
    /// The arguments as the client sent them, if a filter may have rewritten those in `step`.
    pub sent_arguments: Option<String>,
    pub variables: Option<String>,
    pub deadline: Instant,
}

impl Unfinished<'_> {
    fn may_become_task(&self) -> bool {
        let tool = self.target.tool();
        self.task_mode == TaskMode::ServerDecides
            && tool.is_some_and(|tool| tool.task_support != TaskSupport::Forbidden)
            && self.requester.client.capabilities.has_tasks_extension()
    }

    /// A call that waits holds no call permit, so it counts against the limits on streams instead.
    fn begin_waiting(&self, permit: &mut Option<StreamPermit>) -> Result<(), OverLimit> {
        if permit.is_none() {
            let Caller {
                tenant, principal, ..
            } = self.requester.caller;
            *permit = Some(tenant.handle.stream_permit(principal)?);
        }
        Ok(())
    }

    fn out_of_time(&self) -> Reply {
        let fault = Fault::Deadline(self.target.runner.program.limits().timeout);
        let message = format!("{fault}; a client that supports tasks can wait longer");
        self.call.context.notes.fail(fault.failure());
        Reply::Payload(Payload::tool_error(&message))
    }
}

/// A task that begins with the call's first step.
pub(super) fn task_at_once<'a>(
    requester: Requester<'a>,
    call: &'a Call,
    target: &'a Target,
    arguments: String,
    ttl: Option<Duration>,
) -> NewTask<'a> {
    NewTask {
        pin: target.pin(call.hops),
        tool: call.name,
        client: requester.client,
        context: &call.context,
        arguments,
        state: None,
        start_after: Duration::ZERO,
        message: None,
        ttl,
    }
}

impl CallHandler {
    pub(super) async fn drive_steps(
        &self,
        mut rest: Unfinished<'_>,
        mut result: StepResult,
    ) -> Result<Reply, RpcError> {
        let Unfinished {
            requester,
            call,
            target,
            ..
        } = rest;
        let mut input_rounds = 0;
        let mut stream_permit = None;
        loop {
            match result {
                StepResult::Complete(mut payload) => {
                    payload.forbid_caching();
                    return Ok(Reply::Payload(payload));
                }
                StepResult::NeedInput { requests, state } => {
                    requests.check_against(requester.client)?;
                    if requester.client.retries_with_input() {
                        let sealed_state = self.seal(rest, state, None);
                        return Ok(Reply::InputRequired {
                            requests,
                            sealed_state,
                        });
                    }
                    input_rounds += 1;
                    if input_rounds > MAX_INPUT_ROUNDS {
                        return Err(RpcError::internal(format!(
                            "the plugin asked for input over {MAX_INPUT_ROUNDS} times"
                        )));
                    }
                    rest.begin_waiting(&mut stream_permit)?;
                    let asked_at = Instant::now();
                    let responses = self.conversations.ask_client(requester, requests).await?;
                    // The client's time to answer is not the plugin's.
                    rest.deadline += asked_at.elapsed();
                    rest.step.state = state;
                    rest.step.responses = Some(to_text(&responses));
                }
                StepResult::Pending {
                    state,
                    resume_after,
                    message,
                } => {
                    if rest.may_become_task() {
                        let task = NewTask {
                            state,
                            start_after: resume_after,
                            message,
                            ..task_at_once(requester, call, target, rest.step.arguments, None)
                        };
                        return self.create_task(requester.caller, task).await;
                    }
                    if Instant::now() + resume_after >= rest.deadline {
                        return Ok(rest.out_of_time());
                    }
                    rest.begin_waiting(&mut stream_permit)?;
                    tokio::time::sleep(resume_after).await;
                    rest.step.state = state;
                    rest.step.responses = None;
                }
            }
            let connecting_since = Instant::now();
            if let Err(halt) = self.connect(requester, call, target, None).await {
                let state = rest.step.state.take();
                let responses = rest.step.responses.take();
                let seal = |asked| self.seal(rest, state, Some(Connecting { asked, responses }));
                return halt.reply(call, seal);
            }
            rest.deadline += connecting_since.elapsed();
            let time_left = rest.deadline.saturating_duration_since(Instant::now());
            result = call.step(target, &mut rest.step, time_left).await?;
        }
    }

    pub(super) async fn create_task(
        &self,
        caller: &Caller,
        task: NewTask<'_>,
    ) -> Result<Reply, RpcError> {
        let task = self.tasks.create(caller, task).await?;
        Ok(Reply::TaskCreated(task.into()))
    }

    /// The `requestState` with which a modern client sends the request again.
    fn seal(
        &self,
        rest: Unfinished,
        state: Option<String>,
        connecting: Option<Connecting>,
    ) -> String {
        let sent = match (&rest.variables, &rest.sent_arguments) {
            // A resource read has no arguments of the client's.
            (Some(_), _) => "{}",
            (None, Some(sent)) => sent,
            (None, None) => &rest.step.arguments,
        };
        let Unfinished { call, target, .. } = rest;
        let binding = continuation::binding(call.caller, target.kind(), call.name, sent);
        let mut continuation = Continuation::new(target.pin(call.hops), rest.variables, state);
        continuation.connecting = connecting;
        self.continuations.seal(&binding, continuation)
    }
}
