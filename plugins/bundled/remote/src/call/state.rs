//! What one step leaves for the next. The host seals it, and binds it to the caller.

use serde::{Deserialize, Serialize};

use super::{suspended::Ticket, task::Task};
use crate::{
    berth::plugin::types::{InputNeeded, Outcome, Pause},
    error::{Error, Result},
    json::to_text,
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// A 2026-07-28 server wants the request again, with answers.
    Round { request_state: Option<String> },
    /// The server runs the call as a task.
    Task(Task),
    /// A handshake-era server's response is still open.
    Stream(Ticket),
}

impl State {
    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text)
            .map_err(|error| Error::Local(format!("the call's state cannot be read: {error}")))
    }

    pub fn ask(&self, requests: String) -> Outcome {
        let state = Some(to_text(self));
        Outcome::NeedInput(InputNeeded { requests, state })
    }

    pub fn pause(&self, resume_after_ms: u64, message: Option<String>) -> Outcome {
        Outcome::Pending(Pause {
            state: Some(to_text(self)),
            resume_after_ms,
            message,
        })
    }
}
