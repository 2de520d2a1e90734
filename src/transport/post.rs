//! A POST: from its body to one answer, as JSON or at the end of a stream.

use std::{pin::pin, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, StatusCode, request::Parts};
use http_body::Body;
use tokio::sync::mpsc::Receiver;

use super::{
    Endpoint,
    body::{self, KEEP_ALIVE, ResponseBody},
    media::{self, Accepted},
    parking::LongLived,
    response::{self, Response},
};
use crate::{
    catalog::Caller,
    dispatch::{Answer, Dispatcher},
    invoke::WORKER_BYTES,
    protocol::{
        Decoder, Frame, Incoming, Message, Operation, Outbox, Rejection, Request, RpcError,
        Version,
        headers::{self, McpHeaders},
        split,
    },
    shard::{Held, Quota, requeue, timeout},
    telemetry::Outcome,
};

type Decoded = Result<Message, Rejection>;

enum Posted {
    One(Decoded),
    Batch(Vec<Decoded>),
}

impl Endpoint {
    pub(super) async fn post(
        &self,
        head: &Parts,
        body: impl Body<Data = Bytes>,
        caller: Caller,
    ) -> Response {
        let (accepted, buffers) = (
            Accepted::by(&head.headers),
            caller.tenant.account.buffers.clone(),
        );
        let (posted, held) = match self.read(head, body, &caller, accepted).await {
            Ok(read) => read,
            Err(error) => return self.refuse(head, Some(&caller.server), error),
        };
        match posted {
            Posted::One(Ok(Message::Request(request))) if request.may_stream() => {
                let (version, listens) = (
                    request.client.version,
                    matches!(request.operation, Operation::Listen(_)),
                );
                let frames = self.spawn_answer(caller, request, accepted, held);
                let mut response =
                    Box::pin(respond_from(frames, version, accepted, &buffers)).await;
                if listens && matches!(response.body(), ResponseBody::Events(_)) {
                    response.extensions_mut().insert(LongLived);
                }
                response
            }
            Posted::One(Ok(Message::Request(request))) => {
                let version = request.client.version;
                if matches!(request.operation, Operation::Invoke(_)) {
                    // The requests that are ready are all read before any runs, so that each stage's code stays in the
                    // CPU's caches.
                    requeue().await;
                }
                respond(
                    Box::pin(self.dispatcher.answer(caller, request, None)).await,
                    version,
                    accepted,
                    &buffers,
                )
            }
            Posted::One(Ok(message)) => {
                match Box::pin(self.dispatcher.receive(&caller, message)).await {
                    Err(error) if error.refusal.is_some() => {
                        self.refuse(head, Some(&caller.server), error)
                    }
                    _ => response::empty(StatusCode::ACCEPTED),
                }
            }
            Posted::One(Err(rejection)) => {
                let status = response::status_of(&rejection.error, rejection.version, false);
                let status = if status.is_success() && rejection.id.is_none() {
                    StatusCode::BAD_REQUEST
                } else {
                    status
                };
                let answer = self.reject(&caller, rejection);
                response::failure(answer.text, status, answer.error.expect("it is a failure"))
            }
            Posted::Batch(messages) => {
                Box::pin(self.answer_batch(caller, messages, accepted)).await
            }
        }
    }

    async fn read(
        &self,
        head: &Parts,
        body: impl Body<Data = Bytes>,
        caller: &Caller,
        accepted: Accepted,
    ) -> Result<(Posted, Option<Held>), RpcError> {
        if !accepted.json && !accepted.events {
            return Err(RpcError::refused(
                406,
                "Accept must allow application/json or text/event-stream",
            ));
        }
        if !media::is_json(&head.headers) {
            return Err(RpcError::refused(
                415,
                "Content-Type must be application/json",
            ));
        }
        let (account, depth) = (&caller.tenant.account, self.config.max_json_depth);
        let reading = pin!(body::read(
            body,
            self.config.max_request_bytes,
            &account.buffers
        ));
        let read = timeout(self.config.request_timeout, reading).await;
        let (bytes, held) = read
            .ok_or_else(|| RpcError::refused(408, "the request's body did not arrive in time"))??;
        if bytes.len() <= WORKER_BYTES {
            return Ok((
                decode(&self.dispatcher, caller, &head.headers, &bytes, depth)?,
                held,
            ));
        }
        let (dispatcher, caller, headers) = (
            self.dispatcher.clone(),
            caller.clone(),
            head.headers.clone(),
        );
        let decoding = async move { decode(&dispatcher, &caller, &headers, &bytes, depth) };
        Ok((
            Box::pin(self.dispatcher.catalog.compute.run(account, decoding)).await?,
            held,
        ))
    }

    fn reject(
        &self,
        caller: &Caller,
        Rejection {
            id,
            method,
            version,
            error,
        }: Rejection,
    ) -> Answer {
        self.dispatcher.count_refusal(
            Some(&caller.server),
            Some(&caller.principal.id),
            method,
            &error,
        );
        Answer::failure(id.as_ref(), version, error)
    }

