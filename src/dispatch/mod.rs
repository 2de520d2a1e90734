//! One request to one answer. Nothing here knows the HTTP version, and the codec has levelled the eras.

mod authenticate;
mod continuation;
mod conversation;
mod invocation;
mod listen;
mod listing;
mod record;
mod task_methods;

use std::{sync::Arc, time::Duration};

pub use authenticate::Denial;
pub use listen::Stream;
use record::Record;
use tracing::Instrument;

use crate::{
    access::{Issuers, Purpose, random_token},
    catalog::{Auth, Caller, Catalog, Server},
    invoke::WORKER_BYTES,
    protocol::{
        Client, Encoder, Method, Operation, Outbox, Reply, Request, RequestId, RpcError, Version,
        error_message,
    },
    shard::{Account, Lifecycle},
    subscriptions::Feeds,
    tasks::Tasks,
    telemetry::{AuditLog, Outcome, ServerMeters, Tracer},
};

pub struct DispatchConfig {
    pub page_size: usize,
    pub list_ttl: Duration,
    /// How long a client may take to give input.
    pub input_timeout: Duration,
}

pub struct Dispatcher {
    pub catalog: Arc<Catalog>,
    pub tasks: Arc<Tasks>,
    pub feeds: Arc<Feeds>,
    pub issuers: Issuers,
    pub tracer: Arc<Tracer>,
    pub audit: Option<AuditLog>,
    pub lifecycle: Lifecycle,
    pub config: DispatchConfig,
    /// Counts the requests for servers that do not exist.
    pub strays: Arc<ServerMeters>,
}

/// A JSON-RPC response, and what the transport needs to know of it.
pub struct Answer {
    pub text: String,
    pub error: Option<RpcError>,
    /// For `initialize`.
    pub session_id: Option<String>,
}

impl Answer {
    pub fn failure(id: Option<&RequestId>, version: Version, error: RpcError) -> Self {
        Self {
            text: error_message(id, version, &error),
            error: Some(error),
            session_id: None,
        }
    }
}

/// How a request's answer is worded. It holds no snapshot, which a long stream would keep alive.
struct Wording {
    id: RequestId,
    version: Version,
    server_info: Arc<str>,
    public: bool,
    list_ttl_ms: u64,
}

impl Wording {
    fn encode(&self, reply: &Reply) -> Result<String, RpcError> {
        let Self {
            id,
            version,
            server_info,
            public,
            list_ttl_ms,
        } = self;
        Encoder {
            id,
            version: *version,
            server_info,
            public: *public,
            list_ttl_ms: *list_ttl_ms,
        }
        .result(reply)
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
        let mut record = Record::begin(self, &caller, &mut request);
        let wording = Wording {
            id: request.id.clone(),
            version: request.client.version,
            server_info: caller.server.info.clone(),
            public: caller.server.settings.auth == Auth::None,
            list_ttl_ms: self.config.list_ttl.as_millis() as u64,
        };
        let session_id = (request.method == Method::Initialize)
            .then(|| self.start_session(&caller, &request.client));
        let (account, span) = (caller.tenant.account.clone(), record.trace.span.clone());
        let reply = self
            .reply(caller, request, outbox, &mut record)
            .instrument(span)
            .await;
        let outcome = if matches!(&reply, Ok(Reply::Payload(payload)) if payload.is_error()) {
            Outcome::ToolError
        } else {
            Outcome::Ok
        };
        let can_be_read_again = matches!(reply, Ok(Reply::Task(_) | Reply::TaskResult { .. }));
        let (mut encoded, wording) = match reply {
            Ok(reply) if reply.payload_bytes() > WORKER_BYTES * 8 => {
                Box::pin(
                    self.catalog
                        .compute
                        .run(&account, async move { (wording.encode(&reply), wording) }),
                )
                .await
            }
            reply => (reply.and_then(|reply| wording.encode(&reply)), wording),
        };
        if can_be_read_again && let Err(refusal) = check_buffers(&account) {
            encoded = Err(refusal);
        }
        record.end(encoded.as_ref().map(|_| outcome));
        match encoded {
            Ok(text) => Answer {
                text,
                error: None,
                session_id,
            },
            Err(error) => Answer::failure(Some(&wording.id), wording.version, error),
        }
    }

