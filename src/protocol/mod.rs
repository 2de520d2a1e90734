//! JSON-RPC, `_meta` and the codecs of MCP's two eras. Nothing here does I/O.

mod capabilities;
mod decode;
pub mod downgrade;
mod encode;
mod error;
mod failure;
mod handshake;
pub mod headers;
mod input;
mod invalid;
pub mod json;
mod members;
pub mod meta;
mod method;
mod mirrored;
mod modern;
mod outbox;
mod params;
mod payload;
mod refusal;
mod reply;
mod request;
mod scan;
pub mod uri;
mod version;

pub use capabilities::{ClientCapabilities, TASKS_EXTENSION};
pub use decode::{DecodeError, Decoder, Incoming, Message, split};
pub use encode::{Encoder, error_message};
pub use error::{RpcError, code};
pub use input::{InputRequest, InputRequests, InputResponse, InputResponses};
pub use invalid::Invalid;
pub use members::{Members, Raw};
pub use meta::{LogLevel, Meta};
pub use method::Method;
pub use mirrored::{Mirrored, MirroredArgument};
pub use outbox::{CountsBytes, Frame, Outbox, one_line};
pub use payload::{Payload, PayloadKind};
pub use refusal::{Blocked, OverLimit, Refusal, Stored, Unavailable};
pub use reply::{Outgoing, Reply, Task, TaskStatus};
pub use request::{
    Client, Completion, Invocation, Kind, ListKind, ListenFilter, Operation, Request, RequestId,
    TaskMode,
};
pub use uri::check_uri;
pub use version::{Version, Versions};

/// These headers are about one connection, and not about the message (RFC 9110, section 7.6.1).
pub const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "http2-settings",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
