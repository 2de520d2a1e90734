//! Runs one claimed step under its lease, and saves what came of it.

use std::{sync::Arc, time::Duration};

use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{
    connecting::{Attempt, wait_for_tokens},
    endings::{LastStep, Owner},
    quotas::Growth,
    record::{self, Checkpoint, StoredCall},
    runner::TaskRunner,
};
use crate::{
    access::Principal,
    budget::{Denied, Holding, Revocation},
    catalog::{Caller, Checks, Hop, Target},
    invoke::Call,
    protocol::{Kind, Method, PayloadKind, Refusal, RpcError, Unavailable, json::to_text},
    sandbox::{CallContext, StepError, StepInput, StepResult},
    scheduler::Work,
    store::{ClaimedTask, Lease, StoreError, TaskRow},
    telemetry::{SPAN_TARGET, Trace},
    tenancy::TenantHandle,
};

/// Growth below this is noticed only when the tenant next creates a task.
const UNCHECKED_BYTES: usize = 4096;
/// How often a step's record, or its result, is in memory at once.
const COPIES: usize = 2;
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// Longer than other nodes take to look for due tasks.
const LEFT_FOR: Duration = Duration::from_secs(1);
/// A finished step's result is worth waiting five minutes for a store that is down.
const SAVE_ATTEMPTS: usize = 1200;

/// A task's owner at its server, and the tool of the plugin version that began it.
struct Resolved {
    caller: Caller,
    target: Arc<Target>,
    hops: Vec<Hop>,
}

/// A claimed step, and what it holds of the node until it has been saved.
struct Step {
    row: TaskRow,
    call: String,
    lease: Lease,
    memory: Holding,
    revocation: Arc<Revocation>,
    last: LastStep,
}

impl TaskRunner {
    pub(super) async fn run_step(
        self: &Arc<Self>,
        tenant: &Arc<TenantHandle>,
        task: ClaimedTask,
        slot: Holding,
    ) {
        let ClaimedTask { row, call } = task;
        let lease = Lease {
            task_id: row.id.clone(),
            fence: row.fence,
        };
        let kept = self
            .renewals
            .keep(tenant, lease.clone(), row.stored_size(&call) as usize);
        let revocation = Arc::<Revocation>::default();
        let _slot = slot.revocable(&revocation);
        let last = LastStep::default();
        let notes = last.notes.clone();
        let owner = self.tasks.owner_of(&row);
        let step = Step {
            last,
            row,
            call,
            lease: lease.clone(),
            memory: tenant.memory().empty().revocable(&revocation),
            revocation,
        };
        // A task's record can be megabytes, so all of its handling is on the tenant's time.
        let advancing = tenant.run(Work::Unbounded, self.clone().advance(step));
        let step = tokio::select! {
            step = advancing => Some(step),
            () = kept.lost() => None,
        };
        if let Some(owner) = owner {
            self.tasks.count_time(&owner, &notes);
        }
        let Some(step) = step else {
            return self.tasks.meters.leases_lost.inc();
        };
        for host in &step.last.hosts {
            self.tasks.count_time(host, &notes);
        }
        // The save itself ends the lease, so losing the lease must not cut the save short.
        self.save(tenant, step.row, lease.fence, &step.last).await;
    }

