//! The sockets and requests of the loads.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    os::fd::AsRawFd,
};

use anyhow::{Result, bail};
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::{
    io::AsyncReadExt,
    net::{TcpSocket, TcpStream},
    sync::Mutex,
};

use super::{answer::result_of, stage::Stage};
use crate::client::{Call, Endpoint, Expected, Http2Connection, Request, encode};

/// Where the operator, the quiet tenant and most loads with a key connect from.
pub const HOME: Ipv4Addr = Ipv4Addr::LOCALHOST;
/// Where loads without a credential connect from.
pub const STRANGER: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

pub async fn connect(source: Ipv4Addr, address: SocketAddr) -> Result<TcpStream> {
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    // Closed connections would otherwise keep their ports for a minute, and use them all up.
    socket.set_zero_linger()?;
    choose_port_on_connect(&socket)?;
    socket.bind((source, 0).into())?;
    Ok(socket.connect(address).await?)
}

/// A port that `bind` chooses is taken for every source address, also the quiet tenant's.
fn choose_port_on_connect(socket: &TcpSocket) -> io::Result<()> {
    let on: libc::c_int = 1;
    // SAFETY: the socket is open, and the pointer and the length are those of `on`.
    let status = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_IP,
            libc::IP_BIND_ADDRESS_NO_PORT,
            (&raw const on).cast(),
            size_of_val(&on) as libc::socklen_t,
        )
    };
    if status == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

/// Discards what arrives, and fails when the other side closes the connection.
pub async fn until_closed(socket: &mut TcpStream) -> Result<()> {
    while socket.read(&mut [0; 256]).await? > 0 {}
    bail!("the server closed the connection")
}

pub fn tool_call(endpoint: &Endpoint, tool: &str, arguments: Value) -> Request {
    let call = Call::tool(tool, arguments, Expected::Anything);
    Request::new(endpoint, &call, 0)
}

pub fn admin_request(
    address: SocketAddr,
    token: &str,
    method: &str,
    path: &str,
    body: &[u8],
) -> Bytes {
    let headers = [("authorization", format!("Bearer {token}"))];
    encode(method, address, path, &headers, body)
}

pub fn message(id: usize, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

/// A request in one of the revisions of MCP that begin with a handshake. Only they have batches,
/// and calls that are tasks from their first step.
pub fn older_request(
    endpoint: &Endpoint,
    version: &str,
    session: Option<&str>,
    body: &Value,
) -> Bytes {
    let mut headers = vec![
        ("authorization", format!("Bearer {}", endpoint.key)),
        ("content-type", "application/json".into()),
        ("accept", "application/json, text/event-stream".into()),
        ("mcp-protocol-version", version.into()),
    ];
    headers.extend(session.map(|id| ("mcp-session-id", id.into())));
    let body = body.to_string();
    encode(
        "POST",
        endpoint.address,
        &endpoint.path,
        &headers,
        body.as_bytes(),
    )
}

/// An HTTP/2 connection to the MCP port that many clients share, and that is opened again when it
/// has been cut. It spares the benchmark a descriptor for each call.
#[derive(Default)]
pub struct Channel {
    window: Option<u32>,
    connection: Mutex<Option<Http2Connection>>,
}

impl Channel {
    /// The server may send the heads of its answers, and none of their bodies.
    pub fn with_closed_window() -> Self {
        Self {
            window: Some(0),
            ..Self::default()
        }
    }

    pub async fn connection(&self, stage: &Stage) -> Result<Http2Connection> {
        let mut current = self.connection.lock().await;
        if let Some(connection) = current.as_ref().filter(|open| !open.is_closed()) {
            return Ok(connection.clone());
        }
        let socket = connect(HOME, stage.mcp_address).await?;
        let connection = Http2Connection::over(socket, self.window).await?;
        Ok(current.insert(connection).clone())
    }

    pub async fn call(&self, stage: &Stage, request: &Request) -> Result<Value> {
        let mut connection = self.connection(stage).await?;
        stage.tally.sent(1);
        result_of(&connection.exchange(request.to_http2()?).await?)
    }
}
