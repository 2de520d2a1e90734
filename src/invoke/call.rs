//! Admits a step, runs it, and decides what its ending means for the call.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tracing::Instrument;

use super::validation::run_validated;
use crate::{
    catalog::{Caller, Catalog, Checks, Hop, ServerIndex, SnapshotBuilder, Target, VersionPin},
    changes::{Actor, Authority, ChangeError, Editor, PluginPath},
    delegation::{Delegation, Missing},
    protocol::{Invalid, Kind, OverLimit, Payload, PayloadKind, Refusal, RpcError, Unavailable},
    sandbox::{CallContext, Fault, StepError, StepInput, StepResult},
    scheduler::{Permit, Timed},
    telemetry::{Outcome, Reason, child_span},
    tenancy::UpstreamPermit,
};

/// What running steps needs of the node.
pub struct StepServices {
    /// For the blocked digests.
    pub catalog: Arc<Catalog>,
    /// For older versions that a call is pinned to.
    pub builder: Arc<SnapshotBuilder>,
    /// For a plugin that changes its own manifest.
    pub editor: Editor,
    /// For the callers' own tokens.
    pub delegation: Arc<Delegation>,
}

impl StepServices {
    /// The target of a call that began on a given plugin version, and the way to it. `None` if that
    /// version is gone. `name` is the one that the client gave.
    pub async fn pinned_target(
        &self,
        caller: &Caller,
        pin: &VersionPin,
        kind: Kind,
        name: &str,
        checks: Checks,
    ) -> Result<Option<(Vec<Hop>, Arc<Target>)>, RpcError> {
        let hops = self
            .catalog
            .hops_via(caller, name, &pin.via, checks)
            .await?;
        let owner = hops.last().map_or(caller, |hop| &hop.caller);
        let target = self.builder.pinned_target(owner, pin, kind).await?;
        Ok(target.map(|target| (hops, target)))
    }

    pub(super) fn check_not_blocked(&self, target: &Target) -> Result<(), RpcError> {
        Ok(self.catalog.check_not_blocked(&target.runner.digest)?)
    }

    /// Stores the manifest that the target's plugin gives now.
    async fn describe_again(&self, caller: &Caller, target: &Target) -> Result<(), Fault> {
        let path = PluginPath {
            tenant: caller.tenant.name.clone(),
            server: caller.server.name.clone(),
            plugin: target.runner.plugin.clone(),
        };
        let authority = Some(Authority {
            tenant_id: caller.tenant.id,
            request: None,
        });
        let editor = self.editor.acting_as(Actor {
            authority,
            ..Actor::default()
        });
        match editor.describe_again(&path, target.runner.version).await {
            Ok(()) | Err(ChangeError::NotFound(_)) => Ok(()),
            Err(ChangeError::Store(error)) => Err(Fault::Store(error)),
            Err(error) => Err(Invalid::new(error)
                .within("its changed catalog was refused")
                .into()),
        }
    }
}

/// What all the steps of one call share.
pub struct Call<'a> {
    pub step_services: &'a StepServices,
    pub caller: &'a Caller,
    pub index: &'a ServerIndex,
    pub context: Arc<CallContext>,
    pub kind: PayloadKind,
    /// The tool, prompt or URI as the client named it.
    pub name: &'a str,
    /// Empty unless the tool is mounted.
    pub hops: &'a [Hop],
}

/// The right to run one step.
pub struct StepPermit {
    call: Permit,
    upstream: Option<UpstreamPermit>,
}

