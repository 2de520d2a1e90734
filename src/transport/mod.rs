//! Listeners, TLS, the three HTTP versions, and the rules of MCP's Streamable HTTP.

mod activity;
mod body;
mod endpoint;
mod http3;
mod listener;
mod media;
mod oauth;
mod origins;
mod post;
mod probes;
mod response;
mod socket;
mod takeover;
mod tls;
mod unread;

pub use endpoint::{Endpoint, EndpointConfig};
pub use http3::serve_http3;
pub use listener::Listener;
pub use origins::{Origins, host_of, is_loopback};
pub use probes::Probes;
pub use tls::Tls;
pub use unread::IncomingBody;
