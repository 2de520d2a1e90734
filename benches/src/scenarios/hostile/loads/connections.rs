//! Loads that open connections and leave them unused.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use serde_json::json;

use super::AT_ONCE;
use crate::{
    client::Connection,
    scenarios::hostile::{
        answer::result_of,
        load::Load,
        stage::{Recipe, Stage},
        wire::{HOME, STRANGER, connect, tool_call, until_closed},
    },
};

/// A few more than 1,024, a usual limit of a listener.
const SIDE_CONNECTIONS: usize = 1030;
/// With so many connections from its own address, the quiet tenant would wait for the kernel to
/// find a free port.
const CROWD: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 3);

/// From the operator's own address, so that a limit by address cannot tell the two apart.
pub async fn silent_admin(stage: &Stage) -> Result<Load> {
    Ok(silent(SIDE_CONNECTIONS, HOME, stage.admin_address))
}

pub async fn silent_metrics(stage: &Stage) -> Result<Load> {
    Ok(silent(SIDE_CONNECTIONS, STRANGER, stage.metrics_address))
}

pub async fn silent_mcp(stage: &Stage) -> Result<Load> {
    Ok(silent(stage.most_connections, STRANGER, stage.mcp_address))
}

fn silent(connections: usize, source: Ipv4Addr, address: SocketAddr) -> Load {
    let mut load = Load::default();
    load.repeat(connections, AT_ONCE, async move |stage, _| {
        let mut socket = connect(source, address).await?;
        stage.tally.sent(1);
        until_closed(&mut socket).await
    });
    load
}

/// A tenant makes one call on each of as many connections as it can open.
pub async fn idle_with_key(stage: &Stage) -> Result<Load> {
    let endpoint = stage.tenant(&Recipe::default()).await?.endpoint;
    let request = tool_call(&endpoint, "counter", json!({})).http1;
    stage.call(&request).await?;

    let mut load = Load::default();
    load.repeat(stage.most_connections, AT_ONCE, async move |stage, _| {
        let mut connection = Connection::over(connect(CROWD, stage.mcp_address).await?);
        stage.tally.sent(1);
        let response = connection.exchange(&request).await?;
        // Whatever the answer, the key has been shown and the connection is worth keeping.
        stage.tally.record(&result_of(&response).map(drop));
        until_closed(&mut connection.into_socket()).await
    });
    Ok(load)
}
