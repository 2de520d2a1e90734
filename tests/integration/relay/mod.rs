//! `berth relay`, in front of real nodes and of mocks.

mod process;
mod requests;
mod streams;

use crate::support::*;

/// One node that keeps its port, a relay, and a client of the demo plugin through it.
async fn relayed(flags: &[&str]) -> (Berth, Relay, Mcp) {
    let node = Setup::sqlite().on_fixed_port().start().await;
    let relay = Relay::before(&[&node.mcp_url], flags).await;
    let client = node.host(&["demo"]).await.through(&relay);
    (node, relay, client)
}

fn note(name: &str) -> Value {
    json!({"resourceSubscriptions": [format!("note://{name}")]})
}

/// Skips the updates that catching up repeats, and accepts nothing else.
async fn hear(events: &mut Events, uri: &str) {
    while events.updated().await != uri {}
}
