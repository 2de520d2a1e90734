//! A POST: from its body to one answer, as JSON or at the end of a stream.

use std::{pin::pin, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, StatusCode, request::Parts};
use http_body::Body;
use tokio::sync::mpsc::Receiver;

use super::{
    Endpoint,
    body::{self, KEEP_ALIVE, RequestBody, ResponseBody},
    media::{self, Accepted},
    response::{self, Response},
    takeover::LongLived,
};
use crate::{
    catalog::Caller,
    dispatch::{Answer, Rejected, Sessions},
    protocol::{
        DecodeError, Decoder, Frame, Incoming, Message, Operation, Outbox, Refusal, Request,
        RpcError, Version,
        headers::{self, McpHeaders},
        one_line, split,
    },
    scheduler::{Work, leaves_worker, passes, timeout},
    telemetry::Outcome,
    tenancy::{Buffer, Buffers},
};

type Decoded = Result<Message, DecodeError>;

enum DecodedBody {
    One(Decoded),
    Batch(Vec<Decoded>),
}

impl Endpoint {
    pub(super) async fn post(
        &self,
        head: &Parts,
        body: impl Body<Data = Bytes>,
        mut caller: Caller,
        buffers: Buffers,
    ) -> Response {
        let accepted = Accepted::by(&head.headers);
        let (decoded, buffer) = match self.read(head, body, &mut caller, accepted, &buffers).await {
            Ok(read) => read,
            Err(error) => return self.refuse(head, Rejected::from(&caller), error),
        };
        match decoded {
            DecodedBody::One(Ok(Message::Request(request))) if request.may_stream() => {
                let version = request.client.version;
                let listens = matches!(request.operation, Operation::Listen(_));
                let frames = self.spawn_answer(caller, request, accepted, buffer, buffers);
                let mut response = Box::pin(respond_from(frames, version, accepted)).await;
                if listens && matches!(response.body(), ResponseBody::Events(_)) {
                    response.extensions_mut().insert(LongLived);
                }
                response
            }
            DecodedBody::One(Ok(Message::Request(request))) => {
                let version = request.client.version;
                passes::after_reading(&request.operation).await;
                let answer = Box::pin(self.dispatcher.answer(caller, request, None)).await;
                respond(answer, version, accepted, &buffers)
            }
            DecodedBody::One(Ok(message)) => {
                match Box::pin(self.conversations.receive(&caller, message)).await {
                    Err(error) if error.refusal().is_some() => {
                        self.refuse(head, Rejected::from(&caller), error)
                    }
                    _ => response::empty(StatusCode::ACCEPTED),
                }
            }
            DecodedBody::One(Err(undecodable)) => {
                let status = response::status_of(&undecodable.error, undecodable.version, false);
                let status = if status.is_success() && undecodable.id.is_none() {
                    StatusCode::BAD_REQUEST
                } else {
                    status
                };
                let answer = self.reject(&caller, undecodable);
                response::failure(answer.text, status, &answer.error.expect("it is a failure"))
            }
            DecodedBody::Batch(messages) => {
                Box::pin(self.answer_batch(caller, messages, accepted, &buffers)).await
            }
        }
    }

    async fn read(
        &self,
        head: &Parts,
        body: impl Body<Data = Bytes>,
        caller: &mut Caller,
        accepted: Accepted,
        buffers: &Buffers,
    ) -> Result<(DecodedBody, Option<Box<Buffer>>), RpcError> {
        if !accepted.json && !accepted.events {
            return Err(Refusal::NothingAcceptable.into());
        }
        if !media::is_json(&head.headers) {
            return Err(Refusal::NotJson.into());
        }
        let tenant = &buffers.tenant;
        let reading = pin!(body::read(body, self.config.max_request_bytes, buffers));
        let read = timeout(self.config.request_timeout, reading).await;
        let RequestBody { bytes, buffer } = read.ok_or(Refusal::BodyTimeout)??;
        tenant.take_turn(bytes.len()).await;
        self.authenticator.catalog.keep_current(caller)?;
        let depth = self.config.max_json_depth;
        let work = Work::ScanJson { bytes: bytes.len() };
        // `tenant.run` asks this too. Asking first spares a small request the clones below.
        if !leaves_worker(work) {
            let decoded = decode(&self.sessions, caller, &head.headers, &bytes, depth)?;
            return Ok((decoded, buffer));
        }
        let sessions = self.sessions.clone();
        let caller = caller.clone();
        let headers = head.headers.clone();
        let decoding = async move { decode(&sessions, &caller, &headers, &bytes, depth) };
        let decoded = Box::pin(tenant.run(work, decoding)).await?;
        Ok((decoded, buffer))
    }

    fn reject(
        &self,
        caller: &Caller,
        DecodeError {
            id,
            method,
            version,
            mut error,
        }: DecodeError,
    ) -> Answer {
        let request = Rejected {
            method,
            ..caller.into()
        };
        self.recorder.reject(request, &mut error);
        Answer::failure(id.as_ref(), version, error)
    }

