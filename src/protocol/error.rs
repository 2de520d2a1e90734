//! JSON-RPC errors.

use std::{error::Error, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Blocked, OverLimit, Refusal, Unavailable, json::clip, meta::CALL_ID};
use crate::telemetry::Outcome;

pub mod code {
    pub const PARSE: i32 = -32700;
    pub const INVALID_REQUEST: i32 = -32600;
    pub const METHOD_NOT_FOUND: i32 = -32601;
    pub const INVALID_PARAMS: i32 = -32602;
    pub const INTERNAL: i32 = -32603;
    pub const RESOURCE_NOT_FOUND: i32 = -32002;
    pub const HEADER_MISMATCH: i32 = -32020;
    pub const MISSING_CAPABILITY: i32 = -32021;
    pub const UNSUPPORTED_VERSION: i32 = -32022;
    pub const URL_ELICITATION_REQUIRED: i32 = -32042;
}

/// The error that a request is answered with. `message` is for the client, and `log_text` for the
/// log.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: i32,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<Value>>,
    /// Where the call's id goes if `data` is taken.
    #[serde(rename = "_meta", default, skip_serializing_if = "Option::is_none")]
    meta: Option<Box<Value>>,
    /// Kept beside the code, so that a plugin's error cannot pose as a refusal.
    #[serde(skip)]
    refusal: Option<Box<Refusal>>,
    #[serde(skip)]
    pub(super) nature: Nature,
    /// What went wrong underneath. It may describe the operator's systems, so no client sees it.
    #[serde(skip)]
    #[source]
    cause: Option<Arc<dyn Error + Send + Sync>>,
}

/// What an error's code does not tell.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Nature {
    #[default]
    Other,
    NotFound,
    /// It says that something does not exist, when in truth the rules forbid it.
    HiddenDenial,
    FromPlugin,
}

impl RpcError {
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
            meta: None,
            refusal: None,
            nature: Nature::Other,
            cause: None,
        }
    }

    pub fn caused_by(self, cause: impl Error + Send + Sync + 'static) -> Self {
        Self {
            cause: Some(Arc::new(cause)),
            ..self
        }
    }

    /// Makes the error count as a denial in the metrics and the audit log.
    pub fn hiding_a_denial(self) -> Self {
        Self {
            nature: Nature::HiddenDenial,
            ..self
        }
    }

    pub fn with_data(self, data: Value) -> Self {
        Self {
            data: Some(Box::new(data)),
            ..self
        }
    }

    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_REQUEST, message)
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_PARAMS, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(code::INTERNAL, message)
    }

    pub fn header_mismatch(message: impl Into<String>) -> Self {
        Self::new(code::HEADER_MISMATCH, message)
    }

    pub fn method_not_found(method: &str) -> Self {
        Self::new(
            code::METHOD_NOT_FOUND,
            format!("method not found: {}", clip(method, 128)),
        )
    }

    pub fn resource_not_found(uri: &str) -> Self {
        let error = Self::new(code::RESOURCE_NOT_FOUND, "resource not found");
        Self {
            nature: Nature::NotFound,
            ..error.with_data(json!({"uri": uri}))
        }
    }

    /// For a tool, a prompt or a task.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self {
            nature: Nature::NotFound,
            ..Self::invalid_params(message)
        }
    }

    /// Clients' SDKs show `data`, so it goes there. But `data` that the error has already stays as
    /// it is, since programs may depend on its shape.
    pub fn add_call_id(&mut self, id: &str) {
        let place = match self.data {
            None => &mut self.data,
            Some(_) => &mut self.meta,
        };
        *place = Some(Box::new(json!({CALL_ID: id})));
    }

    pub fn call_id(&self) -> Option<&str> {
        self.meta.as_ref().or(self.data.as_ref())?[CALL_ID].as_str()
    }

    pub fn missing_capability(required: Value) -> Self {
        Self::new(
            code::MISSING_CAPABILITY,
            format!("the client lacks a required capability: {required}"),
        )
        .with_data(json!({"requiredCapabilities": required}))
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        self.refusal.as_deref()
    }

    /// The message, followed by the cause that the client is not told.
    pub fn log_text(&self) -> String {
        match &self.cause {
            Some(cause) => format!("{}: {cause}", self.message),
            None => self.message.clone(),
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self.refusal() {
            Some(refusal) => refusal.codes().outcome,
            None if self.nature == Nature::HiddenDenial => Outcome::Denied,
            None if self.code == code::INTERNAL => Outcome::Internal,
            None => Outcome::Error,
        }
    }

    /// Takes a plugin's failure, keeping only the codes that are a plugin's to use.
    pub fn from_plugin(code: i32, message: &str, data: Option<&str>) -> Self {
        const MAX_DATA_BYTES: usize = 64 << 10;
        let data: Option<Box<Value>> = data
            .filter(|data| data.len() <= MAX_DATA_BYTES)
            .and_then(|data| serde_json::from_str(data).ok());
        let allowed = match code {
            code::INVALID_PARAMS | code::RESOURCE_NOT_FOUND | code::URL_ELICITATION_REQUIRED => {
                true
            }
            code::MISSING_CAPABILITY => data
                .as_ref()
                .is_some_and(|data| data["requiredCapabilities"].is_object()),
            _ => !(-32768..=-32000).contains(&code),
        };
        Self {
            data,
            nature: Nature::FromPlugin,
            ..Self::new(
                if allowed { code } else { code::INTERNAL },
                clip(message, 4096),
            )
        }
    }
}

impl From<Refusal> for RpcError {
    fn from(refusal: Refusal) -> Self {
        let error = Self::new(refusal.codes().code, refusal.to_string());
        Self {
            refusal: Some(Box::new(refusal)),
            ..error
        }
    }
}

impl From<OverLimit> for RpcError {
    fn from(limit: OverLimit) -> Self {
        Refusal::from(limit).into()
    }
}

impl From<Unavailable> for RpcError {
    fn from(reason: Unavailable) -> Self {
        Refusal::from(reason).into()
    }
}

impl From<Blocked> for RpcError {
    fn from(blocked: Blocked) -> Self {
        Refusal::from(blocked).into()
    }
}
