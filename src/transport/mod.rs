//! Listeners, TLS, the three HTTP versions, and the rules of MCP's Streamable HTTP.

mod accept;
mod activity;
mod body;
mod connect;
mod directory;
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
pub mod response;
mod socket;
mod takeover;
mod tls;
mod unread;

pub use body::{KEEP_ALIVE, ResponseBody};
pub use endpoint::{Endpoint, EndpointConfig, ServerPath};
pub use gate::{ConnectionShares, Gate, GateConfig};
pub use http3::{Http3Body, Http3Listener};
pub use listener::{Handler, Listener, Threads};
pub use origins::{Origins, host_of, is_loopback};
pub use peer::Peer;
pub use probes::{Probes, READINESS_PATH, STORE_DOWN};
pub use takeover::LongLived;
pub use tls::Tls;
pub use unread::IncomingBody;
