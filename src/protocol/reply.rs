//! A request's reply and the messages before it, in the form that both eras' codecs encode.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    InputRequest, InputRequests, Invalid, Kind, ListenFilter, LogLevel, Payload, RequestId,
    RpcError, json::to_members,
};
use crate::clock::format_time;

#[derive(Debug)]
pub enum Reply {
    Empty,
    /// Members of a result that comes from the catalog, and may be cached.
    Listing(Arc<str>),
    Payload(Payload),
    InputRequired {
        requests: InputRequests,
        sealed_state: String,
    },
    TaskCreated(Box<Task>),
    Task(Box<Task>),
    TaskCancelled {
        task: Box<Task>,
        was_final: bool,
    },
    TaskResult {
        id: String,
        result: Payload,
    },
    Tasks {
        tasks: Vec<Task>,
        next_cursor: Option<String>,
    },
    ListenEnded,
}

impl Reply {
    /// The size of the plugin's result in it.
    pub fn payload_bytes(&self) -> usize {
        match self {
            Self::Payload(payload)
            | Self::TaskResult {
                result: payload, ..
            } => payload.size(),
            Self::Task(task) => task.outcome.iter().flatten().map(Payload::size).sum(),
            _ => 0,
        }
    }
}

/// A message that precedes the reply on a stream.
pub enum Outgoing<'a> {
    Progress {
        token: &'a RequestId,
        progress: f64,
        total: Option<f64>,
        message: Option<&'a str>,
    },
    Log {
        level: LogLevel,
        logger: Option<&'a str>,
        data: Value,
    },
    Acknowledged(&'a ListenFilter),
    ListChanged(Kind),
    ResourceUpdated(&'a str),
    Task(&'a Task),
    Request {
        id: &'a str,
        request: &'a InputRequest,
        task: Option<&'a str>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}

impl TaskStatus {
    const ALL: [Self; 5] = [
        Self::Working,
        Self::InputRequired,
        Self::Completed,
        Self::Failed,
        Self::Cancelled,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::InputRequired => "input_required",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Working | Self::InputRequired)
    }
}

impl TryFrom<String> for TaskStatus {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        let status = Self::ALL.into_iter().find(|status| status.as_str() == text);
        status.ok_or_else(|| format!("a task has the status {text}").into())
    }
}

#[derive(Debug)]
pub struct Task {
    pub id: String,
    pub status: TaskStatus,
    /// Whether it completed with a tool's own error.
    pub is_error: bool,
    pub message: Option<String>,
    pub created_at: i64,
    pub updated_at: i64,
    pub expires_at: i64,
    pub input_requests: InputRequests,
    pub outcome: Option<Result<Payload, RpcError>>,
}

impl Task {
    const POLL_INTERVAL_MS: u64 = 500;

    pub(super) fn common_members(
        &self,
        status: TaskStatus,
        ttl_key: &str,
        poll_key: &str,
    ) -> String {
        let mut task = json!({
            "taskId": self.id,
            "status": status,
            "createdAt": format_time(self.created_at),
            "lastUpdatedAt": format_time(self.updated_at),
            ttl_key: self.expires_at - self.created_at,
            poll_key: Self::POLL_INTERVAL_MS,
        });
        if let Some(message) = &self.message {
            task["statusMessage"] = message.as_str().into();
        }
        to_members(&task)
    }
}
