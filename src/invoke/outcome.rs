//! What a step came to, once the host has checked what the plugin returned.

use std::time::Duration;

use super::WORKER_BYTES;
use crate::{
    catalog::Target,
    protocol::{InputRequests, Payload, PayloadKind, RpcError, json::clip},
    sandbox::{Fault, Outcome, StepOutcome},
    shard::leave_worker,
};

const MAX_STATE_BYTES: usize = 256 << 10;
const MAX_REQUESTS_BYTES: usize = 1 << 20;
const MAX_MESSAGE_BYTES: usize = 1024;

pub enum Stepped {
    Complete(Payload),
    NeedInput {
        requests: InputRequests,
        state: Option<String>,
    },
    Pending {
        state: Option<String>,
        resume_after: Duration,
        message: Option<String>,
    },
}

pub enum StepError {
    /// It never began.
    Refused(RpcError),
    /// The store failed it halfway.
    Interrupted(RpcError),
    Failed(RpcError),
}

impl StepError {
    pub(super) fn after_running(error: RpcError) -> Self {
        if error.refusal_status() == Some(503) {
            Self::Interrupted(error)
        } else {
            Self::Failed(error)
        }
    }

    pub fn rpc(&self) -> &RpcError {
        let (Self::Refused(error) | Self::Interrupted(error) | Self::Failed(error)) = self;
        error
    }
}

impl From<StepError> for RpcError {
    fn from(error: StepError) -> Self {
        error.rpc().clone()
    }
}

pub(super) enum Unsettled {
    Fault(Fault),
    Failure(RpcError),
}

impl From<Fault> for Unsettled {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<RpcError> for Unsettled {
    fn from(error: RpcError) -> Self {
        Self::Failure(error)
    }
}

pub(super) async fn check(
    target: &Target,
    kind: PayloadKind,
    outcome: StepOutcome,
) -> Result<Stepped, Unsettled> {
    let checked_state = |state: Option<String>| match state {
        Some(state) if state.len() > MAX_STATE_BYTES => Err(Fault::Invalid(format!(
            "its state is over {MAX_STATE_BYTES} bytes"
        ))),
        state => Ok(state),
    };
    match outcome.map_err(|failure| {
        RpcError::from_plugin(failure.code, &failure.message, failure.data.as_deref())
    })? {
        Outcome::Complete(text) => Ok(Stepped::Complete(payload(target, kind, &text).await?)),
        Outcome::NeedInput(_) if kind == PayloadKind::Completion => {
            Err(Fault::Invalid("a completion cannot ask for input".into()).into())
        }
        Outcome::NeedInput(needed) if needed.requests.len() > MAX_REQUESTS_BYTES => {
            Err(Fault::TooLarge(MAX_REQUESTS_BYTES).into())
        }
        Outcome::NeedInput(needed) => {
            if needed.requests.len() > WORKER_BYTES {
                leave_worker().await;
            }
            let requests = InputRequests::parse(&needed.requests)
                .map_err(|error| Fault::Invalid(clip(&error, 300).to_owned()))?;
            Ok(Stepped::NeedInput {
                requests,
                state: checked_state(needed.state)?,
            })
        }
        Outcome::Pending(_) if kind != PayloadKind::Tool => {
            Err(Fault::Invalid("only a tool can be pending".into()).into())
        }
        Outcome::Pending(pause) => Ok(Stepped::Pending {
            state: checked_state(pause.state)?,
            resume_after: Duration::from_millis(pause.resume_after_ms.min(u32::MAX.into())),
            message: pause
                .message
                .map(|message| clip(&message, MAX_MESSAGE_BYTES).replace('\0', "")),
        }),
    }
}

pub(super) async fn payload(
    target: &Target,
    kind: PayloadKind,
    text: &str,
) -> Result<Payload, Fault> {
    let limit = target.runner.program.limits().result_bytes;
    if text.len() > limit {
        return Err(Fault::TooLarge(limit));
    }
    if text.len() > WORKER_BYTES {
        leave_worker().await;
    }
    let payload = Payload::parse(kind, text).map_err(Fault::Invalid)?;
    if let Some(tool) = target.tool().filter(|_| !payload.is_error()) {
        tool.check_output(payload.structured_content())
            .await
            .map_err(Fault::Invalid)?;
    }
    Ok(payload)
}
