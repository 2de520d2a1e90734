//! Tool calls, prompts, resource reads and completions: finds the target, and drives its steps.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;

use super::{Dispatcher, Record, continuation, needs_stream};
use crate::{
    catalog::{Caller, Offer, Target, TaskSupport},
    invoke::{Call, Stepped, WORKER_BYTES},
    protocol::{
        Capabilities, Client, Completion, Invocation, Kind, LogLevel, Meta, Mirrored, Outbox,
        Payload, PayloadKind, Reply, RpcError, TaskMode, code, json::to_text,
    },
    sandbox::{CallContext, Fault, Reporter, Step},
    subscriptions::StreamSlot,
    tasks::NewTask,
    telemetry::Trace,
};

/// For one call of a client that answers the server's requests.
const MAX_INPUT_ROUNDS: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Asked<'a> {
    pub caller: &'a Caller,
    pub client: &'a Client,
    pub outbox: Option<&'a Outbox>,
}

impl Dispatcher {
    pub(super) async fn invoke(
        &self,
        asked: Asked<'_>,
        invocation: Invocation,
        meta: Meta,
        record: &mut Record<'_>,
    ) -> Result<Reply, RpcError> {
        let Invocation {
            kind,
            name,
            arguments,
            responses,
            sealed_state,
            mirrored,
            task,
        } = invocation;
        let (caller, offer) = (asked.caller, self.catalog.offer(asked.caller).await?);
        let context = self.context(asked, meta, &record.trace);
        let call = Call {
            catalog: &self.catalog,
            caller,
            offer,
            context,
            kind: kind.payload(),
            name: &name,
        };
        let found = match &sealed_state {
            None => find(offer, kind, &name)
                .map(|(target, variables)| (target.clone(), variables, None)),
            Some(sealed) => {
                Some(Box::pin(self.resume(caller, kind, &name, &arguments, sealed)).await?)
            }
        };
        if let Some((target, ..)) = &found {
            record.aim(target, &name);
        }
        authorise(
            caller,
            kind,
            &name,
            found.is_some() || offer.skill_file(&name).is_some(),
        )?;
        let Some((target, variables, state)) = found else {
            return Box::pin(read_skill_file(&call, kind)).await;
        };
        if let Some(mirrored) =
            mirrored.filter(|_| target.tool().is_some_and(|tool| !tool.mirrored.is_empty()))
        {
            Box::pin(self.check_headers(caller, target.clone(), mirrored, arguments.clone()))
                .await?;
        }
        check_task_mode(&target, task, asked.client)?;
        if !target.rate.admits() {
            return Err(RpcError::over_limit(format!(
                "the tool {name} is at its limit of calls per second"
            )));
        }
        // A continuation is bound to what the client sent, which a filter may be about to rewrite.
        let sent = offer.has_filters().then(|| arguments.clone());
        let arguments = call
            .filter_arguments(variables.clone().unwrap_or(arguments))
            .await?;
        if let TaskMode::Requested { ttl } = task {
            let (client, context) = (asked.client, &*call.context);
            let new = NewTask {
                target: &target,
                client,
                context,
                arguments,
                state: None,
                start_after: Duration::ZERO,
                message: None,
                ttl,
            };
            return Ok(Reply::TaskCreated(
                Box::pin(self.tasks.create(caller, new)).await?.into(),
            ));
        }
        let own_name = if kind == Kind::Resource {
            &name
        } else {
            target.name()
        }
        .to_owned();
        let method = call.kind.method().as_str().to_owned();
        let step = Step {
            method,
            name: own_name,
            arguments,
            state,
            responses: responses.map(|responses| to_text(&responses)),
        };
        let (started, timeout) = (Instant::now(), target.runner.program.limits().timeout);
        match call.step(&target, step, timeout).await? {
            (step, Stepped::Complete(mut payload)) => {
                // An answer that rests on someone's input is not the resource's for everyone.
                if step.responses.is_some() || step.state.is_some() {
                    payload.forbid_caching();
                }
                Ok(Reply::Payload(payload))
            }
            unfinished => {
                let rest = Rest {
                    asked,
                    call: &call,
                    target: &target,
                    task,
                    sent,
                    variables,
                    deadline: started + timeout,
                };
                Box::pin(self.carry_on(rest, unfinished)).await
            }
        }
    }

    async fn check_headers(
        &self,
        caller: &Caller,
        target: Arc<Target>,
        mirrored: Mirrored,
        arguments: String,
    ) -> Result<(), RpcError> {
        let is_large = arguments.len() > WORKER_BYTES / 8;
        let check = async move {
            mirrored.check(
                target.tool().map_or(&[], |tool| &tool.mirrored),
                &serde_json::from_str(&arguments).unwrap_or_default(),
            )
        };
        if is_large {
            self.catalog
                .compute
                .run(&caller.tenant.account, check)
                .await
        } else {
            check.await
        }
    }

