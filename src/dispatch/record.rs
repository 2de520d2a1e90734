//! What one request leaves behind: its metrics, its span, its usage, its call record, and its lines
//! in the log and the audit log.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{books::Books, spans};
use crate::{
    access::Principal,
    accounting::{Accounting, CallRecord, new_call_id},
    catalog::{Caller, Catalog, Hop, Target},
    clock::{format_time, now_ms},
    protocol::{Method, Operation, OverLimit, Reply, Request, RpcError},
    sandbox::CallNotes,
    store::{CallRow, Counts},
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
    /// At the server that the request came to.
    entry: Books,
    /// For a mounted tool, in each further tenant that the call has entered.
    beyond: Vec<Books>,
    is_mounted: bool,
    method: Method,
    started: Instant,
    outcome: Outcome,
    target: Option<Arc<Target>>,
    bytes_in: usize,
    pub bytes_out: usize,
    /// Present once the request has got as far as a call of a plugin.
    pub notes: Option<Arc<CallNotes>>,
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
            entry: Books::open(caller),
            beyond: Vec::new(),
            is_mounted: false,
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
            ending: Ending::None,
        }
    }
}

impl Record<'_> {
    pub async fn admit(&mut self, caller: &Caller) -> Result<(), OverLimit> {
        let cluster = &self.recorder.accounting.cluster_limits;
        self.entry.admit(caller, self.method, cluster).await
    }

    /// Admits a call of a mounted tool to each other tenant on its way, once.
    pub async fn admit_through(
        &mut self,
        hops: &[Hop],
        target: &Arc<Target>,
        name: &str,
    ) -> Result<(), OverLimit> {
        self.set_target(target, name);
        self.is_mounted = true;
        if let Some(notes) = &self.notes {
            notes.set_owner(target.runner.program.tenant().tenant_id());
        }
        let cluster = &self.recorder.accounting.cluster_limits;
        for hop in hops {
            let tenant_id = hop.caller.tenant.id;
            if self.all_books().any(|books| books.tenant_id == tenant_id) {
                continue;
            }
            let books = self.beyond.push_mut(Books::open(&hop.caller));
            if hop.name != target.listed_name {
                books.name = Some(hop.name.as_str().into());
            }
            books.admit(&hop.caller, self.method, cluster).await?;
        }
        Ok(())
    }

    fn all_books(&self) -> impl Iterator<Item = &Books> {
        std::iter::once(&self.entry).chain(&self.beyond)
    }

    fn name_in<'a>(&'a self, books: &'a Books) -> Option<&'a str> {
        let listed = self.target.as_ref().map(|target| &*target.listed_name);
        books.name.as_deref().or(listed)
    }

    /// `name` is the one that the client gave.
    pub fn set_target(&mut self, target: &Arc<Target>, name: &str) {
        self.target = Some(target.clone());
        self.entry.name.take_if(|earlier| **earlier != *name);
        if !self.trace.span.is_disabled() {
            spans::name_target(&self.trace.span, self.method, name);
        }
    }

    /// For a request that has no target of its server's own. A resource's URI is left out, since it can hold
    /// arguments.
    pub fn set_name(&mut self, name: &str) {
        if self.method != Method::ReadResource {
            self.entry.name = Some(name.into());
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
            Ending::Failed(failed) if self.entry.limits.keeps_records() => Some(&failed.id),
            _ => None,
        }
    }

    fn failed(&self, apparent: Failure) -> Box<Failed> {
        let failure = match &self.notes {
            Some(notes) => notes.explain(apparent),
            None => apparent,
        };
        let failure = with_expiry(failure, Some(&self.entry.principal));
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
        let tenant = &self.entry.meters.tenant;
        let server = &self.entry.meters.server;
        let method = self.method.as_str();
        match error {
            Some(error)
                if self.outcome == Outcome::Internal && self.entry.meters.failure_log.allows() =>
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

    fn count_usage(&mut self) {
        let mut counts = Counts::default();
        // A call that meets one of the tenant's own limits halfway has had its effects all the same.
        let has_run = self.notes.as_deref().is_some_and(CallNotes::has_run);
        if self.outcome == Outcome::Unavailable || (self.outcome.is_refusal() && !has_run) {
            counts.refused = 1;
            for books in std::iter::once(&mut self.entry).chain(&mut self.beyond) {
                if let Some(quota) = books.quota.take() {
                    quota.give_back();
                }
            }
        } else if self.method.is_call() {
            counts.calls = 1;
            counts.errors = (self.outcome != Outcome::Ok).into();
            counts.bytes_in = self.bytes_in as i64;
            counts.bytes_out = self.bytes_out as i64;
        } else {
            return;
        }
        for books in self.all_books() {
            let notes = self.notes.as_deref();
            counts.cpu_micros = notes.map_or(0, |notes| notes.cpu_micros(books.tenant_id));
            // A name that the client has made up gets no row of its own.
            let tool = self.target.as_ref().and_then(|_| self.name_in(books));
            let accounting = &self.recorder.accounting;
            accounting.count(&books.account(), tool.unwrap_or_default(), counts);
        }
    }

    fn keep_call_records(&mut self, duration: Duration) {
        let failed = match std::mem::replace(&mut self.ending, Ending::None) {
            Ending::Failed(failed) => Some(failed),
            _ if !self.method.is_call() => return,
            Ending::None => Some(self.failed(Reason::Cancelled.because("the client went away"))),
            Ending::Succeeded => None,
            Ending::OfTask => return,
        };
        for (number, books) in self.all_books().enumerate() {
            if failed.is_some() || books.limits.samples() {
                self.keep_call_record(books, number, failed.as_deref(), duration);
            }
        }
    }

    /// `number` is 0 for the tenant that the request came to.
    fn keep_call_record(
        &self,
        books: &Books,
        number: usize,
        failed: Option<&Failed>,
        duration: Duration,
    ) {
        let began_at = failed.map_or_else(|| self.began_at(), |failed| failed.began_at);
        let id = failed.map_or_else(|| new_call_id(began_at), |failed| failed.id.clone());
        let target = self.target.as_deref();
        let call = CallRecord {
            id: &CallRow::id_in_tenant(&id, number),
            began_at,
            duration,
            method: Some(self.method),
            tool: self.name_in(books),
            plugin: target.map(|target| target.runner.plugin.as_str()),
            version: target.map(|target| target.runner.version),
            outcome: self.outcome,
            failure: failed.map(|failed| failed.failure.clone()),
            trace_id: self.trace.id(),
            task_status: None,
            notes: self.notes.as_deref(),
        };
        self.recorder.accounting.record(&books.account(), call);
    }

    fn write_audit_line(&self, audit: &AuditLog, books: &Books, duration: Duration) {
        let is_call = self.method.is_call() && self.method != Method::Complete;
        if !is_call && !matches!(self.outcome, Outcome::Denied | Outcome::Limited) {
            return;
        }
        let target = self.target.as_deref();
        let principal = Some(books.principal.id.as_str());
        audit.record(&AuditEntry {
            name: target.and_then(|_| self.name_in(books)),
            plugin: target.map(|target| target.runner.plugin.as_str()),
            digest: target.map(|target| target.runner.digest.as_str()),
            duration_ms: duration.as_micros() as f64 / 1000.0,
            trace_id: self.trace.id(),
            ..audit_entry(&books.meters, principal, Some(self.method), self.outcome)
        });
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let elapsed = self.started.elapsed();
        let of_tool = self.target.as_deref().and_then(Target::tool_meter);
        if let Some(meter) = of_tool {
            meter.record(self.outcome, elapsed);
        }
        // A mounted tool's series is its owner's.
        if of_tool.is_none() || self.is_mounted {
            let meters = &self.entry.meters;
            let meter = meters.method(self.method as usize, self.method.as_str());
            meter.record(self.outcome, elapsed);
        }
        self.count_usage();
        self.keep_call_records(elapsed);
        if let Some(audit) = &self.recorder.audit {
            for books in self.all_books() {
                self.write_audit_line(audit, books, elapsed);
            }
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
