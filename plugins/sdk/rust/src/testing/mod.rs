//! Runs a plugin in `cargo test`, with no daemon and no wasm.
//!
//! ```
//! use berth_sdk::testing::TestHost;
//! use berth_sdk::{NoArgs, Plugin, config, http, json};
//!
//! fn plugin(p: &mut Plugin) {
//!     p.tool("status", |_, _: NoArgs| {
//!         let url = config("base_url").unwrap_or_default() + "/status";
//!         Ok(http::Request::get(url).send()?.success()?.text().into_owned())
//!     });
//! }
//!
//! let host = TestHost::new(plugin)
//!     .config("base_url", "https://api.example.com")
//!     .http(|_| Ok(http::Response::new(200, "green")));
//! assert_eq!(host.call_tool("status", json!({})).unwrap().text(), "green");
//! assert_eq!(host.seen().requests[0].url, "https://api.example.com/status");
//! ```
//!
//! Arguments are checked by their type only, not against the schema. Files and `std::env` are the test process's.

#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod kv;
mod state;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Map, Value};
use state::State;
pub(crate) use state::send;
pub use state::{Logged, Progress, Question, Seen, Sent};

use crate::raw::{self, Failure, Outcome, Request};
use crate::{Plugin, http};

/// A handler that pauses or asks without end fails its test.
const MAX_STEPS: usize = 1000;

/// Plays the host and the client. It runs each call's steps to the end, and does not wait at a pause.
///
/// Between calls, [`kv`](crate::kv) reaches the store of the host that this thread used last.
pub struct TestHost {
    declare: fn(&mut Plugin),
    state: Rc<RefCell<State>>,
}

/// A tool's result, as a client gets it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CallResult {
    pub content: Vec<Value>,
    pub structured_content: Option<Value>,
    pub is_error: bool,
}

impl CallResult {
    /// The text blocks, joined by line breaks.
    pub fn text(&self) -> String {
        let texts = self
            .content
            .iter()
            .filter_map(|block| block["text"].as_str());
        texts.collect::<Vec<_>>().join("\n")
    }
}

impl TestHost {
    /// `declare` is the function that [`export!`](crate::export) is given.
    pub fn new(declare: fn(&mut Plugin)) -> Self {
        let state = Rc::default();
        state::enter(&state);
        Self { declare, state }
    }

    pub fn config(self, name: &str, value: &str) -> Self {
        self.with(|state| drop(state.config.insert(name.into(), value.into())))
    }

    pub fn secret(self, name: &str, value: &str) -> Self {
        self.with(|state| drop(state.secrets.insert(name.into(), value.into())))
    }

    /// Answers the plugin's HTTP requests, or fails one with a message. Without it they all fail.
    pub fn http(
        self,
        respond: impl FnMut(&Sent) -> Result<http::Response, String> + 'static,
    ) -> Self {
        self.with(|state| state.respond = Some(Box::new(respond)))
    }

    /// The client's answer to the question under `key`, such as `{"action": "accept", "content": {...}}`.
    pub fn answer(self, key: &str, answer: Value) -> Self {
        self.with(|state| drop(state.answers.insert(key.into(), answer)))
    }

    /// Such as `{"kind": "key", "id": "ada"}`. The default is an anonymous caller.
    pub fn caller(self, caller: Value) -> Self {
        self.with(|state| state.caller = Some(caller))
    }

    /// By default the client can answer every kind of question.
    pub fn client_capabilities(self, capabilities: Value) -> Self {
        self.with(|state| state.client_capabilities = Some(capabilities))
    }

    /// The `_meta` of each request.
    pub fn meta(self, meta: Value) -> Self {
        self.with(|state| state.meta = Some(meta))
    }

    /// What the plugin has logged, reported, asked and sent so far.
    pub fn seen(&self) -> Seen {
        self.state.borrow().seen.clone()
    }

    /// What the plugin offers.
    pub fn manifest(&self) -> Value {
        state::enter(&self.state);
        Value::Object(Plugin::manifest(self.declare))
    }

    /// A tool that fails gives a result with `is_error`. An `Err` is a JSON-RPC error.
    pub fn call_tool(&self, name: &str, arguments: Value) -> Result<CallResult, Failure> {
        let result = self.request("tools/call", name, arguments)?;
        Ok(serde_json::from_value(result).expect("the SDK writes a valid result"))
    }

    pub fn read_resource(&self, uri: &str) -> Result<Value, Failure> {
        self.request("resources/read", uri, Map::new().into())
    }

    pub fn get_prompt(&self, name: &str, arguments: Value) -> Result<Value, Failure> {
        self.request("prompts/get", name, arguments)
    }

    /// Any method of the plugin interface, such as `filter/request`.
    ///
    /// # Panics
    ///
    /// If the plugin asks a question that has no [`answer`](Self::answer), or never finishes.
    pub fn request(&self, method: &str, name: &str, arguments: Value) -> Result<Value, Failure> {
        state::enter(&self.state);
        let mut request = Request {
            method: method.into(),
            name: name.into(),
            arguments: arguments.to_string(),
            state: None,
            responses: None,
        };
        for _ in 0..MAX_STEPS {
            match raw::handle(self.declare, &request)? {
                Outcome::Complete(json) => return Ok(parse(&json)),
                Outcome::NeedInput(needed) => {
                    request.state = needed.state;
                    request.responses = Some(self.responses(&needed.requests));
                }
                Outcome::Pending(pause) => {
                    request.state = pause.state.clone();
                    request.responses = None;
                    self.state.borrow_mut().seen.pauses.push(pause);
                }
            }
        }
        panic!("{name} did not finish in {MAX_STEPS} steps")
    }

    fn responses(&self, requests: &str) -> String {
        let mut state = self.state.borrow_mut();
        let mut responses = Map::new();
        for (key, request) in parse(requests).as_object().into_iter().flatten() {
            let Some(answer) = state.answers.get(key) else {
                panic!("the TestHost has no answer to {key:?}: {request}")
            };
            responses.insert(key.clone(), answer.clone());
            state.seen.questions.push(Question {
                key: key.clone(),
                method: request["method"].as_str().unwrap_or_default().into(),
                params: request["params"].clone(),
            });
        }
        Value::Object(responses).to_string()
    }

    fn with(self, change: impl FnOnce(&mut State)) -> Self {
        change(&mut self.state.borrow_mut());
        self
    }
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).expect("the SDK writes JSON")
}
