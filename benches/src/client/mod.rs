//! MCP clients that are cheap enough to leave the server the bottleneck, and that verify every
//! answer.

mod calls;
mod http1;
mod http2;
mod listener;
mod request;

use std::net::SocketAddr;

use anyhow::Result;
use bytes::Bytes;

pub use self::{
    calls::{Call, Expected, prose, tool_definitions},
    http1::{Connection, encode},
    http2::Connection as Http2Connection,
    listener::Listener,
    request::{Outcome, Request, exchange_once},
};

/// Where an MCP server is, and the key that opens it. With an empty key, none is sent.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub path: String,
    pub key: String,
}

pub struct Response {
    pub head: Head,
    pub body: Bytes,
}

#[derive(Default)]
pub struct Head {
    pub status: u16,
    pub has_retry_after: bool,
    pub is_event_stream: bool,
    pub session_id: Option<String>,
}

impl Head {
    fn note(&mut self, name: &str, value: &str) {
        if name.eq_ignore_ascii_case("retry-after") {
            self.has_retry_after = true;
        } else if name.eq_ignore_ascii_case("content-type") {
            self.is_event_stream = value.starts_with("text/event-stream");
        } else if name.eq_ignore_ascii_case("mcp-session-id") {
            self.session_id = Some(value.to_owned());
        }
    }
}

#[derive(Clone, Copy)]
pub enum Protocol {
    /// A connection for each client.
    Http1,
    /// So many connections, which the clients share.
    Http2 { connections: usize },
}

enum Transport {
    Http1(Connection),
    Http2(http2::Connection),
}

/// Makes one call at a time, to each of its endpoints in turn.
pub struct Client {
    transport: Transport,
    requests: Vec<Request>,
    turn: usize,
}

impl Client {
    pub async fn call(&mut self) -> Result<Outcome> {
        self.turn = (self.turn + 1) % self.requests.len();
        let request = &mut self.requests[self.turn];
        let response = match &mut self.transport {
            Transport::Http1(connection) => connection.exchange(&request.http1).await?,
            Transport::Http2(connection) => connection.exchange(request.to_http2()?).await?,
        };
        request.judge(&response)
    }

    pub fn endpoint_count(&self) -> usize {
        self.requests.len()
    }
}

/// Clients that make the same call, with the endpoints of one server shared out among them.
#[derive(Clone)]
pub struct Crowd {
    pub endpoints: Vec<Endpoint>,
    pub call: Call,
    pub clients: usize,
    pub protocol: Protocol,
}

impl Crowd {
    pub fn new(endpoint: &Endpoint, call: &Call, clients: usize) -> Self {
        Self {
            endpoints: vec![endpoint.clone()],
            call: call.clone(),
            clients,
            protocol: Protocol::Http1,
        }
    }

    pub async fn connect(&self) -> Result<Vec<Client>> {
        let address = self.endpoints[0].address;
        let mut shared = Vec::new();
        if let Protocol::Http2 { connections } = self.protocol {
            for _ in 0..connections {
                shared.push(http2::Connection::open(address).await?);
            }
        }
        let mut clients = Vec::new();
        for client in 0..self.clients {
            let transport = match shared.iter().cycle().nth(client) {
                None => Transport::Http1(Connection::open(address).await?),
                Some(connection) => Transport::Http2(connection.clone()),
            };
            let ids = (client..self.clients.max(self.endpoints.len())).step_by(self.clients);
            let requests = ids
                .map(|id| Request::new(&self.endpoints[id % self.endpoints.len()], &self.call, id));
            clients.push(Client {
                transport,
                requests: requests.collect(),
                turn: 0,
            });
        }
        Ok(clients)
    }
}
