//! Passes a call's arguments and its result through the server's filter plugins.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use super::{
    call::{Call, StepServices},
    validation::read_payload,
};
use crate::{
    catalog::{Caller, ServerIndex, Target},
    manifest::FilterStage,
    protocol::{
        Payload, PayloadKind, Raw, RpcError, Unavailable,
        json::{self, to_text},
    },
    sandbox::{CallContext, Fault, StepError, StepInput, StepResult},
    scheduler::{Permit, Timed, Work, leave_worker_for},
    telemetry::Reason,
};

const MAX_ARGUMENT_DEPTH: usize = 120;

/// A call at one of the servers that it passes, each of which has filters of its own.
struct Station<'a> {
    step_services: &'a StepServices,
    context: &'a Arc<CallContext>,
    kind: PayloadKind,
    position: usize,
    caller: &'a Caller,
    index: &'a ServerIndex,
    name: &'a str,
    /// A policy's filters stand where a call enters its tenant.
    enters_tenant: bool,
}

impl Call<'_> {
    /// Whether it may have any. A policy can add some while the call is under way.
    pub fn has_filters(&self) -> bool {
        self.stations().any(|station| {
            let tenant = &station.caller.tenant;
            let has_own = station.index.has_filters();
            has_own || !tenant.policy.filters().is_empty() || tenant.is_superseded()
        })
    }

    /// Filters run under a call permit of their own here, since no step has been admitted yet.
    pub async fn filter_arguments(&self, mut arguments: String) -> Result<String, RpcError> {
        if !self.has_filters() {
            return Ok(arguments);
        }
        for position in 0..=self.hops.len() {
            arguments = Box::pin(self.station(position).rewrite_arguments(arguments)).await?;
        }
        Ok(arguments)
    }

    /// Filters a result that no step made, and for which no permit is held yet.
    pub async fn filter_stored_result(&self, payload: Payload) -> Result<Payload, RpcError> {
        let permit = self.caller.tenant.handle.call_permit().await?;
        self.filter_result(permit, payload).await
    }

    /// `permit` is the owner's. Another tenant's filters run under one of that tenant's own.
    pub(super) async fn filter_result(
        &self,
        permit: Permit,
        mut payload: Payload,
    ) -> Result<Payload, RpcError> {
        let mut permit = Some(permit);
        for position in (0..=self.hops.len()).rev() {
            let station = self.station(position);
            let filters = station.filters(FilterStage::Result).await?;
            if !filters.is_empty() && permit.is_none() {
                permit = Some(station.caller.tenant.handle.call_permit().await?);
            }
            payload = station.rewrite_result(&filters, payload).await?;
            permit.take_if(|_| station.enters_tenant);
        }
        Ok(payload)
    }

    fn stations(&self) -> impl Iterator<Item = Station<'_>> {
        (0..=self.hops.len()).map(|position| self.station(position))
    }

    /// The server that the client came to is at position 0.
    fn station(&self, position: usize) -> Station<'_> {
        let entry = Station {
            step_services: self.step_services,
            context: &self.context,
            kind: self.kind,
            position,
            caller: self.caller,
            index: self.index,
            name: self.name,
            enters_tenant: true,
        };
        let Some(hop) = position.checked_sub(1).map(|hop| &self.hops[hop]) else {
            return entry;
        };
        Station {
            caller: &hop.caller,
            index: &hop.index,
            name: &hop.name,
            enters_tenant: hop.enters_tenant,
            ..entry
        }
    }
}

