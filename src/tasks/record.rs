//! What is stored of a task, and how its row moves from step to step.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::{RawValue, to_raw_value};

use crate::{
    catalog::VersionPin,
    clock::now_ms,
    delegation::{ELICITATION_KEY, Prompt},
    protocol::Stored,
    protocol::{
        Client, InputRequest, InputRequests, InputResponse, InputResponses, Payload, PayloadKind,
        RpcError, Task, TaskStatus, Unavailable, json::to_text,
    },
    sandbox::StepResult,
    store::TaskRow,
    telemetry::TraceHeaders,
};

/// The most bytes in the answers to one round of requests.
pub(super) const MAX_ANSWER_BYTES: usize = 1 << 20;

pub(super) fn answers_too_large() -> RpcError {
    RpcError::invalid_params(format!(
        "the answers to one round of requests have at most {MAX_ANSWER_BYTES} bytes"
    ))
}

/// What never changes over a task's life.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredCall {
    pub tenant: String,
    pub server: String,
    pub pin: VersionPin,
    pub arguments: String,
    /// The principal as a plugin sees it.
    pub identity: Arc<str>,
    /// The same at each server on the way to a mounted tool.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hop_identities: Vec<Arc<str>>,
    pub client: Client,
    pub meta: Option<Box<str>>,
    pub trace: TraceHeaders,
}

/// Where a task is between two steps.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Checkpoint {
    pub state: Option<String>,
    /// How often the task has asked for input. It makes input keys unique.
    round: u64,
    /// Kept as text, since answers are taken on the store's thread.
    unanswered: BTreeMap<String, Box<RawValue>>,
    pub responses: Option<InputResponses>,
    /// Present while the next step lacks its owner's token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<UserWait>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum UserWait {
    /// The owner is to open this link.
    Link(Prompt),
    /// The owner is to come with a new token.
    Caller,
}

pub(super) struct Waiting {
    pub wait: UserWait,
    pub message: String,
    /// What to ask the owner, if anything.
    pub request: Option<InputRequest>,
    pub look_again_at: i64,
}

impl Checkpoint {
    pub fn starting_from(state: Option<String>) -> Self {
        Self {
            state,
            ..Self::default()
        }
    }

    pub fn of(row: &TaskRow) -> Result<Self, RpcError> {
        read(&row.checkpoint)
    }

    /// Takes the answer to berth's own request from among those that are for the plugin.
    pub fn take_answer_to_link(&mut self) -> Option<InputResponse> {
        self.waits_for.as_ref()?;
        let answer = self.responses.as_mut()?.remove(ELICITATION_KEY);
        self.responses.take_if(|responses| responses.is_empty());
        answer
    }

    fn key_prefix(&self) -> String {
        format!("r{}-", self.round)
    }
}

/// Reads a part of a task's record. JSON of another shape is taken for a newer release's, and gives a
/// refusal. Anything else is damage, which no node can read.
pub(super) fn read<T: DeserializeOwned>(text: &str) -> Result<T, RpcError> {
    serde_json::from_str(text).map_err(|error| {
        let is_json = serde_json::from_str::<IgnoredAny>(text).is_ok();
        let unreadable = if is_json {
            Unavailable::Unreadable(Stored::Task).into()
        } else {
            RpcError::internal("the task's record is damaged")
        };
        unreadable.caused_by(error)
    })
}

/// Ends the lease, and puts the row where the step left the task.
pub(super) fn advance(row: &mut TaskRow, result: StepResult) {
    // The step that has just run has read it.
    let before = Checkpoint::of(row).unwrap_or_default();
    if before.waits_for.is_some() {
        row.message = None;
    }
    let mut checkpoint = Checkpoint {
        round: before.round,
        ..Checkpoint::default()
    };
    match result {
        StepResult::Complete(payload) => {
            row.is_error = payload.is_error();
            row.message = None;
            row.outcome = Some(payload.to_json());
            return finish(row, TaskStatus::Completed);
        }
        StepResult::Pending {
            state,
            resume_after,
            message,
        } => {
            checkpoint.state = state;
            row.message = message.or(row.message.take());
            row.status = TaskStatus::Working;
            row.due_at = Some(now_ms() + resume_after.as_millis() as i64);
        }
        StepResult::NeedInput { requests, state } => {
            checkpoint.state = state;
            checkpoint.round += 1;
            for (key, request) in requests.0 {
                let request = to_raw_value(&request).expect("it has a JSON form");
                checkpoint.unanswered.insert(key, request);
            }
            if checkpoint.unanswered.is_empty() {
                row.status = TaskStatus::Working;
                row.due_at = Some(now_ms());
            } else {
                row.status = TaskStatus::InputRequired;
                row.due_at = None;
            }
        }
    }
    row.leased = false;
    row.checkpoint = to_text(&checkpoint);
}

