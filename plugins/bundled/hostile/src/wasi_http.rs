//! One exchange over `wasi:http/outgoing-handler`, as plugins built with earlier SDKs make it.

use std::time::Duration;

use berth_sdk::http::Response;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, RequestOptions,
    Scheme, http_error_code,
};
use wasip2::io::streams::StreamError;

/// The most that `blocking-write-and-flush` takes.
const WRITE_CHUNK: usize = 4096;
const READ_CHUNK: u64 = 64 * 1024;

pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// For the connection, the response's head, and each piece of its body.
    pub timeout: Option<Duration>,
}

pub fn send(request: &Request) -> Result<Response, String> {
    let head = head(request)?;
    let body = head.body().map_err(|()| "the request has no body stream")?;
    let pending = outgoing_handler::handle(head, options(request)?).map_err(code)?;
    // A write fails when the request was refused or answered early, and then the response says more.
    let written = write(body, &request.body);
    pending.subscribe().block();
    match pending.get() {
        Some(Ok(response)) => read(&response.map_err(code)?),
        _ => Err(written.err().unwrap_or_else(|| "no response".into())),
    }
}

fn head(request: &Request) -> Result<OutgoingRequest, String> {
    let (scheme, authority, target) = split(&request.url).ok_or("the URL has no scheme")?;
    let headers = Fields::new();
    for (name, value) in &request.headers {
        headers
            .append(name, value.as_bytes())
            .map_err(|error| format!("header {name}: {error:?}"))?;
    }
    // Without a length the body is chunked, which some servers refuse.
    if !request.body.is_empty() && !headers.has("content-length") {
        let length = request.body.len().to_string();
        headers
            .append("content-length", length.as_bytes())
            .map_err(|error| format!("content-length: {error:?}"))?;
    }
    let scheme = match scheme.to_ascii_lowercase().as_str() {
        "http" => Scheme::Http,
        "https" => Scheme::Https,
        other => Scheme::Other(other.into()),
    };
    let head = OutgoingRequest::new(headers);
    head.set_method(&method(&request.method))
        .map_err(|()| "invalid method")?;
    head.set_scheme(Some(&scheme))
        .map_err(|()| "invalid scheme")?;
    head.set_authority(Some(authority))
        .map_err(|()| "invalid host")?;
    head.set_path_with_query(Some(&target))
        .map_err(|()| "invalid path")?;
    Ok(head)
}

/// The scheme, the authority, and the path with its query. The host validates each.
fn split(url: &str) -> Option<(&str, &str, String)> {
    let url = url.split_once('#').map_or(url, |(url, _)| url);
    let (scheme, rest) = url.split_once("://")?;
    let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let slash = if target.starts_with('?') { "/" } else { "" };
    Some((scheme, authority, format!("{slash}{target}")))
}

fn method(name: &str) -> Method {
    match name {
        "GET" => Method::Get,
        "HEAD" => Method::Head,
        "POST" => Method::Post,
        "PUT" => Method::Put,
        "DELETE" => Method::Delete,
        "CONNECT" => Method::Connect,
        "OPTIONS" => Method::Options,
        "TRACE" => Method::Trace,
        "PATCH" => Method::Patch,
        other => Method::Other(other.into()),
    }
}

fn options(request: &Request) -> Result<Option<RequestOptions>, String> {
    let Some(timeout) = request.timeout else {
        return Ok(None);
    };
    let nanos = Some(timeout.as_nanos().try_into().unwrap_or(u64::MAX));
    let options = RequestOptions::new();
    options
        .set_connect_timeout(nanos)
        .and(options.set_first_byte_timeout(nanos))
        .and(options.set_between_bytes_timeout(nanos))
        .map_err(|()| "the host does not support timeouts")?;
    Ok(Some(options))
}

fn write(body: OutgoingBody, bytes: &[u8]) -> Result<(), String> {
    let stream = body
        .write()
        .map_err(|()| "the request has no body stream")?;
    for chunk in bytes.chunks(WRITE_CHUNK) {
        stream
            .blocking_write_and_flush(chunk)
            .map_err(stream_error)?;
    }
    // Finishing a body whose stream is still alive traps.
    drop(stream);
    OutgoingBody::finish(body, None).map_err(code)
}

fn read(response: &IncomingResponse) -> Result<Response, String> {
    let headers = response.headers().entries();
    let headers = headers
        .into_iter()
        .map(|(name, value)| (name, String::from_utf8_lossy(&value).into()))
        .collect();
    let incoming = response
        .consume()
        .map_err(|()| "the response has no body")?;
    let stream = incoming.stream().map_err(|()| "the response has no body")?;
    let mut body = Vec::new();
    loop {
        match stream.blocking_read(READ_CHUNK) {
            Ok(chunk) => body.extend_from_slice(&chunk),
            Err(StreamError::Closed) => {
                return Ok(Response {
                    status: response.status(),
                    headers,
                    body,
                });
            }
            Err(error) => return Err(stream_error(error)),
        }
    }
}

fn stream_error(error: StreamError) -> String {
    match error {
        StreamError::LastOperationFailed(error) => {
            http_error_code(&error).map_or_else(|| error.to_debug_string(), code)
        }
        StreamError::Closed => "the connection closed".into(),
    }
}

fn code(code: ErrorCode) -> String {
    format!("{code:?}").trim_start_matches("ErrorCode::").into()
}
