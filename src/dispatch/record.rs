//! What one request leaves behind: its metrics, its span, its usage, its call record, and its lines
//! in the log and the audit log.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::spans;
use crate::{
    access::Principal,
    accounting::{Account, Accounting, CallRecord, QuotaUse, RecordLimits, new_call_id},
    catalog::{Caller, Catalog, Target},
    clock::{format_time, now_ms},
    protocol::{Method, Operation, Reply, Request, RpcError},
    sandbox::CallNotes,
    store::Counts,
    telemetry::{AuditEntry, AuditLog, Failure, Outcome, Reason, ServerMeters, Trace, Tracer},
};

pub struct Recorder {
    pub tracer: Arc<Tracer>,
    pub audit: Option<Arc<AuditLog>>,
    pub accounting: Arc<Accounting>,
    pub catalog: Arc<Catalog>,
    /// Counts the requests for servers that do not exist.
    pub unknown_server: Arc<ServerMeters>,
}

/// The record of one request. It is written when it is dropped, so that a request whose client went
/// away is counted too.
pub(super) struct Record<'a> {
    recorder: &'a Recorder,
    tenant_id: i64,
    limits: RecordLimits,
    meters: Arc<ServerMeters>,
    principal: Arc<Principal>,
    method: Method,
    started: Instant,
    outcome: Outcome,
    target: Option<Arc<Target>>,
    /// The name that the request gave, if it has no target.
    asked_for: Option<Box<str>>,
    bytes_in: usize,
    pub bytes_out: usize,
    /// Present once the request has got as far as a call of a plugin.
    pub notes: Option<Arc<CallNotes>>,
    pub quota: Option<QuotaUse>,
    ending: Ending,
    pub trace: Trace,
}

enum Ending {
    /// There is no answer, so the client has cancelled or gone.
    None,
    Succeeded,
    /// The record of how a task ended is made by whoever ends it.
    OfTask,
    Failed(Box<Failed>),
}

struct Failed {
    id: String,
    began_at: i64,
    failure: Failure,
}

impl Recorder {
    pub(super) fn begin(&self, caller: &Caller, request: &mut Request) -> Record<'_> {
        let incoming = std::mem::take(&mut request.meta.trace);
        let span = || spans::of_request(caller, request, &self.accounting.node_name);
        Record {
            recorder: self,
            trace: self.tracer.start(incoming, span),
            tenant_id: caller.tenant.id,
            limits: RecordLimits::of(&caller.tenant.limits),
            meters: caller.server.meters.clone(),
            principal: caller.principal.clone(),
            method: request.method,
            started: Instant::now(),
            outcome: Outcome::Cancelled,
            target: None,
            bytes_in: match &request.operation {
                Operation::Invoke(invocation) => invocation.arguments.len(),
                Operation::Complete(completion) => completion.arguments.len(),
                _ => 0,
            },
            bytes_out: 0,
            notes: None,
            quota: None,
            ending: Ending::None,
            asked_for: None,
        }
    }
}

