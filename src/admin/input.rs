//! Bodies, queries and pages.

use std::time::Duration;

use axum::{
    Json,
    body::Body,
    extract::{FromRequest, FromRequestParts, Query, Request},
};
use bytes::Bytes;
use http::{StatusCode, request::Parts};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};

use super::{ApiError, Result};
use crate::protocol::json::read_with_path;

pub const MAX_JSON_BYTES: usize = 1 << 20;
const JSON_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PAGE: usize = 1000;

async fn read_body(body: Body, limit: usize, timeout: Duration) -> Result<Bytes> {
    let too_large = || ApiError::BodyTooLarge(limit);
    if http_body::Body::size_hint(&body).lower() > limit as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(timeout, Limited::new(body, limit).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(ApiError::BodyBrokeOff),
        Err(_) => Err(ApiError::BodyTimeout),
    }
}

/// A JSON object, under any content type. An empty body is `{}`.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let bytes = read_body(request.into_body(), MAX_JSON_BYTES, JSON_TIMEOUT).await?;
        let text = str::from_utf8(&bytes)
            .map_err(|error| ApiError::invalid(format!("the body is not UTF-8: {error}")))?;
        let value = match text.trim_start_matches('\u{feff}').trim() {
            "" => read_with_path("{}")?,
            object if object.starts_with('{') => read_with_path(text)?,
            _ => return Err(ApiError::invalid("the body must be a JSON object")),
        };
        Ok(Self(value))
    }
}

pub struct QueryParams<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for QueryParams<T> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        Query::try_from_uri(&request.uri)
            .map(|Query(query)| Self(query))
            .map_err(|error| ApiError::invalid(error.body_text()))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// The previous page's `next`.
    after: Option<String>,
    /// At most 1,000; 100 by default.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct Page<T> {
    items: Vec<T>,
    /// Present while there may be more.
    next: Option<String>,
}

impl Paging {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(100).clamp(1, MAX_PAGE)
    }

    pub fn after(&self) -> String {
        self.after.as_deref().unwrap_or_default().replace('\0', "")
    }

    pub fn after_number(&self, otherwise: i64) -> Result<i64> {
        self.after
            .as_deref()
            .map_or(Ok(otherwise), str::parse)
            .map_err(|_| ApiError::invalid("after must be a previous page's next"))
    }

    /// A page of a whole collection, in the order of its keys.
    pub fn of_all<'a, I, T>(
        &self,
        items: impl Iterator<Item = (&'a String, I)>,
        view: impl Fn(&str, I) -> T,
    ) -> Json<Page<T>> {
        let after = self.after();
        let mut items: Vec<_> = items.filter(|(key, _)| **key > after).collect();
        items.sort_unstable_by_key(|(key, _)| *key);
        self.of_next(
            items
                .into_iter()
                .take(self.limit())
                .map(|(key, item)| (key.clone(), view(key, item))),
        )
    }

    /// A page of the items that follow `after`, each with its key.
    pub fn of_next<T>(&self, items: impl Iterator<Item = (String, T)>) -> Json<Page<T>> {
        let (mut keys, items): (Vec<_>, Vec<_>) = items.take(self.limit()).unzip();
        Json(Page {
            next: keys.pop().filter(|_| items.len() == self.limit()),
            items,
        })
    }
}

pub fn created_or_ok(is_new: bool) -> StatusCode {
    if is_new {
        StatusCode::CREATED
    } else {
        StatusCode::OK
    }
}
