//! What one request leaves behind: its metrics, its span, and its lines in the log and the audit log.

use std::{sync::Arc, time::Instant};

use opentelemetry::trace::Status;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::Dispatcher;
use crate::{
    access::Principal,
    catalog::{Caller, Server, Target},
    protocol::{Method, Request, RpcError},
    telemetry::{AuditEntry, Outcome, SPAN_TARGET, ServerMeters, Trace, format_time, now_ms},
};

/// Written when it is dropped, so that a request whose client went away is counted too.
pub(super) struct Record<'a> {
    dispatcher: &'a Dispatcher,
    meters: Arc<ServerMeters>,
    principal: Arc<Principal>,
    method: Method,
    started: Instant,
    outcome: Outcome,
    pub target: Option<Arc<Target>>,
    pub trace: Trace,
}

impl<'a> Record<'a> {
    pub fn begin(dispatcher: &'a Dispatcher, caller: &Caller, request: &mut Request) -> Self {
        let trace = dispatcher.tracer.start(std::mem::take(&mut request.meta.trace), || {
            let method = request.method.as_str();
            tracing::info_span!(
                target: SPAN_TARGET, parent: None, "request", otel.name = method, otel.kind = "server",
                mcp.method.name = method, mcp.protocol.version = request.client.version.as_str(), mcp.session.id = request.client.session,
                jsonrpc.request.id = request.id.as_json().trim_matches('"'), network.protocol.name = "http",
                berth.tenant = caller.tenant.name, berth.server = caller.server.name,
            )
        });
        let (meters, principal) = (caller.server.meters.clone(), caller.principal.clone());
        Self {
            dispatcher,
            meters,
            principal,
            method: request.method,
            started: Instant::now(),
            outcome: Outcome::Cancelled,
            target: None,
            trace,
        }
    }

    /// `name` is the one that the client gave.
    pub fn aim(&mut self, target: &Arc<Target>, name: &str) {
        self.target = Some(target.clone());
        let span = &self.trace.span;
        if span.is_disabled() {
            return;
        }
        let key = match self.method {
            Method::CallTool => "gen_ai.tool.name",
            Method::GetPrompt => "gen_ai.prompt.name",
            Method::ReadResource => return span.set_attribute("mcp.resource.uri", name.to_owned()),
            _ => return,
        };
        span.set_attribute(key, name.to_owned());
        if self.method == Method::CallTool {
            span.set_attribute("gen_ai.operation.name", "execute_tool");
        }
        opentelemetry::trace::TraceContextExt::span(&span.context())
            .update_name(format!("{} {name}", self.method.as_str()));
    }

    pub fn end(&mut self, ending: Result<Outcome, &RpcError>) {
        self.outcome = ending.unwrap_or_else(RpcError::outcome);
        let span = &self.trace.span;
        match ending {
            Err(error) if !span.is_disabled() => {
                span.set_attribute("error.type", error.code.to_string());
                span.set_attribute("rpc.response.status_code", error.code.to_string());
                span.set_status(Status::error(error.message.clone()));
            }
            Ok(Outcome::ToolError) if !span.is_disabled() => {
                span.set_attribute("error.type", "tool_error");
                span.set_status(Status::error(""));
            }
            _ => {}
        }
        let (tenant, server, method) = (
            &self.meters.tenant,
            &self.meters.server,
            self.method.as_str(),
        );
        match ending {
            Err(error) if self.outcome == Outcome::Internal && self.meters.may_log() => {
                tracing::warn!(
                    tenant,
                    server,
                    method,
                    trace_id = self.trace.id(),
                    error = error.message,
                    "a request failed"
                );
            }
            _ => tracing::debug!(
                tenant,
                server,
                method,
                trace_id = self.trace.id(),
                outcome = self.outcome.as_str(),
                "answered"
            ),
        }
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let (target, elapsed) = (self.target.as_deref(), self.started.elapsed());
        let meter = target
            .and_then(Target::tool_meter)
            .unwrap_or_else(|| self.meters.method(Some(slot(self.method))));
        meter.record(self.outcome, elapsed);
        let is_call = matches!(
            self.method,
            Method::CallTool | Method::GetPrompt | Method::ReadResource
        );
        if let Some(audit) = self
            .dispatcher
            .audit
            .as_ref()
            .filter(|_| is_call || matches!(self.outcome, Outcome::Denied | Outcome::Limited))
        {
            audit.record(&AuditEntry {
                name: target.map(|target| target.listed_name.as_str()),
                plugin: target.map(|target| target.runner.plugin.as_str()),
                digest: target.map(|target| target.runner.digest.as_str()),
                duration_ms: elapsed.as_micros() as f64 / 1000.0,
                trace_id: self.trace.id(),
                ..entry(
                    &self.meters,
                    Some(&self.principal.id),
                    Some(self.method),
                    self.outcome,
                )
            });
        }
    }
}

fn slot(method: Method) -> (usize, &'static str) {
    (method as usize, method.as_str())
}

fn entry<'a>(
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

pub(super) fn refusal(
    dispatcher: &Dispatcher,
    server: Option<&Server>,
    principal: Option<&str>,
    method: Option<Method>,
    error: &RpcError,
) {
    let (meters, outcome) = (
        server.map_or(&dispatcher.strays, |server| &server.meters),
        error.outcome(),
    );
    meters.method(method.map(slot)).count(outcome);
    if let Some(audit) = dispatcher
        .audit
        .as_ref()
        .filter(|_| outcome == Outcome::Denied)
    {
        audit.record(&entry(meters, principal, method, outcome));
    }
}
