//! JSON-RPC, `_meta` and the codecs of MCP's two eras. Nothing here does I/O.

mod capabilities;
mod decode;
pub mod downgrade;
mod encode;
mod error;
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
pub use version::{Version, Versions};

/// The longest resource URI. Postgres cannot index much more.
pub const MAX_URI_BYTES: usize = 2048;

/// Checks that a resource URI can be stored and announced.
pub fn check_uri(uri: &str) -> Result<(), Invalid> {
    if uri.is_empty() || uri.len() > MAX_URI_BYTES || uri.contains(char::is_control) {
        return Err(format!(
            "a resource URI has 1 to {MAX_URI_BYTES} bytes and no control characters"
        )
        .into());
    }
    Ok(())
}
