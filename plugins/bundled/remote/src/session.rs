//! Opens a session with a handshake-era server.

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    json::{Members, Object, clip},
    plan::HANDSHAKE_VERSIONS,
    wire::{Connection, Headers, RequestId},
};

const MAX_ID_BYTES: usize = 8 << 10;

/// What each request repeats of the handshake. It has neither before that.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// A server that keeps no state gives none.
    pub id: Option<String>,
    pub version: Option<String>,
}

impl Session {
    pub const CLIENT_INFO: &str = concat!(
        r#"{"name":"berth","version":""#,
        env!("CARGO_PKG_VERSION"),
        r#""}"#
    );
}

/// Returns a connection in the new session, and the result of `initialize`.
pub fn open<'a>(server: &Connection<'a>, capabilities: &str) -> Result<(Connection<'a>, String)> {
    let mut params = Object::new();
    params.add_string("protocolVersion", HANDSHAKE_VERSIONS[0]);
    params.add("capabilities", capabilities);
    params.add("clientInfo", Session::CLIENT_INFO);
    let params = params.finish();

    let before = server.in_session(Session::default());
    let id = RequestId::new();
    let mut response = before.request(id, "initialize", &params, None, Headers::new())?;
    let id = response.session_id.take();
    if id.as_ref().is_some_and(|id| id.len() > MAX_ID_BYTES) {
        let what = format!("gave a session id of over {MAX_ID_BYTES} bytes");
        return Err(Error::Protocol(what));
    }
    let mut connection = server.in_session(Session { id, version: None });
    let finished = connection
        .result_of(&mut response)
        .and_then(|result| finish_handshake(&mut connection, result));
    match finished {
        Ok(result) => Ok((connection, result)),
        Err(error) => {
            connection.end_session();
            Err(error)
        }
    }
}

fn finish_handshake(connection: &mut Connection, result: String) -> Result<String> {
    let version = Members::of(&result).string("protocolVersion");
    let version = version.ok_or_else(|| Error::protocol("gave no protocolVersion"))?;
    if !HANDSHAKE_VERSIONS.contains(&&*version) {
        let what = format!("speaks MCP {:?}, which berth does not", clip(&version, 64));
        return Err(Error::Protocol(what));
    }
    connection.session.get_or_insert_default().version = Some(version.into_owned());
    connection.notify("notifications/initialized")?;
    Ok(result)
}
