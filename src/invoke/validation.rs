//! Holds what goes into a step, and what comes out, to the plugin's schemas and to MCP's shapes.

use std::{sync::Arc, time::Duration};

use crate::{
    catalog::{Subject, Target},
    protocol::{Payload, PayloadKind, RpcError},
    sandbox::{CallContext, Fault, StepError, StepInput, StepResult},
    scheduler::{Work, leave_worker_for},
};

pub(super) async fn run_validated(
    target: &Target,
    kind: PayloadKind,
    step: &StepInput,
    context: &Arc<CallContext>,
    time: Duration,
) -> Result<StepResult, StepError> {
    leave_worker_for(Work::ScanJson {
        bytes: step.arguments.len(),
    })
    .await;
    let checked = match &target.subject {
        Subject::Tool(tool) => tool.check_arguments(&step.arguments).await,
        Subject::Prompt(prompt) => prompt.check_arguments(&step.arguments),
        Subject::Resource(_) | Subject::Plugin => Ok(()),
    };
    if let Err(invalid) = checked {
        let message = format!("invalid arguments: {invalid}");
        // For a tool, MCP wants a result that the model can read and correct itself by.
        return match kind {
            PayloadKind::Tool => Ok(StepResult::Complete(Payload::tool_error(&message))),
            _ => Err(StepError::Failed(RpcError::invalid_params(message))),
        };
    }
    match target.runner.program.step(step, context, time).await? {
        StepResult::Complete(text) => Ok(StepResult::Complete(
            read_payload(target, kind, &text).await?,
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

/// Checks a finished call's text: its size, its shape, and a tool's output schema.
pub(super) async fn read_payload(
    target: &Target,
    kind: PayloadKind,
    text: &str,
) -> Result<Payload, Fault> {
    let limit = target.runner.program.limits().result_bytes;
    if text.len() > limit {
        return Err(Fault::TooLarge(limit));
    }
    leave_worker_for(Work::ScanJson { bytes: text.len() }).await;
    let payload = Payload::parse(kind, text)?;
    if let Some(tool) = target.tool()
        && !payload.is_error()
    {
        tool.check_output(payload.structured_content()).await?;
    }
    Ok(payload)
}
