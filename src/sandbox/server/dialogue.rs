//! The questions that a handler has asked, and their answers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    messages::{Object, ServerRequest},
    request::Round,
};
use crate::{
    access::digest,
    protocol::{Members, json::to_text},
    sandbox::{fault::Fault, random::Seed},
};

/// How often a call may ask anew because a rerun had another question.
const MAX_DETOURS: u8 = 2;

/// All that it takes, beside its responses, to bring a handler back to where it was.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Dialogue {
    pub round: Round,
    pub seed: Seed,
    answers: Vec<Answer>,
    /// The digests of the questions that the client has been asked, by their keys.
    asked: BTreeMap<String, String>,
    detours: u8,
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
        let mut params = Object::new();
        let given = Members::parse(&request.params).unwrap_or_default();
        for (key, value) in given.iter().filter(|(key, _)| *key != "_meta") {
            params.add(key, value.get());
        }
        request.params = params.finish();
        let digest = digest(format!("{} {}", request.method, request.params).as_bytes());
        Self { request, digest }
    }

    pub fn bytes(&self) -> usize {
        self.request.id.len() + self.request.params.len()
    }
}

impl Dialogue {
    pub fn new(round: Round) -> Self {
        Self {
            round,
            seed: rand::random(),
            answers: Vec::new(),
            asked: BTreeMap::new(),
            detours: 0,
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

    /// Whether the handler has yet to get as far as it did in its last run.
    pub fn is_catching_up(&self) -> bool {
        self.answers.last().is_some_and(|answer| !answer.is_given)
    }

    /// Returns the requests for the client, as JSON. Answers that this run had no use for are dropped.
    pub fn ask(&mut self, questions: &[Question]) -> Result<String, Fault> {
        self.detours += u8::from(self.is_catching_up());
        if self.detours > MAX_DETOURS {
            let reason = "its handler asks another question each time that it is run again";
            return Err(Fault::Unresumable(reason.into()));
        }
        self.answers.retain(|answer| answer.is_given);
        let mut requests = Object::new();
        for (position, question) in questions.iter().enumerate() {
            let key = format!("question-{:03}", self.answers.len() + position + 1);
            let mut request = Object::new();
            request.add("method", &to_text(&question.request.method));
            request.add("params", &question.request.params);
            requests.add(&key, &request.finish());
            self.asked.insert(key, question.digest.clone());
        }
        Ok(requests.finish())
    }

    pub fn bytes(&self) -> usize {
        let answers = self.answers.iter().map(|answer| &answer.result);
        let round = self.round.responses.iter().chain(&self.round.request_state);
        answers.chain(round).map(String::len).sum()
    }
}
