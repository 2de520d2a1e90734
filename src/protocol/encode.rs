//! Writes JSON-RPC messages, leaving what differs by era to its codec.

use serde_json::json;

use super::{
    Kind, Method, Outgoing, Reply, RequestId, RpcError, Version, handshake,
    json::{push_members, to_members},
    meta, modern,
};

/// What every answer to one request shares.
pub struct Encoder<'a> {
    pub id: &'a RequestId,
    pub version: Version,
    /// An MCP `Implementation`, as JSON.
    pub server_info: &'a str,
    /// Whether any caller would get the same answer.
    pub public: bool,
    pub list_ttl_ms: u64,
}

impl Encoder<'_> {
    pub fn result(&self, reply: &Reply) -> String {
        let body_bytes = match reply {
            Reply::Listing(members) => members.len(),
            other => other.payload_bytes(),
        };
        let mut out = String::with_capacity(body_bytes + 256);
        out.push_str(r#"{"jsonrpc":"2.0","id":"#);
        out.push_str(self.id.as_json());
        out.push_str(r#","result":{"#);
        if self.version.is_modern() {
            modern::result(self, reply, &mut out);
        } else {
            handshake::result(self.version, reply, &mut out);
        }
        out.push_str("}}");
        out
    }
}

impl Reply {
    /// The error that it is in this revision, if it is one. Such a reply must not be encoded.
    pub fn error_in(&self, version: Version) -> Option<RpcError> {
        handshake::error_of(self).filter(|_| !version.is_modern())
    }
}

pub fn error_message(id: Option<&RequestId>, version: Version, error: &RpcError) -> String {
    let error = if version.is_modern() {
        modern::error(error)
    } else {
        handshake::error(error, version)
    };
    match id.map(RequestId::as_json) {
        // JSON-RPC wants a null id where none could be read; 2026-07-28 wants none.
        None if version.is_modern() => format!(r#"{{"jsonrpc":"2.0","error":{error}}}"#),
        id => format!(
            r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#,
            id.unwrap_or("null")
        ),
    }
}

/// `None` if the revision has no such message.
pub(super) fn outgoing(
    message: &Outgoing,
    version: Version,
    listen: Option<&RequestId>,
) -> Option<String> {
    let (method, mut params) = match message {
        Outgoing::Request { id, request, task } => {
            return (!version.is_modern()).then(|| handshake::server_request(id, request, *task));
        }
        Outgoing::Progress {
            token,
            progress,
            total,
            message,
        } => {
            let mut params = json!({"progress": progress});
            if let Some(total) = total {
                params["total"] = json!(total);
            }
            if let Some(message) = message.filter(|_| version >= Version::V2025_03_26) {
                params["message"] = message.into();
            }
            (
                Method::Progress,
                format!(
                    r#""progressToken":{},{}"#,
                    token.as_json(),
                    to_members(&params)
                ),
            )
        }
        Outgoing::Log {
            level,
            logger,
            data,
        } => {
            let mut params = json!({"level": level, "data": data});
            if let Some(logger) = logger {
                params["logger"] = json!(logger);
            }
            (Method::Log, to_members(&params))
        }
        Outgoing::Acknowledged(filter) => (
            Method::Acknowledged,
            to_members(&json!({"notifications": filter})),
        ),
        Outgoing::ListChanged(kind) => {
            let method = match kind {
                Kind::Tool => Method::ToolsChanged,
                Kind::Prompt => Method::PromptsChanged,
                Kind::Resource => Method::ResourcesChanged,
            };
            (method, String::new())
        }
        Outgoing::ResourceUpdated(uri) => {
            (Method::ResourceUpdated, to_members(&json!({"uri": uri})))
        }
        Outgoing::Task(task) if version.is_modern() => (Method::TaskChanged, modern::task(task)),
        Outgoing::Task(task) => (Method::TaskStatus, handshake::task(task)),
    };
    if let Some(id) = listen {
        push_members(
            &mut params,
            &[
                r#""_meta":{""#,
                meta::SUBSCRIPTION_ID,
                r#"":"#,
                id.as_json(),
                "}",
            ],
        );
    }
    let name = method.as_str();
    method
        .exists_in(version)
        .then(|| format!(r#"{{"jsonrpc":"2.0","method":"{name}","params":{{{params}}}}}"#))
}