    /// Runs the step, and puts its row where that has left the task.
    async fn advance(self: Arc<Self>, mut step: Step) -> Step {
        let short = |resource| RpcError::from(Unavailable::Short(resource));
        let call = std::mem::take(&mut step.call);
        let mut trace = Trace::default();
        let result = match step
            .memory
            .try_grow(COPIES * (call.len() + step.row.checkpoint.len()))
        {
            Err(Denied(resource)) => Err(StepError::Refused(short(resource))),
            Ok(()) => tokio::select! {
                biased;
                result = self.attempt(&step.row, call, &step.lease, &mut step.last, &mut trace) => result,
                resource = step.revocation.revoked() => Err(StepError::Interrupted(short(resource))),
            },
        };
        let row = &mut step.row;
        match result {
            Ok(Attempt::Waits(waiting)) => record::wait_for_user(row, waiting),
            Ok(Attempt::Ran(result)) => {
                if let StepResult::Complete(payload) = &result {
                    step.memory.force_grow(COPIES * payload.size());
                }
                record::advance(row, result);
            }
            Err(StepError::Refused(error)) if is_unreadable(&error) => {
                tracing::debug!(
                    task = row.id,
                    error = error.log_text(),
                    "leaving a task to others"
                );
                record::retry_after(row, LEFT_FOR);
            }
            // `leased` stays as it was claimed, so that an earlier interruption is not forgotten.
            Err(StepError::Refused(_)) => record::retry_after(row, RETRY_AFTER),
            Err(StepError::Interrupted(_)) => {
                row.leased = true;
                record::retry_after(row, RETRY_AFTER);
            }
            Err(error) => record::fail(row, step.last.error.insert(error.into())),
        }
        if row.status.is_final() {
            step.last.trace_id = trace.id();
            if let Some(failure) = step.last.failure(row) {
                trace
                    .span
                    .set_attribute("berth.reason", failure.reason.as_str());
                trace.span.set_attribute("berth.call.id", row.id.clone());
            }
        }
        step
    }

    async fn save(&self, tenant: &TenantHandle, next: TaskRow, fence: i64, step: &LastStep) {
        let meters = &self.tasks.meters;
        let next = Arc::new(next);
        for _ in 0..SAVE_ATTEMPTS {
            match tenant.store().save_step(next.clone(), fence).await {
                Ok(true) => return self.tasks.note_if_ended(&next, step),
                Ok(false) | Err(StoreError::Outdated) => return meters.leases_lost.inc(),
                Err(_) => tokio::time::sleep(RETRY_AFTER).await,
            }
        }
    }

    /// It leaves the step's trace in `trace`.
    async fn attempt(
        &self,
        row: &TaskRow,
        text: String,
        lease: &Lease,
        last: &mut LastStep,
        trace: &mut Trace,
    ) -> Result<Attempt, StepError> {
        let call: StoredCall = record::read(&text).map_err(left_or_failed)?;
        let mut checkpoint = Checkpoint::of(row).map_err(left_or_failed)?;
        let answer = checkpoint.take_answer_to_link();
        let Checkpoint {
            state,
            responses,
            waits_for,
            ..
        } = checkpoint;
        drop(text);
        let Resolved {
            caller,
            target,
            hops,
        } = self.resolve(row, &call).await?;
        last.notes
            .set_owner(target.runner.program.tenant().tenant_id());
        last.hosts = Owner::at_hops(row, &hops);
        if row.leased && !target.tool().is_some_and(|tool| tool.is_repeatable) {
            return Err(failed(
                "a step was cut off, and the tool declares neither idempotentHint nor \
                 readOnlyHint, so it was not run again",
            ));
        }
        *trace = self.tracer.start(call.trace, || {
            tracing::info_span!(
                target: SPAN_TARGET,
                parent: None,
                "task step",
                otel.name = format!("task step {}", row.tool),
                gen_ai.tool.name = row.tool,
                berth.tenant = call.tenant,
                berth.server = call.server,
                berth.principal = row.owner,
                berth.node = self.tasks.accounting.node_name,
            )
        });
        let span = trace.span.clone();
        let context = CallContext {
            identity: Some(call.identity),
            hop_identities: call.hop_identities,
            client_capabilities: call.client.capabilities.clone(),
            meta: call.meta,
            lease: Some(lease.clone()),
            trace: trace.clone(),
            notes: last.notes.clone(),
            ..CallContext::default()
        };
        let mut step = StepInput {
            method: Method::CallTool.as_str().to_owned(),
            name: call.pin.name,
            arguments: call.arguments,
            state,
            responses: responses.map(|responses| to_text(&responses)),
        };
        let running = Call {
            step_services: &self.step_services,
            caller: &caller,
            index: caller.index().await.map_err(left_or_failed)?,
            context: Arc::new(context),
            kind: PayloadKind::Tool,
            name: &row.tool,
            hops: &hops,
        };
        let waiting = wait_for_tokens(&running, &target, &call.client, waits_for, answer);
        if let Some(instead) = waiting.await? {
            if let Attempt::Ran(_) = instead {
                running.note_missing_user_token();
            }
            return Ok(instead);
        }
        let timeout = target.runner.program.limits().timeout;
        let result = running
            .step(&target, &mut step, timeout)
            .instrument(span)
            .await?;
        if let StepResult::NeedInput { requests, .. } = &result {
            requests
                .check_against(&call.client)
                .map_err(StepError::Failed)?;
        }
        self.reserve_growth(&caller, row, &result).await?;
        Ok(Attempt::Ran(result))
    }

