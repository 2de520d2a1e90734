//! Sends messages to the server, with the headers that its era and the plugin's settings ask for.

use std::{thread::sleep, time::Duration};

use super::{
    Headers, Message, Next, RequestId, Response, ServerRequest,
    body::LiveBody,
    headers::encode,
    refusal,
    response::{is_event_stream, read_whole},
};
use crate::{
    berth::{plugin::host, runtime::http},
    error::{Error, Result, code},
    json::{Object, to_text},
    plan::STATELESS_VERSION,
    session::Session,
};

const BEARER_SECRET: &str = "bearer_secret";
/// For a request whose answer changes nothing.
const COURTESY_TIMEOUT_MS: u32 = 2000;
const DEFAULT_RETRY_MS: u64 = 1000;
const MIN_RETRY_MS: u64 = 50;
const USUAL_HEADERS: usize = 8;
const ACCEPT_EVENTS: Header = ("accept", "text/event-stream");

type Header<'a> = (&'a str, &'a str);

/// The start of a 2026-07-28 request's `_meta`.
pub fn envelope(capabilities: &str) -> Object {
    let mut meta = Object::new();
    meta.add_string("io.modelcontextprotocol/protocolVersion", STATELESS_VERSION);
    meta.add("io.modelcontextprotocol/clientInfo", Session::CLIENT_INFO);
    meta.add("io.modelcontextprotocol/clientCapabilities", capabilities);
    meta
}

#[derive(Clone)]
pub struct Connection<'a> {
    pub url: &'a str,
    /// `None` in 2026-07-28.
    pub session: Option<Session>,
    /// For each head, and each piece of a body. Without it only the step's deadline holds.
    pub timeout_ms: Option<u32>,
    authorization: Option<String>,
}

impl<'a> Connection<'a> {
    pub fn new(url: &'a str) -> Result<Self> {
        Ok(Self {
            url,
            session: None,
            timeout_ms: None,
            authorization: bearer_token()?.map(|token| format!("Bearer {token}")),
        })
    }

    pub fn in_session(&self, session: Session) -> Self {
        Self {
            session: Some(session),
            ..self.clone()
        }
    }

    fn has_session_id(&self) -> bool {
        matches!(self.session, Some(Session { id: Some(_), .. }))
    }

    /// `name` and `mirrored` are what 2026-07-28 repeats of the parameters.
    pub fn request(
        &self,
        id: RequestId,
        method: &str,
        params: &str,
        name: Option<&str>,
        mirrored: Headers,
    ) -> Result<Response> {
        let name = name.map(encode);
        let mut headers = self.post_headers();
        if self.session.is_none() {
            headers.push(("mcp-method", method));
            headers.extend(name.as_deref().map(|name| ("mcp-name", name)));
        }
        headers.extend(mirrored.iter().map(|(name, value)| (&**name, &**value)));
        let body = [
            r#"{"jsonrpc":"2.0","id":"#,
            id.as_json(),
            r#","method":""#,
            method,
            r#"","params":"#,
            params,
            "}",
        ];
        let body = body.concat();
        let (head, mut body) = LiveBody::start(self.http_request("POST", &headers, &body))?;
        if (200..300).contains(&head.status) {
            return Response::new(id, head, body);
        }
        let text = read_whole(&mut body, refusal::MAX_BYTES).unwrap_or_default();
        let has_session = self.has_session_id();
        Err(refusal::explain(
            head.status,
            &text,
            id.as_json(),
            has_session,
        ))
    }

    /// Sends a request that no caller is waiting on, and returns its result.
    pub fn fetch(&self, method: &str, params: &str) -> Result<String> {
        let mut response = self.request(RequestId::new(), method, params, None, Headers::new())?;
        self.result_of(&mut response)
    }

    /// Reads up to the reply. It drops notifications, and declines questions.
    pub fn result_of(&self, response: &mut Response) -> Result<String> {
        loop {
            match self.next(response, None)? {
                Some(Message::Reply { id, reply }) if response.is_reply(id.as_deref()) => {
                    response.let_end();
                    return reply.map_err(Error::Rpc);
                }
                Some(Message::Request(request)) => self.answer_alone(&request)?,
                _ => {}
            }
        }
    }

    /// The next message before the reply, or the reply. `None` if nothing came in time.
    pub fn next(
        &self,
        response: &mut Response,
        timeout: Option<Duration>,
    ) -> Result<Option<Message>> {
        loop {
            let cause = match response.next(timeout) {
                Ok(Next::Message(message)) => return Ok(Some(message)),
                Ok(Next::Quiet) => return Ok(None),
                Ok(Next::End) => {
                    Error::Transport("the remote server ended its response without a reply".into())
                }
                Err(error @ Error::Transport(_)) => error,
                Err(error) => return Err(error),
            };
            if !self.reconnect(response) {
                return Err(cause);
            }
        }
    }

