//! Finds out which era the server speaks, and what it can do.

use serde_json::Value;

use crate::{
    capabilities::{Capabilities, TASKS_EXTENSION},
    error::{Error, Result},
    json::{Members, Object, clip},
    plan::{Era, STATELESS_VERSION},
    session,
    wire::{Connection, envelope},
};

/// Below the default deadline, so that the error can name a server that is silent.
const TIMEOUT_MS: u32 = 20_000;

pub struct Server<'a> {
    pub connection: Connection<'a>,
    pub instructions: Option<String>,
    capabilities: Value,
}

pub fn discover(url: &str) -> Result<Server<'_>> {
    let mut connection = Connection::new(url)?;
    connection.timeout_ms = Some(TIMEOUT_MS);
    let params = with_envelope(Object::new());
    let refusal = match connection.fetch("server/discover", &params) {
        Ok(result) if has_stateless_version(&result) => {
            return Ok(Server::new(connection, &result));
        }
        Ok(_) => Error::Protocol(format!("did not offer {STATELESS_VERSION}")),
        // A server that is merely unwell must not be taken for one of the other era.
        Err(error) if is_final(&error) => return Err(error),
        Err(error) => error,
    };
    let capabilities = Capabilities::everything().to_json(Era::Handshake);
    match session::open(&connection, &capabilities) {
        Ok((connection, result)) => Ok(Server::new(connection, &result)),
        Err(error) if is_final(&error) => Err(error),
        Err(_) if connection.finds_old_transport() => Err(Error::OldTransport),
        Err(error) => Err(Error::Local(format!(
            "the URL is not that of an MCP server that berth can use: \
             at initialize {error}, and at server/discover {}",
            clip(&refusal.to_string(), 500)
        ))),
    }
}

/// Whether a request of the other era would fail in the same way.
fn is_final(error: &Error) -> bool {
    match error {
        Error::Local(_) | Error::OldTransport => true,
        Error::Status {
            status: 401 | 403, ..
        } => true,
        _ => error.is_transient(),
    }
}

fn has_stateless_version(result: &str) -> bool {
    let versions = Members::of(result).read::<Vec<String>>("supportedVersions");
    versions.is_some_and(|versions| versions.iter().any(|one| one == STATELESS_VERSION))
}

fn with_envelope(mut params: Object) -> String {
    let capabilities = Capabilities::everything().to_json(Era::Stateless);
    params.add("_meta", &envelope(&capabilities).finish());
    params.finish()
}

impl<'a> Server<'a> {
    /// `result` is that of `server/discover` or of `initialize`.
    fn new(connection: Connection<'a>, result: &str) -> Self {
        let result = Members::of(result);
        Self {
            connection,
            instructions: result.read("instructions"),
            capabilities: result.read("capabilities").unwrap_or_default(),
        }
    }

    pub fn era(&self) -> Era {
        match self.connection.session {
            Some(_) => Era::Handshake,
            None => Era::Stateless,
        }
    }

    pub fn offers(&self, capability: &str) -> bool {
        self.capabilities[capability].is_object()
    }

    /// Whether a tool call can become a task.
    pub fn has_tasks(&self) -> bool {
        match self.era() {
            Era::Stateless => self.capabilities["extensions"][TASKS_EXTENSION].is_object(),
            Era::Handshake => self.capabilities["tasks"]["requests"]["tools"]["call"].is_object(),
        }
    }

    pub fn fetch(&self, method: &str, params: Object) -> Result<String> {
        let params = match self.era() {
            Era::Stateless => with_envelope(params),
            Era::Handshake => params.finish(),
        };
        self.connection.fetch(method, &params)
    }
}
