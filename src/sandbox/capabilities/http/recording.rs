//! Records a call's responses. A handler that must run again from its top is given those, so that
//! none of its requests is sent twice.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{
    access::digest,
    budget::Holding,
    sandbox::bindings::http::{Cause, Error, Event, Head, Request},
    tenancy::TenantHandle,
};

/// What a record takes beside its texts.
const OVERHEAD_BYTES: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub struct Recorded {
    request: Summary,
    head: Option<Head>,
    body: Vec<u8>,
    done: bool,
    error: Option<Error>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Summary {
    method: String,
    url: String,
    body_digest: String,
}

pub struct Recording {
    /// From earlier runs of the handler, and not yet asked for again.
    earlier: Vec<Recorded>,
    /// Whether the handler has still to get as far as it did before.
    is_catching_up: bool,
    made: Vec<Recorded>,
    /// Positions in `made`, by the ids of the requests that have not ended.
    open: HashMap<u32, usize>,
    /// `None` once there was too much to keep.
    memory: Option<Holding>,
}

impl Recording {
    pub const MAX_BYTES: usize = 8 << 20;

    pub fn new(tenant: &TenantHandle, earlier: Vec<Recorded>) -> Self {
        let bytes = earlier.iter().map(Recorded::bytes).sum();
        Self {
            is_catching_up: !earlier.is_empty(),
            earlier,
            made: Vec::new(),
            open: HashMap::new(),
            memory: tenant.memory().try_take(bytes).ok(),
        }
    }

    pub fn mark_caught_up(&mut self) {
        self.is_catching_up = false;
    }

    /// `None` if there was too much to keep.
    pub fn records(&self) -> Option<Vec<Recorded>> {
        self.memory.as_ref()?;
        Some(self.made.iter().chain(&self.earlier).cloned().collect())
    }

    pub(super) fn has_open_requests(&self) -> bool {
        !self.open.is_empty()
    }

    pub(super) fn is_open(&self, id: u32) -> bool {
        self.open.contains_key(&id)
    }

    /// Returns the whole response if the request was sent before. Otherwise it begins a record.
    pub(super) fn begin(&mut self, id: u32, request: &Request) -> Option<Event> {
        let request = Summary {
            method: request.method.clone(),
            url: request.url.clone(),
            body_digest: digest(&request.body),
        };
        if let Some(position) = self.find_earlier(&request) {
            let recorded = self.earlier.remove(position);
            let event = recorded.to_event(id);
            self.made.push(recorded);
            return Some(event);
        }
        let recorded = Recorded {
            request,
            head: None,
            body: Vec::new(),
            done: false,
            error: None,
        };
        if self.has_room_for(recorded.bytes()) {
            self.open.insert(id, self.made.len());
            self.made.push(recorded);
        }
        None
    }

    /// A rerun draws the same random numbers, but reads another time. So until it has caught up, a
    /// request's body and the digits in its URL may differ from what was sent.
    fn find_earlier(&self, request: &Summary) -> Option<usize> {
        let find = |is_like: fn(&Summary, &Summary) -> bool| {
            let mut earlier = self.earlier.iter().map(|recorded| &recorded.request);
            earlier.position(|sent| sent.method == request.method && is_like(sent, request))
        };
        let exact = find(|a, b| a == b);
        if !self.is_catching_up {
            return exact;
        }
        exact
            .or_else(|| find(|a, b| a.url == b.url))
            .or_else(|| find(|a, b| without_digits(&a.url).eq(without_digits(&b.url))))
    }

    pub(super) fn add(&mut self, event: &Event) {
        let Some(&position) = self.open.get(&event.id) else {
            return;
        };
        if !self.has_room_for(event.body.len() + event.head.as_ref().map_or(0, head_bytes)) {
            return;
        }
        let recorded = &mut self.made[position];
        if event.head.is_some() {
            recorded.head = event.head.clone();
        }
        recorded.body.extend_from_slice(&event.body);
        if event.done {
            recorded.done = true;
            recorded.error = event.error.clone();
            self.open.remove(&event.id);
        }
    }

    pub(super) fn cancel(&mut self, id: u32) {
        self.open.remove(&id);
    }

    fn has_room_for(&mut self, bytes: usize) -> bool {
        let fits = self.memory.as_mut().is_some_and(|memory| {
            memory.amount() + bytes <= Self::MAX_BYTES && memory.try_grow(bytes).is_ok()
        });
        if !fits {
            self.memory = None;
            self.made.clear();
            self.open.clear();
        }
        fits
    }
}

impl Recorded {
    fn bytes(&self) -> usize {
        let head = self.head.as_ref().map_or(0, head_bytes);
        OVERHEAD_BYTES + self.request.url.len() + head + self.body.len()
    }

    fn to_event(&self, id: u32) -> Event {
        let unfinished = (!self.done).then(|| Error {
            cause: Cause::Connection,
            message: "the request was sent before a question, and its response did not end in time"
                .into(),
        });
        Event {
            id,
            head: self.head.clone(),
            body: self.body.clone(),
            done: true,
            error: self.error.clone().or(unfinished),
        }
    }
}

fn head_bytes(head: &Head) -> usize {
    let headers = head.headers.iter();
    let sizes =
        headers.map(|(name, value)| size_of::<(String, String)>() + name.len() + value.len());
    head.url.len() + sizes.sum::<usize>()
}

fn without_digits(url: &str) -> impl Iterator<Item = u8> {
    url.bytes().filter(|byte| !byte.is_ascii_digit())
}
