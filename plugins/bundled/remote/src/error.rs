//! Why an exchange with the server gave no result.

use std::fmt;

use crate::berth::{plugin::types::Failure, runtime::http};

/// JSON-RPC error codes.
pub mod code {
    pub const RESOURCE_NOT_FOUND: i32 = -32002;
    pub const MISSING_CAPABILITY: i32 = -32021;
    pub const METHOD_NOT_FOUND: i32 = -32601;
    pub const INVALID_PARAMS: i32 = -32602;
    pub const INTERNAL: i32 = -32603;
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub enum Error {
    /// The server's own answer to the request.
    Rpc(Failure),
    /// An HTTP error. `detail` is the message of a JSON-RPC error in its body.
    Status { status: u16, detail: Option<String> },
    /// The server has not run the request, since it does not know the session.
    SessionLost,
    /// There was no whole response. The host's message names the cause.
    Transport(String),
    /// The server sent what MCP does not allow.
    Protocol(String),
    /// The server began a stream as the HTTP+SSE transport does.
    OldTransport,
    /// A setting, a limit or a state stands in the way.
    Local(String),
}

impl Error {
    pub fn protocol(what: impl Into<String>) -> Self {
        Self::Protocol(what.into())
    }

    /// Whether the same request may well succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Transport(_) | Self::SessionLost => true,
            Self::Status { status, .. } => matches!(status, 408 | 429 | 502..=504),
            Self::Rpc(_) | Self::Protocol(_) | Self::OldTransport | Self::Local(_) => false,
        }
    }
}

impl From<http::Error> for Error {
    fn from(error: http::Error) -> Self {
        match error.cause {
            http::Cause::Denied | http::Cause::Invalid => Self::Local(error.message),
            _ => Self::Transport(error.message),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rpc(Failure { code, message, .. }) => {
                write!(out, "the remote server answered error {code}: {message}")
            }
            Self::Status { status, detail } => {
                write!(out, "the remote server answered HTTP {status}")?;
                if let Some(detail) = detail {
                    write!(out, " ({detail})")?;
                }
                if matches!(status, 401 | 403) {
                    out.write_str(
                        "; give the plugin a credential that it accepts, with the config value \
                         bearer_secret, or the setting secret_headers or user_credentials",
                    )?;
                }
                Ok(())
            }
            Self::SessionLost => {
                out.write_str("the remote server does not know the session that it gave")
            }
            Self::OldTransport => out.write_str(
                "the remote server uses the old HTTP+SSE transport, which berth does not speak; \
                 push the URL of its Streamable HTTP endpoint, which often ends in /mcp",
            ),
            Self::Protocol(what) => write!(out, "the remote server {what}"),
            Self::Transport(message) | Self::Local(message) => out.write_str(message),
        }
    }
}
