//! What the host gives an existing server, tested with the bundled server `scripted`. The tests of
//! real servers, on the official SDKs, are in `tests/servers`.

mod files;
mod generated;
mod http;
mod plain;
mod proxy;
mod questions;
mod session;

use crate::support::*;

/// Some of these tests move much data, so a slow machine is given time.
fn open_to_loopback(setup: Setup) -> Setup {
    let setup = setup.with("tenant_limit", "call_timeout_ms=600000");
    setup.with("egress_allow_network", "127.0.0.0/8")
}

/// A daemon that hosts `scripted` with these settings, and a client of it.
async fn scripted(setup: Setup, settings: Value) -> (Berth, Mcp) {
    let berth = setup.start().await;
    let client = berth.host(&["scripted"]).await;
    berth.configure("scripted", settings).await;
    (berth, client)
}

/// Performs one action, and returns what it gave.
async fn perform(client: &Mcp, action: Value) -> Value {
    client
        .call("run", json!({"actions": [action]}))
        .await
        .json()[0]
        .clone()
}
