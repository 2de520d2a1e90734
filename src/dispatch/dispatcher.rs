//! Hands each request to the part that serves its method, and encodes the reply.

use std::{sync::Arc, time::Duration};

use futures_util::future::Either;
use tracing::Instrument;

use super::{
    conversation::Conversations,
    invocation::CallHandler,
    listen::Streams,
    listing,
    record::{Record, Recorder},
    requester::Requester,
    sessions::Sessions,
    task_methods::list_tasks,
    tool_search,
};
use crate::{
    catalog::{Auth, Caller},
    protocol::{
        Encoder, ListKind, Method, Operation, Outbox, Refusal, Reply, Request, RequestId, RpcError,
        Version, error_message,
    },
    scheduler::{Lifecycle, Work, leaves_worker},
    tasks::Tasks,
    tenancy::TenantHandle,
};

pub struct ListConfig {
    pub page_size: usize,
    /// How long clients may cache a list.
    pub ttl: Duration,
}

pub struct Dispatcher {
    pub calls: CallHandler,
    pub conversations: Arc<Conversations>,
    pub streams: Arc<Streams>,
    pub tasks: Arc<Tasks>,
    pub sessions: Arc<Sessions>,
    pub recorder: Arc<Recorder>,
    pub lifecycle: Lifecycle,
    pub lists: ListConfig,
}

/// A JSON-RPC response, and what the transport needs to know of it.
pub struct Answer {
    pub text: String,
    pub error: Option<RpcError>,
    /// The id of the session that an `initialize` has begun.
    pub session_id: Option<String>,
}

impl Answer {
    fn success(text: String, session_id: Option<String>) -> Self {
        Self {
            text,
            error: None,
            session_id,
        }
    }

    pub fn failure(id: Option<&RequestId>, version: Version, error: RpcError) -> Self {
        Self {
            text: error_message(id, version, &error),
            error: Some(error),
            session_id: None,
        }
    }
}

impl Dispatcher {
    /// `outbox` takes what precedes the answer, if the client accepts a stream.
    pub async fn answer(
        &self,
        caller: Caller,
        mut request: Box<Request>,
        outbox: Option<&Outbox>,
    ) -> Answer {
        let mut record = self.recorder.begin(&caller, &mut request);
        let encoding = Encoding {
            id: request.id.clone(),
            version: request.client.version,
            server_info: caller.server.info.clone(),
            public: caller.server.settings.auth == Auth::None,
            list_ttl_ms: self.lists.ttl.as_millis() as u64,
        };
        let is_initialize = request.method == Method::Initialize;
        let session_id = is_initialize.then(|| self.sessions.start(&caller, &request.client));
        let tenant = caller.tenant.handle.clone();
        let span = record.trace.span.clone();
        let is_call = request.method.is_call();
        let routing = self.route(caller, request, outbox, &mut record);
        let mut reply = tokio::select! {
            biased;
            reply = routing.instrument(span) => reply,
            () = self.lifecycle.calls_cut_off(), if is_call => {
                Err(RpcError::internal("the node stopped before the call had ended"))
            }
        };

        if let Some(error) = reply
            .as_ref()
            .ok()
            .and_then(|reply| reply.error_in(encoding.version))
        {
            reply = Err(error);
        }
        record.end(&mut reply);
        let answer = match reply {
            Ok(reply) if leaves_worker(copying(&reply)) => {
                let text = Box::pin(encoding.encode_large(&tenant, reply)).await;
                Answer::success(text, session_id)
            }
            Ok(reply) => Answer::success(encoding.encode(&reply), session_id),
            Err(error) => Answer::failure(Some(&encoding.id), encoding.version, error),
        };
        record.bytes_out = answer.text.len();
        answer
    }

