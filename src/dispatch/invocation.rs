//! A tool call, a prompt or a resource read, through the eight stages of `docs/architecture.md`.

use std::{ops::ControlFlow, sync::Arc, time::Instant};

use super::{
    connecting::Start,
    continuation::Continuations,
    conversation::Conversations,
    record::Record,
    requester::Requester,
    steps::{Unfinished, task_at_once},
    targets::{Resolved, authorise, check_request, read_skill_file},
};
use crate::{
    invoke::{Call, StepServices},
    protocol::{Invocation, Kind, Meta, OverLimit, Reply, RpcError, TaskMode, json::to_text},
    sandbox::{StepInput, StepResult},
    tasks::Tasks,
};

/// Serves the requests that run a plugin.
pub struct CallHandler {
    pub step_services: Arc<StepServices>,
    pub tasks: Arc<Tasks>,
    pub continuations: Continuations,
    pub conversations: Arc<Conversations>,
}

impl CallHandler {
    pub(super) async fn invoke(
        &self,
        requester: Requester<'_>,
        mut invocation: Invocation,
        meta: Meta,
        record: &mut Record<'_>,
    ) -> Result<Reply, RpcError> {
        // 1. Authenticate. The transport has had the `Authenticator` make the caller.
        let caller = requester.caller;
        let index = caller.index().await?;

        // 2. Decode. The era's codec has made `invocation`; this finds the target that it names.
        if invocation.kind == Kind::Resource
            && let Some(known) = index.respell(&invocation.name)
        {
            invocation.name = known;
        }
        let mut resolved = self.resolve(caller, index, &invocation).await?;
        let hops = resolved
            .as_mut()
            .map(|found| std::mem::take(&mut found.hops));
        let hops = hops.unwrap_or_default();
        let name = std::mem::take(&mut invocation.name);
        match &resolved {
            Some(resolved) if hops.is_empty() => record.set_target(&resolved.target, &name),
            _ => record.set_name(&name),
        }
        let call = Call {
            step_services: &self.step_services,
            caller,
            index,
            context: requester.call_context(meta, &hops, record),
            kind: invocation.kind.payload(),
            name: &name,
            hops: &hops,
        };

        // 3. Authorise. The `Dispatcher` has applied the tenant's and the principal's rate limits.
        // A plugin that acts as its caller also needs that user's tokens.
        let exists = resolved.is_some() || index.skill_file(&name).is_some();
        authorise(caller, invocation.kind, &name, exists)?;
        let Some(Resolved {
            target,
            variables,
            state,
            connecting,
            ..
        }) = resolved
        else {
            return Box::pin(read_skill_file(&call, invocation.kind)).await;
        };
        if !hops.is_empty() {
            // The owner's limits are not spent on a caller whom this server's rules refuse.
            record.admit_through(&hops, &target, &name).await?;
        }
        check_request(requester, &target, &name, &mut invocation).await?;
        if !target.rate.allows() {
            return Err(OverLimit::ToolRate(name).into());
        }

        let mut responses = None;
        if connecting.is_some() || !target.settings.user_credentials.is_empty() {
            let start = Start {
                target: &target,
                invocation: &invocation,
                variables: &variables,
                state: &state,
                connecting,
            };
            match Box::pin(self.connect_at_start(requester, &call, start)).await {
                ControlFlow::Continue(for_plugin) => responses = for_plugin,
                ControlFlow::Break(reply) => return reply,
            }
        } else if let Some(given) = &invocation.responses {
            responses = Some(to_text(given));
        }

        // 4. Filter the arguments. They are also kept as they were sent: if the call asks for
        // input, its sealed state is bound to those.
        let sent_arguments = call.has_filters().then(|| invocation.arguments.clone());
        let arguments = variables.clone().unwrap_or(invocation.arguments);
        let arguments = call.filter_arguments(arguments).await?;
        if let TaskMode::Requested { ttl } = invocation.task {
            let task = task_at_once(requester, &call, &target, arguments, ttl);
            return Box::pin(self.create_task(caller, task)).await;
        }

        // 5. Admit.
        let timeout = target.runner.program.limits().timeout;
        let deadline = Instant::now() + timeout;
        let permit = call.admit(&target).await?;

        // 6. Run the first step, with its arguments and its result validated.
        let mut step = StepInput {
            method: call.kind.method().as_str().to_owned(),
            name: match invocation.kind {
                Kind::Resource => name.clone(),
                Kind::Tool | Kind::Prompt => target.name().to_owned(),
            },
            arguments,
            state,
            responses,
        };
        let ran = call.run(&permit, &target, &mut step, timeout).await;

        // 7. Check how the step ended, and filter its result.
        let result = call.check(permit, &target, ran).await?;

        // 8. Encode. The `Dispatcher` encodes, counts and audits the reply that this returns.
        match result {
            StepResult::Complete(mut payload) => {
                // An answer that rests on one caller's input must not be cached for others.
                if step.responses.is_some() || step.state.is_some() {
                    payload.forbid_caching();
                }
                Ok(Reply::Payload(payload))
            }
            unfinished => {
                let rest = Unfinished {
                    requester,
                    call: &call,
                    target: &target,
                    step,
                    task_mode: invocation.task,
                    sent_arguments,
                    variables,
                    deadline,
                };
                Box::pin(self.drive_steps(rest, unfinished)).await
            }
        }
    }
}