    fn spawn_answer(
        &self,
        caller: Caller,
        request: Box<Request>,
        accepted: Accepted,
        buffer: Option<Box<Buffer>>,
        buffers: Buffers,
    ) -> Receiver<Frame> {
        let listen_id =
            matches!(request.operation, Operation::Listen(_)).then(|| request.id.clone());
        let dispatcher = self.dispatcher.clone();
        let (outbox, frames) = Outbox::new(request.client.version, listen_id, Arc::new(buffers));
        let exit_token = request
            .outlives_connection()
            .then(|| self.lifecycle.delay_exit());
        tokio::spawn(async move {
            let stream = accepted.events.then_some(&outbox);
            let answer = tokio::select! {
                biased;
                answer = dispatcher.answer(caller, request, stream) => answer,
                () = outbox.closed(), if exit_token.is_none() => return,
            };
            drop(buffer);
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

    /// Answers one message after another, so that a batch gets no more of a node than its requests
    /// would alone.
    async fn answer_batch(
        &self,
        mut caller: Caller,
        messages: Vec<Decoded>,
        accepted: Accepted,
        buffers: &Buffers,
    ) -> Response {
        let mut answers = Vec::new();
        for message in messages {
            buffers.tenant.take_turn(0).await;
            let current = self.authenticator.catalog.keep_current(&mut caller);
            let message = match (message, current) {
                (Ok(Message::Request(request)), Err(refusal)) => Err(DecodeError {
                    id: Some(request.id),
                    method: Some(request.method),
                    version: request.client.version,
                    error: refusal.into(),
                }),
                (Ok(_), Err(_)) => continue,
                (message, _) => message,
            };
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
                    let _ = self.conversations.receive(&caller, other).await;
                    continue;
                }
                Err(undecodable) => self.reject(&caller, undecodable),
            };
            answers.push(buffers.until_sent(answer.text.into_bytes()));
        }
        if answers.is_empty() {
            return response::empty(StatusCode::ACCEPTED);
        }
        let bytes = answers.iter().map(Bytes::len).sum();
        let joining = async move {
            let texts: Vec<_> = answers
                .iter()
                .map(|text| String::from_utf8_lossy(text))
                .collect();
            format!("[{}]", texts.join(","))
        };
        let answer = Answer {
            text: buffers.tenant.run(Work::CopyText { bytes }, joining).await,
            error: None,
            session_id: None,
        };
        respond(answer, Version::V2025_03_26, accepted, buffers)
    }
}

fn decode(
    sessions: &Sessions,
    caller: &Caller,
    headers: &HeaderMap,
    bytes: &[u8],
    max_depth: usize,
) -> Result<DecodedBody, RpcError> {
    let open_session = |id: &str| sessions.open(caller, id);
    let decoder = Decoder {
        headers: McpHeaders::of(headers),
        versions: caller.server.versions,
        open_session: &open_session,
    };
    match split(bytes, max_depth)? {
        Incoming::One(text) => Ok(DecodedBody::One(decoder.decode(text))),
        Incoming::Batch(texts) => decoder.check_batch().map(|()| {
            DecodedBody::Batch(texts.into_iter().map(|text| decoder.decode(text)).collect())
        }),
    }
}

fn respond(answer: Answer, version: Version, accepted: Accepted, buffers: &Buffers) -> Response {
    let text = if accepted.json {
        answer.text
    } else {
        one_line(answer.text)
    };
    let text = buffers.until_sent(text.into_bytes());
    let mut response = respond_with(text, answer.error, version, accepted);
    if let Some(id) = answer
        .session_id
        .filter(|_| response.status() == StatusCode::OK)
    {
        response.headers_mut().insert(
            headers::SESSION_ID,
            id.try_into().expect("a sealed value is ASCII"),
        );
    }
    response
}

fn respond_with(
    text: Bytes,
    error: Option<RpcError>,
    version: Version,
    accepted: Accepted,
) -> Response {
    let status = error.as_ref().map_or(StatusCode::OK, |error| {
        response::status_of(error, version, true)
    });
    match error {
        Some(error) if status != StatusCode::OK => response::failure(text, status, &error),
        _ if accepted.json => response::json(text),
        _ => response::events(ResponseBody::events(Some(Frame::Last(text, None)), None)),
    }
}

/// The response becomes a stream only once something precedes the answer, or the answer is slow,
/// so that a quick refusal keeps its status.
async fn respond_from(
    mut frames: Receiver<Frame>,
    version: Version,
    accepted: Accepted,
) -> Response {
    let first = if accepted.events {
        timeout(KEEP_ALIVE, pin!(frames.recv())).await.flatten()
    } else {
        frames.recv().await
    };
    match first {
        Some(Frame::Last(text, error)) => {
            respond_with(text, error.map(|error| *error), version, accepted)
        }
        None if !accepted.events => response::empty(StatusCode::ACCEPTED),
        first => response::events(ResponseBody::events(first, Some(frames))),
    }
}
