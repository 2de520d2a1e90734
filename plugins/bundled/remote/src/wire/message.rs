//! JSON-RPC messages. Parameters and results stay text, since they are only passed on.

use std::sync::{
    LazyLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    berth::plugin::types::Failure,
    error::{Error, Result, code},
    json::Members,
};

/// The JSON of an id of the adapter's own. It also serves as the request's progress token.
#[derive(Clone, Serialize, Deserialize)]
pub struct RequestId(String);

impl RequestId {
    /// Instances on several nodes use one session, so each has a random prefix.
    pub fn new() -> Self {
        static PREFIX: LazyLock<String> =
            LazyLock::new(|| format!("\"{:x}-", wasip2::random::random::get_random_u64()));
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let count = COUNT.fetch_add(1, Relaxed).to_string();
        Self([PREFIX.as_str(), &count, "\""].concat())
    }

    pub fn as_json(&self) -> &str {
        &self.0
    }
}

#[derive(Debug)]
pub enum Message {
    /// An error has no id if the server could not read the request.
    Reply {
        id: Option<String>,
        reply: std::result::Result<String, Failure>,
    },
    Request(ServerRequest),
    Notification {
        method: String,
        params: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ServerRequest {
    /// As JSON, since it may be a number or a string.
    pub id: String,
    pub method: String,
    pub params: String,
}

impl Message {
    /// Reads one message, or a batch of them as 2025-03-26 allows.
    pub fn parse_into(text: &str, messages: &mut impl Extend<Self>) -> Result<()> {
        if !text.trim_ascii_start().starts_with('[') {
            messages.extend([Self::parse(text)?]);
            return Ok(());
        }
        let batch: Vec<&RawValue> = serde_json::from_str(text).map_err(not_json_rpc)?;
        for message in batch {
            messages.extend([Self::parse(message.get())?]);
        }
        Ok(())
    }

    pub fn parse(text: &str) -> Result<Self> {
        let members: Members = serde_json::from_str(text).map_err(not_json_rpc)?;
        let id = members.get("id").map(String::from);
        if let Some(method) = members.string("method") {
            let method = method.into_owned();
            let params = members.get("params").unwrap_or("{}").to_owned();
            return Ok(match id {
                Some(id) => Self::Request(ServerRequest { id, method, params }),
                None => Self::Notification { method, params },
            });
        }
        let reply = match (members.object("error"), members.get("result")) {
            (Some(error), _) => Err(read_failure(&error)),
            (None, Some(result)) => Ok(result.to_owned()),
            (None, None) => return Err(not_json_rpc("it has no method, result or error")),
        };
        Ok(Self::Reply { id, reply })
    }
}

/// Reads a JSON-RPC error object.
pub fn read_failure(error: &Members) -> Failure {
    Failure {
        code: error.read("code").unwrap_or(code::INTERNAL),
        message: error.string("message").unwrap_or_default().into_owned(),
        data: error.get("data").map(String::from),
    }
}

fn not_json_rpc(cause: impl ToString) -> Error {
    let cause = cause.to_string();
    let cause = crate::json::clip(&cause, 200);
    Error::Protocol(format!("sent what is not JSON-RPC: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_message_is_told_apart() {
        let batch = r#" [
            {"jsonrpc": "2.0", "id": "a-1", "result": {"n": 1.50}, "error": null},
            {"id": null, "error": {"code": -32700, "message": "no", "data": [1]}},
            {"id": 0, "method": "roots/list"},
            {"method": "notifications\/progress", "params": {"progress": 1}}
        ]"#;
        let mut messages = Vec::new();
        Message::parse_into(batch, &mut messages).unwrap();
        let [
            Message::Reply {
                id: Some(id),
                reply: Ok(result),
            },
            Message::Reply {
                id: None,
                reply: Err(failure),
            },
            Message::Request(request),
            Message::Notification { method, params },
        ] = &messages[..]
        else {
            panic!("{messages:?}");
        };
        assert_eq!(id, r#""a-1""#);
        assert_eq!(result, r#"{"n": 1.50}"#);
        assert_eq!(failure.code, -32700);
        assert_eq!(failure.data.as_deref(), Some("[1]"));
        assert_eq!(request.id, "0");
        assert_eq!(request.params, "{}");
        assert_eq!(method, "notifications/progress");
        assert_eq!(params, r#"{"progress": 1}"#);
    }

    #[test]
    fn other_text_is_named_as_such() {
        for text in ["<html>", "{}", r#"{"error": "no"}"#, "[1]", r#"{"id": 1"#] {
            let error = Message::parse_into(text, &mut Vec::new()).unwrap_err();
            assert!(error.to_string().contains("not JSON-RPC"), "{text}");
        }
    }
}
