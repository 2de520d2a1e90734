//! Errors as RFC 9457 problems.

use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};
use serde::Serialize;

use crate::{catalog::ChangeError, store::StoreError};

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Problem {
    title: &'static str,
    status: u16,
    detail: String,
}

pub type Result<T> = std::result::Result<T, Problem>;

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self {
            title: status.canonical_reason().unwrap_or("Error"),
            status: status.as_u16(),
            detail: detail.to_string(),
        }
    }

    pub fn not_found(what: impl std::fmt::Display) -> Self {
        ChangeError::NotFound(what.to_string()).into()
    }

    pub fn invalid(detail: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }
}

impl From<ChangeError> for Problem {
    fn from(error: ChangeError) -> Self {
        let status = match error {
            ChangeError::NotFound(_) => StatusCode::NOT_FOUND,
            ChangeError::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            ChangeError::Conflict(_) => StatusCode::CONFLICT,
            ChangeError::Forbidden(_) => StatusCode::FORBIDDEN,
            ChangeError::Busy(_) => StatusCode::SERVICE_UNAVAILABLE,
            ChangeError::Store(error) => return error.into(),
        };
        Self::new(status, error)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        let status = match error {
            StoreError::OverLimit(_) => StatusCode::FORBIDDEN,
            StoreError::Outdated => StatusCode::CONFLICT,
            StoreError::Full => StatusCode::INSUFFICIENT_STORAGE,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, crate::protocol::RpcError::from(error))
    }
}

impl From<crate::protocol::RpcError> for Problem {
    fn from(error: crate::protocol::RpcError) -> Self {
        Self::new(
            error
                .refusal_status()
                .and_then(|status| status.try_into().ok())
                .unwrap_or(StatusCode::UNPROCESSABLE_ENTITY),
            error,
        )
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).expect("it was one");
        let mut response = (status, axum::Json(self)).into_response();
        let headers = response.headers_mut();
        headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/problem+json"),
        );
        match status {
            StatusCode::UNAUTHORIZED => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                headers.insert(header::RETRY_AFTER, 1.into())
            }
            _ => None,
        };
        response
    }
}
