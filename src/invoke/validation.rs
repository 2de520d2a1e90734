//! Holds what goes into a step, and what comes out, to the plugin's schemas and to MCP's shapes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    catalog::{Subject, Target},
    manifest::{Allowance, CheckError},
    protocol::{Invalid, Payload, PayloadKind, RpcError},
    sandbox::{CallContext, Fault, StepError, StepInput, StepResult},
    scheduler::{Work, leave_worker_for},
    telemetry::Reason,
    tenancy::UNCOUNTED_BYTES,
};

pub(super) async fn run_validated(
    target: &Target,
    kind: PayloadKind,
    step: &StepInput,
    context: &Arc<CallContext>,
    time: Duration,
) -> Result<StepResult, StepError> {
    let deadline = Instant::now() + time;
    leave_worker_for(Work::ScanJson {
        bytes: step.arguments.len(),
    })
    .await;
    let mut checked = check_arguments(target, &step.arguments, deadline).await?;
    let mut loosened = None;
    if checked.is_err()
        && target.settings.loose_arguments
        && let Some(other) = Box::pin(loosen(target, step)).await
    {
        checked = Box::pin(check_arguments(target, &other.arguments, deadline)).await?;
        loosened = Some(other);
    }
    let step = loosened.as_deref().unwrap_or(step);
    if let Err(invalid) = checked {
        let message = format!("invalid arguments: {invalid}");
        context
            .notes
            .fail(Reason::BadArguments.because(&invalid.to_string()));
        // For a tool, MCP wants a result that the model can read and correct itself by.
        return match kind {
            PayloadKind::Tool => Ok(StepResult::Complete(Payload::tool_error(&message))),
            _ => Err(StepError::Failed(RpcError::invalid_params(message))),
        };
    }
    let time = deadline.saturating_duration_since(Instant::now());
    let program = &target.runner.program;
    match program.step(step, target.plan(), context, time).await? {
        StepResult::Complete(text) => Ok(StepResult::Complete(
            read_payload(target, kind, &text, deadline).await?,
        )),
        StepResult::NeedInput { .. } if kind == PayloadKind::Completion => {
            Err(Fault::Invalid("a completion cannot ask for input".into()).into())
        }
        StepResult::NeedInput { requests, state } => Ok(StepResult::NeedInput { requests, state }),
        StepResult::Pending { .. } if kind != PayloadKind::Tool => {
            Err(Fault::Invalid("only a tool can be pending".into()).into())
        }
        StepResult::Pending {
            state,
            resume_after,
            message,
        } => Ok(StepResult::Pending {
            state,
            resume_after,
            message,
        }),
    }
}

async fn check_arguments(
    target: &Target,
    arguments: &str,
    deadline: Instant,
) -> Result<Result<(), Invalid>, Fault> {
    match &target.subject {
        Subject::Tool(tool) => {
            let checking = tool.check_arguments(arguments, allowance(target, deadline));
            verdict(target, checking.await).map_err(|fault| match fault {
                Fault::Shed(resource) => Fault::NoRoom(resource),
                other => other,
            })
        }
        Subject::Prompt(prompt) => Ok(prompt.check_arguments(arguments)),
        Subject::Resource(_) | Subject::Plugin => Ok(Ok(())),
    }
}

async fn loosen(target: &Target, step: &StepInput) -> Option<Box<StepInput>> {
    leave_worker_for(Work::Unbounded).await;
    let arguments = target.tool()?.loosen(&step.arguments)?;
    Some(Box::new(StepInput {
        arguments,
        ..step.clone()
    }))
}

/// Checks a finished call's text: its size, its shape, and a tool's output schema.
pub(super) async fn read_payload(
    target: &Target,
    kind: PayloadKind,
    text: &str,
    deadline: Instant,
) -> Result<Payload, Fault> {
    let limit = target.runner.program.limits().result_bytes;
    if text.len() > limit {
        return Err(Fault::TooLarge(limit));
    }
    // The result is copied once more on its way out.
    let memory = (text.len() > UNCOUNTED_BYTES)
        .then(|| {
            target
                .runner
                .program
                .tenant()
                .memory()
                .try_take(2 * text.len())
        })
        .transpose()?;
    leave_worker_for(Work::ScanJson { bytes: text.len() }).await;
    let mut payload = Payload::parse(kind, text)?;
    if let Some(memory) = memory {
        payload.hold(memory);
    }
    if let Some(tool) = target.tool()
        && !payload.is_error()
    {
        let checking = tool.check_output(payload.structured_content(), allowance(target, deadline));
        verdict(target, checking.await)??;
    }
    Ok(payload)
}

fn allowance(target: &Target, deadline: Instant) -> Allowance<'_> {
    Allowance {
        tenant: target.runner.program.tenant(),
        deadline,
    }
}

/// Tells a document that breaks its schema from a check that did not finish.
fn verdict(target: &Target, checked: Result<(), CheckError>) -> Result<Result<(), Invalid>, Fault> {
    match checked {
        Ok(()) => Ok(Ok(())),
        Err(CheckError::Invalid(invalid)) => Ok(Err(invalid)),
        Err(CheckError::Denied(denied)) => Err(denied.into()),
        Err(CheckError::Deadline) => {
            let timeout = humantime::format_duration(target.runner.program.limits().timeout);
            let reason = format!(
                "checking it against the schema takes too long for the deadline of {timeout}"
            );
            Ok(Err(reason.into()))
        }
    }
}
