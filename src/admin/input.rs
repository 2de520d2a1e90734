//! Bodies, queries and pages.

use std::time::Duration;

use axum::{
    Json,
    body::Body,
    extract::{FromRequest, FromRequestParts, Request},
};
use bytes::Bytes;
use http::{StatusCode, request::Parts};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};

use super::{ApiError, Result};
use crate::{protocol::json::read_with_path, store::Found};

pub const MAX_JSON_BYTES: usize = 1 << 20;
const JSON_TIMEOUT: Duration = Duration::from_secs(10);
/// A search can take as long as its text times the text that it looks through.
const MAX_SEARCH_BYTES: usize = 128;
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
        read_query(request.uri.query().unwrap_or_default()).map(Self)
    }
}

/// The query of a list: its page, and what it selects.
pub struct Filtered<Filter>(pub Paging, pub Filter);

impl<Filter: DeserializeOwned, S: Sync> FromRequestParts<S> for Filtered<Filter> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        let query = request.uri.query().unwrap_or_default();
        let is_paging = |pair: &&str| pair.starts_with("after=") || pair.starts_with("limit=");
        let (paging, filter): (Vec<_>, Vec<_>) = query.split('&').partition(is_paging);
        Ok(Self(
            read_query(&paging.join("&"))?,
            read_query(&filter.join("&"))?,
        ))
    }
}

fn read_query<T: DeserializeOwned>(query: &str) -> Result<T> {
    // Postgres takes no such text.
    if query.contains("%00") {
        return Err(ApiError::invalid("the query holds a NUL character"));
    }
    let pairs = url::form_urlencoded::parse(query.as_bytes());
    if url::form_urlencoded::parse(query.as_bytes())
        .any(|(name, text)| name == "search" && text.len() > MAX_SEARCH_BYTES)
    {
        return Err(ApiError::invalid(format!(
            "search has at most {MAX_SEARCH_BYTES} bytes"
        )));
    }
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs))
        .map_err(|error| ApiError::invalid(format!("the query is invalid: {error}")))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Text in the name, in either case.
    pub search: Option<String>,
}

impl Search {
    pub fn finds(&self, name: &str) -> bool {
        let is_in_name = |text: &String| name.to_lowercase().contains(&text.to_lowercase());
        self.search.as_ref().is_none_or(is_in_name)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Deletion {
    /// Answer 409 if it holds anything.
    #[serde(default)]
    pub if_empty: bool,
}

/// A time in RFC 3339, with any offset.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Time(i64);

impl Time {
    pub fn ms(self) -> i64 {
        self.0
    }
}

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        let time = chrono::DateTime::parse_from_rfc3339(&text)
            .map_err(|_| format!("{text:?} is not a time like 2027-01-05T10:42:00Z"))?;
        Ok(Self(time.timestamp_millis().max(0)))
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

    /// A page of what a search of the store has found. `item` gives a row's key and its view.
    pub fn of_found<Row, T>(
        &self,
        found: Found<Row, impl ToString>,
        item: impl Fn(Row) -> (String, T),
    ) -> Json<Page<T>> {
        let mut page = self.of_next(found.rows.into_iter().map(item));
        if page.next.is_none() {
            page.next = found.window_end.map(|key| key.to_string());
        }
        page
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
