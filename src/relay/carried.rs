//! The requests that the relay carries from node to node. Each only reads, so it can be repeated.

use bytes::Bytes;
use http::request::Parts;

use super::messages::{Envelope, SMALL_MESSAGE_BYTES};
use crate::{
    protocol::{
        Encoder, Method, Reply, RequestId, RpcError, Version, error_message,
        headers::{self, McpHeaders},
    },
    transport::ServerPath,
};

pub(super) enum Carried {
    Listen(RequestId),
    /// A handshake-era client's GET.
    Session,
    TaskResult(RequestId, Version),
}

impl Carried {
    pub const KINDS: [&str; 3] = ["listen", "session", "task_result"];

    pub async fn of(head: &Parts, body: &Bytes) -> Option<Self> {
        ServerPath::parse(head.uri.path())?;
        if head.method == http::Method::GET {
            return Some(Self::Session);
        }
        // Most calls need not be parsed. Only the handshake era has no header, and there the one
        // request to carry is small.
        let may_be_carried = match head.headers.get(headers::METHOD) {
            Some(name) => [Method::Listen, Method::TaskResult]
                .iter()
                .any(|one| name == one.as_str()),
            None => body.len() <= SMALL_MESSAGE_BYTES,
        };
        if head.method != http::Method::POST || !may_be_carried {
            return None;
        }
        let envelope = Envelope::of(body).await?;
        let id = RequestId::from_json(envelope.id?.get())?;
        match Method::parse(&envelope.method?)? {
            Method::Listen => Some(Self::Listen(id)),
            Method::TaskResult => {
                let version = McpHeaders::of(&head.headers).claimed_version();
                Some(Self::TaskResult(id, version))
            }
            _ => None,
        }
    }

    /// Its place in `KINDS`.
    pub fn kind(&self) -> usize {
        match self {
            Self::Listen(_) => 0,
            Self::Session => 1,
            Self::TaskResult(..) => 2,
        }
    }

    /// The message that ends it with an error. A GET answers no request, and just ends.
    pub fn failure(&self, error: &RpcError) -> Option<String> {
        match self {
            Self::Listen(id) => Some(error_message(Some(id), Version::V2026_07_28, error)),
            Self::Session => None,
            Self::TaskResult(id, version) => Some(error_message(Some(id), *version, error)),
        }
    }

    /// The message that ends it through no fault of the client's. A listen has a result for that.
    pub fn closing(&self, reason: &RpcError) -> Option<String> {
        let Self::Listen(id) = self else {
            return self.failure(reason);
        };
        let info = serde_json::json!({"name": "berth relay", "version": env!("CARGO_PKG_VERSION")});
        let encoder = Encoder {
            id,
            version: Version::V2026_07_28,
            server_info: &info.to_string(),
            public: false,
            list_ttl_ms: 0,
        };
        Some(encoder.result(&Reply::ListenEnded))
    }
}
