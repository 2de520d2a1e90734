//! What a response with an HTTP error stands for.

use super::Message;
use crate::{
    error::{Error, code},
    json::clip,
};

pub const MAX_BYTES: usize = 256 << 10;
/// The codes that servers give to a request which they turn away unread.
const TRANSPORT_CODES: [i32; 3] = [-32000, -32001, -32600];

/// `request_id` is JSON. `has_session` says whether the request had a session id.
pub fn explain(status: u16, body: &str, request_id: &str, has_session: bool) -> Error {
    let (failure, is_reply) = match Message::parse(body) {
        Ok(Message::Reply { id, reply }) => (reply.err(), id.as_deref() == Some(request_id)),
        _ => (None, false),
    };
    let reply_code = failure
        .as_ref()
        .filter(|_| is_reply)
        .map(|reply| reply.code);
    let is_unknown_method = status == 404 && reply_code == Some(code::METHOD_NOT_FOUND);
    let is_turned_away = reply_code.is_none_or(|code| TRANSPORT_CODES.contains(&code));
    let is_session_lost = match status {
        // A server that ran the request and found nothing may also say 404. Such a request must not
        // be sent again.
        404 => is_turned_away || !is_unknown_method && names_session(body),
        // The specification asks for 404, but many servers say it in words.
        400 => is_turned_away && names_session(body),
        _ => false,
    };
    if has_session && is_session_lost {
        return Error::SessionLost;
    }
    match failure {
        // 2026-07-28 sends some JSON-RPC errors with these statuses.
        Some(failure) if is_reply && matches!(status, 400 | 500) => Error::Rpc(failure),
        Some(failure) if status == 404 && !is_turned_away => Error::Rpc(failure),
        _ => {
            // The refusal of a credential may quote it.
            let failure = failure.filter(|_| !matches!(status, 401 | 403));
            let detail = failure.map(|failure| clip(&failure.message, 300).to_owned());
            Error::Status { status, detail }
        }
    }
}

fn names_session(body: &str) -> bool {
    let body = body.to_ascii_lowercase();
    body.contains("session") || body.contains("not initialized")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_request_that_was_turned_away_counts_as_a_lost_session() {
        let error = |id: &str, code: i32, message: &str| {
            format!(r#"{{"id": {id}, "error": {{"code": {code}, "message": "{message}"}}}}"#)
        };
        for (status, body, expected) in [
            (404, String::new(), "does not know the session"),
            (400, "No valid session ID".into(), "does not know"),
            (400, error("7", -32000, "No valid session"), "does not know"),
            (400, error("7", -32602, "bad session name"), "error -32602"),
            (404, error("7", -32601, "no method"), "error -32601"),
            (404, error("7", -32002, "no such file"), "error -32002"),
            (404, error("7", -32603, "no such order"), "error -32603"),
            (404, error("7", -32603, "Session expired"), "does not know"),
            (404, error("7", -32001, "not found"), "does not know"),
            (400, "<html>".into(), "HTTP 400"),
            (500, error("null", -32603, "session"), "HTTP 500 (session)"),
            (429, error("7", -31429, "slow down"), "HTTP 429 (slow down)"),
            (401, error("7", -32000, "bad token"), "HTTP 401; give"),
        ] {
            let error = explain(status, &body, "7", true).to_string();
            assert!(error.contains(expected), "{error}");
        }
        assert!(explain(404, "", "7", false).to_string().contains("404"));
    }
}
