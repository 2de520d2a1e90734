//! A stream that the relay carries: it follows one node, and then the next.

use std::{collections::HashSet, sync::Arc, time::Duration};

use bytes::Bytes;
use http::StatusCode;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout},
};

use super::{
    accounts::Account,
    carried::Carried,
    forward::{Delivered, Relay},
    messages::{Envelope, Messages, ReadError},
    meters::{Counted, Reason},
    node::{InUse, Load, Node},
    request::KeptRequest,
    search::Search,
};
use crate::{
    access::sha256,
    budget::Denied,
    protocol::{Frame, Method, Refusal, RpcError, Unavailable, code},
    scheduler::Phase,
};

/// A stream that lasted this long has worked, and its next pauses start short again.
const SETTLED_AFTER: Duration = Duration::from_secs(5);
/// The requests to a client that one stream remembers.
const MAX_ASKED: usize = 1024;

/// Starts carrying a stream that a node has opened. Returns what to send to the client.
pub(super) fn carry(
    relay: Arc<Relay>,
    request: KeptRequest,
    carried: Carried,
    account: Account,
    delivered: Delivered,
) -> mpsc::Receiver<Frame> {
    // A client that does not read holds up its node's connection, where changes coalesce.
    let (client, frames) = mpsc::channel(1);
    let stream = Box::new(Stream {
        relay,
        request,
        carried,
        account,
        client,
    });
    let source = Source::of(delivered);
    tokio::spawn(async move { stream.run(source).await });
    frames
}

struct Stream {
    relay: Arc<Relay>,
    request: KeptRequest,
    carried: Carried,
    account: Account,
    client: mpsc::Sender<Frame>,
}

/// The stream as one node sends it.
struct Source {
    messages: Messages,
    node: InUse,
}

impl Source {
    fn of(delivered: Delivered) -> Box<Self> {
        Box::new(Self {
            messages: Messages::new(delivered.response.into_body()),
            node: delivered.node,
        })
    }
}

/// What every node sends again, and the client must get once.
#[derive(Default)]
struct Sent {
    is_acknowledged: bool,
    /// Digests of the ids of requests for a task's input.
    asked: HashSet<[u8; 32]>,
}

struct Ending {
    reason: Reason,
    last_message: Option<Bytes>,
}

impl Ending {
    fn new(reason: Reason, last_message: Option<impl Into<Bytes>>) -> Self {
        Self {
            reason,
            last_message: last_message.map(Into::into),
        }
    }

    fn client_has_gone() -> Self {
        Self::new(Reason::Client, None::<Bytes>)
    }
}

impl Stream {
    async fn run(&self, first: Box<Source>) {
        let meters = &self.relay.meters;
        let _open = Counted::in_gauge(&meters.streams[self.carried.kind()]);
        let ending = tokio::select! {
            biased;
            () = self.client.closed() => Ending::client_has_gone(),
            () = self.relay.lifecycle.reached(Phase::Draining) => {
                self.closing(Reason::Stopping, Unavailable::Stopping)
            }
            Err(ending) = self.follow_all(first) => ending,
        };
        meters.ended[ending.reason as usize].inc();
        if let Some(message) = ending.last_message {
            let _ = self.client.send(Frame::Last(message, None)).await;
        }
    }

    async fn follow_all(&self, mut source: Box<Source>) -> Result<(), Ending> {
        let mut sent = Sent::default();
        let mut search = Search::default();
        loop {
            let began = Instant::now();
            let node = source.node.node.clone();
            // A node that looks bad may recover, so it is left only once another has the stream.
            let moved = tokio::select! {
                biased;
                lost = self.follow(&mut source.messages, &mut sent) => lost.map(|()| None)?,
                better = self.open_at_better_than(&node) => Some(better?),
            };
            drop((source, node));
            if began.elapsed() > SETTLED_AFTER {
                search = Search::default();
            }
            source = match moved {
                Some(source) => source,
                None => Box::pin(self.reopen(&mut search)).await?,
            };
            self.relay.meters.reconnects.inc();
        }
    }

    /// Passes one node's messages on. `Ok` means that this node has no more, and another may.
    async fn follow(&self, messages: &mut Messages, sent: &mut Sent) -> Result<(), Ending> {
        loop {
            let message = match messages.next(&self.account.memory).await {
                Ok(message) => message,
                Err(ReadError::Ended) => return Ok(()),
                Err(ReadError::NoRoom(denied)) => return Err(self.overloaded(denied)),
            };
            let Some(envelope) = Box::pin(Envelope::of(&message)).await else {
                continue;
            };
            if envelope.method.is_none() {
                return self.take_answer(envelope, message);
            }
            // Room comes first, so that nothing counts as sent which a move then drops.
            let room = self.client.reserve().await;
            let room = room.map_err(|_| Ending::client_has_gone())?;
            if sent.is_new(&envelope) {
                room.send(Frame::Message(message));
            }
        }
    }

