//! An open response between two steps. It is in the key-value state and not in the call's own, which
//! a client may send twice: only one step must ever take it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::task::Task;
use crate::{
    berth::plugin::kv,
    error::{Error, Result},
    json::{Members, Object, to_text},
    session::Session,
    wire::{ServerRequest, SuspendedResponse},
};

/// As long as the host reads the response.
const CALL_TTL_MS: u64 = 10 * 60 * 1000;
/// A task's question can still be answered when its stream has gone.
const TASK_TTL_MS: u64 = 24 * 60 * 60 * 1000;
/// As many as one step may ask.
const MAX_QUESTIONS: usize = 32;
const MAX_QUESTION_BYTES: usize = 1 << 20;
const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";

#[derive(Serialize, Deserialize)]
pub struct Suspended {
    pub session: Session,
    pub response: SuspendedResponse,
    pub questions: Questions,
    pub expects_task: bool,
}

/// Gives one step a suspended response.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    key: String,
    version: u64,
    /// Polling it goes on if the response is lost.
    pub task: Option<Task>,
}

pub fn new_key() -> String {
    let random = wasip2::random::random::get_random_u64;
    format!("streams/{:016x}{:016x}", random(), random())
}

pub fn put(key: String, suspended: Suspended, task: Option<Task>) -> Result<Ticket> {
    let ttl_ms = match task {
        Some(_) => TASK_TTL_MS,
        None => CALL_TTL_MS,
    };
    match kv::set(&key, to_text(&suspended).as_bytes(), Some(ttl_ms)) {
        Ok(version) => Ok(Ticket { key, version, task }),
        Err(error) => {
            // This ends the host's reading.
            drop(suspended.response.resume());
            let limit = match error {
                kv::WriteError::OverLimit(limit) => limit,
                kv::WriteError::Conflict => "its key is taken".into(),
            };
            let message = format!("the remote server's question could not be stored: {limit}");
            Err(Error::Local(message))
        }
    }
}

/// `None` if it has expired, or another step has taken it.
pub fn take(ticket: &Ticket) -> Option<Suspended> {
    let entry = kv::get(&ticket.key)?;
    // Of two steps with one ticket, only one can make this write.
    kv::compare_and_swap(&ticket.key, Some(ticket.version), &[], Some(CALL_TTL_MS)).ok()?;
    kv::delete(&ticket.key);
    serde_json::from_slice(&entry.value).ok()
}

pub fn gone() -> Error {
    let reason = "the remote server's question was already answered, or has expired; \
                  begin the call again";
    Error::Transport(reason.into())
}

/// The server's requests that wait for the caller's answers, by key.
#[derive(Default, Serialize, Deserialize)]
pub struct Questions {
    waiting: BTreeMap<String, ServerRequest>,
    /// Of all that were asked. No key is used twice.
    count: u32,
}

impl Questions {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn add(&mut self, request: ServerRequest) -> Result<()> {
        let held: usize = self.waiting.values().map(|old| old.params.len()).sum();
        if self.waiting.len() == MAX_QUESTIONS || held + request.params.len() > MAX_QUESTION_BYTES {
            return Err(Error::Protocol(format!(
                "asked over {MAX_QUESTIONS} questions at once, or over {MAX_QUESTION_BYTES} bytes"
            )));
        }
        self.count += 1;
        let key = format!("question-{:02}", self.count);
        self.waiting.insert(key, request);
        Ok(())
    }

    pub fn remove(&mut self, key: &str) -> Option<ServerRequest> {
        self.waiting.remove(key)
    }

    /// For one that the server has cancelled. `id` is JSON.
    pub fn withdraw(&mut self, id: &str) {
        self.waiting.retain(|_, request| request.id != id);
    }

    /// In the form of `need-input`, if there are any.
    pub fn to_requests(&self) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        let mut requests = Object::new();
        for (key, question) in &self.waiting {
            let mut request = Object::new();
            request.add_string("method", &question.method);
            request.add("params", &for_caller(&question.params));
            requests.add(key, &request.finish());
        }
        Some(requests.finish())
    }
}

/// Leaves out the server's task id and progress token, which mean nothing between berth and its caller.
fn for_caller(params: &str) -> String {
    let mut kept = Object::new();
    for (key, value) in Members::of(params).iter() {
        if key != "_meta" {
            kept.add(key, value);
            continue;
        }
        let mut meta = Object::new();
        for (key, value) in Members::of(value).iter() {
            if key != RELATED_TASK && key != "progressToken" {
                meta.add(key, value);
            }
        }
        kept.add(key, &meta.finish());
    }
    kept.finish()
}
