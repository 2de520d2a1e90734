//! A task of the server's, which is polled by one step after another. Both eras use this.

use serde::{Deserialize, Serialize};

use super::state::State;
use crate::{
    berth::plugin::types::{Failure, Outcome},
    error::{Error, Result, code},
    json::Members,
};

/// Many tasks end at once, so the first poll does not wait for the server's whole interval.
const FIRST_POLL_MS: u64 = 100;
const DEFAULT_POLL_MS: u64 = 1000;
const MAX_POLL_MS: u64 = 60_000;
/// With waits that double, this outlasts an outage of about two minutes.
const MAX_FAILED_POLLS: u32 = 8;
const FIRST_RETRY_MS: u64 = 500;

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    /// The keys of the last requests for input that were answered. A poll may still show them.
    pub answered: Vec<String>,
    /// In a row.
    failed_polls: u32,
}

impl Task {
    /// `status` is the server's first account of the task.
    pub fn begin(status: &Members) -> Result<Outcome> {
        let id = status.string("taskId");
        let id = id.ok_or_else(|| Error::protocol("made a task with no taskId"))?;
        let task = Self {
            id: id.into_owned(),
            answered: Vec::new(),
            failed_polls: 0,
        };
        Ok(State::Task(task).pause(FIRST_POLL_MS, status.read("statusMessage")))
    }

    /// Polls again when the server has asked to be.
    pub fn wait(mut self, status: &Members) -> Outcome {
        self.failed_polls = 0;
        let asked = status.read("pollIntervalMs");
        let asked = asked.or_else(|| status.read::<f64>("pollInterval"));
        let interval = asked.map_or(DEFAULT_POLL_MS, |ms| ms as u64);
        let interval = interval.clamp(FIRST_POLL_MS, MAX_POLL_MS);
        State::Task(self).pause(interval, status.read("statusMessage"))
    }

    /// A poll changes nothing, so one that failed on the way is tried again.
    pub fn retry_after(mut self, error: Error) -> Result<Outcome> {
        if !error.is_transient() || self.failed_polls == MAX_FAILED_POLLS {
            return Err(error);
        }
        let pause = FIRST_RETRY_MS << self.failed_polls;
        self.failed_polls += 1;
        Ok(State::Task(self).pause(pause, None))
    }
}

/// For a task that has ended with neither a result nor an error of its own.
pub fn ended_as(name: &str, status: &Members) -> Error {
    let mut message = format!("the remote server's task ended as {name}");
    if let Some(reason) = status.string("statusMessage") {
        message = format!("{message}: {reason}");
    }
    Error::Rpc(Failure {
        code: code::INTERNAL,
        message,
        data: None,
    })
}
