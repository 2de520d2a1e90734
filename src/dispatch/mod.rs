//! From one request to its answer. Nothing here knows the HTTP version, or how an era of MCP
//! writes its messages.

mod authenticate;
mod books;
mod completion;
mod connecting;
mod continuation;
mod conversation;
mod directory;
mod dispatcher;
mod invocation;
mod listen;
mod listing;
mod record;
mod rejections;
mod requester;
mod session_stream;
mod sessions;
mod spans;
mod steps;
mod targets;
mod task_methods;
mod tokens;
mod tool_search;

pub use authenticate::{AuthError, Authenticator};
pub use continuation::Continuations;
pub use conversation::Conversations;
pub use dispatcher::{Answer, Dispatcher, ListConfig};
pub use invocation::CallHandler;
pub use listen::Streams;
pub use record::Recorder;
pub use rejections::Rejected;
pub use sessions::Sessions;
