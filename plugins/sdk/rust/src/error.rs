use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};

use crate::raw::Failure;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a handler stopped without a result: it failed, it needs input, or it paused.
///
/// Pass it up with `?`. Every [`std::error::Error`] converts to it, like [`Error::new`].
#[derive(Debug)]
pub struct Error(pub(crate) Stop);

#[derive(Debug)]
pub(crate) enum Stop {
    Failed(String),
    Rpc(Failure),
    /// The requests are in the context, where several can gather.
    NeedInput,
    Paused(Pause),
}

impl Error {
    /// From a tool, a result with `isError` that the model can read. From other handlers, error -32603.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Stop::Failed(message.into()))
    }

    /// A JSON-RPC error. It fails a task, and from a filter it refuses the message.
    pub fn rpc(code: i32, message: impl Into<String>, data: Option<Value>) -> Self {
        Self(Stop::Rpc(Failure {
            code,
            message: message.into(),
            data: data.map(|data| data.to_string()),
        }))
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::rpc(-32602, message, None)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::rpc(-32603, message, None)
    }

    pub fn resource_not_found(uri: &str) -> Self {
        Self::rpc(
            -32002,
            format!("resource not found: {uri}"),
            Some(json!({"uri": uri})),
        )
    }

    /// `required` has the shape of client capabilities, such as `{"sampling": {}}`.
    pub fn missing_capabilities(required: Value) -> Self {
        Self::rpc(
            -32021,
            "the client lacks a required capability",
            Some(json!({"requiredCapabilities": required})),
        )
    }

    pub(crate) fn into_failure(self) -> Failure {
        match self.0 {
            Stop::Rpc(failure) => failure,
            _ => Failure {
                code: -32603,
                message: self.to_string(),
                data: None,
            },
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.0 {
            Stop::Failed(message) | Stop::Rpc(Failure { message, .. }) => message,
            Stop::NeedInput => "waiting for the client's input",
            Stop::Paused(_) => "paused",
        })
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

/// Ends a tool's step at a checkpoint: `return Err(Pause::new(delay).into())`.
///
/// The handler runs again after the delay, perhaps on another machine, with what it gave to
/// [`Context::set_state`](crate::Context::set_state).
#[derive(Debug)]
pub struct Pause {
    pub(crate) delay: Duration,
    pub(crate) message: Option<String>,
}

impl Pause {
    pub fn new(delay: Duration) -> Self {
        Self {
            delay,
            message: None,
        }
    }

    /// The task's status message meanwhile.
    pub fn message(self, message: impl Into<String>) -> Self {
        Self {
            message: Some(message.into()),
            ..self
        }
    }
}

impl From<Pause> for Error {
    fn from(pause: Pause) -> Self {
        Self(Stop::Paused(pause))
    }
}