    fn spawn_answer(
        &self,
        caller: Caller,
        request: Box<Request>,
        accepted: Accepted,
        held: Option<Held>,
    ) -> Receiver<Frame> {
        let listen_id =
            matches!(request.operation, Operation::Listen(_)).then(|| request.id.clone());
        let (dispatcher, (outbox, frames)) = (
            self.dispatcher.clone(),
            Outbox::new(request.client.version, listen_id),
        );
        let outlives = request
            .outlives_connection()
            .then(|| dispatcher.lifecycle.hold());
        tokio::spawn(async move {
            let answer = tokio::select! {
                biased;
                answer = dispatcher.answer(caller, request, accepted.events.then_some(&outbox)) => answer,
                () = outbox.closed(), if outlives.is_none() => return,
            };
            drop(held);
            if answer
                .error
                .as_ref()
                .is_none_or(|error| error.outcome() != Outcome::Cancelled)
            {
                outbox.finish(answer.text, answer.error).await;
            }
        });
        frames
    }

    /// One after another, so that a batch gets no more of a node than its requests would alone.
    async fn answer_batch(
        &self,
        caller: Caller,
        messages: Vec<Decoded>,
        accepted: Accepted,
    ) -> Response {
        let (mut answers, mut held, buffers) =
            (Vec::new(), Vec::new(), &caller.tenant.account.buffers);
        for message in messages {
            let answer = match message {
                Ok(Message::Request(request))
                    if matches!(request.operation, Operation::Introduce) =>
                {
                    Answer::failure(
                        Some(&request.id),
                        request.client.version,
                        RpcError::invalid_request("initialize cannot be part of a batch"),
                    )
                }
                Ok(Message::Request(request)) => {
                    self.dispatcher.answer(caller.clone(), request, None).await
                }
                Ok(other) => {
                    let _ = self.dispatcher.receive(&caller, other).await;
                    continue;
                }
                Err(rejection) => self.reject(&caller, rejection),
            };
            held.push(buffers.overdraw(answer.text.len()));
            answers.push(answer.text);
        }
        if answers.is_empty() {
            return response::empty(StatusCode::ACCEPTED);
        }
        let answer = Answer {
            text: format!("[{}]", answers.join(",")),
            error: None,
            session_id: None,
        };
        respond(answer, Version::V2025_03_26, accepted, buffers)
    }
}

fn decode(
    dispatcher: &Dispatcher,
    caller: &Caller,
    headers: &HeaderMap,
    bytes: &[u8],
    max_depth: usize,
) -> Result<Posted, RpcError> {
    let open_session = |id: &str| dispatcher.open_session(caller, id);
    let decoder = Decoder {
        headers: McpHeaders::of(headers),
        versions: caller.server.versions,
        open_session: &open_session,
    };
    match split(bytes, max_depth)? {
        Incoming::One(text) => Ok(Posted::One(decoder.decode(text))),
        Incoming::Batch(texts) => decoder
            .check_batch()
            .map(|()| Posted::Batch(texts.into_iter().map(|text| decoder.decode(text)).collect())),
    }
}

fn respond(
    Answer {
        text,
        error,
        session_id,
    }: Answer,
    version: Version,
    accepted: Accepted,
    buffers: &Arc<Quota>,
) -> Response {
    let status = error.as_ref().map_or(StatusCode::OK, |error| {
        response::status_of(error, version, true)
    });
    let mut response = match error {
        Some(error) if status != StatusCode::OK => return response::failure(text, status, error),
        _ if accepted.json => response::json(body::counted(text, buffers)),
        _ => response::events(ResponseBody::events(
            Some(Frame::Last(text, None)),
            None,
            buffers.clone(),
        )),
    };
    if let Some(id) = session_id {
        response.headers_mut().insert(
            headers::SESSION_ID,
            id.try_into().expect("a sealed value is ASCII"),
        );
    }
    response
}

/// The response becomes a stream only once something precedes the answer, or the answer is slow,
/// so that a quick refusal keeps its status.
async fn respond_from(
    mut frames: Receiver<Frame>,
    version: Version,
    accepted: Accepted,
    buffers: &Arc<Quota>,
) -> Response {
    let first = if accepted.events {
        timeout(KEEP_ALIVE, pin!(frames.recv())).await.flatten()
    } else {
        frames.recv().await
    };
    match first {
        Some(Frame::Last(text, error)) => respond(
            Answer {
                text,
                error: error.map(|error| *error),
                session_id: None,
            },
            version,
            accepted,
            buffers,
        ),
        None if !accepted.events => response::empty(StatusCode::ACCEPTED),
        first => response::events(ResponseBody::events(first, Some(frames), buffers.clone())),
    }
}
