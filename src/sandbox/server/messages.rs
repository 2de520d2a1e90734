//! The JSON-RPC messages that a server sends.

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use crate::{
    protocol::{
        Invalid,
        json::{clip, mend_surrogates},
    },
    sandbox::bindings::types::Failure,
};

/// A result's JSON text, or an error.
pub(super) type Reply = Result<String, Failure>;

/// Any message but a reply is read as a tree of values, which takes far more memory than its text.
const MAX_PARAMS_BYTES: usize = 1 << 20;

pub(super) enum Message {
    /// An error has no id if the server could not read the request.
    Reply {
        id: Option<u64>,
        reply: Reply,
    },
    Request(ServerRequest),
    Notification {
        method: String,
        params: Value,
    },
}

pub(super) struct ServerRequest {
    pub id: Value,
    pub method: String,
    pub params: Map<String, Value>,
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
        let malformed = |error: serde_json::Error| {
            let cause = clip(&error.to_string(), 200).to_owned();
            Invalid::from(format!("the server sent a malformed message: {cause}"))
        };
        let wire: Wire = serde_json::from_str(&text).map_err(malformed)?;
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
        let is_too_large = text.len() > MAX_PARAMS_BYTES;
        let params = wire.params.filter(|_| !is_too_large);
        let params = serde_json::from_str(params.map_or("{}", RawValue::get)).map_err(malformed)?;
        match wire.id {
            None => Ok(Self::Notification {
                method,
                params: Value::Object(params),
            }),
            Some(_) if is_too_large => {
                Err(format!("the server's request is over {MAX_PARAMS_BYTES} bytes").into())
            }
            Some(id) => Ok(Self::Request(ServerRequest {
                id: serde_json::from_str(id.get()).map_err(malformed)?,
                method,
                params,
            })),
        }
    }
}