impl Call<'_> {
    /// The caller at the server whose plugin runs.
    pub fn at_owner(&self) -> &Caller {
        self.hops.last().map_or(self.caller, |hop| &hop.caller)
    }

    /// Admits, runs and checks one step, which may take at most `time`.
    pub async fn step(
        &self,
        target: &Arc<Target>,
        step: &mut StepInput,
        time: Duration,
    ) -> Result<StepResult, StepError> {
        let permit = self.admit(target).await?;
        let ran = self.run(&permit, target, step, time).await;
        self.check(permit, target, ran).await
    }

    /// Gets the caller's own tokens for the next step, if the target's plugin has any use for them.
    pub async fn get_user_tokens(&self, target: &Target) -> Result<(), Missing> {
        if target.settings.user_credentials.is_empty() {
            return Ok(());
        }
        let delegation = &self.step_services.delegation;
        Box::pin(delegation.attach(self.at_owner(), target, &self.context)).await
    }

    /// For a call that ends since its user has not connected an account. What the user is told can
    /// hold a link that is theirs alone, so the record does not get it.
    pub fn note_missing_user_token(&self) {
        let detail = "the user has no usable connection for one of the plugin's user_credentials";
        self.context
            .notes
            .fail(Reason::Unauthenticated.because(detail));
    }

    /// Takes one of the owner's call permits, and refuses a blocked plugin, a revoked caller or a
    /// withdrawn share.
    pub async fn admit(&self, target: &Target) -> Result<StepPermit, StepError> {
        let tenant = &self.at_owner().tenant.handle;
        let refused = |limit: OverLimit| StepError::Refused(limit.into());
        let mut upstream = None;
        if target.has_source {
            let calls = target.runner.upstream.get_or_init(Arc::default);
            upstream = Some(tenant.upstream_permit(calls).await.map_err(refused)?);
        }
        let permit = StepPermit {
            call: tenant.call_permit().await.map_err(refused)?,
            upstream,
        };
        // These come after the wait, in which the operator may have made a change.
        self.step_services
            .check_not_blocked(target)
            .map_err(StepError::Failed)?;
        let catalog = &self.step_services.catalog;
        if self.context.lease.is_some() && catalog.is_suspended(self.caller.tenant.id) {
            return Err(StepError::Refused(Refusal::Suspended.into()));
        }
        // A task belongs to no connection, and goes on whatever becomes of its owner's credential.
        if self.caller.tenant.is_superseded() && self.context.lease.is_none() {
            let refreshed = catalog.refresh(&mut self.caller.clone());
            refreshed.map_err(|refusal| StepError::Failed(refusal.into()))?;
        }
        let checks = match self.context.lease {
            Some(_) => Checks::Shares,
            None => Checks::All,
        };
        catalog
            .check_still_mounted(self.caller, self.name, self.hops, checks)
            .map_err(|refusal| StepError::Failed(refusal.into()))?;
        Ok(permit)
    }

    /// Validates the arguments, runs the step and validates its result, all on the tenant's time.
    pub async fn run(
        &self,
        _: &StepPermit,
        target: &Arc<Target>,
        step: &mut StepInput,
        time: Duration,
    ) -> Timed<Result<StepResult, StepError>> {
        // The work may move to another thread, so it owns its inputs, and gives the step back.
        let lent = std::mem::take(step);
        self.context.notes.follow(target.runner.plugin_id);
        self.context.hops_passed.store(self.hops.len(), Relaxed);
        let running = target.clone();
        let context = self.context.clone();
        let kind = self.kind;
        let span = child_span("plugin run", "internal");
        let work = Box::pin(async move {
            let result = run_validated(&running, kind, &lent, &context, time)
                .instrument(span)
                .await;
            (lent, result)
        });
        let owner = &self.at_owner().tenant.handle;
        let requester = &self.caller.tenant.handle;
        let notes = self.context.notes.clone();
        let ran = owner
            .run_step(requester, &target.history, notes, work)
            .await;
        let (returned, output) = ran.output;
        *step = returned;
        Timed {
            output,
            spent: ran.spent,
        }
    }

    /// Turns a fault into what the client is told, counts the step, and filters a finished result.
    /// The filters run under the step's permit, which is given back at the end.
    pub async fn check(
        &self,
        permit: StepPermit,
        target: &Target,
        ran: Timed<Result<StepResult, StepError>>,
    ) -> Result<StepResult, StepError> {
        drop(permit.upstream);
        let mut result = match ran.output {
            Err(StepError::Fault(fault)) => self.answer_fault(target, fault),
            other => other,
        };
        if self.context.manifest_changed.swap(false, Relaxed)
            && let Err(fault) =
                Box::pin(self.step_services.describe_again(self.at_owner(), target)).await
        {
            result = self.answer_fault(target, fault);
        }
        count(target, &result, ran.spent);
        match result {
            Ok(StepResult::Complete(payload)) if self.has_filters() => {
                let filtered = Box::pin(self.filter_result(permit.call, payload)).await;
                filtered
                    .map(StepResult::Complete)
                    .map_err(error_after_running)
            }
            other => other,
        }
    }

    /// A tool's fault becomes a result, so that the model can read it.
    fn answer_fault(&self, target: &Target, fault: Fault) -> Result<StepResult, StepError> {
        target.runner.program.report(&fault, &self.context);
        self.context.notes.fail(fault.failure());
        match fault {
            Fault::NoInstance => Err(StepError::Refused(Unavailable::NoInstance.into())),
            Fault::NoRoom(resource) => Err(StepError::Refused(Unavailable::Short(resource).into())),
            Fault::Shed(resource) => {
                Err(StepError::Interrupted(Unavailable::Short(resource).into()))
            }
            Fault::NotReady => Err(StepError::Refused(Unavailable::CodeNotReady.into())),
            Fault::Store(error) => Err(StepError::Interrupted(error.into())),
            _ if self.kind == PayloadKind::Tool => Ok(StepResult::Complete(Payload::tool_error(
                &fault.to_string(),
            ))),
            _ => Err(StepError::Failed(RpcError::internal(fault.to_string()))),
        }
    }
}

/// The step has run, so a node that is unavailable now has interrupted it, and not refused it.
fn error_after_running(error: RpcError) -> StepError {
    match error.refusal() {
        Some(Refusal::Unavailable(_)) => StepError::Interrupted(error),
        _ => StepError::Failed(error),
    }
}

/// Adds a step to its plugin's usage and, if it ended the call, to its version's metrics.
fn count(target: &Target, result: &Result<StepResult, StepError>, spent: Duration) {
    let ending = match result {
        Ok(StepResult::Complete(payload)) if payload.is_error() => Some(Outcome::ToolError),
        Ok(StepResult::Complete(_)) => Some(Outcome::Ok),
        Ok(_) => None,
        Err(error) => Some(error.outcome()),
    };
    let is_error = ending.is_some_and(|outcome| outcome != Outcome::Ok);
    target
        .runner
        .program
        .journal()
        .count(spent, ending.is_some(), is_error);
    if let Some(outcome) = ending {
        target.runner.meter.count(outcome);
    }
}
