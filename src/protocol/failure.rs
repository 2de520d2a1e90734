//! What an error means for the record of its call.

use super::{Refusal, RpcError, code, error::Nature};
use crate::telemetry::{Failure, Outcome, Reason};

impl RpcError {
    /// That of an answer which is an error, or with `None` a tool's result with `isError`.
    pub fn apparent_failure(error: Option<&Self>) -> Failure {
        match error {
            Some(error) => error.failure(),
            None => Reason::ToolError.because("the tool answered with an error"),
        }
    }

    /// Whether it says, truly or not, that there is no such name.
    pub fn is_unknown_name(&self) -> bool {
        matches!(self.nature, Nature::NotFound | Nature::HiddenDenial)
    }

    pub fn failure(&self) -> Failure {
        if let Some(refusal) = self.refusal() {
            return refusal.reason().because(&self.message);
        }
        match (self.nature, self.code) {
            (Nature::HiddenDenial, _) => {
                Reason::Forbidden.because("the server's rules do not allow it to this caller")
            }
            (Nature::NotFound, _) => Reason::NotFound.because(&self.message),
            (Nature::FromPlugin, code) => {
                let reason = match code {
                    code::INVALID_PARAMS => Reason::BadArguments,
                    code::RESOURCE_NOT_FOUND => Reason::NotFound,
                    _ => Reason::ToolError,
                };
                // Its message is a result of the plugin's.
                reason.because(&format!("the plugin answered with error {code}"))
            }
            // Its message quotes the values, which may be arguments.
            (_, code::HEADER_MISMATCH) => {
                Reason::BadRequest.because("an Mcp-* header is missing, or differs from the body")
            }
            (_, code::INTERNAL) => Reason::Unavailable.because(&self.message),
            _ => Reason::BadRequest.because(&self.message),
        }
    }
}

impl Refusal {
    fn reason(&self) -> Reason {
        let codes = self.codes();
        match (self, codes.status.as_u16()) {
            (Self::ExpiredToken, _) => Reason::ExpiredToken,
            (_, 401) => Reason::Unauthenticated,
            (_, 403) => Reason::Forbidden,
            (_, 404) => Reason::NotFound,
            (_, 413 | 429) => Reason::Limit,
            _ if codes.outcome == Outcome::Cancelled => Reason::Cancelled,
            _ if codes.outcome == Outcome::Unavailable => Reason::Unavailable,
            _ => Reason::BadRequest,
        }
    }
}
