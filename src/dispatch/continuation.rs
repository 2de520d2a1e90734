//! `requestState`: what a call that needs input hands to the client until it comes back.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::connecting::Asked;
use crate::{
    access::{Purpose, Sealer, digest},
    catalog::{Caller, VersionPin},
    clock::now_ms,
    protocol::{Kind, RpcError},
};

/// Longer arguments must come back byte for byte, since sorting them would hold up a worker.
const MAX_SORTED_BYTES: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Continuation {
    pub pin: VersionPin,
    /// The first step's arguments, where the client does not send them again.
    pub variables: Option<String>,
    pub state: Option<String>,
    /// Present if it is berth that has asked for input, and not the plugin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connecting: Option<Connecting>,
    expires_at: i64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Connecting {
    pub asked: Asked,
    /// The answers to the plugin's own last requests, which it has yet to get.
    pub responses: Option<String>,
}

impl Continuation {
    pub fn new(pin: VersionPin, variables: Option<String>, state: Option<String>) -> Self {
        Self {
            pin,
            variables,
            state,
            connecting: None,
            expires_at: 0,
        }
    }
}

/// Ties a continuation to the principal, the server and the request, however the client orders or
/// spaces its arguments.
pub(super) fn binding(caller: &Caller, kind: Kind, name: &str, arguments: &str) -> String {
    let parsed = (arguments.len() <= MAX_SORTED_BYTES)
        .then(|| serde_json::from_str(arguments).ok())
        .flatten();
    let mut arguments: Value = parsed.unwrap_or_else(|| digest(arguments.as_bytes()).into());
    arguments.sort_all_objects();
    let request = serde_json::json!([kind as u8, name, arguments]).to_string();
    format!("{}/{}", caller.binding(), digest(request.as_bytes()))
}

pub struct Continuations {
    pub sealer: Sealer,
    /// How long a client may take to come back.
    pub input_timeout: Duration,
}

impl Continuations {
    pub(super) fn seal(&self, binding: &str, mut continuation: Continuation) -> String {
        continuation.expires_at = now_ms() + self.input_timeout.as_millis() as i64;
        self.sealer
            .seal(Purpose::RequestState, binding, &continuation)
    }

    pub(super) fn open(&self, binding: &str, sealed: &str) -> Result<Continuation, RpcError> {
        match self
            .sealer
            .open::<Continuation>(Purpose::RequestState, binding, sealed)
        {
            Some(continuation) if continuation.expires_at > now_ms() => Ok(continuation),
            Some(_) => Err(RpcError::invalid_params(
                "requestState has expired; start the call again",
            )),
            None => Err(RpcError::invalid_params(
                "requestState is not one that this caller was given for this request",
            )),
        }
    }
}
