//! Finds what a request names, and checks that this caller may use it in this way.

use std::sync::Arc;

use super::{
    continuation::{self, Connecting},
    invocation::CallHandler,
    requester::Requester,
};
use crate::{
    catalog::{Caller, Checks, Hop, ServerIndex, Target},
    invoke::Call,
    manifest::TaskSupport,
    protocol::{
        Client, ClientCapabilities, Invocation, Kind, Mirrored, Payload, PayloadKind, Refusal,
        Reply, RpcError, TaskMode, code,
    },
    scheduler::Work,
};

pub(super) struct Resolved {
    pub target: Arc<Target>,
    /// For a resource, the variables of the template that matched its URI, as a JSON object.
    pub variables: Option<String>,
    /// What an earlier step of the call left for this one.
    pub state: Option<String>,
    pub connecting: Option<Box<Connecting>>,
    /// Empty unless the tool is mounted.
    pub hops: Vec<Hop>,
}

impl Resolved {
    fn new(target: Arc<Target>, hops: Vec<Hop>) -> Self {
        Self {
            target,
            variables: None,
            state: None,
            connecting: None,
            hops,
        }
    }
}

/// Returns `None` for a skill's file too, since no plugin runs for it.
fn find(index: &ServerIndex, kind: Kind, name: &str) -> Option<Resolved> {
    let (target, variables) = match kind {
        Kind::Resource if index.skill_file(name).is_some() => return None,
        Kind::Resource => {
            let (target, variables) = index.resource(name)?;
            (target, Some(variables))
        }
        Kind::Tool | Kind::Prompt => (index.target(kind, name)?, None),
    };
    Some(Resolved {
        variables,
        ..Resolved::new(target.clone(), Vec::new())
    })
}

impl CallHandler {
    /// Finds what a request names: among the server's own, or else among the tools that it mounts.
    pub(super) async fn resolve(
        &self,
        caller: &Caller,
        index: &ServerIndex,
        invocation: &Invocation,
    ) -> Result<Option<Resolved>, RpcError> {
        if let Some(sealed) = &invocation.sealed_state {
            return Box::pin(self.resume(caller, invocation, sealed))
                .await
                .map(Some);
        }
        let own = find(index, invocation.kind, &invocation.name);
        if own.is_some() || invocation.kind != Kind::Tool {
            return Ok(own);
        }
        let catalog = &self.step_services.catalog;
        let mounted = catalog.mounted_tool(caller, &invocation.name).await?;
        Ok(mounted.map(|(hops, target)| Resolved::new(target, hops)))
    }

    /// Finds the target of a request that comes back with input, in the version that asked for it.
    async fn resume(
        &self,
        caller: &Caller,
        invocation: &Invocation,
        sealed: &str,
    ) -> Result<Resolved, RpcError> {
        let Invocation {
            kind,
            name,
            arguments,
            ..
        } = invocation;
        let binding = continuation::binding(caller, *kind, name, arguments);
        let continuation = self.continuations.open(&binding, sealed)?;
        let found = self
            .step_services
            .pinned_target(caller, &continuation.pin, *kind, name, Checks::All)
            .await?;
        let (hops, target) = found.ok_or_else(|| {
            RpcError::invalid_params(
                "the plugin version that began this call is gone; start it again",
            )
        })?;
        Ok(Resolved {
            target,
            variables: continuation.variables,
            state: continuation.state,
            connecting: continuation.connecting.map(Box::new),
            hops,
        })
    }
}

/// A name that the rules forbid is reported as unknown. But if another OAuth scope would allow it,
/// an OAuth caller gets a 403 that names the scope.
pub(super) fn authorise(
    caller: &Caller,
    kind: Kind,
    name: &str,
    exists: bool,
) -> Result<(), RpcError> {
    if !exists {
        return Err(unknown(kind, name));
    }
    let access = caller.access();
    if access.allows(kind, name) {
        return Ok(());
    }
    match access.scope_for(kind, name) {
        Some(wanted) if caller.principal.is_oauth() => {
            // The new token must keep the scopes that this server already has a use for.
            let is_used =
                |held: &&String| caller.server.settings.scopes().any(|used| used == *held);
            let mut scopes: Vec<_> = caller
                .principal
                .scopes
                .iter()
                .filter(is_used)
                .cloned()
                .collect();
            scopes.push(wanted);
            Err(Refusal::InsufficientScope(scopes).into())
        }
        _ => Err(unknown(kind, name).hiding_a_denial()),
    }
}

fn unknown(kind: Kind, name: &str) -> RpcError {
    match kind {
        Kind::Tool => RpcError::not_found(format!("unknown tool: {name}")),
        Kind::Prompt => RpcError::not_found(format!("unknown prompt: {name}")),
        Kind::Resource => RpcError::resource_not_found(name),
    }
}

/// Checks what a tool asks of a request: its `Mcp-Param-*` headers, and whether it is a task.
pub(super) async fn check_request(
    requester: Requester<'_>,
    target: &Arc<Target>,
    name: &str,
    invocation: &mut Invocation,
) -> Result<(), RpcError> {
    let wants_headers = target.tool().is_some_and(|tool| !tool.mirrored.is_empty());
    if let Some(headers) = invocation
        .mirrored
        .take()
        .filter(|_| wants_headers && !invocation.is_indirect)
    {
        let arguments = invocation.arguments.clone();
        Box::pin(check_headers(
            requester.caller,
            target.clone(),
            headers,
            arguments,
        ))
        .await?;
    }
    if invocation.is_indirect && matches!(invocation.task, TaskMode::Requested { .. }) {
        return Ok(());
    }
    check_task_mode(target, name, invocation.task, requester.client)
}

async fn check_headers(
    caller: &Caller,
    target: Arc<Target>,
    headers: Mirrored,
    arguments: String,
) -> Result<(), RpcError> {
    let work = Work::BuildValues {
        bytes: arguments.len(),
    };
    let check = async move {
        let expected = target.tool().map_or(&[][..], |tool| &tool.mirrored);
        headers.check(
            expected,
            &serde_json::from_str(&arguments).unwrap_or_default(),
        )
    };
    caller.tenant.handle.run(work, check).await
}

fn check_task_mode(
    target: &Target,
    name: &str,
    mode: TaskMode,
    client: &Client,
) -> Result<(), RpcError> {
    let support = target
        .tool()
        .map_or(TaskSupport::Forbidden, |tool| tool.task_support);
    let reason = match (support, mode) {
        (TaskSupport::Required, TaskMode::ServerDecides)
            if !client.capabilities.has_tasks_extension() =>
        {
            return Err(ClientCapabilities::tasks_extension_missing());
        }
        (TaskSupport::Required, TaskMode::NotRequested) => "must be called as a task",
        (TaskSupport::Forbidden, TaskMode::Requested { .. }) => "cannot be called as a task",
        _ => return Ok(()),
    };
    let message = format!("the tool {name} {reason}");
    Err(RpcError::new(code::METHOD_NOT_FOUND, message))
}

/// The host serves a skill's files itself, but they pass the server's filters like any resource.
pub(super) async fn read_skill_file(call: &Call<'_>, kind: Kind) -> Result<Reply, RpcError> {
    let file = call
        .index
        .skill_file(call.name)
        .filter(|_| kind == Kind::Resource);
    let file = file.ok_or_else(|| unknown(kind, call.name))?;
    call.filter_arguments("{}".into()).await?;
    let payload =
        Payload::parse(PayloadKind::Resource, &file.result).map_err(RpcError::internal)?;
    call.filter_stored_result(payload).await.map(Reply::Payload)
}
