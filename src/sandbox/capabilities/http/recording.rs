//! Records a call's responses. A handler that must run again from its top is given those, so that
//! none of its requests is sent twice.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::likeness::Fingerprint;
use crate::{
    budget::Holding,
    sandbox::{
        bindings::http::{Error, Event, Head, Request},
        fault::Fault,
    },
    tenancy::TenantHandle,
};

/// What a record, or an event that waits for the guest, takes beside its texts.
const OVERHEAD_BYTES: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub struct Recorded {
    request: Fingerprint,
    head: Option<Head>,
    body: Vec<u8>,
    done: bool,
    error: Option<Error>,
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

    pub fn new(tenant: &TenantHandle, earlier: Vec<Recorded>) -> Result<Self, Fault> {
        let bytes = earlier.iter().map(Recorded::bytes).sum();
        Ok(Self {
            is_catching_up: !earlier.is_empty(),
            earlier,
            made: Vec::new(),
            open: HashMap::new(),
            memory: Some(tenant.memory().try_take(bytes)?),
        })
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
    pub(super) fn begin(&mut self, id: u32, request: &Request) -> Result<Option<Event>, Fault> {
        let is_safe = matches!(request.method.as_str(), "GET" | "HEAD" | "OPTIONS");
        let request = Fingerprint::of(request);
        if let Some(position) = self.find_earlier(&request, is_safe)? {
            let recorded = self.earlier.remove(position);
            let event = recorded.to_event(id);
            self.made.push(recorded);
            return Ok(Some(event));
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
        Ok(None)
    }

    /// Once the handler has caught up, a request that is only alike is a new one.
    fn find_earlier(&self, request: &Fingerprint, is_safe: bool) -> Result<Option<usize>, Fault> {
        let sent = || self.earlier.iter().map(|recorded| &recorded.request);
        let exact = sent().position(|sent| sent.exact == request.exact);
        if exact.is_some() || !self.is_catching_up {
            return Ok(exact);
        }
        let alike = sent().position(|sent| sent.alike == request.alike);
        // It may be an earlier request in other words, and so can be neither sent nor answered.
        if alike.is_none() && !is_safe && sent().any(|sent| sent.endpoint == request.endpoint) {
            let reason =
                "its handler was run again, and would have repeated a request in another form";
            return Err(Fault::Unresumable(reason.into()));
        }
        Ok(alike)
    }

    pub(super) fn add(&mut self, event: &Event) {
        let Some(&position) = self.open.get(&event.id) else {
            return;
        };
        let head = event.head.as_ref().map_or(0, head_bytes);
        if !self.has_room_for(OVERHEAD_BYTES + head + event.body.len()) {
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
        OVERHEAD_BYTES + head + self.body.len()
    }

    /// A response that had not ended does not end now either, since an error could cause a retry.
    fn to_event(&self, id: u32) -> Event {
        Event {
            id,
            head: self.head.clone(),
            body: self.body.clone(),
            done: self.done,
            error: self.error.clone(),
        }
    }
}

fn head_bytes(head: &Head) -> usize {
    let headers = head.headers.iter();
    let sizes =
        headers.map(|(name, value)| size_of::<(String, String)>() + name.len() + value.len());
    head.url.len() + sizes.sum::<usize>()
}
