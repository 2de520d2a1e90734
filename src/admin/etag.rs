//! Entity tags in answers, and the headers by which a request depends on one.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderName, header};
use serde::Serialize;

use crate::changes::Precondition;

/// A view, and the value of its `ETag` header.
pub struct Tagged<T>(pub String, pub T);

impl<T: Serialize> IntoResponse for Tagged<T> {
    fn into_response(self) -> Response {
        ([(header::ETAG, self.0)], Json(self.1)).into_response()
    }
}

pub fn precondition_in(headers: &HeaderMap) -> Precondition {
    let list = |name: HeaderName| {
        let values = headers.get_all(name).iter();
        let texts = values.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        texts.reduce(|list, text| format!("{list},{text}"))
    };
    Precondition {
        if_match: list(header::IF_MATCH),
        if_none_match: list(header::IF_NONE_MATCH),
    }
}