    /// The larger paths are boxed, since a stream holds this future for as long as it is open.
    async fn reply(
        &self,
        caller: Caller,
        request: Box<Request>,
        outbox: Option<&Outbox>,
        record: &mut Record<'_>,
    ) -> Result<Reply, RpcError> {
        check_rates(&caller)?;
        let Request {
            id,
            client,
            meta,
            operation,
            method,
        } = *request;
        match operation {
            Operation::Invoke(invocation) => {
                let asked = invocation::Asked {
                    caller: &caller,
                    client: &client,
                    outbox,
                };
                let invoking = Box::pin(self.invoke(asked, invocation, meta, record));
                match outbox {
                    None => invoking.await,
                    Some(_) => Box::pin(self.while_wanted(&caller, &client, &id, invoking)).await,
                }
            }
            Operation::Ping => Ok(Reply::Empty),
            Operation::Introduce => Ok(Reply::Listing(
                self.catalog
                    .offer(&caller)
                    .await?
                    .introduction(&caller.server, client.version),
            )),
            Operation::List { kind, cursor } => {
                Box::pin(self.list(&caller, kind, client.version, cursor)).await
            }
            Operation::GetSkill(uri) => self
                .catalog
                .offer(&caller)
                .await?
                .skill(&uri, caller.access())
                .map(Reply::Listing),
            Operation::ReadDirectory { uri, cursor } => {
                Box::pin(self.make_page(&caller, cursor, move |offer, paging| {
                    offer.directory(&uri, paging)
                }))
                .await
            }
            Operation::Complete(completion) => {
                Box::pin(self.complete(&caller, &client, completion, meta, record)).await
            }
            Operation::Listen(_) | Operation::Subscribe(_) | Operation::Unsubscribe(_)
                if !caller.server.settings.subscriptions =>
            {
                Err(RpcError::method_not_found(method.as_str()))
            }
            Operation::Listen(filter) => {
                Box::pin(self.listen(caller, filter, needs_stream(outbox)?)).await
            }
            Operation::SetLevel(level) => {
                Box::pin(self.edit_session(&caller, &client, move |interests, _| {
                    interests.level = Some(level)
                }))
                .await
            }
            Operation::Subscribe(uri) => Box::pin(self.subscribe(&caller, &client, uri)).await,
            Operation::Unsubscribe(uri) => {
                Box::pin(self.edit_session(&caller, &client, move |interests, _| {
                    _ = interests.resources.remove(&uri)
                }))
                .await
            }
            Operation::GetTask(id) => Ok(Reply::Task(
                Box::pin(self.tasks.get(&caller, &id)).await?.into(),
            )),
            Operation::UpdateTask { id, responses } => {
                Box::pin(self.tasks.answer(&caller, &id, responses))
                    .await
                    .map(|()| Reply::Empty)
            }
            Operation::CancelTask(id) => {
                let (task, was_final) = Box::pin(self.tasks.cancel(&caller, &id)).await?;
                Ok(Reply::TaskCancelled {
                    task: task.into(),
                    was_final,
                })
            }
            Operation::TaskResult(task_id) => {
                Box::pin(self.while_wanted(
                    &caller,
                    &client,
                    &id,
                    self.task_result(&caller, task_id, outbox),
                ))
                .await
            }
            Operation::ListTasks { cursor } => Box::pin(self.list_tasks(&caller, cursor)).await,
        }
    }

    /// The id holds the whole session, so nothing is stored and any node can serve it.
    fn start_session(&self, caller: &Caller, client: &Client) -> String {
        self.catalog.sealer.seal(
            Purpose::Session,
            &caller.binding(),
            &Client {
                session: Some(random_token()),
                ..client.clone()
            },
        )
    }

    pub fn open_session(&self, caller: &Caller, session_id: &str) -> Option<Client> {
        self.catalog
            .sealer
            .open(Purpose::Session, &caller.binding(), session_id)
    }

    /// Counts a request that was turned away before it could be dispatched.
    pub fn count_refusal(
        &self,
        server: Option<&Server>,
        principal: Option<&str>,
        method: Option<Method>,
        error: &RpcError,
    ) {
        record::refusal(self, server, principal, method, error);
    }
}

/// The narrow limit first, so that one principal's excess does not use up the tenant's.
fn check_rates(caller: &Caller) -> Result<(), RpcError> {
    let (throttles, limits) = (&caller.tenant.throttles, &caller.tenant.limits);
    if !throttles.principal_rates.admits(&caller.principal) {
        return Err(RpcError::over_limit(format!(
            "the principal_requests_per_second limit is {}",
            limits.principal_requests_per_second
        )));
    }
    if !throttles.rate.admits() {
        return Err(RpcError::over_limit(format!(
            "the tenant's requests_per_second limit is {}",
            limits.requests_per_second
        )));
    }
    check_buffers(&caller.tenant.account)
}

/// Refuses more work for a tenant whose clients are not reading what they asked for.
pub fn check_buffers(account: &Account) -> Result<(), RpcError> {
    if account.buffers.used() > account.buffers.limit() {
        return Err(RpcError::over_limit(
            "too many of the tenant's large answers are waiting to be read",
        ));
    }
    Ok(())
}

fn needs_stream(outbox: Option<&Outbox>) -> Result<&Outbox, RpcError> {
    outbox.ok_or_else(|| {
        RpcError::refused(
            406,
            "this needs a stream, so Accept must allow text/event-stream",
        )
    })
}
