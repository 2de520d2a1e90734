//! The sessions of MCP's handshake era. The id holds the whole session, sealed, so nothing is
//! stored and any node can serve it.

use crate::{
    access::{Purpose, Sealer, random_token},
    catalog::Caller,
    protocol::Client,
};

pub struct Sessions {
    pub sealer: Sealer,
}

impl Sessions {
    /// Returns the new session's `Mcp-Session-Id`.
    pub(super) fn start(&self, caller: &Caller, client: &Client) -> String {
        let client = Client {
            session: Some(random_token()),
            ..client.clone()
        };
        self.sealer
            .seal(Purpose::Session, &caller.binding(), &client)
    }

    /// Returns `None` unless the id was given to this caller.
    pub fn open(&self, caller: &Caller, session_id: &str) -> Option<Client> {
        self.sealer
            .open(Purpose::Session, &caller.binding(), session_id)
    }
}
