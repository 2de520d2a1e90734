//! A new request: it is read, given to a node, and answered with that node's response.

use std::{
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header, request::Parts};
use http_body::Body;
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::body::Incoming;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{
    accounts::{Account, Accounts},
    carried::Carried,
    connections::Failure,
    messages::LONGEST_SILENCE,
    meters::{Meters, Outcome},
    node::{Health, InUse, Load, Route},
    nodes::Nodes,
    passed_body::PassedBody,
    request::{KeptRequest, end_to_end, read_body},
    search::Search,
    stream,
};
use crate::{
    protocol::{Refusal, RpcError, Unavailable, error_message, headers::McpHeaders},
    scheduler::Lifecycle,
    telemetry::Metrics,
    transport::{LongLived, Peer, ResponseBody, response},
};

/// A call may take long. It is given up only when its node has answered no probe for this long.
const FROZEN_AFTER: Duration = Duration::from_secs(30);
/// Streams that are being opened again at once. More would overflow a node's queue of connections.
const REOPENING: usize = 1024;

type RelayBody = UnsyncBoxBody<Bytes, io::Error>;

pub struct RelayLimits {
    pub max_request_bytes: usize,
    /// How long a request's body may take to arrive.
    pub request_timeout: Duration,
    /// How long a new request waits for a node.
    pub node_wait: Duration,
    /// How long a stream does.
    pub reconnect_timeout: Duration,
}

pub struct Relay {
    pub(super) nodes: Arc<Nodes>,
    accounts: Accounts,
    pub(super) limits: RelayLimits,
    /// Where the relay's own HTTP/3 is, if it is on.
    alt_svc: Option<HeaderValue>,
    pub(super) lifecycle: Lifecycle,
    pub(super) meters: Meters,
    pub(super) reopening: Semaphore,
}

/// A node's response, whose body has not been read.
pub(super) struct Delivered {
    pub response: Response<Incoming>,
    pub node: InUse,
}

impl Delivered {
    pub fn is_stream(&self) -> bool {
        let kind = self.response.headers().get(header::CONTENT_TYPE);
        self.response.status() == StatusCode::OK
            && kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
    }
}

impl Relay {
    pub fn new(
        nodes: Arc<Nodes>,
        accounts: Accounts,
        limits: RelayLimits,
        alt_svc: Option<HeaderValue>,
        lifecycle: Lifecycle,
        metrics: &Metrics,
    ) -> Arc<Self> {
        Arc::new(Self {
            nodes,
            accounts,
            limits,
            alt_svc,
            lifecycle,
            meters: Meters::new(metrics),
            reopening: Semaphore::new(REOPENING),
        })
    }

    pub async fn handle(
        self: Arc<Self>,
        request: Request<impl Body<Data = Bytes> + Send>,
        peer: Peer,
    ) -> Response<RelayBody> {
        let (head, body) = request.into_parts();
        let forwarded = self.forward(&head, body, &peer).await;
        let outcome = match &forwarded {
            Ok(_) => Outcome::Answered,
            Err(Refusal::Unavailable(Unavailable::NoNode)) => Outcome::NoNode,
            Err(Refusal::NodeLost) => Outcome::Broken,
            Err(_) => Outcome::Refused,
        };
        self.meters.requests[outcome as usize].inc();
        let mut response = forwarded.unwrap_or_else(|refusal| refuse(&head, refusal));
        let headers = response.headers_mut();
        headers.remove(header::ALT_SVC);
        headers.extend(self.alt_svc.clone().map(|value| (header::ALT_SVC, value)));
        response
    }

    async fn forward(
        self: &Arc<Self>,
        head: &Parts,
        body: impl Body<Data = Bytes>,
        peer: &Peer,
    ) -> Result<Response<RelayBody>, Refusal> {
        if head.method == http::Method::CONNECT {
            return Err(Refusal::UnknownRoute);
        }
        let mut account = self.accounts.open(head, peer).map_err(Unavailable::from)?;
        let reading = read_body(body, self.limits.max_request_bytes, &account.memory);
        let read = timeout(self.limits.request_timeout, reading).await;
        let body = read.map_err(|_| Refusal::BodyTimeout)??;
        let carried = Carried::of(head, &body).await;
        let mut request = KeptRequest::new(head, body, peer);

        let delivering = async {
            match &carried {
                Some(carried) => self.deliver_carried(&request, carried).await,
                None => self.deliver_call(&request, &account).await,
            }
        };
        let delivered = peer.while_checked(delivering).await?;
        let status = delivered.response.status();
        let settled = self.accounts.settle(&mut account, head, peer, status);
        let mut response = Response::new(());
        *response.status_mut() = status;
        *response.headers_mut() = end_to_end(delivered.response.headers())
            .into_iter()
            .collect();

        let Some(carried) = carried.filter(|_| delivered.is_stream()) else {
            // The call has run, so its answer goes out even if its tenant has no room.
            let body = PassedBody::new(delivered.response.into_body(), delivered.node, account);
            return Ok(response.map(|()| body.boxed_unsync()));
        };
        settled.map_err(Unavailable::from)?;
        if delivered.response.version() == http::Version::HTTP_2 {
            account.give_connection_back();
        }
        // It may still count as a stranger's.
        request.body = account
            .memory
            .copy(&request.body)
            .map_err(Unavailable::from)?;
        if !matches!(carried, Carried::TaskResult(..)) {
            response.extensions_mut().insert(LongLived);
        }
        response.headers_mut().remove(header::CONTENT_LENGTH);
        let frames = stream::carry(self.clone(), request, carried, account, delivered);
        Ok(response.map(|()| boxed(ResponseBody::events(None, Some(frames)))))
    }

