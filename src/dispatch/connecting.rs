//! Gets a call its user's own tokens. A user who has not connected is asked to, before the step runs.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{
    continuation::{Connecting, Continuation, binding},
    invocation::CallHandler,
    requester::Requester,
};
use crate::{
    catalog::Target,
    delegation::{ELICITATION_KEY, Missing, NoToken, Prompt},
    invoke::Call,
    protocol::{
        InputRequests, InputResponses, Invocation, Payload, PayloadKind, Refusal, Reply, RpcError,
        json::to_text,
    },
};

const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// Of one request of a modern client. Clients and proxies often give up after a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(45);

/// How far a call has got with asking its user to connect.
#[derive(Serialize, Deserialize)]
pub(super) struct Asked {
    prompt: Prompt,
    has_accepted: bool,
}

impl Asked {
    /// Takes the client's answer, if it has given one. The error is for the caller.
    fn take_answer(&mut self, responses: Option<&InputResponses>) -> Result<(), String> {
        match responses.and_then(|responses| responses.get(ELICITATION_KEY)) {
            Some(answer) if answer.is_accepted() => self.has_accepted = true,
            Some(_) => return Err(self.prompt.declined()),
            None => {}
        }
        Ok(())
    }
}

/// Why a call does not go on to its step.
pub(super) enum Halt {
    /// A modern client is to answer these, and send the request again.
    NeedsRetry(InputRequests, Asked),
    /// The text is for the caller.
    Failed(String),
    Error(RpcError),
}

impl<T: Into<RpcError>> From<T> for Halt {
    fn from(error: T) -> Self {
        Self::Error(error.into())
    }
}

impl Halt {
    /// `seal` makes the `requestState` of a call that is to go on.
    pub fn reply(self, call: &Call, seal: impl FnOnce(Asked) -> String) -> Result<Reply, RpcError> {
        if let Self::Failed(_) = self {
            call.note_missing_user_token();
        }
        match self {
            Self::NeedsRetry(requests, asked) => Ok(Reply::InputRequired {
                requests,
                sealed_state: seal(asked),
            }),
            // A tool's failure is a result, so that the model can read it.
            Self::Failed(text) if call.kind == PayloadKind::Tool => {
                Ok(Reply::Payload(Payload::tool_error(&text)))
            }
            Self::Failed(text) => Err(RpcError::invalid_params(text)),
            Self::Error(error) => Err(error),
        }
    }
}

/// A request that is about to run its first step.
pub(super) struct Start<'a> {
    pub target: &'a Target,
    pub invocation: &'a Invocation,
    pub variables: &'a Option<String>,
    pub state: &'a Option<String>,
    /// Present if the request comes back from berth's own question.
    pub connecting: Option<Box<Connecting>>,
}

impl CallHandler {
    /// Goes on with the answers that are for the plugin, or ends the request.
    pub(super) async fn connect_at_start(
        &self,
        requester: Requester<'_>,
        call: &Call<'_>,
        start: Start<'_>,
    ) -> ControlFlow<Result<Reply, RpcError>, Option<String>> {
        let Start {
            target, invocation, ..
        } = start;
        let given = invocation.responses.as_ref();
        let (mut earlier, responses) = match start.connecting {
            Some(connecting) => (Some(connecting.asked), connecting.responses),
            None => (None, given.map(to_text)),
        };
        let connected = match earlier.as_mut().map(|asked| asked.take_answer(given)) {
            Some(Err(declined)) => Err(Halt::Failed(declined)),
            _ => self.connect(requester, call, target, earlier).await,
        };
        let Err(halt) = connected else {
            return ControlFlow::Continue(responses);
        };
        ControlFlow::Break(halt.reply(call, |asked| {
            let pin = target.pin(call.hops);
            let mut rest = Continuation::new(pin, start.variables.clone(), start.state.clone());
            rest.connecting = Some(Connecting { asked, responses });
            let binding = binding(
                call.caller,
                invocation.kind,
                call.name,
                &invocation.arguments,
            );
            self.continuations.seal(&binding, rest)
        }))
    }

    /// Resolves once the call's context has the tokens that the target needs.
    pub(super) async fn connect(
        &self,
        requester: Requester<'_>,
        call: &Call<'_>,
        target: &Target,
        mut earlier: Option<Asked>,
    ) -> Result<(), Halt> {
        let delegation = &self.step_services.delegation;
        let retry_at = Instant::now() + LONGEST_WAIT;
        while let Err(Missing { name, reason }) = call.get_user_tokens(target).await {
            let is_waiting = |asked: &Asked| asked.has_accepted && asked.prompt.name == name;
            match reason {
                NoToken::NotConnected => {}
                // Its token has expired since the request came.
                NoToken::NeedsCaller => return Err(Refusal::CredentialEnded.into()),
                NoToken::Failed(text) => return Err(Halt::Failed(text)),
                NoToken::Unavailable(error) => return Err(error.into()),
            }
            let Some(asked) = earlier.take().filter(is_waiting) else {
                let prompt = delegation.prompt(call.at_owner(), target, &name);
                earlier = Some(
                    self.ask_to_connect(requester, prompt.map_err(Halt::Failed)?)
                        .await?,
                );
                continue;
            };
            if let Some(failure) = delegation.failure_of(call.at_owner(), &asked.prompt).await {
                return Err(Halt::Failed(failure));
            }
            let has_waited_enough = Instant::now() >= retry_at || delegation.lifecycle.is_leaving();
            if requester.client.retries_with_input() && has_waited_enough {
                return Err(Halt::NeedsRetry(InputRequests::default(), asked));
            }
            self.pause(requester).await?;
            earlier = Some(asked);
        }
        Ok(())
    }

    /// Resolves only if the user has accepted within this request.
    async fn ask_to_connect(
        &self,
        requester: Requester<'_>,
        prompt: Prompt,
    ) -> Result<Asked, Halt> {
        let requests = prompt.elicitation();
        if requests.check_against(requester.client).is_err() {
            return Err(Halt::Failed(prompt.text()));
        }
        let mut asked = Asked {
            prompt,
            has_accepted: false,
        };
        if requester.client.retries_with_input() {
            return Err(Halt::NeedsRetry(requests, asked));
        }
        if requester.outbox.is_none() || requester.client.session.is_none() {
            return Err(asked.prompt.error().into());
        }
        let caller = requester.caller;
        let _waiting = caller.tenant.handle.stream_permit(&caller.principal)?;
        let responses = self.conversations.ask_client(requester, requests).await?;
        asked.take_answer(Some(&responses)).map_err(Halt::Failed)?;
        Ok(asked)
    }

    /// A call that waits counts against the limits on streams, and ends with its client or its credential.
    async fn pause(&self, requester: Requester<'_>) -> Result<(), RpcError> {
        let caller = requester.caller;
        let _waiting = caller.tenant.handle.stream_permit(&caller.principal)?;
        let client_gone = async {
            match requester.outbox {
                Some(outbox) => outbox.closed().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = tokio::time::sleep(POLL_INTERVAL) => Ok(()),
            () = client_gone => Err(Refusal::Cancelled.into()),
            refusal = self.step_services.catalog.revoked(caller.clone()) => Err(refusal.into()),
        }
    }
}
