//! One step of a call, for requests and tasks alike: admit, validate, run, check and filter.

mod filters;
mod outcome;

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

pub use outcome::{StepError, Stepped};
use tokio::sync::SemaphorePermit;
use tracing::Instrument;

use crate::{
    catalog::{Caller, Catalog, ChangeError, Editor, Offer, PluginPath, Subject, Target},
    protocol::{Payload, PayloadKind, RpcError},
    sandbox::{CallContext, Fault, Step},
    shard::{leave_worker, run_fairly},
    telemetry::{Outcome, child_span},
};

/// Longer than this, an answer would come too late to be of use to most callers.
const QUEUE_PATIENCE: Duration = Duration::from_secs(2);
/// The most JSON that is read on an I/O worker in one go.
pub const WORKER_BYTES: usize = 128 << 10;

/// What all the steps of one call share.
pub struct Call<'a> {
    pub catalog: &'a Arc<Catalog>,
    pub caller: &'a Caller,
    pub offer: &'a Offer,
    pub context: Arc<CallContext>,
    pub kind: PayloadKind,
    /// The tool, prompt or URI as the client named it.
    pub name: &'a str,
}

impl Call<'_> {
    /// Runs `step` for at most `time`, and hands it back for the next one to be made from.
    pub async fn step(
        &self,
        target: &Arc<Target>,
        step: Step,
        time: Duration,
    ) -> Result<(Step, Stepped), StepError> {
        let _place = self.admit(target).await.map_err(StepError::Refused)?;
        let (kind, context, running) = (self.kind, self.context.clone(), target.clone());
        let span = child_span("plugin run", "internal");
        let work = Box::pin(async move {
            let stepped = run(&running, kind, &step, &context, time)
                .instrument(span)
                .await;
            (step, stepped)
        });
        let ((step, stepped), spent) = run_fairly(
            &self.catalog.compute,
            &self.caller.tenant.account,
            &target.cost,
            work,
        )
        .await;
        let mut stepped = stepped.or_else(|error| self.settle(target, error));
        if self.context.catalog_changed.swap(false, Relaxed)
            && let Err(error) = Box::pin(self.describe_again(target)).await
        {
            stepped = self.settle(target, error.into());
        }
        count(target, &stepped, spent);
        match stepped? {
            Stepped::Complete(payload) => Ok((
                step,
                Stepped::Complete(
                    self.filter_result(payload)
                        .await
                        .map_err(StepError::after_running)?,
                ),
            )),
            unfinished => Ok((step, unfinished)),
        }
    }

    async fn admit(&self, target: &Target) -> Result<SemaphorePermit<'_>, RpcError> {
        self.catalog
            .check_not_blocked(&target.runner.digest)
            .map_err(|reason| RpcError::refused(403, reason))?;
        self.enter().await
    }

    async fn enter(&self) -> Result<SemaphorePermit<'_>, RpcError> {
        let tenant = &self.caller.tenant;
        tenant
            .throttles
            .calls
            .enter(QUEUE_PATIENCE)
            .await
            .ok_or_else(|| {
                let (running, queued) = (tenant.limits.calls_in_flight, tenant.limits.queued_calls);
                RpcError::over_limit(format!(
                    "the tenant is at its limit of {running} calls in flight and {queued} queued"
                ))
            })
    }

    /// What a caller is told of a fault: a tool's is a result, so that the model can read it.
    fn settle(&self, target: &Target, error: outcome::Unsettled) -> Result<Stepped, StepError> {
        let fault = match error {
            outcome::Unsettled::Failure(error) => return Err(StepError::Failed(error)),
            outcome::Unsettled::Fault(fault) => fault,
        };
        target.runner.program.report(&fault, &self.context);
        match fault {
            Fault::NoInstance => Err(StepError::Refused(RpcError::unavailable(fault.to_string()))),
            Fault::Store(error) => Err(StepError::Interrupted(error.into())),
            _ if self.kind == PayloadKind::Tool => {
                Ok(Stepped::Complete(Payload::tool_error(&fault.to_string())))
            }
            _ => Err(StepError::Failed(RpcError::internal(fault.to_string()))),
        }
    }

    async fn describe_again(&self, target: &Target) -> Result<(), Fault> {
        let (server, runner) = (&self.caller.server, &target.runner);
        let path = PluginPath {
            tenant: server.tenant.clone(),
            server: server.name.clone(),
            plugin: runner.plugin.clone(),
        };
        match (Editor {
            catalog: self.catalog.clone(),
            actor: None,
            mandate: Some((self.caller.tenant.id, None)),
        })
        .describe_again(&path, runner.version)
        .await
        {
            Ok(()) | Err(ChangeError::NotFound(_)) => Ok(()),
            Err(ChangeError::Store(error)) => Err(Fault::Store(error)),
            Err(refusal) => Err(Fault::Invalid(format!(
                "its changed catalog was refused: {refusal}"
            ))),
        }
    }
}

async fn run(
    target: &Target,
    kind: PayloadKind,
    step: &Step,
    context: &Arc<CallContext>,
    time: Duration,
) -> Result<Stepped, outcome::Unsettled> {
    if step.arguments.len() > WORKER_BYTES {
        leave_worker().await;
    }
    match &target.subject {
        Subject::Tool(tool) => {
            if let Err(fault) = tool.check_arguments(&step.arguments).await {
                return Ok(Stepped::Complete(Payload::tool_error(&format!(
                    "invalid arguments: {fault}"
                ))));
            }
        }
        Subject::Prompt(prompt) => {
            prompt
                .check_arguments(&step.arguments)
                .map_err(|fault| RpcError::invalid_params(format!("invalid arguments: {fault}")))?;
        }
        Subject::Resource(_) | Subject::Plugin => {}
    }
    outcome::check(
        target,
        kind,
        target.runner.program.step(step, context, time).await?,
    )
    .await
}

fn count(target: &Target, stepped: &Result<Stepped, StepError>, spent: Duration) {
    let ending = match stepped {
        Ok(Stepped::Complete(payload)) => Some(if payload.is_error() {
            Outcome::ToolError
        } else {
            Outcome::Ok
        }),
        Ok(_) => None,
        Err(error) => Some(error.rpc().outcome()),
    };
    target.runner.program.journal().count(
        spent,
        ending.is_some(),
        ending.is_some_and(|outcome| outcome != Outcome::Ok),
    );
    if let Some(outcome) = ending {
        target.runner.meter.count(outcome);
    }
}
