//! From a body's bytes to messages: the JSON-RPC envelope, and which era's codec reads the rest.

use super::{
    Client, InputResponse, Members, Method, Raw, Request, RequestId, RpcError, Version, Versions,
    code, handshake, headers::McpHeaders, json, members::Reader, meta, modern,
};

const MAX_BATCH: usize = 20;

pub enum Incoming<'a> {
    One(&'a str),
    Batch(Vec<&'a str>),
}

#[derive(Debug)]
pub enum Message {
    /// Boxed, since it passes through many futures.
    Request(Box<Request>),
    /// The client gives up a request of its MCP session.
    Cancel { session: String, request: RequestId },
    /// The client answers a request of the server.
    ClientResponse {
        session: String,
        id: String,
        outcome: Result<InputResponse, String>,
    },
    /// A notification that needs no action.
    Ignored,
}

/// A message that could not be decoded.
#[derive(Debug)]
pub struct DecodeError {
    pub id: Option<RequestId>,
    pub method: Option<Method>,
    pub version: Version,
    pub error: RpcError,
}

/// Checks what holds for a whole body, and takes a batch apart.
pub fn split(body: &[u8], max_depth: usize) -> Result<Incoming<'_>, RpcError> {
    let text = str::from_utf8(body)
        .map_err(|error| RpcError::new(code::PARSE, format!("the body is not UTF-8: {error}")))?;
    let text = text.trim_start_matches('\u{feff}');
    if json::nests_deeper_than(text, max_depth) {
        return Err(RpcError::invalid_request(format!(
            "the JSON nests deeper than {max_depth} levels"
        )));
    }
    if !text.trim_ascii_start().starts_with('[') {
        return Ok(Incoming::One(text));
    }
    let mut elements = Vec::new();
    Reader::whole(text, |reader| {
        reader.list(|reader| reader.value().map(|element| elements.push(element.get())))
    })
    .map_err(unreadable)?;
    if !(1..=MAX_BATCH).contains(&elements.len()) {
        return Err(RpcError::invalid_request(format!(
            "a batch holds 1 to {MAX_BATCH} messages"
        )));
    }
    Ok(Incoming::Batch(elements))
}

fn unreadable(error: serde_json::Error) -> RpcError {
    let (code, what) = if error.is_data() {
        (code::INVALID_REQUEST, "a JSON-RPC message")
    } else {
        (code::PARSE, "JSON")
    };
    RpcError::new(
        code,
        format!(
            "the body is not {what}: {}",
            json::clip(&error.to_string(), 200)
        ),
    )
}

/// A request's parts, before either era has judged them.
pub(super) struct Envelope<'a> {
    pub id: RequestId,
    pub method: &'a str,
    pub params: Members<'a>,
    pub meta: Members<'a>,
}

/// `params`, and its `_meta`.
type Params<'a> = (Members<'a>, Option<Members<'a>>);

/// What a message is read against.
pub struct Decoder<'a> {
    pub headers: McpHeaders<'a>,
    /// What the server speaks.
    pub versions: Versions,
    /// Opens an `Mcp-Session-Id`. It is never asked about a modern request.
    pub open_session: &'a (dyn Fn(&str) -> Option<Client> + Sync),
}

impl Decoder<'_> {
    /// The client behind a request without a body, or behind a batch.
    pub fn handshake_client(&self) -> Result<Client, RpcError> {
        handshake::client(self)
    }

    pub fn check_batch(&self) -> Result<(), RpcError> {
        let newest = Version::V2025_03_26;
        if self.headers.claimed_version() > newest || self.handshake_client()?.version > newest {
            return Err(RpcError::invalid_request(
                "MCP has had no batches since 2025-06-18",
            ));
        }
        Ok(())
    }

    pub fn decode(&self, text: &str) -> Result<Message, DecodeError> {
        let mut version = self.headers.claimed_version();
        // Read again without taking `params` apart, if need be, so that the error can carry the id.
        let parsed = Reader::whole(text, |reader| {
            reader.object_with("params", |reader| {
                reader.object_with("_meta", Reader::object)
            })
        })
        .or_else(|_| Ok((Members::parse(text)?, None)));
        let (message, params) = parsed.map_err(|error| DecodeError {
            id: None,
            method: None,
            version,
            error: unreadable(error),
        })?;
        self.read(&message, params, &mut version)
            .map_err(|error| DecodeError {
                id: message.get("id").and_then(RequestId::read),
                method: message.text("method").and_then(|name| Method::parse(&name)),
                version,
                error,
            })
    }

    fn read(
        &self,
        message: &Members,
        params: Option<Params>,
        version: &mut Version,
    ) -> Result<Message, RpcError> {
        if message.text("jsonrpc").as_deref() != Some("2.0") {
            return Err(RpcError::invalid_request("jsonrpc must be \"2.0\""));
        }
        let Some(method) = message.text("method") else {
            let is_answer = message.get("method").is_none()
                && message.get("result").or(message.get("error")).is_some();
            if is_answer && !version.is_modern() {
                return handshake::answer(self, message);
            }
            return Err(RpcError::invalid_request("method must be a string"));
        };
        let (params, meta) = match params {
            Some(params) => params,
            None => (
                object(message.given("params"), || {
                    RpcError::invalid_request("params must be an object")
                })?,
                None,
            ),
        };
        let meta = match meta {
            Some(meta) => meta,
            None => object(params.given("_meta"), || {
                RpcError::invalid_params("params._meta must be an object")
            })?,
        };
        if meta.get(meta::PROTOCOL_VERSION).is_some() {
            *version = Version::V2026_07_28;
        }
        let Some(id) = message.get("id") else {
            let is_cancel = Method::parse(&method) == Some(Method::Cancelled)
                && Method::Cancelled.exists_in(*version);
            return if is_cancel {
                handshake::cancellation(self, &params)
            } else {
                Ok(Message::Ignored)
            };
        };
        let id = RequestId::read(id)
            .ok_or_else(|| RpcError::invalid_request("id must be a short string or an integer"))?;
        let envelope = Envelope {
            id,
            method: &method,
            params,
            meta,
        };
        let request = if version.is_modern() {
            modern::request(self, envelope)
        } else {
            handshake::request(self, envelope)
        };
        let mut request = Box::new(request?);
        self.headers.fill(&mut request.meta.trace);
        Ok(Message::Request(request))
    }
}

fn object(
    value: Option<Raw<'_>>,
    otherwise: impl Fn() -> RpcError,
) -> Result<Members<'_>, RpcError> {
    match value {
        None => Ok(Members::default()),
        Some(value) if value.is_object() => Members::parse(value.get()).map_err(unreadable),
        Some(_) => Err(otherwise()),
    }
}