impl Station<'_> {
    async fn rewrite_arguments(self, mut arguments: String) -> Result<String, RpcError> {
        let filters = self.filters(FilterStage::Request).await?;
        if filters.is_empty() {
            return Ok(arguments);
        }
        let _permit = self.caller.tenant.handle.call_permit().await?;
        for filter in &filters {
            let step = self.filter_step("filter/request", "arguments", &arguments);
            if let Some(rewritten) = self.run_filter(filter, step, read_arguments).await? {
                arguments = rewritten;
            }
        }
        Ok(arguments)
    }

    async fn rewrite_result(
        &self,
        filters: &[Arc<Target>],
        mut payload: Payload,
    ) -> Result<Payload, RpcError> {
        for filter in filters {
            let step = self.filter_step("filter/result", "result", &payload.to_json());
            let reading = filter.clone();
            let kind = self.kind;
            let read = move |text: String| async move {
                let deadline = Instant::now() + reading.runner.program.limits().timeout;
                read_payload(&reading, kind, &text, deadline).await
            };
            if let Some(rewritten) = self.run_filter(filter, step, read).await? {
                payload = rewritten;
            }
        }
        Ok(payload)
    }

    /// The operator's are the nearest to the client, so that no code of the tenant's comes between.
    async fn filters(&self, stage: FilterStage) -> Result<Vec<Arc<Target>>, RpcError> {
        let own = self.index.filters(stage);
        let own = own.map_err(|missing| RpcError::internal(missing.to_string()))?;
        if !self.enters_tenant {
            return Ok(own.to_vec());
        }
        let catalog = &self.step_services.catalog;
        let tenant = &self.caller.tenant;
        let newest = catalog
            .tenant(&tenant.name)
            .filter(|newest| newest.id == tenant.id);
        let tenant = newest.as_ref().unwrap_or(tenant);
        let of_policy = catalog.policy_filters(tenant, stage).await?;
        Ok(match stage {
            FilterStage::Request => [&of_policy, own].concat(),
            FilterStage::Result => [own, &of_policy].concat(),
        })
    }

    fn filter_step(&self, method: &str, member: &str, message: &str) -> StepInput {
        StepInput {
            method: method.into(),
            name: self.kind.method().as_str().into(),
            arguments: format!(r#"{{"name":{},"{member}":{message}}}"#, to_text(self.name)),
            ..StepInput::default()
        }
    }

    /// Returns what `read` makes of the filter's rewritten message, or `None` if the filter lets
    /// the message pass. A filter that fails refuses the message.
    async fn run_filter<T, Reading>(
        &self,
        filter: &Target,
        step: StepInput,
        read: impl FnOnce(String) -> Reading + Send + 'static,
    ) -> Result<Option<T>, RpcError>
    where
        T: Send + 'static,
        Reading: Future<Output = Result<T, Fault>> + Send,
    {
        self.step_services.check_not_blocked(filter)?;
        let program = filter.runner.program.clone();
        let context = self.context.clone();
        let work = Box::pin(async move {
            match program
                .step(&step, None, &context, program.limits().timeout)
                .await?
            {
                StepResult::Complete(text) if text.trim() == "null" => Ok(None),
                StepResult::Complete(text) => Ok(Some(read(text).await?)),
                _ => Err(Fault::Invalid("a filter must finish in one step".into()).into()),
            }
        });
        let handle = &self.caller.tenant.handle;
        self.context.hops_passed.store(self.position, Relaxed);
        // The call's own count of time is its owner's.
        let notes = &self.context.notes;
        let is_owners = notes.is_owner(handle.tenant_id());
        let counted_in = if is_owners {
            notes.clone()
        } else {
            Arc::default()
        };
        let running = handle.run_step(handle, &filter.history, counted_in, work);
        let Timed { output, spent } = running.await;
        if !is_owners {
            notes.note_filter(handle.tenant_id(), spent, output.is_err());
        }
        let is_fault = matches!(output, Err(StepError::Fault(_)));
        filter.runner.program.journal().count(spent, true, is_fault);
        output.map_err(|error| match error {
            StepError::Fault(fault) => self.refuse_for_fault(filter, fault),
            refused_by_filter => {
                let detail = format!("the filter {} refused it", filter.runner.plugin);
                self.context.notes.fail(Reason::Forbidden.because(&detail));
                refused_by_filter.into()
            }
        })
    }

    fn refuse_for_fault(&self, filter: &Target, fault: Fault) -> RpcError {
        filter.runner.program.report(&fault, self.context);
        let failure = Unavailable::Filter(filter.runner.plugin.clone());
        let cause = fault.failure();
        let detail = format!("{failure}: {}", cause.detail);
        self.context.notes.fail(cause.reason.because(&detail));
        match fault {
            Fault::NoInstance | Fault::NoRoom(_) | Fault::Shed(_) | Fault::NotReady => {
                RpcError::from(failure).caused_by(fault)
            }
            Fault::Store(error) => RpcError::from(failure).caused_by(error),
            _ => RpcError::internal(format!("{failure}: {fault}")),
        }
    }
}

async fn read_arguments(text: String) -> Result<String, Fault> {
    leave_worker_for(Work::ScanJson { bytes: text.len() }).await;
    if json::nests_deeper_than(&text, MAX_ARGUMENT_DEPTH)
        || !Raw::parse(&text).is_ok_and(Raw::is_object)
    {
        return Err(Fault::Invalid(
            "the new arguments are not a JSON object".into(),
        ));
    }
    Ok(text)
}