    /// Asks another node only if the request cannot have run.
    async fn deliver_call(
        &self,
        request: &KeptRequest,
        account: &Account,
    ) -> Result<Delivered, Refusal> {
        let deadline = Instant::now() + self.limits.node_wait;
        let mut search = Search::default();
        let mut untried = None;
        let route = match account.tenant {
            Some(_) => Route::Pooled,
            None => Route::Alone,
        };
        loop {
            let mut node = match untried.take() {
                Some(node) => node,
                None => timeout_at(deadline, search.next(&self.nodes, Load::Call))
                    .await
                    .map_err(|_| Unavailable::NoNode)?,
            };
            let watched = node.node.clone();
            let sent = tokio::select! {
                biased;
                sent = self.send(&mut node, request, route) => sent,
                () = watched.silent_for(FROZEN_AFTER) => Err(Failure::Lost),
            };
            match sent {
                Ok(response) => {
                    if response.headers().contains_key(response::NOT_RUN) {
                        untried = search.untried(&self.nodes, Load::Call);
                    }
                    if untried.is_none() {
                        return Ok(Delivered { response, node });
                    }
                }
                Err(Failure::Lost) => return Err(Refusal::NodeLost),
                Err(Failure::NotSent(_)) => {}
            }
            self.meters.retries.inc();
        }
    }

    /// Asks again whatever went wrong, until a node has an answer that is not about itself.
    async fn deliver_carried(
        &self,
        request: &KeptRequest,
        carried: &Carried,
    ) -> Result<Delivered, Refusal> {
        let mut deadline = Instant::now() + self.limits.node_wait;
        let mut search = Search::default();
        let mut latest = None;
        let mut has_been_sent = false;
        while let Ok(node) = timeout_at(deadline, search.next(&self.nodes, Load::Stream)).await {
            let began = Instant::now();
            let opened = self.open_stream(request, node).await;
            let was_sent = !matches!(opened, Err(Failure::NotSent(_)));
            match opened {
                Ok(delivered) if !delivered.response.status().is_server_error() => {
                    return Ok(delivered);
                }
                opened => latest = opened.ok().or(latest),
            }
            // A node may send the head of a task's result only with the result. So such a request is
            // under way once a node has had it, and for as long as nodes keep it.
            let is_under_way = (was_sent && !has_been_sent) || began.elapsed() >= LONGEST_SILENCE;
            if is_under_way && matches!(carried, Carried::TaskResult(..)) {
                deadline = Instant::now() + self.limits.reconnect_timeout;
            }
            has_been_sent |= was_sent;
            self.meters.retries.inc();
        }
        latest.ok_or(Unavailable::NoNode.into())
    }

    /// Sends a request that may be repeated, and gives up as soon as another node looks better.
    pub(super) async fn open_stream(
        &self,
        request: &KeptRequest,
        mut node: InUse,
    ) -> Result<Delivered, Failure> {
        let watched = node.node.clone();
        let route = if watched.speaks_http2.load(Relaxed) && request.has_small_head() {
            Route::Multiplexed
        } else {
            Route::Alone
        };
        let response = tokio::select! {
            biased;
            sent = self.send(&mut node, request, route) => sent?,
            () = self.nodes.better_than(&watched) => return Err(Failure::Lost),
            () = sleep(LONGEST_SILENCE) => return Err(Failure::Lost),
        };
        Ok(Delivered { response, node })
    }

    async fn send(
        &self,
        node: &mut InUse,
        request: &KeptRequest,
        route: Route,
    ) -> Result<Response<Incoming>, Failure> {
        let sent = node.send(request.to_send(), route).await;
        if sent.as_ref().is_err_and(Failure::shows_nothing_listens) {
            self.nodes
                .set_health(&node.node, Health::Down, "it refuses connections");
        }
        sent
    }
}

fn refuse(head: &Parts, refusal: Refusal) -> Response<RelayBody> {
    let status = refusal.codes().status;
    let error = RpcError::from(refusal);
    let version = McpHeaders::of(&head.headers).claimed_version();
    response::failure(error_message(None, version, &error), status, &error).map(boxed)
}

fn boxed(body: ResponseBody) -> RelayBody {
    body.map_err(|never| match never {}).boxed_unsync()
}
