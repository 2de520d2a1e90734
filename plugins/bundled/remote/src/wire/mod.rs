//! JSON-RPC over Streamable HTTP, as a client.

mod body;
mod connection;
mod headers;
mod message;
mod refusal;
mod response;
mod sse;

pub use connection::{Connection, envelope};
pub use headers::{Headers, mirror_arguments};
pub use message::{Message, RequestId, ServerRequest, read_failure};
pub use response::{Next, Response, SuspendedResponse};

/// Of one JSON-RPC message.
const MAX_MESSAGE_BYTES: usize = 32 << 20;

fn too_large() -> crate::error::Error {
    let megabytes = MAX_MESSAGE_BYTES >> 20;
    crate::error::Error::Protocol(format!("sent a message of over {megabytes} MiB"))
}

/// Broken UTF-8 is mended, as event streams require.
fn into_text(bytes: Vec<u8>) -> String {
    match String::from_utf8(bytes) {
        Ok(text) => text,
        Err(error) => String::from_utf8_lossy(error.as_bytes()).into_owned(),
    }
}

const BOM: &[u8] = "\u{feff}".as_bytes();
