//! The span of a request.

use opentelemetry::trace::{Status, TraceContextExt};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::{
    catalog::Caller,
    protocol::{Method, Request, RpcError},
    telemetry::SPAN_TARGET,
};

pub(super) fn of_request(caller: &Caller, request: &Request, node: &str) -> Span {
    let method = request.method.as_str();
    tracing::info_span!(
        target: SPAN_TARGET,
        parent: None,
        "request",
        otel.name = method,
        otel.kind = "server",
        mcp.method.name = method,
        mcp.protocol.version = request.client.version.as_str(),
        mcp.session.id = request.client.session,
        jsonrpc.request.id = request.id.as_json().trim_matches('"'),
        network.protocol.name = "http",
        berth.tenant = caller.tenant.name,
        berth.server = caller.server.name,
        berth.principal = caller.principal.id,
        berth.node = node,
    )
}

/// `name` is the one that the client gave.
pub(super) fn name_target(span: &Span, method: Method, name: &str) {
    let key = match method {
        Method::CallTool => "gen_ai.tool.name",
        Method::GetPrompt => "gen_ai.prompt.name",
        Method::ReadResource => return span.set_attribute("mcp.resource.uri", name.to_owned()),
        _ => return,
    };
    span.set_attribute(key, name.to_owned());
    if method == Method::CallTool {
        span.set_attribute("gen_ai.operation.name", "execute_tool");
    }
    let context = span.context();
    context
        .span()
        .update_name(format!("{} {name}", method.as_str()));
}

/// `error` is `None` for a tool's error.
pub(super) fn mark_failed(span: &Span, error: Option<&RpcError>) {
    let Some(error) = error else {
        span.set_attribute("error.type", "tool_error");
        return span.set_status(Status::error(""));
    };
    span.set_attribute("error.type", error.code.to_string());
    span.set_attribute("rpc.response.status_code", error.code.to_string());
    span.set_status(Status::error(error.message.clone()));
}
