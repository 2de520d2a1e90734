//! The admin API's errors, and their form on the wire as RFC 9457 problems.

use std::fmt::Display;

use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};
use serde::Serialize;
use tokio::task::JoinError;

use crate::{
    access::SignInError,
    budget::Denied,
    catalog::{NoTenant, NotFound},
    changes::ChangeError,
    protocol::{Invalid, OverLimit, RpcError, Unavailable},
    store::StoreError,
};

pub type Result<T> = std::result::Result<T, ApiError>;

/// The `type` of the problem of a component that gives no valid manifest.
pub const DESCRIBE_FAILED: &str = "urn:berth:problem:describe-failed";

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error(
        "this needs the admin token, a tenant-admin key or a trusted issuer's token, as Authorization: Bearer"
    )]
    Unauthenticated,
    #[error("only the operator may do this")]
    OperatorOnly,
    #[error("the credential has a role only in its own tenants")]
    OtherTenant,
    #[error("the credential's role does not permit this")]
    RoleForbids,
    #[error("{0} has no role here; the operator gives roles by a token's claims")]
    NoRole(String),
    #[error(transparent)]
    SignIn(#[from] SignInError),
    #[error("the route does not take this method")]
    MethodNotAllowed,
    #[error("the body is over the limit of {0} bytes")]
    BodyTooLarge(usize),
    #[error("the body broke off")]
    BodyBrokeOff,
    #[error("the body did not arrive in time")]
    BodyTimeout,
    #[error(transparent)]
    Change(#[from] ChangeError),
    /// The error of a tool call, or of one of the tenant's limits.
    #[error(transparent)]
    Mcp(#[from] RpcError),
    #[error(transparent)]
    Panicked(#[from] JoinError),
}

impl ApiError {
    pub fn not_found(what: impl Display) -> Self {
        NotFound(what.to_string()).into()
    }

    pub fn invalid(reason: impl Display) -> Self {
        Invalid::new(reason).into()
    }

    /// The one function that gives the admin API's errors their statuses.
    fn status(&self) -> StatusCode {
        match self {
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::SignIn(error) if error.is_temporary() => StatusCode::SERVICE_UNAVAILABLE,
            Self::SignIn(_) => StatusCode::UNAUTHORIZED,
            Self::OperatorOnly | Self::OtherTenant | Self::RoleForbids | Self::NoRole(_) => {
                StatusCode::FORBIDDEN
            }
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::BodyTooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BodyBrokeOff => StatusCode::BAD_REQUEST,
            Self::BodyTimeout => StatusCode::REQUEST_TIMEOUT,
            Self::Change(error) => match error {
                ChangeError::NotFound(_) => StatusCode::NOT_FOUND,
                ChangeError::Invalid(_) | ChangeError::DescribeFailed(_) => {
                    StatusCode::UNPROCESSABLE_ENTITY
                }
                ChangeError::PreconditionFailed(_) => StatusCode::PRECONDITION_FAILED,
                ChangeError::Conflict(_) | ChangeError::Store(StoreError::Outdated) => {
                    StatusCode::CONFLICT
                }
                ChangeError::Store(StoreError::OverLimit(OverLimit::StoreQueue)) => {
                    StatusCode::TOO_MANY_REQUESTS
                }
                ChangeError::Forbidden(_)
                | ChangeError::Blocked(_)
                | ChangeError::Store(StoreError::OverLimit(_)) => StatusCode::FORBIDDEN,
                ChangeError::Store(StoreError::Full(_)) => StatusCode::INSUFFICIENT_STORAGE,
                ChangeError::Busy(_) | ChangeError::NeedsCode(_) | ChangeError::Store(_) => {
                    StatusCode::SERVICE_UNAVAILABLE
                }
            },
            Self::Mcp(error) => match error.refusal() {
                Some(refusal) => refusal.codes().status,
                None => StatusCode::UNPROCESSABLE_ENTITY,
            },
            Self::Panicked(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    fn problem_type(&self) -> Option<&'static str> {
        match self {
            Self::Change(ChangeError::DescribeFailed(_)) => Some(DESCRIBE_FAILED),
            _ => None,
        }
    }

    /// The text for the client. What the store says of its failures is the operator's to read.
    fn detail(&self) -> String {
        match self {
            Self::Change(ChangeError::Store(error)) => error.refusal().to_string(),
            other => other.to_string(),
        }
    }
}

impl From<NotFound> for ApiError {
    fn from(error: NotFound) -> Self {
        Self::Change(error.into())
    }
}

impl From<NoTenant> for ApiError {
    fn from(error: NoTenant) -> Self {
        Self::Change(error.into())
    }
}

impl From<Invalid> for ApiError {
    fn from(error: Invalid) -> Self {
        Self::Change(error.into())
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        Self::Change(error.into())
    }
}

impl From<Denied> for ApiError {
    fn from(denied: Denied) -> Self {
        Self::Mcp(Unavailable::from(denied).into())
    }
}

impl From<OverLimit> for ApiError {
    fn from(error: OverLimit) -> Self {
        Self::Mcp(error.into())
    }
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Problem {
    /// Present for the errors that a program may need to tell from others of their status.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    title: &'static str,
    status: u16,
    detail: String,
    /// For a tool call, the id of its record.
    #[serde(skip_serializing_if = "Option::is_none")]
    call_id: Option<String>,
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = self.status();
        // Debug formatting escapes a tenant's text, so that it cannot forge a line.
        let error = self.to_string();
        tracing::debug!(status = status.as_u16(), error, "an admin request failed");
        let problem = Problem {
            kind: self.problem_type(),
            title: status.canonical_reason().unwrap_or("Error"),
            status: status.as_u16(),
            detail: self.detail(),
            call_id: match &self {
                Self::Mcp(error) => error.call_id().map(str::to_owned),
                _ => None,
            },
        };
        let mut response = (status, axum::Json(problem)).into_response();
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
