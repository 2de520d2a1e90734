//! Builds responses, and chooses the HTTP status of a JSON-RPC error.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, StatusCode, header};

use super::body::ResponseBody;
use crate::protocol::{Refusal, RpcError, Version, code};

/// The room to reserve in a response's header map. hyper reuses the map for the connection's next
/// request, which then need not grow it.
const USUAL_REQUEST_HEADERS: usize = 12;

/// Marks a 503 of a request that has not run, so that a relay may ask another node.
pub const NOT_RUN: HeaderName = HeaderName::from_static("berth-not-run");

pub type Response = http::Response<ResponseBody>;

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(ResponseBody::Whole(None));
    *response.status_mut() = status;
    response
}

pub(super) fn whole(content_type: &'static str, bytes: Bytes) -> Response {
    let mut response = Response::new(ResponseBody::Whole(Some(bytes)));
    response.headers_mut().reserve(USUAL_REQUEST_HEADERS);
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(super) fn json(bytes: impl Into<Bytes>) -> Response {
    whole("application/json", bytes.into())
}

pub fn events(body: ResponseBody) -> Response {
    let mut response = Response::new(body);
    let headers = response.headers_mut();
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("text/event-stream"),
    );
    headers.insert(
        header::CACHE_CONTROL,
        HeaderValue::from_static("no-cache, no-transform"),
    );
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// `was_decoded` is false for an error that kept the request from being read.
pub(super) fn status_of(error: &RpcError, version: Version, was_decoded: bool) -> StatusCode {
    if let Some(refusal) = error.refusal() {
        return refusal.codes().status;
    }
    match error.code {
        code::PARSE | code::INVALID_REQUEST => StatusCode::BAD_REQUEST,
        // Handshake-era clients read a JSON-RPC error only from a 200, and take a 404 for a lost
        // session.
        _ if !version.is_modern() => StatusCode::OK,
        code::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
        code::HEADER_MISMATCH | code::MISSING_CAPABILITY => StatusCode::BAD_REQUEST,
        _ if was_decoded => StatusCode::OK,
        _ => StatusCode::BAD_REQUEST,
    }
}

/// A refusal travels with its response, for the endpoint to add the challenge that goes with it.
pub fn failure(text: impl Into<Bytes>, status: StatusCode, error: &RpcError) -> Response {
    let mut response = json(text);
    *response.status_mut() = status;
    if let Some(refusal) = error.refusal() {
        if refusal.is_temporary() {
            let seconds = refusal.retry_after_seconds();
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, seconds.into());
        }
        if refusal.leaves_request_to_others() {
            response.headers_mut().insert(NOT_RUN, 1.into());
        }
        response.extensions_mut().insert::<Refusal>(refusal.clone());
    }
    response
}
