//! The questions that a handler has asked, and their answers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use super::{messages::ServerRequest, random::Seed, request::Round};
use crate::access::digest;

/// All that it takes, beside its responses, to bring a handler back to where it was.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Dialogue {
    pub round: Round,
    pub seed: Seed,
    answers: Vec<Answer>,
    /// The digests of the questions that the client has been asked, by their keys.
    asked: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Answer {
    question: String,
    pub result: String,
    /// For what the handler draws from here on. A client that answers twice gets other numbers.
    pub seed: Seed,
    #[serde(skip)]
    is_given: bool,
}

/// A request that the server waits to have answered.
pub(super) struct Question {
    pub request: ServerRequest,
    /// An answer is given only to the very question that the user saw.
    digest: String,
}

impl Question {
    pub fn new(mut request: ServerRequest) -> Self {
        // It has the server's own ids, which mean nothing to a client and differ in another run.
        request.params.shift_remove("_meta");
        let digest = digest(
            json!([request.method, request.params])
                .to_string()
                .as_bytes(),
        );
        Self { request, digest }
    }
}

impl Dialogue {
    pub fn new(round: Round) -> Self {
        Self {
            round,
            seed: rand::random(),
            answers: Vec::new(),
            asked: BTreeMap::new(),
        }
    }

    /// Keeps those of the client's responses that it was asked for.
    pub fn add_answers(&mut self, responses: Option<&str>) {
        let responses = responses.and_then(|text| serde_json::from_str(text).ok());
        let responses: BTreeMap<String, &RawValue> = responses.unwrap_or_default();
        for (key, question) in std::mem::take(&mut self.asked) {
            if let Some(result) = responses.get(&key) {
                self.answers.push(Answer {
                    question,
                    result: result.get().to_owned(),
                    seed: rand::random(),
                    is_given: false,
                });
            }
        }
    }

    /// Each answer is given once in a run, since a handler may ask the same thing twice.
    pub fn take_answer(&mut self, question: &Question) -> Option<&Answer> {
        let mut answers = self.answers.iter_mut();
        let answer =
            answers.find(|answer| !answer.is_given && answer.question == question.digest)?;
        answer.is_given = true;
        Some(answer)
    }

    /// Whether the handler has yet to ask something that it asked in an earlier run.
    pub fn is_catching_up(&self) -> bool {
        self.answers.iter().any(|answer| !answer.is_given)
    }

    /// Returns the requests for the client, as JSON.
    pub fn ask(&mut self, questions: &[Question]) -> String {
        let mut requests = json!({});
        for (position, question) in questions.iter().enumerate() {
            let key = format!("question-{:03}", self.answers.len() + position + 1);
            let ServerRequest { method, params, .. } = &question.request;
            requests[&key] = json!({"method": method, "params": params});
            self.asked.insert(key, question.digest.clone());
        }
        requests.to_string()
    }
}
