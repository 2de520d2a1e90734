//! Why a call failed, as its record and its span say it.

use serde::{Deserialize, Serialize};

const MAX_DETAIL_BYTES: usize = 600;
/// serde goes on from these words with the value that it could not read.
const BEFORE_A_VALUE: [&str; 3] = ["invalid type", "invalid value", "unknown variant"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    BadArguments,
    Exception,
    UpstreamStatus,
    UpstreamUnreachable,
    DeniedHost,
    ToolError,
    InvalidResult,
    Limit,
    ExpiredToken,
    Unauthenticated,
    Forbidden,
    NotFound,
    BadRequest,
    Unavailable,
    Cancelled,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BadArguments => "bad_arguments",
            Self::Exception => "exception",
            Self::UpstreamStatus => "upstream_status",
            Self::UpstreamUnreachable => "upstream_unreachable",
            Self::DeniedHost => "denied_host",
            Self::ToolError => "tool_error",
            Self::InvalidResult => "invalid_result",
            Self::Limit => "limit",
            Self::ExpiredToken => "expired_token",
            Self::Unauthenticated => "unauthenticated",
            Self::Forbidden => "forbidden",
            Self::NotFound => "not_found",
            Self::BadRequest => "bad_request",
            Self::Unavailable => "unavailable",
            Self::Cancelled => "cancelled",
        }
    }

    /// `detail` is for the tenant's administrators. It must quote no argument and no result.
    pub fn because(self, detail: &str) -> Failure {
        let mut detail = &detail[..detail.floor_char_boundary(MAX_DETAIL_BYTES)];
        for words in BEFORE_A_VALUE {
            if let Some(start) = detail.find(words) {
                detail = &detail[..start + words.len()];
            }
        }
        Failure {
            reason: self,
            detail: detail.to_owned(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub reason: Reason,
    pub detail: String,
}
