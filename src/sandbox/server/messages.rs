//! The JSON-RPC messages that a server sends. Their parameters stay text, since a tree of values
//! can take forty times the memory.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    protocol::{
        Invalid,
        json::{clip, mend_surrogates, push_members, to_text},
    },
    sandbox::bindings::types::Failure,
};

/// A result's JSON text, or an error.
pub(super) type Reply = Result<String, Failure>;

pub(super) enum Message {
    /// An error has no id if the server could not read the request.
    Reply {
        id: Option<u64>,
        reply: Reply,
    },
    Request(ServerRequest),
    Notification(Notification),
}

pub(super) struct ServerRequest {
    /// As JSON, since it may be a number or a string.
    pub id: String,
    pub method: String,
    pub params: String,
}

pub(super) struct Notification {
    pub method: String,
    pub params: String,
}

#[derive(Deserialize)]
struct Wire<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    params: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<WireError<'a>>,
}

#[derive(Deserialize)]
struct WireError<'a> {
    code: i32,
    message: String,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

impl Message {
    pub fn parse(text: String) -> Result<Self, Invalid> {
        let text = mend_surrogates(text);
        let wire: Wire = serde_json::from_str(&text).map_err(|error| {
            let cause = error.to_string();
            format!("the server sent a malformed message: {}", clip(&cause, 200))
        })?;
        let Some(method) = wire.method else {
            let reply = match wire.error {
                Some(error) => Err(Failure {
                    code: error.code,
                    message: error.message,
                    data: error.data.map(|data| data.get().to_owned()),
                }),
                None => Ok(wire.result.map_or("null", RawValue::get).to_owned()),
            };
            let id = wire.id.and_then(|id| id.get().parse().ok());
            return Ok(Self::Reply { id, reply });
        };
        let params = wire.params.map_or("{}", RawValue::get).to_owned();
        Ok(match wire.id {
            None => Self::Notification(Notification { method, params }),
            Some(id) => Self::Request(ServerRequest {
                id: id.get().to_owned(),
                method,
                params,
            }),
        })
    }
}

/// A JSON object that is written from its members' texts.
pub(super) struct Object(String);

impl Object {
    pub fn new() -> Self {
        Self("{".into())
    }

    pub fn add(&mut self, key: &str, value: &str) {
        push_members(&mut self.0, &[&to_text(key), ":", value]);
    }

    pub fn finish(self) -> String {
        self.0 + "}"
    }
}
