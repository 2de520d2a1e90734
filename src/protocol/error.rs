//! JSON-RPC errors.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json::clip;
use crate::telemetry::Outcome;

/// Never sent as a status.
const CANCELLED: u16 = 499;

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

/// A request that berth turned away, with the HTTP status that says so.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub status: u16,
    pub retry_after: Option<Duration>,
    /// The OAuth scopes that would have allowed it.
    pub scopes: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: i32,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<Value>>,
    /// Apart from the code, so that a plugin's error cannot pose as a refusal.
    #[serde(skip)]
    pub refusal: Option<Box<Refusal>>,
    /// Whether it tells the caller that something does not exist, which only the rules forbid.
    #[serde(skip)]
    pub hides_denial: bool,
}

impl RpcError {
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
            refusal: None,
            hides_denial: false,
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
        Self::new(code::RESOURCE_NOT_FOUND, "resource not found").with_data(json!({"uri": uri}))
    }

    pub fn missing_capability(required: Value) -> Self {
        Self::new(
            code::MISSING_CAPABILITY,
            format!("the client lacks a required capability: {required}"),
        )
        .with_data(json!({"requiredCapabilities": required}))
    }

    /// The code is -31000 minus the status, outside JSON-RPC's reserved range.
    pub fn refused(status: u16, message: impl Into<String>) -> Self {
        let retry_after = matches!(status, 429 | 503).then_some(Duration::from_secs(1));
        let refusal = Some(Box::new(Refusal {
            status,
            retry_after,
            scopes: None,
        }));
        Self {
            refusal,
            ..Self::new(-31000 - i32::from(status), message)
        }
    }

    /// A tenant has reached one of its own limits.
    pub fn over_limit(message: impl Into<String>) -> Self {
        Self::refused(429, message)
    }

    /// The daemon cannot take the request now.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::refused(503, message)
    }

    /// The client gave the request up, and so gets no answer.
    pub fn cancelled() -> Self {
        Self::refused(CANCELLED, "the request was cancelled")
    }

    pub fn insufficient_scope(scopes: &[String]) -> Self {
        let scopes = scopes.join(" ");
        let error = Self::refused(403, format!("the token needs the scope {scopes}"));
        Self {
            refusal: Some(Box::new(Refusal {
                status: 403,
                retry_after: None,
                scopes: Some(scopes),
            })),
            ..error
        }
    }

    pub fn refusal_status(&self) -> Option<u16> {
        self.refusal.as_ref().map(|refusal| refusal.status)
    }

    pub fn outcome(&self) -> Outcome {
        match self.refusal_status() {
            _ if self.hides_denial => Outcome::Denied,
            Some(401 | 403) => Outcome::Denied,
            Some(CANCELLED) => Outcome::Cancelled,
            Some(429) => Outcome::Limited,
            Some(503) => Outcome::Unavailable,
            _ if self.code == code::INTERNAL => Outcome::Internal,
            _ => Outcome::Error,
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
            ..Self::new(
                if allowed { code } else { code::INTERNAL },
                clip(message, 4096),
            )
        }
    }
}