    /// Fails the task if what its step has produced does not fit the tenant's `stored_bytes`.
    async fn reserve_growth(
        &self,
        caller: &Caller,
        row: &TaskRow,
        result: &StepResult,
    ) -> Result<(), StepError> {
        let state_bytes = |state: &Option<String>| state.as_ref().map_or(0, String::len);
        let new_bytes = match result {
            StepResult::Complete(payload) => payload.size() + row.checkpoint.len(),
            StepResult::NeedInput { state, requests } => {
                state_bytes(state) + to_text(&requests.0).len()
            }
            StepResult::Pending { state, .. } => state_bytes(state),
        };
        let bytes = new_bytes.saturating_sub(row.checkpoint.len());
        if bytes <= UNCHECKED_BYTES {
            return Ok(());
        }
        let growth = Growth {
            tasks: 0,
            bytes: bytes as u64,
        };
        let store = caller.tenant.handle.store();
        match self
            .tasks
            .quotas
            .reserve(store, &caller.tenant, growth)
            .await
        {
            Err(StoreError::OverLimit(limit)) => Err(StepError::Failed(limit.into())),
            // A store that cannot count just now is no reason to lose the result.
            _ => Ok(()),
        }
    }

    /// Looks a second time after a sync, since another node may have just created the plugin.
    async fn resolve(&self, row: &TaskRow, call: &StoredCall) -> Result<Resolved, StepError> {
        match self.look_up(row, call).await {
            Ok(Some(resolved)) => return Ok(resolved),
            Err(error) if !is_unshared(&error) => return Err(StepError::Refused(error)),
            _ => {}
        }
        let synced = self.follower.sync().await;
        synced.map_err(|error| StepError::Refused(error.into()))?;
        match self.look_up(row, call).await {
            Ok(Some(resolved)) => Ok(resolved),
            Ok(None) => Err(failed("the task's plugin version or tool no longer exists")),
            Err(error) if is_unshared(&error) => Err(StepError::Failed(error)),
            Err(error) => Err(StepError::Refused(error)),
        }
    }

    async fn look_up(
        &self,
        row: &TaskRow,
        call: &StoredCall,
    ) -> Result<Option<Resolved>, RpcError> {
        let found = self.catalog.server(&call.tenant, &call.server);
        let Some((tenant, server)) = found.filter(|(_, server)| server.id == row.server_id) else {
            self.catalog.check_readable(&call.tenant)?;
            return Ok(None);
        };
        let principal = Arc::new(Principal {
            id: row.owner.clone(),
            identity: call.identity.clone(),
            ..Principal::default()
        });
        let caller = Caller {
            tenant,
            server,
            principal,
        };
        let found = self
            .step_services
            .pinned_target(&caller, &call.pin, Kind::Tool, &row.tool, Checks::Shares)
            .await?;
        Ok(found.map(|(hops, target)| Resolved {
            caller,
            target,
            hops,
        }))
    }
}

fn failed(message: &str) -> StepError {
    StepError::Failed(RpcError::internal(message))
}

/// What only this node cannot do leaves the task to the others.
fn left_or_failed(error: RpcError) -> StepError {
    match error.refusal() {
        Some(_) => StepError::Refused(error),
        None => StepError::Failed(error),
    }
}

fn is_unshared(error: &RpcError) -> bool {
    matches!(error.refusal(), Some(Refusal::Unshared))
}

fn is_unreadable(error: &RpcError) -> bool {
    matches!(
        error.refusal(),
        Some(Refusal::Unavailable(Unavailable::Unreadable(_)))
    )
}