impl Record<'_> {
    /// `name` is the one that the client gave.
    pub fn set_target(&mut self, target: &Arc<Target>, name: &str) {
        self.target = Some(target.clone());
        if !self.trace.span.is_disabled() {
            spans::name_target(&self.trace.span, self.method, name);
        }
    }

    /// For a request that will have no target. A resource's URI is left out, since it can hold
    /// arguments.
    pub fn set_name(&mut self, name: &str) {
        if self.method != Method::ReadResource {
            self.asked_for = Some(name.into());
        }
    }

    /// Gives a reply that is a failure the id of its record.
    pub fn end(&mut self, reply: &mut Result<Reply, RpcError>) {
        self.outcome = Outcome::Ok;
        self.ending = Ending::Succeeded;
        match reply {
            Ok(Reply::Payload(payload)) if payload.is_error() => {
                if let Some(id) = self.fail(None) {
                    payload.add_call_id(id);
                }
            }
            Ok(Reply::TaskCreated(_)) => self.ending = Ending::OfTask,
            Ok(_) => {}
            Err(error) => {
                if let Some(id) = self.fail(Some(error)) {
                    error.add_call_id(id);
                }
            }
        }
        self.log(reply.as_ref().err());
    }

    /// `error` is `None` for a tool's error. Returns the id to quote, if there will be a record.
    fn fail(&mut self, error: Option<&RpcError>) -> Option<&str> {
        self.outcome = error.map_or(Outcome::ToolError, RpcError::outcome);
        if !self.trace.span.is_disabled() {
            spans::mark_failed(&self.trace.span, error);
        }
        let is_tasks_own = |error: &RpcError| {
            error.refusal().is_none() && error.failure().reason != Reason::NotFound
        };
        if self.method == Method::TaskResult && error.is_some_and(is_tasks_own) {
            self.ending = Ending::OfTask;
            return None;
        }
        self.ending = Ending::Failed(self.failed(RpcError::apparent_failure(error)));
        match &self.ending {
            Ending::Failed(failed) if self.limits.keeps_records() => Some(&failed.id),
            _ => None,
        }
    }

    fn failed(&self, apparent: Failure) -> Box<Failed> {
        let failure = match &self.notes {
            Some(notes) => notes.explain(apparent),
            None => apparent,
        };
        let failure = with_expiry(failure, Some(&self.principal));
        let began_at = self.began_at();
        let id = new_call_id(began_at);
        let span = &self.trace.span;
        if !span.is_disabled() {
            span.set_attribute("berth.reason", failure.reason.as_str());
            span.set_attribute("berth.call.id", id.clone());
        }
        Box::new(Failed {
            id,
            began_at,
            failure,
        })
    }

    fn began_at(&self) -> i64 {
        now_ms() - self.started.elapsed().as_millis() as i64
    }

    fn log(&self, error: Option<&RpcError>) {
        let tenant = &self.meters.tenant;
        let server = &self.meters.server;
        let method = self.method.as_str();
        match error {
            Some(error)
                if self.outcome == Outcome::Internal && self.meters.failure_log.allows() =>
            {
                tracing::warn!(
                    tenant,
                    server,
                    method,
                    trace_id = self.trace.id(),
                    error = error.log_text(),
                    "a request failed"
                );
            }
            _ => tracing::debug!(
                tenant,
                server,
                method,
                trace_id = self.trace.id(),
                outcome = self.outcome.as_str(),
                error = error.map(RpcError::log_text),
                "answered"
            ),
        }
    }

    fn account(&self) -> Account<'_> {
        Account {
            tenant_id: self.tenant_id,
            tenant: &self.meters.tenant,
            server: &self.meters.server,
            principal: Some(&self.principal),
            limits: self.limits,
        }
    }

    fn count_usage(&mut self) {
        let mut counts = Counts::default();
        // A call that meets one of the tenant's own limits halfway has had its effects all the same.
        let has_run = self.notes.as_deref().is_some_and(CallNotes::has_run);
        if self.outcome == Outcome::Unavailable || (self.outcome.is_refusal() && !has_run) {
            counts.refused = 1;
            if let Some(quota) = self.quota.take() {
                quota.give_back();
            }
        } else if self.method.is_call() {
            counts.calls = 1;
            counts.errors = (self.outcome != Outcome::Ok).into();
            counts.bytes_in = self.bytes_in as i64;
            counts.bytes_out = self.bytes_out as i64;
        } else {
            return;
        }
        counts.cpu_micros = self.notes.as_deref().map_or(0, CallNotes::cpu_micros);
        let tool = self.target.as_ref().map_or("", |one| &one.listed_name);
        self.recorder
            .accounting
            .count(&self.account(), tool, counts);
    }

    fn keep_call_record(&mut self, duration: Duration) {
        let (id, began_at, failure) = match std::mem::replace(&mut self.ending, Ending::None) {
            Ending::Failed(failed) => (failed.id, failed.began_at, Some(failed.failure)),
            _ if !self.method.is_call() => return,
            Ending::None => {
                let failed = self.failed(Reason::Cancelled.because("the client went away"));
                (failed.id, failed.began_at, Some(failed.failure))
            }
            Ending::Succeeded if self.limits.samples() => {
                let began_at = self.began_at();
                (new_call_id(began_at), began_at, None)
            }
            Ending::Succeeded | Ending::OfTask => return,
        };
        let target = self.target.as_deref();
        let listed_name = target.map(|target| target.listed_name.as_str());
        let call = CallRecord {
            id: &id,
            began_at,
            duration,
            method: Some(self.method),
            tool: listed_name.or(self.asked_for.as_deref()),
            plugin: target.map(|target| target.runner.plugin.as_str()),
            version: target.map(|target| target.runner.version),
            outcome: self.outcome,
            failure,
            trace_id: self.trace.id(),
            task_status: None,
            notes: self.notes.as_deref(),
        };
        self.recorder.accounting.record(&self.account(), call);
    }

    fn write_audit_line(&self, audit: &AuditLog, duration: Duration) {
        let is_call = self.method.is_call() && self.method != Method::Complete;
        if !is_call && !matches!(self.outcome, Outcome::Denied | Outcome::Limited) {
            return;
        }
        let target = self.target.as_deref();
        let principal = Some(self.principal.id.as_str());
        audit.record(&AuditEntry {
            name: target.map(|target| target.listed_name.as_str()),
            plugin: target.map(|target| target.runner.plugin.as_str()),
            digest: target.map(|target| target.runner.digest.as_str()),
            duration_ms: duration.as_micros() as f64 / 1000.0,
            trace_id: self.trace.id(),
            ..audit_entry(&self.meters, principal, Some(self.method), self.outcome)
        });
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let elapsed = self.started.elapsed();
        let meter = match self.target.as_deref().and_then(Target::tool_meter) {
            Some(of_tool) => of_tool,
            None => self
                .meters
                .method(self.method as usize, self.method.as_str()),
        };
        meter.record(self.outcome, elapsed);
        self.count_usage();
        self.keep_call_record(elapsed);
        if let Some(audit) = &self.recorder.audit {
            self.write_audit_line(audit, elapsed);
        }
    }
}

/// A caller is not always told that its credential has expired, but the record says so.
pub(super) fn with_expiry(failure: Failure, principal: Option<&Principal>) -> Failure {
    let ended_at = principal
        .filter(|principal| principal.has_expired())
        .and_then(|principal| principal.expires_at);
    match (failure.reason, ended_at) {
        (Reason::Unauthenticated | Reason::ExpiredToken, Some(at)) => {
            let detail = format!("the credential expired at {}", format_time(at.max(0)));
            Reason::ExpiredToken.because(&detail)
        }
        _ => failure,
    }
}

pub(super) fn audit_entry<'a>(
    meters: &'a ServerMeters,
    principal: Option<&'a str>,
    method: Option<Method>,
    outcome: Outcome,
) -> AuditEntry<'a> {
    AuditEntry {
        time: format_time(now_ms()),
        tenant: &meters.tenant,
        server: &meters.server,
        principal,
        method: method.map_or("unknown", Method::as_str),
        name: None,
        plugin: None,
        digest: None,
        outcome,
        duration_ms: 0.0,
        trace_id: None,
    }
}
