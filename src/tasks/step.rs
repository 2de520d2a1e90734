//! Runs one claimed step under its lease, and saves what came of it.

use std::{sync::Arc, time::Duration};

use tracing::Instrument;

use super::{
    Tasks,
    record::{self, Checkpoint, StoredCall},
};
use crate::{
    access::Principal,
    catalog::Caller,
    invoke::{Call, StepError, Stepped},
    protocol::{Kind, Method, PayloadKind, RpcError, json::to_text},
    sandbox::{CallContext, Step},
    store::{Lease, StoreError, TaskRow},
    telemetry::{Outcome, SPAN_TARGET, now_ms},
};

/// Growth below this is noticed only when the tenant next creates a task.
const UNCHECKED_BYTES: u64 = 4096;
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// A finished step's result is worth waiting for a store that is down.
const SAVE_ATTEMPTS: usize = 1200;

impl Tasks {
    pub(super) async fn run_step(&self, row: TaskRow, call: String) {
        let lease = Lease {
            task_id: row.id.clone(),
            fence: row.fence,
        };
        let stepped = tokio::select! {
            stepped = self.attempt(&row, &call, &lease) => stepped,
            () = self.keep_lease(&lease) => return self.meters.leases_lost.inc(),
        };
        let mut next = row.clone();
        match stepped {
            Ok(stepped) => record::advance(&mut next, Ok(stepped)),
            Err(StepError::Failed(error)) => record::advance(&mut next, Err(error)),
            Err(StepError::Refused(error)) if error.refusal_status() == Some(403) => {
                record::advance(&mut next, Err(error))
            }
            // `leased` stays as it was claimed, so that an earlier interruption is not forgotten.
            Err(StepError::Refused(_)) => {
                next.due_at = Some(now_ms() + RETRY_AFTER.as_millis() as i64)
            }
            Err(StepError::Interrupted(_)) => {
                (next.leased, next.due_at) = (true, Some(now_ms() + RETRY_AFTER.as_millis() as i64))
            }
        }
        let renewing = async {
            self.keep_lease(&lease).await;
            std::future::pending().await
        };
        tokio::select! {
            () = self.save(next, lease.fence) => {}
            () = renewing => {}
        }
    }

    /// Resolves when the lease has been taken away, by a cancellation or by another node.
    async fn keep_lease(&self, lease: &Lease) {
        let length = self.config.lease;
        loop {
            tokio::time::sleep((length / 3).min(Duration::from_secs(1))).await;
            if let Ok(false) = self
                .catalog
                .store
                .renew_lease(lease.clone(), length.as_millis() as i64)
                .await
            {
                return;
            }
        }
    }

    async fn save(&self, next: TaskRow, fence: i64) {
        for _ in 0..SAVE_ATTEMPTS {
            let replacement = next.clone();
            let saved =
                self.catalog
                    .store
                    .edit_task(next.server_id, next.id.clone(), None, move |row| {
                        let holds = row.fence == fence && row.leased;
                        if holds {
                            *row = replacement;
                        }
                        holds
                    });
            match saved.await {
                Ok(Some((row, true))) => return self.meters.count_if_final(row.status),
                Ok(_) | Err(StoreError::Outdated) => return self.meters.leases_lost.inc(),
                Err(_) => tokio::time::sleep(RETRY_AFTER).await,
            }
        }
    }

    async fn attempt(
        &self,
        row: &TaskRow,
        call: &str,
        lease: &Lease,
    ) -> Result<Stepped, StepError> {
        let failed = |message: &str| StepError::Failed(RpcError::internal(message));
        let call: StoredCall =
            serde_json::from_str(call).map_err(|_| failed("the task's record cannot be read"))?;
        let mut found = self.find(row, &call).await;
        if matches!(found, Ok(None)) {
            self.catalog
                .sync()
                .await
                .map_err(|error| StepError::Refused(error.into()))?;
            found = self.find(row, &call).await;
        }
        let found = found.map_err(|error| StepError::Refused(error.into()))?;
        let (caller, target) =
            found.ok_or_else(|| failed("the task's plugin version or tool no longer exists"))?;
        if row.leased && !target.tool().is_some_and(|tool| tool.is_repeatable) {
            return Err(failed(
                "a step was cut off, and the tool declares neither idempotentHint nor readOnlyHint, so it was not run again",
            ));
        }
        let trace = self.tracer.start(call.trace, || {
            let name = format!("task step {}", row.tool);
            tracing::info_span!(target: SPAN_TARGET, parent: None, "task step", otel.name = name, gen_ai.tool.name = row.tool, berth.tenant = call.tenant, berth.server = call.server)
        });
        let span = trace.span.clone();
        let context = CallContext {
            caller: Some(call.identity),
            capabilities: call.client.capabilities.clone(),
            meta: call.meta,
            lease: Some(lease.clone()),
            trace,
            ..CallContext::default()
        };
        let Checkpoint {
            state, responses, ..
        } = Checkpoint::of(row);
        let (method, responses) = (
            Method::CallTool.as_str().to_owned(),
            responses.map(|responses| to_text(&responses)),
        );
        let step = Step {
            method,
            name: call.pin.name,
            arguments: call.arguments,
            state,
            responses,
        };
        let offer = self
            .catalog
            .offer(&caller)
            .await
            .map_err(StepError::Failed)?;
        let running = Call {
            catalog: &self.catalog,
            caller: &caller,
            offer,
            context: Arc::new(context),
            kind: PayloadKind::Tool,
            name: &row.tool,
        };
        let (_, stepped) = running
            .step(&target, step, target.runner.program.limits().timeout)
            .instrument(span)
            .await?;
        if let Stepped::NeedInput { requests, .. } = &stepped {
            requests
                .check_against(&call.client)
                .map_err(StepError::Failed)?;
        }
        let growth = match &stepped {
            Stepped::Complete(payload) => payload.size(),
            Stepped::NeedInput { state, .. } | Stepped::Pending { state, .. } => state
                .as_ref()
                .map_or(0, String::len)
                .saturating_sub(row.checkpoint.len()),
        } as u64;
        if growth > UNCHECKED_BYTES
            && let Err(error) = self
                .allowances
                .take(&self.catalog.store, &caller.tenant, 0, growth)
                .await
            && error.outcome() == Outcome::Limited
        {
            return Err(StepError::Failed(error));
        }
        Ok(stepped)
    }

    async fn find(
        &self,
        row: &TaskRow,
        call: &StoredCall,
    ) -> Result<Option<(Caller, Arc<crate::catalog::Target>)>, StoreError> {
        let Some((tenant, server)) = self
            .catalog
            .server(&call.tenant, &call.server)
            .filter(|(_, server)| server.id == row.server_id)
        else {
            return Ok(None);
        };
        let caller = Caller {
            tenant,
            server,
            principal: Arc::new(Principal {
                id: row.owner.clone(),
                ..Principal::default()
            }),
        };
        Ok(self
            .catalog
            .pinned_target(&caller, &call.pin, Kind::Tool)
            .await?
            .map(|target| (caller, target)))
    }
}
