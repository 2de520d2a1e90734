//! Listeners, TLS, the three HTTP versions, and the rules of MCP's Streamable HTTP.

mod accept;
mod activity;
mod body;
mod endpoint;
mod gate;
mod http2;
mod http3;
mod listener;
mod media;
mod oauth;
mod origins;
mod peer;
mod post;
mod probes;
mod quic;
mod quic_frames;
mod response;
mod socket;
mod takeover;
mod tls;
mod unread;

pub use endpoint::{Endpoint, EndpointConfig};
pub use gate::{ConnectionShares, Gate, GateConfig};
pub use http3::serve_http3;
pub use listener::{Listener, Threads};
pub use origins::{Origins, host_of, is_loopback};
pub use peer::Peer;
pub use probes::Probes;
pub use tls::Tls;
pub use unread::IncomingBody;
