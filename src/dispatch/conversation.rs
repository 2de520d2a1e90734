//! Messages that belong to a call of an MCP session, but arrive apart from it and on any node:
//! cancellations, and answers to the server's requests.

use std::time::Duration;

use super::Dispatcher;
use crate::{
    access::random_token,
    catalog::Caller,
    protocol::{
        Client, InputRequests, InputResponse, InputResponses, Message, Outbox, Outgoing, Reply,
        RequestId, RpcError, json::to_text,
    },
    subscriptions::Awaited,
    telemetry::now_ms,
};

/// Only calls that last longer than this pay for a row through which they can be cancelled.
const CANCELLABLE_AFTER: Duration = Duration::from_millis(250);
/// A cancellation waits this long for that row.
const CANCEL_DELAY: Duration = Duration::from_millis(500);
const CANCELLABLE_FOR: Duration = Duration::from_secs(24 * 3600);

type ClientAnswer = Result<InputResponse, String>;

/// The id of a server request that stands for a task's input.
pub(super) fn task_request_id(task_id: &str, key: &str) -> String {
    format!("task:{task_id}:{key}")
}

impl Dispatcher {
    /// Runs `work` until the caller cancels it or loses its right to be here.
    pub(super) async fn while_wanted(
        &self,
        caller: &Caller,
        client: &Client,
        id: &RequestId,
        work: impl Future<Output = Result<Reply, RpcError>>,
    ) -> Result<Reply, RpcError> {
        let started_at = now_ms();
        let cancelled = async {
            tokio::time::sleep(CANCELLABLE_AFTER).await;
            let awaits = format!("cancel:{}", id.as_json());
            let awaited = Awaited::open(
                &self.feeds,
                caller.server.id,
                client.session.as_deref()?,
                awaits,
                started_at,
                CANCELLABLE_FOR,
            )
            .await;
            awaited.ok()?.message().await.ok()
        };
        tokio::select! {
            biased;
            reply = work => reply,
            refusal = self.catalog.revoked(caller.clone()) => Err(refusal),
            Some(_) = cancelled => Err(RpcError::cancelled()),
        }
    }

    /// Sends the requests on the call's stream, and waits for all their answers.
    pub(super) async fn ask_client(
        &self,
        caller: &Caller,
        client: &Client,
        outbox: &Outbox,
        requests: InputRequests,
    ) -> Result<InputResponses, RpcError> {
        let session = client
            .session
            .as_deref()
            .ok_or_else(|| RpcError::invalid_request("input needs an Mcp-Session-Id"))?;
        let asking = async {
            let mut responses = InputResponses::new();
            for (key, request) in requests.0 {
                let id = random_token();
                let awaited = Awaited::open(
                    &self.feeds,
                    caller.server.id,
                    session,
                    format!("answer:{id}"),
                    0,
                    self.config.input_timeout,
                )
                .await?;
                if !outbox
                    .send(Outgoing::Request {
                        id: &id,
                        request: &request,
                        task: None,
                    })
                    .await
                {
                    return Err(RpcError::cancelled());
                }
                let answer: ClientAnswer = serde_json::from_str(&awaited.message().await?)
                    .map_err(|error| RpcError::internal(error.to_string()))?;
                responses.insert(key, answer.map_err(|reason| refused_by_client(&reason))?);
            }
            Ok(responses)
        };
        tokio::select! {
            asked = tokio::time::timeout(self.config.input_timeout, asking) => {
                asked.unwrap_or_else(|_| Err(RpcError::internal("the client did not answer in time")))
            }
            () = outbox.closed() => Err(RpcError::cancelled()),
        }
    }

    /// Takes a message that is not a request.
    pub async fn receive(&self, caller: &Caller, message: Message) -> Result<(), RpcError> {
        let (store, server_id, sent_at) = (&self.catalog.store, caller.server.id, now_ms());
        match message {
            Message::Request(_) | Message::Ignored => Ok(()),
            Message::Cancel { session, request } => {
                super::check_rates(caller)?;
                tokio::time::sleep(CANCEL_DELAY).await;
                let _place = caller.tenant.use_store().await?;
                Ok(store
                    .deliver(
                        server_id,
                        session,
                        format!("cancel:{}", request.as_json()),
                        sent_at,
                        String::new(),
                    )
                    .await?)
            }
            Message::Answer {
                session,
                id,
                outcome,
            } => {
                super::check_rates(caller)?;
                match (
                    id.strip_prefix("task:")
                        .and_then(|rest| rest.split_once(':')),
                    outcome,
                ) {
                    (Some((task_id, key)), Ok(response)) => {
                        self.tasks
                            .answer(caller, task_id, [(key.to_owned(), response)].into())
                            .await
                    }
                    (Some((task_id, _)), Err(reason)) => {
                        self.tasks
                            .give_up(caller, task_id, refused_by_client(&reason))
                            .await
                    }
                    (None, answer) => {
                        let _place = caller.tenant.use_store().await?;
                        Ok(store
                            .deliver(
                                server_id,
                                session,
                                format!("answer:{id}"),
                                sent_at,
                                to_text(&answer),
                            )
                            .await?)
                    }
                }
            }
        }
    }
}

fn refused_by_client(reason: &str) -> RpcError {
    RpcError::internal(format!("the client refused a request for input: {reason}"))
}
