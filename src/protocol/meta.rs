//! A request's `_meta`.

use serde::{Deserialize, Serialize};

use super::{Members, Raw, RequestId, RpcError};
use crate::telemetry::TraceHeaders;

pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
/// berth's own: the id of the record of a call that failed.
pub const CALL_ID: &str = "berth/callId";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

#[derive(Debug, Default)]
pub struct Meta {
    /// The whole object, for the plugin.
    pub json: Option<Box<str>>,
    pub progress_token: Option<RequestId>,
    pub log_level: Option<LogLevel>,
    pub trace: TraceHeaders,
}

impl Meta {
    pub(super) fn read(whole: Option<Raw>, fields: &Members) -> Result<Self, RpcError> {
        let progress_token = fields
            .given("progressToken")
            .map(|token| RequestId::read(token).ok_or_else(|| invalid("progressToken")));
        let log_level = fields
            .given(LOG_LEVEL)
            .map(|level| serde_json::from_str(level.get()).map_err(|_| invalid(LOG_LEVEL)));
        Ok(Self {
            json: whole.map(|whole| whole.get().into()),
            progress_token: progress_token.transpose()?,
            log_level: log_level.transpose()?,
            trace: TraceHeaders::read(|name| fields.text(name)),
        })
    }
}

pub(super) fn invalid(key: &str) -> RpcError {
    RpcError::invalid_params(format!("invalid _meta field: {key}"))
}

/// Whether the key is MCP's own: the second label of its prefix is `modelcontextprotocol` or `mcp`.
pub fn is_reserved(key: &str) -> bool {
    let second_label = key
        .split_once('/')
        .and_then(|(prefix, _)| prefix.split('.').nth(1));
    matches!(second_label, Some("modelcontextprotocol" | "mcp"))
}
