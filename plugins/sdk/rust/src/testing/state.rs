//! What the host would hold for a plugin, and what it would see of its calls.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::kv::Store;
use crate::{Level, http, raw};

type Respond = Box<dyn FnMut(&Sent) -> Result<http::Response, String>>;

#[derive(Default)]
pub(super) struct State {
    pub config: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, String>,
    pub answers: BTreeMap<String, Value>,
    pub caller: Option<Value>,
    pub client_capabilities: Option<Value>,
    pub meta: Option<Value>,
    pub respond: Option<Respond>,
    pub store: Store,
    pub seen: Seen,
}

/// What a plugin did, each list in order.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub logs: Vec<Logged>,
    pub progress: Vec<Progress>,
    pub questions: Vec<Question>,
    pub pauses: Vec<raw::Pause>,
    pub requests: Vec<Sent>,
    pub updated_resources: Vec<String>,
    pub catalog_changes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Logged {
    pub level: Level,
    pub logger: Option<String>,
    pub data: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub done: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

/// A request to the client.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub key: String,
    pub method: String,
    pub params: Value,
}

/// An HTTP request.
#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Sent {
    pub fn header(&self, name: &str) -> Option<&str> {
        http::find_header(&self.headers, name)
    }
}

thread_local! {
    /// Each test has a thread of its own. One that makes no `TestHost` gets an empty state.
    static CURRENT: RefCell<Rc<RefCell<State>>> = RefCell::default();
}

pub(super) fn enter(state: &Rc<RefCell<State>>) {
    CURRENT.set(state.clone());
}

pub(super) fn current<T>(action: impl FnOnce(&mut State) -> T) -> T {
    CURRENT.with_borrow(|state| action(&mut state.borrow_mut()))
}

pub(crate) fn send(sent: Sent) -> Result<http::Response, String> {
    current(|state| state.seen.requests.push(sent.clone()));
    // Taken out while it runs, so that it can use `kv` and `config`.
    let Some(mut respond) = current(|state| state.respond.take()) else {
        return Err(format!(
            "give the TestHost an http function for {}",
            sent.url
        ));
    };
    let response = respond(&sent);
    current(|state| state.respond = Some(respond));
    response
}
