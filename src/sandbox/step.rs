//! A step is one run of a plugin's `handle` function. These are its input, result and error.

use std::time::Duration;

pub use super::bindings::types::Request as StepInput;
use super::{
    bindings::types::{Failure, Outcome as PluginOutcome},
    fault::Fault,
};
use crate::{
    protocol::{
        InputRequests, Payload, RpcError,
        json::{clip, mend_surrogates},
    },
    scheduler::{Work, leave_worker_for},
    telemetry::Outcome,
};

const MAX_STATE_BYTES: usize = 256 << 10;
pub(super) const MAX_REQUESTS_BYTES: usize = 1 << 20;
const MAX_MESSAGE_BYTES: usize = 1024;

// The type is generated from the WIT, so it cannot derive this.
#[allow(clippy::derivable_impls)]
impl Default for StepInput {
    fn default() -> Self {
        Self {
            method: String::new(),
            name: String::new(),
            arguments: String::new(),
            state: None,
            responses: None,
        }
    }
}

/// How a step ended. `Output` is the plugin's own text until that has been checked.
pub enum StepResult<Output = Payload> {
    /// The call is finished.
    Complete(Output),
    /// The call goes on from `state` once the client has answered these requests.
    NeedInput {
        requests: InputRequests,
        state: Option<String>,
    },
    /// The call goes on from `state` after a pause.
    Pending {
        state: Option<String>,
        resume_after: Duration,
        message: Option<String>,
    },
}

/// Why a step has no result. A task decides by the variant whether to run the step again.
pub enum StepError {
    /// The step never began, so it can be tried again.
    Refused(RpcError),
    /// The node failed it halfway, so it may have had some of its effects.
    Interrupted(RpcError),
    /// The call ends with this error.
    Failed(RpcError),
    /// The sandbox ended the step, and it is still to be decided what the client is told.
    Fault(Fault),
}

impl StepError {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Refused(error) | Self::Interrupted(error) | Self::Failed(error) => {
                error.outcome()
            }
            Self::Fault(_) => Outcome::Internal,
        }
    }
}

impl From<Fault> for StepError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<StepError> for RpcError {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Refused(error)
            | StepError::Interrupted(error)
            | StepError::Failed(error) => error,
            StepError::Fault(fault) => Self::internal(fault.to_string()),
        }
    }
}

/// What `handle` returns, as the WIT has it.
pub(super) type Returned = Result<PluginOutcome, Failure>;

/// Checks all that a plugin returned but a finished call's text, whose shape depends on the method.
pub(super) async fn read_returned(returned: Returned) -> Result<StepResult<String>, StepError> {
    match returned {
        Ok(PluginOutcome::Complete(text)) => {
            leave_worker_for(Work::ScanJson { bytes: text.len() }).await;
            Ok(StepResult::Complete(mend_surrogates(text)))
        }
        Ok(PluginOutcome::NeedInput(needed)) => Ok(StepResult::NeedInput {
            requests: read_requests(needed.requests).await?,
            state: checked_state(needed.state)?,
        }),
        Ok(PluginOutcome::Pending(pause)) => Ok(StepResult::Pending {
            state: checked_state(pause.state)?,
            resume_after: Duration::from_millis(pause.resume_after_ms.min(u32::MAX.into())),
            message: pause
                .message
                .map(|message| clip(&message, MAX_MESSAGE_BYTES).replace('\0', "")),
        }),
        Err(failure) => {
            let data = failure.data.map(mend_surrogates);
            let error = RpcError::from_plugin(failure.code, &failure.message, data.as_deref());
            Err(StepError::Failed(error))
        }
    }
}

async fn read_requests(text: String) -> Result<InputRequests, Fault> {
    if text.len() > MAX_REQUESTS_BYTES {
        return Err(Fault::TooLarge(MAX_REQUESTS_BYTES));
    }
    leave_worker_for(Work::ScanJson { bytes: text.len() }).await;
    InputRequests::parse(&mend_surrogates(text))
        .map_err(|invalid| Fault::Invalid(clip(&invalid.to_string(), 300).into()))
}

fn checked_state(state: Option<String>) -> Result<Option<String>, Fault> {
    if state
        .as_ref()
        .is_some_and(|state| state.len() > MAX_STATE_BYTES)
    {
        let reason = format!("its state is over {MAX_STATE_BYTES} bytes");
        return Err(Fault::Invalid(reason.into()));
    }
    Ok(state)
}