    async fn resume(
        &self,
        caller: &Caller,
        kind: Kind,
        name: &str,
        arguments: &str,
        sealed: &str,
    ) -> Result<Found, RpcError> {
        let continuation = self.open_continuation(
            &continuation::binding(caller, kind, name, arguments),
            sealed,
        )?;
        let target = self
            .catalog
            .pinned_target(caller, &continuation.pin, kind)
            .await?;
        let target = target.ok_or_else(|| {
            RpcError::invalid_params(
                "the plugin version that began this call is gone; start it again",
            )
        })?;
        Ok((target, continuation.variables, continuation.state))
    }

    /// Drives a call whose first step did not finish it.
    async fn carry_on(
        &self,
        rest: Rest<'_>,
        (mut step, mut stepped): (Step, Stepped),
    ) -> Result<Reply, RpcError> {
        let Rest {
            asked:
                Asked {
                    caller,
                    client,
                    outbox,
                },
            call,
            target,
            mut deadline,
            ..
        } = rest;
        let may_become_task = rest.task == TaskMode::ServerDecides
            && target
                .tool()
                .is_some_and(|tool| tool.task_support != TaskSupport::Forbidden)
            && client.capabilities.has_tasks_extension();
        let (mut rounds, mut waiting) = (0, None);
        loop {
            match stepped {
                Stepped::Complete(mut payload) => {
                    payload.forbid_caching();
                    return Ok(Reply::Payload(payload));
                }
                Stepped::NeedInput { requests, state } => {
                    requests.check_against(client)?;
                    if client.retries_with_input() {
                        let sent = if rest.variables.is_some() {
                            "{}"
                        } else {
                            rest.sent.as_ref().unwrap_or(&step.arguments)
                        };
                        let binding = continuation::binding(caller, target.kind(), call.name, sent);
                        return Ok(Reply::InputRequired {
                            requests,
                            sealed_state: self.seal_continuation(
                                &binding,
                                target.pin(),
                                rest.variables,
                                state,
                            ),
                        });
                    }
                    rounds += 1;
                    if rounds > MAX_INPUT_ROUNDS {
                        return Err(RpcError::internal(format!(
                            "the plugin asked for input over {MAX_INPUT_ROUNDS} times"
                        )));
                    }
                    waiting =
                        Some(waiting.map_or_else(|| StreamSlot::take(&self.feeds, caller), Ok)?);
                    let asking = Instant::now();
                    (step.state, step.responses) = (
                        state,
                        Some(to_text(
                            &self
                                .ask_client(caller, client, needs_stream(outbox)?, requests)
                                .await?,
                        )),
                    );
                    deadline += asking.elapsed();
                }
                Stepped::Pending {
                    state,
                    resume_after,
                    message,
                } if may_become_task => {
                    let (context, arguments) = (&*call.context, step.arguments);
                    let new = NewTask {
                        target,
                        client,
                        context,
                        arguments,
                        state,
                        start_after: resume_after,
                        message,
                        ttl: None,
                    };
                    return Ok(Reply::TaskCreated(
                        self.tasks.create(caller, new).await?.into(),
                    ));
                }
                Stepped::Pending { resume_after, .. }
                    if Instant::now() + resume_after >= deadline =>
                {
                    let fault = Fault::Deadline(target.runner.program.limits().timeout);
                    return Ok(Reply::Payload(Payload::tool_error(&format!(
                        "{fault}; a client that supports tasks can wait longer"
                    ))));
                }
                Stepped::Pending {
                    state,
                    resume_after,
                    ..
                } => {
                    waiting =
                        Some(waiting.map_or_else(|| StreamSlot::take(&self.feeds, caller), Ok)?);
                    tokio::time::sleep(resume_after).await;
                    (step.state, step.responses) = (state, None);
                }
            }
            (step, stepped) = call
                .step(
                    target,
                    step,
                    deadline.saturating_duration_since(Instant::now()),
                )
                .await?;
        }
    }

