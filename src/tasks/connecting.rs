//! Gets a task's step its owner's tokens, or leaves the task waiting for them.

use super::record::{UserWait, Waiting};
use crate::{
    catalog::Target,
    clock::now_ms,
    delegation::{ELICITATION_KEY, Missing, NoToken},
    invoke::Call,
    protocol::{Client, InputResponse, Payload},
    sandbox::{StepError, StepResult},
};

const LINK_POLL_MS: i64 = 1000;
const CALLER_POLL_MS: i64 = 5000;

/// What an attempt at a step has come to.
pub(super) enum Attempt {
    Ran(StepResult),
    /// It has not begun, and keeps its checkpoint.
    Waits(Waiting),
}

/// `None` if the step has its tokens. `earlier` is what the task has been waiting for, and `answer`
/// the owner's to a link.
pub(super) async fn wait_for_tokens(
    call: &Call<'_>,
    target: &Target,
    client: &Client,
    earlier: Option<UserWait>,
    answer: Option<InputResponse>,
) -> Result<Option<Attempt>, StepError> {
    let Err(Missing { name, reason }) = call.get_user_tokens(target).await else {
        return Ok(None);
    };
    let attempt = match reason {
        NoToken::NotConnected => ask_to_connect(call, target, client, &name, earlier, answer).await,
        NoToken::NeedsCaller => Attempt::Waits(Waiting {
            wait: UserWait::Caller,
            message: format!("waiting for a request of its owner's, to get a new token for {name}"),
            request: None,
            look_again_at: now_ms() + CALLER_POLL_MS,
        }),
        NoToken::Failed(text) => tool_error(&text),
        NoToken::Unavailable(error) => return Err(StepError::Refused(error)),
    };
    Ok(Some(attempt))
}

async fn ask_to_connect(
    call: &Call<'_>,
    target: &Target,
    client: &Client,
    name: &str,
    earlier: Option<UserWait>,
    answer: Option<InputResponse>,
) -> Attempt {
    let delegation = &call.step_services.delegation;
    let (prompt, request) = match earlier {
        Some(UserWait::Link(prompt)) if prompt.name == name => {
            if answer.is_some_and(|answer| !answer.is_accepted()) {
                return tool_error(&prompt.declined());
            }
            if let Some(failure) = delegation.failure_of(call.at_owner(), &prompt).await {
                return tool_error(&failure);
            }
            (prompt, None)
        }
        _ => {
            let prompt = match delegation.prompt(call.at_owner(), target, name) {
                Ok(prompt) => prompt,
                Err(text) => return tool_error(&text),
            };
            let mut requests = prompt.elicitation();
            let can_be_asked = requests.check_against(client).is_ok();
            let request = requests.0.remove(ELICITATION_KEY);
            (prompt, request.filter(|_| can_be_asked))
        }
    };
    let look_again_at = match request {
        Some(_) => prompt.expires_at,
        None => now_ms() + LINK_POLL_MS,
    };
    Attempt::Waits(Waiting {
        message: prompt.status_message(),
        wait: UserWait::Link(prompt),
        request,
        look_again_at,
    })
}

fn tool_error(text: &str) -> Attempt {
    Attempt::Ran(StepResult::Complete(Payload::tool_error(text)))
}
