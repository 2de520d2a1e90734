//! Messages that belong to a call of an MCP session, but arrive apart from it and on any node:
//! cancellations, and answers to the server's requests.

use std::{sync::Arc, time::Duration};

use super::requester::Requester;
use crate::{
    access::random_token,
    catalog::{Caller, Catalog},
    clock::now_ms,
    protocol::{
        InputRequest, InputRequests, InputResponse, InputResponses, Message, Outbox, Outgoing,
        Refusal, Reply, RequestId, RpcError, json::to_text,
    },
    subscriptions::{ExpectedMessage, Feeds},
    tasks::Tasks,
};

/// Only calls that last longer than this pay for a row through which they can be cancelled.
const CANCELLABLE_AFTER: Duration = Duration::from_millis(250);
/// A cancellation waits this long for that row.
const CANCEL_DELAY: Duration = Duration::from_millis(500);
const CANCELLABLE_FOR: Duration = Duration::from_secs(24 * 3600);

/// A client's answer as it is stored: its result, or the message of its error.
type ClientAnswer = Result<InputResponse, String>;

/// The id of a server request that stands for a task's input.
pub(super) fn task_request_id(task_id: &str, key: &str) -> String {
    format!("task:{task_id}:{key}")
}

pub struct Conversations {
    pub catalog: Arc<Catalog>,
    pub feeds: Arc<Feeds>,
    pub tasks: Arc<Tasks>,
    /// How long a client may take to answer.
    pub input_timeout: Duration,
}

impl Conversations {
    /// Runs `work`, unless the client cancels it, its credential ends, or the server is deleted or
    /// changes its authentication.
    pub(super) async fn while_wanted(
        &self,
        requester: Requester<'_>,
        id: &RequestId,
        work: impl Future<Output = Result<Reply, RpcError>>,
    ) -> Result<Reply, RpcError> {
        let cancelled = self.cancellation(requester, id, now_ms());
        tokio::select! {
            biased;
            reply = work => reply,
            refusal = self.catalog.revoked(requester.caller.clone()) => Err(refusal.into()),
            Some(()) = cancelled => Err(Refusal::Cancelled.into()),
        }
    }

    /// Resolves to `None` if no cancellation can arrive: without a session, or without the store.
    async fn cancellation(
        &self,
        requester: Requester<'_>,
        id: &RequestId,
        started_at: i64,
    ) -> Option<()> {
        tokio::time::sleep(CANCELLABLE_AFTER).await;
        let session = requester.client.session.as_deref()?;
        let opening = ExpectedMessage::open(
            &self.feeds,
            requester.caller,
            session,
            cancellation_of(id),
            started_at,
            CANCELLABLE_FOR,
        );
        let expected = opening.await.ok()?;
        expected.arrival().await.ok().map(drop)
    }

    /// Sends the requests on the call's stream, and waits for all their answers.
    pub(super) async fn ask_client(
        &self,
        requester: Requester<'_>,
        requests: InputRequests,
    ) -> Result<InputResponses, RpcError> {
        let outbox = requester.stream()?;
        let Some(session) = &requester.client.session else {
            return Err(RpcError::invalid_request("input needs an Mcp-Session-Id"));
        };
        let asking = async {
            let mut responses = InputResponses::new();
            for (key, request) in requests.0 {
                let response = self
                    .ask(requester.caller, session, outbox, &request)
                    .await?;
                responses.insert(key, response);
            }
            Ok(responses)
        };
        tokio::select! {
            asked = tokio::time::timeout(self.input_timeout, asking) => match asked {
                Ok(responses) => responses,
                Err(_) => Err(RpcError::internal("the client did not answer in time")),
            },
            () = outbox.closed() => Err(Refusal::Cancelled.into()),
        }
    }

    async fn ask(
        &self,
        caller: &Caller,
        session: &str,
        outbox: &Outbox,
        request: &InputRequest,
    ) -> Result<InputResponse, RpcError> {
        let id = random_token();
        let expected = ExpectedMessage::open(
            &self.feeds,
            caller,
            session,
            answer_to(&id),
            0,
            self.input_timeout,
        )
        .await?;
        let message = Outgoing::Request {
            id: &id,
            request,
            task: None,
        };
        if !outbox.send(message).await {
            return Err(Refusal::Cancelled.into());
        }
        let text = expected.arrival().await?;
        let answer: ClientAnswer =
            serde_json::from_str(&text).map_err(|error| RpcError::internal(error.to_string()))?;
        answer.map_err(|reason| refused_by_client(&reason))
    }

    /// Takes a message that is not a request, and leaves it where its call will find it.
    pub async fn receive(&self, caller: &Caller, message: Message) -> Result<(), RpcError> {
        let tenant = &caller.tenant.handle;
        let sent_at = now_ms();
        let deliver = async |session, awaits, text| {
            let store = tenant.store();
            Ok(store
                .deliver(caller.server.id, session, awaits, sent_at, text)
                .await?)
        };
        match message {
            Message::Request(_) | Message::Ignored => Ok(()),
            Message::Cancel { session, request } => {
                tenant.check_request_limits(&caller.principal)?;
                tokio::time::sleep(CANCEL_DELAY).await;
                deliver(session, cancellation_of(&request), String::new()).await
            }
            Message::ClientResponse {
                session,
                id,
                outcome,
            } => {
                tenant.check_request_limits(&caller.principal)?;
                let of_task = id
                    .strip_prefix("task:")
                    .and_then(|rest| rest.split_once(':'));
                match (of_task, outcome) {
                    (Some((task_id, key)), Ok(response)) => {
                        let responses = [(key.to_owned(), response)].into();
                        self.tasks.answer(caller, task_id, responses).await
                    }
                    (Some((task_id, _)), Err(reason)) => {
                        self.tasks
                            .give_up(caller, task_id, refused_by_client(&reason))
                            .await
                    }
                    (None, answer) => deliver(session, answer_to(&id), to_text(&answer)).await,
                }
            }
        }
    }
}

fn cancellation_of(request: &RequestId) -> String {
    format!("cancel:{}", request.as_json())
}

fn answer_to(request_id: &str) -> String {
    format!("answer:{request_id}")
}

fn refused_by_client(reason: &str) -> RpcError {
    RpcError::internal(format!("the client refused a request for input: {reason}"))
}