    /// The larger paths are boxed, since a stream holds this future for as long as it is open.
    async fn route(
        &self,
        caller: Caller,
        request: Box<Request>,
        outbox: Option<&Outbox>,
        record: &mut Record<'_>,
    ) -> Result<Reply, RpcError> {
        if let Err(limit) = record.admit(&caller).await {
            if let Operation::Invoke(invocation) = &request.operation {
                record.set_name(&invocation.name);
            }
            return Err(limit.into());
        }
        let Request {
            id,
            client,
            meta,
            operation,
            method,
        } = *request;
        let requester = Requester {
            caller: &caller,
            client: &client,
            outbox,
        };
        let page_size = self.lists.page_size;
        match operation {
            Operation::Invoke(invocation) => {
                let calls = &self.calls;
                let invoking = if caller.server.settings.tool_search {
                    Either::Left(Box::pin(
                        calls.invoke_or_search(requester, invocation, meta, record),
                    ))
                } else {
                    Either::Right(Box::pin(calls.invoke(requester, invocation, meta, record)))
                };
                if outbox.is_none() {
                    return invoking.await;
                }
                Box::pin(self.conversations.while_wanted(requester, &id, invoking)).await
            }
            Operation::Complete(completion) => {
                Box::pin(self.calls.complete(requester, completion, meta, record)).await
            }
            Operation::Ping => Ok(Reply::Empty),
            Operation::Introduce => Box::pin(listing::introduce(&caller, client.version)).await,
            Operation::List {
                kind: ListKind::Tools,
                cursor,
            } if caller.server.settings.tool_search => tool_search::list(client.version, cursor),
            Operation::List {
                kind: ListKind::Tools,
                cursor,
            } if !caller.server.settings.mounts.is_empty() => {
                let catalog = &self.calls.step_services.catalog;
                Box::pin(listing::toolset(catalog, requester, cursor, page_size)).await
            }
            Operation::List { kind, cursor } => {
                Box::pin(listing::list(requester, kind, cursor, page_size)).await
            }
            Operation::GetSkill(uri) => Box::pin(listing::skill(&caller, uri)).await,
            Operation::ReadDirectory { uri, cursor } => {
                Box::pin(listing::directory(&caller, uri, cursor, page_size)).await
            }
            Operation::Listen(_) | Operation::Subscribe(_) | Operation::Unsubscribe(_)
                if !caller.server.settings.subscriptions =>
            {
                Err(RpcError::method_not_found(method.as_str()))
            }
            Operation::Listen(filter) => {
                let outbox = outbox.ok_or(Refusal::NeedsStream)?;
                Box::pin(self.streams.listen(caller, filter, outbox)).await
            }
            Operation::SetLevel(level) => Box::pin(self.streams.set_level(requester, level)).await,
            Operation::Subscribe(uri) => Box::pin(self.streams.subscribe(requester, uri)).await,
            Operation::Unsubscribe(uri) => Box::pin(self.streams.unsubscribe(requester, uri)).await,
            Operation::GetTask(id) => {
                let task = Box::pin(self.tasks.get(&caller, &id)).await?;
                Ok(Reply::Task(task.into()))
            }
            Operation::UpdateTask { id, responses } => {
                Box::pin(self.tasks.answer(&caller, &id, responses)).await?;
                Ok(Reply::Empty)
            }
            Operation::CancelTask(id) => {
                let cancelled = Box::pin(self.tasks.cancel(&caller, &id)).await?;
                Ok(Reply::TaskCancelled {
                    task: cancelled.task.into(),
                    was_final: cancelled.was_final,
                })
            }
            Operation::TaskResult(task_id) => {
                let waiting = Box::pin(self.streams.task_result(requester, task_id));
                Box::pin(self.conversations.while_wanted(requester, &id, waiting)).await
            }
            Operation::ListTasks { cursor } => {
                Box::pin(list_tasks(&self.tasks, &caller, cursor)).await
            }
        }
    }
}

/// What encoding a request's reply needs. It holds no snapshot, which a long stream would keep
/// alive.
struct Encoding {
    id: RequestId,
    version: Version,
    server_info: Arc<str>,
    public: bool,
    list_ttl_ms: u64,
}

impl Encoding {
    fn encode(&self, reply: &Reply) -> String {
        let encoder = Encoder {
            id: &self.id,
            version: self.version,
            server_info: &self.server_info,
            public: self.public,
            list_ttl_ms: self.list_ttl_ms,
        };
        encoder.result(reply)
    }

    async fn encode_large(self, tenant: &TenantHandle, reply: Reply) -> String {
        let work = copying(&reply);
        tenant.run(work, async move { self.encode(&reply) }).await
    }
}

fn copying(reply: &Reply) -> Work<'static> {
    Work::CopyText {
        bytes: reply.payload_bytes(),
    }
}
