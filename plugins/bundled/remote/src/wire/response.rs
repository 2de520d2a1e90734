//! The messages that answer one POST, whether as JSON or as an event stream.

use std::{collections::VecDeque, mem, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    BOM, MAX_MESSAGE_BYTES, Message, RequestId,
    body::{Body, KeptBody, LiveBody, Piece},
    into_text, sse, too_large,
};
use crate::{
    berth::runtime::http::Head,
    error::{Error, Result},
    json::clip,
};

/// A stream usually ends just after its reply, and only then can its connection be used again.
const END_TIMEOUT: Duration = Duration::from_millis(10);

pub enum Next {
    Message(Message),
    End,
    /// Nothing came within the time that was given.
    Quiet,
}

/// Dropping it ends the request, and deletes what the host has kept of it.
pub struct Response {
    pub id: RequestId,
    pub session_id: Option<String>,
    body: Body,
    pub(super) parser: sse::Parser,
    messages: VecDeque<Message>,
}

/// A response that a later step goes on reading.
#[derive(Serialize, Deserialize)]
pub struct SuspendedResponse {
    id: RequestId,
    body: Option<KeptBody>,
    parser: sse::Parser,
}

impl Response {
    pub(super) fn new(id: RequestId, head: Head, mut body: LiveBody) -> Result<Self> {
        let mut messages = VecDeque::new();
        if !is_event_stream(&head) {
            let text = read_whole(&mut body, MAX_MESSAGE_BYTES)?;
            let parsed = Message::parse_into(&text, &mut messages);
            parsed.map_err(|error| explain_body(error, &head, &text))?;
        }
        Ok(Self {
            id,
            session_id: header(&head, "mcp-session-id").map(String::from),
            body: Body::Live(body),
            parser: sse::Parser::default(),
            messages,
        })
    }

    /// With a timeout, any piece that completes no message also counts as quiet.
    pub fn next(&mut self, timeout: Option<Duration>) -> Result<Next> {
        loop {
            if let Some(message) = self.messages.pop_front() {
                return Ok(Next::Message(message));
            }
            match self.body.next(timeout)? {
                Piece::End => return Ok(Next::End),
                Piece::Quiet => {}
                Piece::Bytes(bytes) => {
                    for text in self.parser.push(&bytes)? {
                        Message::parse_into(&text, &mut self.messages)?;
                    }
                }
            }
            if timeout.is_some() && self.messages.is_empty() {
                return Ok(Next::Quiet);
            }
        }
    }

    /// Whether a reply with this id is the one to the request.
    pub fn is_reply(&self, id: Option<&str>) -> bool {
        id.is_none_or(|id| id == self.id.as_json())
    }

    /// Gives the stream a moment to end by itself, after its reply.
    pub fn let_end(&mut self) {
        let _ = self.body.next(Some(END_TIMEOUT));
    }

    /// Goes on with the body of another request, after the stream was cut off.
    pub(super) fn continue_with(&mut self, body: LiveBody) {
        if let Body::Kept(kept) = mem::replace(&mut self.body, Body::Live(body)) {
            kept.delete();
        }
        self.parser.restart();
    }

    /// `next` must have given all the messages that have come.
    pub fn suspend(mut self, key: &str) -> Result<SuspendedResponse> {
        let body = match mem::replace(&mut self.body, Body::Live(LiveBody::ended())) {
            Body::Live(live) => live.keep(key)?,
            Body::Kept(kept) => Some(kept),
        };
        Ok(SuspendedResponse {
            id: self.id.clone(),
            body,
            parser: mem::take(&mut self.parser),
        })
    }
}

impl Drop for Response {
    fn drop(&mut self) {
        if let Body::Kept(kept) = &self.body {
            kept.delete();
        }
    }
}

impl SuspendedResponse {
    pub fn resume(self) -> Response {
        Response {
            id: self.id,
            session_id: None,
            body: match self.body {
                Some(kept) => Body::Kept(kept),
                None => Body::Live(LiveBody::ended()),
            },
            parser: self.parser,
            messages: VecDeque::new(),
        }
    }
}

fn header<'a>(head: &'a Head, name: &str) -> Option<&'a str> {
    let (_, value) = head.headers.iter().find(|(key, _)| key == name)?;
    Some(value)
}

fn media_type(head: &Head) -> &str {
    let content_type = header(head, "content-type").unwrap_or_default();
    content_type.split(';').next().unwrap_or_default().trim()
}

pub(super) fn is_event_stream(head: &Head) -> bool {
    media_type(head).eq_ignore_ascii_case("text/event-stream")
}

pub(super) fn read_whole(body: &mut LiveBody, max_bytes: usize) -> Result<String> {
    let mut whole = Vec::new();
    loop {
        match body.next(None)? {
            Piece::End => break,
            Piece::Quiet => {}
            Piece::Bytes(bytes) if whole.is_empty() => whole = bytes,
            Piece::Bytes(bytes) => whole.extend(bytes),
        }
        if whole.len() > max_bytes {
            return Err(too_large());
        }
    }
    if whole.starts_with(BOM) {
        whole.drain(..BOM.len());
    }
    Ok(into_text(whole))
}

fn explain_body(error: Error, head: &Head, text: &str) -> Error {
    let kind = clip(media_type(head), 64);
    if text.is_empty() {
        Error::Protocol(format!("answered HTTP {} with no message", head.status))
    } else if kind.is_empty() || kind.ends_with("json") {
        error
    } else {
        Error::Protocol(format!("answered with {kind}, which is not JSON-RPC"))
    }
}
