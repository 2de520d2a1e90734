use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Stop;
use crate::raw::{self, Failure, InputNeeded, Outcome, Request};
use crate::{Error, Result, long_arguments, numbers};

/// One step of a call.
///
/// A handler runs from its top in every step, so ask for input before doing anything that must not be repeated.
pub struct Context<'a> {
    request: &'a Request,
    carried: Carried,
    /// Answers that came with this step. Only those that the handler asks for are carried on.
    offered: BTreeMap<String, Value>,
    wanted: BTreeMap<String, Value>,
}

/// What the interface's `state` string holds.
#[derive(Default, Serialize, Deserialize)]
struct Carried {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    state: Option<Value>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    answers: BTreeMap<String, Value>,
}

impl<'a> Context<'a> {
    /// The tool, prompt or resource URI that the call is about.
    pub fn name(&self) -> &'a str {
        &self.request.name
    }

    /// What an earlier step of this call gave to [`set_state`](Self::set_state).
    pub fn state<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        Ok(self
            .carried
            .state
            .as_ref()
            .map(T::deserialize)
            .transpose()?)
    }

    /// Keeps a value for the later steps of this call. With the kept answers, it may take 256 KiB.
    pub fn set_state(&mut self, state: &impl Serialize) -> Result<()> {
        self.carried.state = Some(serde_json::to_value(state)?);
        Ok(())
    }

    /// The client's answer to a `{"method", "params"}` request, or an error that asks for it.
    ///
    /// An answer is kept for the rest of the call. To ask several things in one round, make all the
    /// calls before applying `?` to any.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        key: &str,
        request: impl FnOnce() -> Value,
    ) -> Result<T> {
        if let Some((key, answer)) = self.offered.remove_entry(key) {
            // The handler may have acted on an earlier answer, so the client cannot replace it.
            self.carried.answers.entry(key).or_insert(answer);
        }
        match self.carried.answers.get(key) {
            Some(answer) => T::deserialize(answer).map_err(|error| bad_answer(key, &error)),
            None => {
                self.wanted.insert(key.into(), request());
                Err(Error(Stop::NeedInput))
            }
        }
    }

    /// Drops an answer, so that the next request under `key` goes to the client again.
    pub fn forget(&mut self, key: &str) {
        self.carried.answers.remove(key);
        self.offered.remove(key);
    }

    pub(crate) fn resume(request: &'a Request) -> Result<Self, Failure> {
        fn parse<T: DeserializeOwned + Default>(
            what: &str,
            json: Option<&str>,
        ) -> Result<T, Failure> {
            json.map_or_else(|| Ok(T::default()), serde_json::from_str)
                .map_err(|error| {
                    Error::invalid_params(format!("invalid {what}: {error}")).into_failure()
                })
        }
        Ok(Self {
            request,
            carried: parse("state", request.state.as_deref())?,
            offered: parse("input responses", request.responses.as_deref())?,
            wanted: BTreeMap::new(),
        })
    }

    pub(crate) fn arguments<A: DeserializeOwned>(&self) -> Result<A> {
        let json = &self.request.arguments;
        match long_arguments::read(json) {
            Some(arguments) => Ok(arguments),
            None => self.parse_arguments(json),
        }
    }

    pub(crate) fn parse_arguments<A: DeserializeOwned>(&self, json: &str) -> Result<A> {
        numbers::from_json(json).map_err(|error| self.bad_arguments(&error))
    }

    fn bad_arguments(&self, error: &serde_json::Error) -> Error {
        let message = format!("invalid arguments: {error}");
        // A model can correct a tool call, but only if it gets to see the error.
        if self.request.method == "tools/call" {
            Error::new(message)
        } else {
            Error::invalid_params(message)
        }
    }

    pub(crate) fn finish(self, result: Result<String>) -> Result<Outcome, Failure> {
        match result {
            Ok(json) => Ok(Outcome::Complete(json)),
            Err(error) => self.stop(error).map_err(Error::into_failure),
        }
    }

    fn stop(self, error: Error) -> Result<Outcome> {
        let empty = self.carried.state.is_none() && self.carried.answers.is_empty();
        let state = || {
            (!empty)
                .then(|| serde_json::to_string(&self.carried))
                .transpose()
        };
        match error.0 {
            Stop::NeedInput => Ok(Outcome::NeedInput(InputNeeded {
                requests: serde_json::to_string(&self.wanted)?,
                state: state()?,
            })),
            Stop::Paused(pause) => Ok(Outcome::Pending(raw::Pause {
                state: state()?,
                resume_after_ms: pause.delay.as_millis().try_into().unwrap_or(u64::MAX),
                message: pause.message,
            })),
            Stop::Failed(message) if self.request.method == "tools/call" => Ok(Outcome::Complete(
                serde_json::to_string(&crate::ToolResult::error(message))?,
            )),
            other => Err(Error(other)),
        }
    }
}

pub(crate) fn bad_answer(key: &str, error: &serde_json::Error) -> Error {
    Error::invalid_params(format!("invalid answer to {key}: {error}"))
}