    pub(super) async fn complete(
        &self,
        caller: &Caller,
        client: &Client,
        completion: Completion,
        meta: Meta,
        record: &mut Record<'_>,
    ) -> Result<Reply, RpcError> {
        let (
            Completion {
                kind,
                name,
                arguments,
            },
            offer,
        ) = (completion, self.catalog.offer(caller).await?);
        let target = offer
            .target(kind, &name)
            .filter(|_| caller.access().allows(kind, &name));
        let target = target.ok_or_else(|| {
            RpcError::invalid_params(
                "params.ref names no prompt or resource template of this server",
            )
        })?;
        let Some(completer) = offer.completer(target) else {
            return Payload::parse(PayloadKind::Completion, r#"{"completion":{"values":[]}}"#)
                .map(Reply::Payload)
                .map_err(RpcError::internal);
        };
        let context = self.context(
            Asked {
                caller,
                client,
                outbox: None,
            },
            meta,
            &record.trace,
        );
        let call = Call {
            catalog: &self.catalog,
            caller,
            offer,
            context,
            kind: PayloadKind::Completion,
            name: &name,
        };
        let (method, arguments) = (
            call.kind.method().as_str().to_owned(),
            call.filter_arguments(arguments).await?,
        );
        let step = Step {
            method,
            name: target.name().to_owned(),
            arguments,
            state: None,
            responses: None,
        };
        match call
            .step(completer, step, completer.runner.program.limits().timeout)
            .await?
        {
            (_, Stepped::Complete(payload)) => Ok(Reply::Payload(payload)),
            _ => unreachable!("the other outcomes are faults in a completion"),
        }
    }

    fn context(
        &self,
        Asked {
            caller,
            client,
            outbox,
        }: Asked,
        meta: Meta,
        trace: &Trace,
    ) -> Arc<CallContext> {
        let reporter = outbox.map(|outbox| {
            let (feeds, server_id, session) =
                (self.feeds.clone(), caller.server.id, client.session.clone());
            let log_level = async move {
                let Some(session) = session else {
                    return meta.log_level;
                };
                Some(
                    feeds
                        .interests(server_id, &session)
                        .await
                        .ok()
                        .and_then(|interests| interests.level)
                        .unwrap_or(LogLevel::Info),
                )
            };
            Reporter {
                outbox: outbox.clone(),
                progress_token: meta.progress_token,
                log_level: log_level.boxed().shared(),
                last_progress: None.into(),
            }
        });
        let (caller, capabilities) = (
            Some(caller.principal.identity.clone()),
            client.capabilities.clone(),
        );
        Arc::new(CallContext {
            caller,
            capabilities,
            meta: meta.json,
            reporter,
            trace: trace.clone(),
            ..CallContext::default()
        })
    }
}

/// A target, the variables of the URI that matched it, and the state to go on from.
type Found = (Arc<Target>, Option<String>, Option<String>);

/// What `carry_on` needs of the request.
struct Rest<'a> {
    asked: Asked<'a>,
    call: &'a Call<'a>,
    target: &'a Arc<Target>,
    task: TaskMode,
    sent: Option<String>,
    variables: Option<String>,
    deadline: Instant,
}

fn find<'a>(offer: &'a Offer, kind: Kind, name: &str) -> Option<(&'a Arc<Target>, Option<String>)> {
    match kind {
        Kind::Resource if offer.skill_file(name).is_some() => None,
        Kind::Resource => offer
            .resource(name)
            .map(|(target, variables)| (target, Some(variables))),
        _ => offer.target(kind, name).map(|target| (target, None)),
    }
}

/// What a caller may not use looks like what does not exist, unless another scope would open it.
pub(super) fn authorise(
    caller: &Caller,
    kind: Kind,
    name: &str,
    exists: bool,
) -> Result<(), RpcError> {
    let access = caller.access();
    if exists && access.allows(kind, name) {
        return Ok(());
    }
    if let Some(scope) = access
        .scope_for(kind, name)
        .filter(|_| exists && caller.principal.is_oauth())
    {
        let known = caller
            .principal
            .scopes
            .iter()
            .filter(|held| caller.server.settings.scopes().any(|scope| scope == *held));
        return Err(RpcError::insufficient_scope(
            &known.cloned().chain([scope]).collect::<Vec<_>>(),
        ));
    }
    Err(RpcError {
        hides_denial: exists,
        ..unknown(kind, name)
    })
}

fn unknown(kind: Kind, name: &str) -> RpcError {
    match kind {
        Kind::Tool => RpcError::invalid_params(format!("unknown tool: {name}")),
        Kind::Prompt => RpcError::invalid_params(format!("unknown prompt: {name}")),
        Kind::Resource => RpcError::resource_not_found(name),
    }
}

async fn read_skill_file(call: &Call<'_>, kind: Kind) -> Result<Reply, RpcError> {
    let file = call
        .offer
        .skill_file(call.name)
        .filter(|_| kind == Kind::Resource)
        .ok_or_else(|| unknown(kind, call.name))?;
    call.filter_arguments("{}".into()).await?;
    let payload =
        Payload::parse(PayloadKind::Resource, &file.result).map_err(RpcError::internal)?;
    call.filter_stored_result(payload).await.map(Reply::Payload)
}

fn check_task_mode(target: &Target, mode: TaskMode, client: &Client) -> Result<(), RpcError> {
    let refused = |why: &str| {
        Err(RpcError::new(
            code::METHOD_NOT_FOUND,
            format!("the tool {} {why}", target.listed_name),
        ))
    };
    match (
        target
            .tool()
            .map_or(TaskSupport::Forbidden, |tool| tool.task_support),
        mode,
    ) {
        (TaskSupport::Required, TaskMode::ServerDecides)
            if !client.capabilities.has_tasks_extension() =>
        {
            Err(Capabilities::tasks_extension_missing())
        }
        (TaskSupport::Required, TaskMode::NotRequested) => refused("must be called as a task"),
        (TaskSupport::Forbidden, TaskMode::Requested { .. }) => {
            refused("cannot be called as a task")
        }
        _ => Ok(()),
    }
}
