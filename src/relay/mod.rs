//! `berth relay`: a front that keeps a client's stream open while the nodes behind it come and go.
//!
//! It has no store and no key. A node catches a stream up when the same request comes again, so the
//! relay only has to send it again. `forward.rs` follows a request, and `stream.rs` a stream.

mod accounts;
mod buffer;
mod carried;
mod connections;
mod connector;
mod discovery;
mod forward;
mod messages;
mod meters;
mod multiplexed;
mod node;
mod nodes;
mod passed_body;
mod request;
mod search;
mod stream;
mod upstream;

pub use accounts::{AccountBudgets, Accounts};
pub use forward::{Relay, RelayLimits};
pub use nodes::Nodes;
pub use upstream::Upstream;