/// Ends the lease of a step that has not begun. Its state and its answers stay.
pub(super) fn wait_for_user(row: &mut TaskRow, waiting: Waiting) {
    let mut checkpoint = Checkpoint::of(row).unwrap_or_default();
    checkpoint.take_answer_to_link();
    checkpoint.waits_for = Some(waiting.wait);
    row.message = Some(waiting.message);
    row.leased = false;
    row.status = TaskStatus::Working;
    row.due_at = Some(waiting.look_again_at);
    checkpoint.unanswered.clear();
    if let Some(request) = waiting.request {
        let request = to_raw_value(&request).expect("it has a JSON form");
        checkpoint.round += 1;
        checkpoint
            .unanswered
            .insert(ELICITATION_KEY.into(), request);
        row.status = TaskStatus::InputRequired;
    }
    row.checkpoint = to_text(&checkpoint);
}

/// Raises the fence, so that a renewal that is still on its way cannot put the retry off.
pub(super) fn retry_after(row: &mut TaskRow, pause: Duration) {
    row.due_at = Some(now_ms() + pause.as_millis() as i64);
    row.fence += 1;
}

pub(super) fn fail(row: &mut TaskRow, error: &RpcError) {
    row.message = Some(error.message.replace('\0', ""));
    row.outcome = Some(to_text(error));
    finish(row, TaskStatus::Failed);
}

/// Raises the fence, so that a step that is still running can write nothing more.
pub(super) fn finish(row: &mut TaskRow, status: TaskStatus) {
    row.status = status;
    row.due_at = None;
    row.leased = false;
    row.checkpoint = "{}".into();
    row.fence += 1;
}

/// Takes the answers that the task is waiting for, and returns whether there were any.
pub(super) fn answer(row: &mut TaskRow, responses: InputResponses) -> Result<bool, RpcError> {
    let mut checkpoint = Checkpoint::of(row)?;
    let prefix = checkpoint.key_prefix();
    let asked = checkpoint.unanswered.len();
    for (key, response) in responses {
        if let Some((key, _)) = key
            .strip_prefix(&prefix)
            .and_then(|key| checkpoint.unanswered.remove_entry(key))
        {
            checkpoint
                .responses
                .get_or_insert_default()
                .insert(key, response);
        }
    }
    if checkpoint.unanswered.is_empty() && asked > 0 {
        row.status = TaskStatus::Working;
        row.due_at = Some(now_ms());
    }
    row.checkpoint = to_text(&checkpoint);
    let answers = checkpoint.responses.iter().flat_map(InputResponses::values);
    if answers.map(|answer| answer.bytes()).sum::<usize>() > MAX_ANSWER_BYTES {
        fail(row, &answers_too_large());
    }
    Ok(checkpoint.unanswered.len() < asked)
}

/// The task as its owner sees it.
pub(super) fn view(row: TaskRow) -> Result<Task, RpcError> {
    let checkpoint = if row.status == TaskStatus::InputRequired {
        Checkpoint::of(&row)?
    } else {
        Checkpoint::default()
    };
    let prefix = checkpoint.key_prefix();
    let requests = checkpoint
        .unanswered
        .into_iter()
        .filter_map(|(key, request)| {
            Some((
                format!("{prefix}{key}"),
                serde_json::from_str(request.get()).ok()?,
            ))
        });
    let outcome = row.outcome.map(|text| match row.status {
        TaskStatus::Completed => {
            Payload::parse(PayloadKind::Tool, &text).map_err(RpcError::internal)
        }
        _ => Err(serde_json::from_str(&text).unwrap_or_else(|_| RpcError::internal(text))),
    });
    let TaskRow {
        id,
        status,
        is_error,
        message,
        created_at,
        updated_at,
        expires_at,
        ..
    } = row;
    Ok(Task {
        id,
        status,
        is_error,
        message,
        created_at,
        updated_at,
        expires_at,
        input_requests: InputRequests(requests.collect()),
        outcome,
    })
}
