//! Components that hold an ordinary MCP server. The host is that server's client, with a session
//! in each instance.
//!
//! Such a server asks its questions in the middle of a handler, while berth's steps hold no
//! instance. So the instance is parked with its waiting handler, and the next step goes on there if
//! it can. If that step comes to another node, or the instance is gone, the handler runs again from
//! its top, and is given the responses, random numbers and answers that it had before.

mod call;
mod connection;
mod dialogue;
mod listing;
mod messages;
mod notifications;
mod peer;
mod profile;
mod request;
mod running;
mod saving;
mod session;

pub(super) use session::{Session, wanted_instances};
