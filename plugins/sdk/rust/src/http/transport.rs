//! One exchange over `berth:runtime/http`.

use super::{Request, Response};
use crate::runtime::http;

pub(super) fn send(request: Request) -> Result<Response, String> {
    let headers = request.headers.into_iter();
    let timeout_ms = request.timeout.map(|timeout| timeout.as_millis().max(1));
    let response = http::send(&http::Request {
        method: request.method,
        url: request.url,
        headers: headers
            .map(|(name, value)| (name, to_latin1(value)))
            .collect(),
        body: request.body,
        follow_redirects: request.follow_redirects,
        decompress: request.decompress,
        timeout_ms: timeout_ms.map(|ms| ms.try_into().unwrap_or(u32::MAX)),
    })
    .map_err(|error| error.message)?;
    let headers = response.head.headers.into_iter();
    Ok(Response {
        status: response.head.status,
        headers: headers
            .map(|(name, value)| (name, from_latin1(value)))
            .collect(),
        body: response.body,
    })
}

/// The host takes one character for each byte of a header's value. This SDK's values are UTF-8.
fn to_latin1(value: String) -> String {
    if value.is_ascii() {
        return value;
    }
    value.bytes().map(char::from).collect()
}

fn from_latin1(value: String) -> String {
    if value.is_ascii() {
        return value;
    }
    let bytes = value.chars().map(|c| c as u8).collect();
    String::from_utf8(bytes).unwrap_or(value)
}