    /// Decides whether the answer with which a node ends its stream is the client's too.
    fn take_answer(&self, answer: Envelope, message: Bytes) -> Result<(), Ending> {
        match answer.error {
            Some(error) if Refusal::is_temporary_code(error.code) => Ok(()),
            Some(_) => Err(Ending::new(Reason::Refused, Some(message))),
            // The node is draining. If instead the server offers no more streams, the next says so.
            None if matches!(self.carried, Carried::Listen(_)) => Ok(()),
            None => Err(Ending::new(Reason::Finished, Some(message))),
        }
    }

    async fn open_at_better_than(&self, current: &Node) -> Result<Box<Source>, Ending> {
        let nodes = &self.relay.nodes;
        let mut search = Search::default();
        loop {
            nodes.better_than(current).await;
            // Boxed, so that a stream at rest does not carry the room for this.
            let attempt = Box::pin(async {
                search.pause().await;
                let _turn = self.turn().await;
                let chosen = search.untried(nodes, Load::Stream);
                match chosen.filter(|chosen| chosen.node.health() > current.health()) {
                    Some(chosen) => self.open_at(chosen).await,
                    None => Ok(None),
                }
            });
            if let Some(source) = attempt.await? {
                return Ok(source);
            }
        }
    }

    async fn reopen(&self, search: &mut Search) -> Result<Box<Source>, Ending> {
        let _waiting = Counted::in_gauge(&self.relay.meters.waiting);
        let nodes = &self.relay.nodes;
        let searching = async {
            loop {
                search.pause().await;
                nodes.any_usable().await;
                // The node is chosen only in its turn, since it may have failed during the wait.
                let _turn = self.turn().await;
                while let Some(chosen) = search.untried(nodes, Load::Stream) {
                    if let Some(source) = self.open_at(chosen).await? {
                        return Ok(source);
                    }
                }
            }
        };
        match timeout(self.relay.limits.reconnect_timeout, searching).await {
            Ok(found) => found,
            Err(_) => Err(self.closing(Reason::Timeout, Unavailable::NoNode)),
        }
    }

    /// The tenant's permit comes first, so that one tenant cannot fill the line for the relay's.
    async fn turn(&self) -> impl Sized {
        let of_tenant = match &self.account.tenant {
            Some(tenant) => tenant.reopening.acquire().await.ok(),
            None => None,
        };
        (of_tenant, self.relay.reopening.acquire().await)
    }

    /// `None` if this node cannot take the stream now.
    async fn open_at(&self, node: InUse) -> Result<Option<Box<Source>>, Ending> {
        let Ok(delivered) = self.relay.open_stream(&self.request, node).await else {
            return Ok(None);
        };
        if delivered.is_stream() {
            return Ok(Some(Source::of(delivered)));
        }
        let status = delivered.response.status();
        let is_passing = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS];
        if status.is_server_error() || is_passing.contains(&status) {
            return Ok(None);
        }
        let body = Messages::new(delivered.response.into_body());
        let message = match body.whole(&self.account.memory).await {
            Ok(message) => message,
            Err(ReadError::Ended) => return Ok(None),
            Err(ReadError::NoRoom(denied)) => return Err(self.overloaded(denied)),
        };
        // What is not JSON-RPC comes from something between the relay and the nodes.
        let Some(answer) = Envelope::of(&message).await else {
            return Ok(None);
        };
        let error = answer.error.as_ref();
        match error.map(|error| RpcError::new(error.code, &error.message)) {
            Some(error) if error.code == code::METHOD_NOT_FOUND => {
                Err(Ending::new(Reason::Finished, self.carried.closing(&error)))
            }
            // A refusal may come before the request is read, and so lack its id.
            Some(error) => Err(Ending::new(Reason::Refused, self.carried.failure(&error))),
            None if status == StatusCode::OK => self.take_answer(answer, message).map(|()| None),
            None => Ok(None),
        }
    }

    fn closing(&self, reason: Reason, why: Unavailable) -> Ending {
        Ending::new(reason, self.carried.closing(&why.into()))
    }

    fn overloaded(&self, denied: Denied) -> Ending {
        let error = RpcError::from(Unavailable::from(denied));
        Ending::new(Reason::Overload, self.carried.failure(&error))
    }
}

impl Sent {
    /// Notes a notification or a request, and returns whether the client has yet to get it.
    fn is_new(&mut self, message: &Envelope) -> bool {
        if message.method.as_deref() == Some(Method::Acknowledged.as_str()) {
            return !std::mem::replace(&mut self.is_acknowledged, true);
        }
        let Some(id) = &message.id else {
            return true;
        };
        if self.asked.len() == MAX_ASKED {
            self.asked.clear();
        }
        self.asked.insert(sha256(id.get().as_bytes()))
    }
}