    /// A handshake-era server may close a stream whose events have ids, and send the rest to a GET.
    fn reconnect(&self, response: &mut Response) -> bool {
        let (Some(_), Some(last_id)) = (&self.session, &response.parser.last_id) else {
            return false;
        };
        let retry_ms = response.parser.retry_ms.unwrap_or(DEFAULT_RETRY_MS);
        sleep(Duration::from_millis(retry_ms.max(MIN_RETRY_MS)));
        let headers = self.headers(&[ACCEPT_EVENTS, ("last-event-id", last_id)]);
        match LiveBody::start(self.http_request("GET", &headers, "")) {
            Ok((head, body)) if head.status == 200 && is_event_stream(&head) => {
                response.continue_with(body);
                true
            }
            _ => false,
        }
    }

    pub fn notify(&self, method: &str) -> Result<()> {
        self.deliver(format!(
            r#"{{"jsonrpc":"2.0","method":{}}}"#,
            to_text(method)
        ))
    }

    /// `id` and `result` are JSON.
    pub fn answer(&self, id: &str, result: &str) -> Result<()> {
        self.deliver(format!(
            r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#
        ))
    }

    /// Answers a ping, and declines any other request.
    pub fn answer_alone(&self, request: &ServerRequest) -> Result<()> {
        let ServerRequest { id, method, .. } = request;
        if self.session.is_none() {
            return Err(Error::protocol(
                "sent a request of its own, which 2026-07-28 does not allow",
            ));
        }
        if method == "ping" {
            return self.answer(id, "{}");
        }
        let mut error = Object::new();
        error.add("code", &code::METHOD_NOT_FOUND.to_string());
        error.add_string("message", "the client cannot answer this request");
        let error = error.finish();
        self.deliver(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#))
    }

    /// A server need not allow this, so its answer is not read.
    pub fn end_session(&self) {
        if self.has_session_id() {
            let headers = self.headers(&[]);
            let mut request = self.http_request("DELETE", &headers, "");
            request.timeout_ms = Some(COURTESY_TIMEOUT_MS);
            let _ = http::send(request);
        }
    }

    /// Whether a GET gives the `endpoint` event with which the HTTP+SSE transport begins.
    pub fn finds_old_transport(&self) -> bool {
        let headers = self.headers(&[ACCEPT_EVENTS]);
        let mut request = self.http_request("GET", &headers, "");
        request.timeout_ms = Some(COURTESY_TIMEOUT_MS);
        let started = LiveBody::start(request);
        let opened = started.and_then(|(head, body)| Response::new(RequestId::new(), head, body));
        let Ok(mut response) = opened else {
            return false;
        };
        // Comments may come first.
        let timeout = Some(Duration::from_millis(COURTESY_TIMEOUT_MS.into()));
        (0..4).any(|_| matches!(response.next(timeout), Err(Error::OldTransport)))
    }

    /// Sends a message that has no reply. `send` leaves the events of an open response alone.
    fn deliver(&self, message: String) -> Result<()> {
        let headers = self.post_headers();
        let response = http::send(self.http_request("POST", &headers, &message))?;
        match response.head.status {
            200..300 => Ok(()),
            status => {
                let detail = None;
                Err(Error::Status { status, detail })
            }
        }
    }

    fn post_headers(&self) -> Vec<Header<'_>> {
        self.headers(&[
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
        ])
    }

    /// Those that every request has, after `own`.
    fn headers<'h>(&'h self, own: &[Header<'h>]) -> Vec<Header<'h>> {
        let (version, session_id) = match &self.session {
            None => (Some(STATELESS_VERSION), None),
            Some(session) => (session.version.as_deref(), session.id.as_deref()),
        };
        let authorization = self.authorization.as_deref();
        let mut headers = Vec::with_capacity(USUAL_HEADERS);
        headers.extend(own);
        headers.extend(version.map(|version| ("mcp-protocol-version", version)));
        headers.extend(session_id.map(|id| ("mcp-session-id", id)));
        headers.extend(authorization.map(|value| ("authorization", value)));
        headers
    }

    fn http_request<'r>(
        &'r self,
        method: &'r str,
        headers: &'r [Header<'r>],
        body: &'r str,
    ) -> http::Request<'r> {
        http::Request {
            method,
            url: self.url,
            headers,
            body: body.as_bytes(),
            follow_redirects: true,
            decompress: true,
            timeout_ms: self.timeout_ms,
        }
    }
}

fn bearer_token() -> Result<Option<String>> {
    let Some(name) = host::config(BEARER_SECRET) else {
        return Ok(None);
    };
    // The name is not quoted, in case it is the token itself.
    let token = host::secret(&name).ok_or_else(|| {
        Error::Local(format!(
            "the config value {BEARER_SECRET} must name a secret that is set, \
             and is among the plugin's secrets"
        ))
    })?;
    Ok(Some(token.trim_start_matches('\u{feff}').trim().into()))
}
