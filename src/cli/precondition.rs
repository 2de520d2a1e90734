//! What a change expects to find, so that it never replaces what someone else has changed.

use std::time::Duration;

use anyhow::Result;
use http::{StatusCode, header};
use reqwest::RequestBuilder;
use serde_json::Value;

use super::client::is_refusal;

const RETRIES: u32 = 8;
/// Behind a balancer, the node that is read may need a moment to learn of the other change.
const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// The daemon answers 412 if it does not hold.
#[derive(Clone, PartialEq)]
pub enum Precondition {
    None,
    Absent,
    /// The thing still has this entity tag.
    Tag(String),
}

impl Precondition {
    /// A daemon of an earlier release gives no tags, and then nothing can be expected.
    pub fn unchanged(tag: Option<&str>) -> Self {
        match tag {
            // A proxy that compresses an answer marks its tag as weak.
            Some(tag) => Self::Tag(tag.trim_start_matches("W/").to_owned()),
            None => Self::None,
        }
    }

    pub fn add_to(&self, request: RequestBuilder) -> RequestBuilder {
        match self {
            Self::None => request,
            Self::Absent => request.header(header::IF_NONE_MATCH, "*"),
            Self::Tag(tag) => request.header(header::IF_MATCH, tag),
        }
    }
}

/// An answer, and the precondition that its subject is still as the answer shows it.
pub struct Tagged {
    pub view: Value,
    pub unchanged: Precondition,
}

/// Runs `change`, which reads something and writes it back, until nobody else came in between.
pub async fn retry_on_conflict<T>(change: impl AsyncFn() -> Result<T>) -> Result<T> {
    for retry in 1..=RETRIES {
        match change().await {
            Err(error) if is_refusal(&error, StatusCode::PRECONDITION_FAILED) => {
                tokio::time::sleep(FIRST_PAUSE * retry).await;
            }
            other => return other,
        }
    }
    change().await
}
