//! The `berth:runtime/http` interface: the requests that one instance has under way.

use std::{
    collections::VecDeque,
    future::{poll_fn, ready},
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use bytesize::ByteSize;
use futures_util::{
    FutureExt, StreamExt,
    stream::{self, BoxStream},
};
use tokio_util::task::AbortOnDropHandle;
use wasmtime::component::{HasData, Linker};

use super::{
    client::{HttpClient, HttpConfig},
    events::events,
    fetch::fetch,
    recording::Recording,
};
use crate::{
    budget::Holding,
    sandbox::{
        bindings::http::{self as wit, Cause, Event, Request},
        context::CallContext,
        fault::Fault,
    },
    scheduler::{Work, leave_worker_for},
};

const MAX_ACTIVE: usize = 32;
/// What a request takes of the host beside its texts.
const OVERHEAD_BYTES: usize = 4 << 10;
/// A host function is not interrupted, so `send` yields after this much of a body.
const BYTES_PER_TURN: usize = 256 << 10;

#[derive(Default)]
pub struct Transfers {
    last_id: u32,
    active: Vec<Active>,
    queued: VecDeque<Queued>,
    /// Events that the guest has yet to take.
    ready: Vec<Event>,
    /// Of the requests that are active or queued.
    held_bytes: usize,
    pub recording: Option<Box<Recording>>,
}

struct Queued {
    id: u32,
    client: HttpClient,
    request: Request,
    memory: Holding,
}

struct Active {
    id: u32,
    events: BoxStream<'static, Event>,
    memory: Holding,
}

impl Transfers {
    /// Reads the recorded requests to their ends, for at most `time`. The guest can still take their
    /// events afterwards.
    pub async fn finish_recorded(&mut self, time: Duration) {
        let finishing = async {
            while self
                .recording
                .as_deref()
                .is_some_and(Recording::has_open_requests)
            {
                poll_fn(|context| self.poll_active(context, Wanted::Recorded)).await;
                tokio::task::yield_now().await;
            }
        };
        let _ = tokio::time::timeout(time, finishing).await;
    }

    /// Takes a request away from the guest, with the events that it has yet to take. `None` unless
    /// the request has been sent.
    pub fn detach(&mut self, id: u32) -> Option<(BoxStream<'static, Event>, Option<Holding>)> {
        let ready: Vec<_> = self.ready.extract_if(.., |event| event.id == id).collect();
        let active = self.active.extract_if(.., |active| active.id == id).next();
        let Some(active) = active else {
            return (!ready.is_empty()).then(|| (stream::iter(ready).boxed(), None));
        };
        self.held_bytes -= active.memory.amount();
        self.start_queued();
        let events = stream::iter(ready).chain(active.events);
        Some((events.boxed(), Some(active.memory)))
    }

    /// Gives the request an id, and its response if it was sent before.
    fn begin(&mut self, request: &Request) -> Result<(u32, Option<Event>), Fault> {
        self.last_id = self.last_id.wrapping_add(1);
        let id = self.last_id;
        match &mut self.recording {
            Some(recording) => Ok((id, recording.begin(id, request)?)),
            None => Ok((id, None)),
        }
    }

    fn start_queued(&mut self) {
        while self.active.len() < MAX_ACTIVE
            && let Some(queued) = self.queued.pop_front()
        {
            // A task of its own sends it while the guest goes on.
            let task = AbortOnDropHandle::new(tokio::spawn(fetch(queued.client, queued.request)));
            let fetched = task.map(|joined| {
                joined.unwrap_or_else(|_| Err(error(Cause::Connection, "the node is stopping")))
            });
            self.active.push(Active {
                id: queued.id,
                events: events(queued.id, fetched.boxed()),
                memory: queued.memory,
            });
        }
    }

    /// Moves at most one event of each request to `ready`. It is pending while none has any.
    fn poll_active(&mut self, context: &mut Context, wanted: Wanted) -> Poll<()> {
        let before = self.ready.len();
        self.active.retain_mut(|active| {
            let is_wanted = match (wanted, &self.recording) {
                (Wanted::Recorded, Some(recording)) => recording.is_open(active.id),
                _ => true,
            };
            if !is_wanted {
                return true;
            }
            let Poll::Ready(Some(event)) = active.events.poll_next_unpin(context) else {
                return true;
            };
            if let Some(recording) = &mut self.recording {
                recording.add(&event);
            }
            let is_done = event.done;
            if is_done {
                self.held_bytes -= active.memory.amount();
            }
            self.ready.push(event);
            !is_done
        });
        self.start_queued();
        if self.ready.len() > before {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

/// Which requests are read.
#[derive(Clone, Copy)]
enum Wanted {
    All,
    Recorded,
}

fn error(cause: Cause, message: impl Into<String>) -> wit::Error {
    wit::Error {
        cause,
        message: message.into(),
    }
}

/// What the interface's functions see of an instance while it calls one.
pub struct TransfersView<'a> {
    pub transfers: &'a mut Transfers,
    pub config: &'a Arc<HttpConfig>,
    pub call: &'a CallContext,
}

struct HasTransfers;

impl HasData for HasTransfers {
    type Data<'a> = TransfersView<'a>;
}

pub fn link_runtime<T: Send + 'static>(
    linker: &mut Linker<T>,
    view: fn(&mut T) -> TransfersView<'_>,
) -> wasmtime::Result<()> {
    wit::add_to_linker::<T, HasTransfers>(linker, view)
}

impl TransfersView<'_> {
    fn client(&self) -> HttpClient {
        HttpClient::new(self.config.clone(), self.call)
    }

    /// An instance's requests together may take as much of the host as the instance itself.
    fn hold(&self, request: &Request) -> Result<Holding, Fault> {
        let headers = request.headers.iter();
        let headers = headers.map(|(name, value)| 64 + name.len() + value.len());
        let texts = request.method.len() + request.url.len() + headers.sum::<usize>();
        let bytes = OVERHEAD_BYTES + texts + request.body.len();
        let limit = self.config.memory_bytes;
        if self.transfers.held_bytes + bytes > limit {
            return Err(Fault::Memory(limit));
        }
        Ok(self.config.tenant.memory().try_take(bytes)?)
    }

    /// Starts a request, and waits for its first event. Since the guest does not go on meanwhile, the
    /// request needs no task of its own.
    pub async fn open(&mut self, request: Request) -> Result<Event, Fault> {
        let memory = self.hold(&request)?;
        let (id, replayed) = self.begin(&request).await?;
        if let Some(event) = replayed {
            return Ok(event);
        }
        let fetched = if self.transfers.active.len() < MAX_ACTIVE {
            fetch(self.client(), request).boxed()
        } else {
            let message = format!("the instance already runs {MAX_ACTIVE} requests");
            ready(Err(error(Cause::Invalid, message))).boxed()
        };
        let mut events = events(id, fetched);
        let first = events.next().await.expect("a request has an event");
        if let Some(recording) = &mut self.transfers.recording {
            recording.add(&first);
        }
        if !first.done {
            self.transfers.held_bytes += memory.amount();
            self.transfers.active.push(Active { id, events, memory });
        }
        Ok(first)
    }

    /// Reads a response into one event, which also counts in `memory`.
    async fn read_whole(
        &mut self,
        id: u32,
        request: Request,
        memory: &mut Holding,
    ) -> Result<Event, Fault> {
        let limit = self.config.memory_bytes / 2;
        let mut events = events(id, fetch(self.client(), request).boxed());
        let mut whole = events.next().await.expect("a request has an event");
        let mut turns = 0;
        while !whole.done {
            let event = events.next().await.expect("the last event says so");
            memory.try_grow(event.body.len())?;
            whole.body.extend_from_slice(&event.body);
            whole.done = event.done;
            whole.error = event.error;
            if whole.body.len() > limit {
                let message = format!(
                    "the response is over {}, half of the plugin's memory limit",
                    ByteSize(limit as u64)
                );
                whole.done = true;
                whole.error = Some(error(Cause::TooLarge, message));
            }
            if whole.body.len() / BYTES_PER_TURN > turns {
                turns += 1;
                tokio::task::yield_now().await;
            }
        }
        Ok(whole)
    }

    /// Recording a request hashes its body.
    async fn begin(&mut self, request: &Request) -> Result<(u32, Option<Event>), Fault> {
        if self.transfers.recording.is_some() {
            let bytes = request.body.len();
            leave_worker_for(Work::ScanJson { bytes }).await;
        }
        self.transfers.begin(request)
    }
}

impl wit::Host for TransfersView<'_> {
    async fn send(
        &mut self,
        request: Request,
    ) -> wasmtime::Result<Result<wit::Response, wit::Error>> {
        let mut memory = self.hold(&request)?;
        let event = match self.begin(&request).await? {
            (_, Some(replayed)) => replayed,
            (id, None) => {
                let event = self.read_whole(id, request, &mut memory).await?;
                if let Some(recording) = &mut self.transfers.recording {
                    recording.add(&event);
                }
                event
            }
        };
        match (event.error, event.head) {
            (Some(error), _) => Ok(Err(error)),
            (None, Some(head)) if event.done => Ok(Ok(wit::Response {
                head,
                body: event.body,
            })),
            _ => {
                let reason = "a response had not ended when it asked its question";
                Err(Fault::Unresumable(reason.into()).into())
            }
        }
    }

    async fn start(&mut self, request: Request) -> wasmtime::Result<u32> {
        let memory = self.hold(&request)?;
        let (id, replayed) = self.begin(&request).await?;
        if let Some(event) = replayed {
            self.transfers.ready.push(event);
            return Ok(id);
        }
        self.transfers.held_bytes += memory.amount();
        let client = self.client();
        self.transfers.queued.push_back(Queued {
            id,
            client,
            request,
            memory,
        });
        self.transfers.start_queued();
        Ok(id)
    }

    async fn wait(&mut self, timeout_ms: Option<u32>) -> Vec<Event> {
        let transfers = &mut *self.transfers;
        if transfers.ready.is_empty() {
            let mut news = poll_fn(|context| transfers.poll_active(context, Wanted::All));
            match timeout_ms {
                None => news.await,
                // A timer of no length would still wait for Tokio's next tick.
                Some(0) => drop(futures_util::poll!(&mut news)),
                Some(ms) => {
                    let _ = tokio::time::timeout(Duration::from_millis(ms.into()), news).await;
                }
            }
        }
        std::mem::take(&mut transfers.ready)
    }

    fn cancel(&mut self, id: u32) {
        let transfers = &mut *self.transfers;
        let active = transfers.active.extract_if(.., |active| active.id == id);
        transfers.held_bytes -= active.map(|active| active.memory.amount()).sum::<usize>();
        if let Some(position) = transfers.queued.iter().position(|queued| queued.id == id)
            && let Some(queued) = transfers.queued.remove(position)
        {
            transfers.held_bytes -= queued.memory.amount();
        }
        transfers.ready.retain(|event| event.id != id);
        if let Some(recording) = &mut transfers.recording {
            recording.cancel(id);
        }
        transfers.start_queued();
    }
}
