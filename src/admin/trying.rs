//! An administrator's calls of a server's tools: past its rules, but through its filters and limits.

use std::sync::Arc;

use axum::Json;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes,
    authority::TenantScope,
    input::{Filtered, JsonBody, Page, Paging, Search},
};
use crate::{
    access::Principal,
    catalog::{Auth, Caller},
    protocol::{
        ClientCapabilities, InputResponses, Invocation, Kind, Method, Operation, Request, RpcError,
        json::nests_deeper_than,
    },
    scheduler::Work,
};

const MAX_ARGUMENT_DEPTH: usize = 127;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tools))
        .routes(routes!(call_tool))
        .routes(routes!(try_tool))
        .routes(routes!(get_tried_task, answer_tried_task))
}

/// Which version to use of a plugin that has a staged one.
#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Track {
    Active,
    Staged,
}

fn as_caller(scope: &TenantScope, track: Option<Track>) -> Result<Caller> {
    let actor = scope.actor();
    let principal = Principal {
        wants_staged: track.map(|track| track == Track::Staged),
        stored_name: actor.known_as,
        ..Principal::administrator(&actor.name.unwrap_or_default())
    };
    Ok(Caller {
        tenant: scope.tenant.clone(),
        server: scope.server()?.clone(),
        principal: Arc::new(principal),
    })
}

/// Returns the result as berth would send it to a client.
async fn send(scope: &TenantScope, caller: Caller, request: Request) -> Result<Box<RawValue>> {
    #[derive(Deserialize)]
    struct Response {
        result: Box<RawValue>,
    }
    let policy = &scope.tenant.policy;
    policy.check_not_suspended().map_err(RpcError::from)?;
    let member = scope.administrator.identity.member.as_ref();
    if member.is_some_and(|member| member.principal.key.is_some()) {
        policy.check_mode(Auth::Key).map_err(RpcError::from)?;
    }
    let dispatcher = &scope.admin().dispatcher;
    let answer = dispatcher.answer(caller, request.into(), None).await;
    if let Some(error) = answer.error {
        return Err(error.into());
    }
    let response: Response = serde_json::from_str(&answer.text).expect("berth wrote it");
    Ok(response.result)
}

/// They stay text, so that no number loses a digit.
fn arguments_text(arguments: Option<Box<RawValue>>) -> Result<String> {
    let text = arguments.as_deref().map_or("{}", RawValue::get);
    if !text.starts_with('{') || nests_deeper_than(text, MAX_ARGUMENT_DEPTH) {
        return Err(ApiError::invalid(format!(
            "arguments: expected an object of at most {MAX_ARGUMENT_DEPTH} levels"
        )));
    }
    Ok(text.to_owned())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ToolFilter {
    /// Text in the name, in either case.
    search: Option<String>,
    #[param(inline)]
    track: Option<Track>,
}

/// List a server's tools, with those that it mounts, as MCP defines them.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/tools", params(Paging, ToolFilter), responses((status = OK, body = Page<Value>)))]
async fn list_tools(
    scope: TenantScope,
    Filtered(paging, ToolFilter { search, track }): Filtered<ToolFilter>,
) -> Result<Json<Page<Value>>> {
    let caller = as_caller(&scope, track)?;
    let search = Search { search };
    let catalog = scope.admin().catalog.clone();
    let listing = async move {
        let toolset = catalog.toolset(&caller).await?;
        let found = toolset.definitions().filter(|(name, _)| search.finds(name));
        Ok(paging.of_all(found, |_, definition| json!(definition())))
    };
    scope.tenant.handle.run(Work::Unbounded, listing).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ToolCall {
    name: String,
    #[schema(value_type = Option<Object>)]
    arguments: Option<Box<RawValue>>,
}

/// Call a tool as a client without capabilities. The answer is MCP's `CallToolResult`.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/servers/{server}/call", request_body = ToolCall, responses((status = OK, body = Value)))]
async fn call_tool(
    scope: TenantScope,
    JsonBody(call): JsonBody<ToolCall>,
) -> Result<Json<Box<RawValue>>> {
    let scope = scope.current()?;
    let invocation = Invocation::of_tool(call.name, arguments_text(call.arguments)?);
    let operation = Operation::Invoke(invocation);
    let request = Request::local(Method::CallTool, operation, ClientCapabilities::default());
    let result = send(&scope, as_caller(&scope, None)?, request).await?;
    Ok(Json(result))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Trial {
    name: String,
    #[schema(value_type = Option<Object>)]
    arguments: Option<Box<RawValue>>,
    track: Option<Track>,
    /// The answers to an earlier result's `inputRequests`.
    #[schema(value_type = Option<Object>)]
    input_responses: Option<InputResponses>,
    /// That result's `requestState`.
    request_state: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct TrialView {
    plugin: Option<String>,
    version: Option<i64>,
    /// As MCP 2026-07-28 has it: complete, a request for input, or a task.
    #[schema(value_type = Object)]
    result: Box<RawValue>,
}

/// Call a tool as a client that can answer questions and wait for tasks.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/servers/{server}/try", request_body = Trial, responses((status = OK, body = TrialView)))]
async fn try_tool(scope: TenantScope, JsonBody(trial): JsonBody<Trial>) -> Result<Json<TrialView>> {
    let scope = scope.current()?;
    let caller = as_caller(&scope, trial.track)?;
    let target = caller.index().await?.target(Kind::Tool, &trial.name);
    let runner = target.map(|target| target.runner.clone());
    let invocation = Invocation {
        responses: trial.input_responses,
        sealed_state: trial.request_state,
        ..Invocation::of_tool(trial.name, arguments_text(trial.arguments)?)
    };
    let request = as_person(Method::CallTool, Operation::Invoke(invocation));
    Ok(Json(TrialView {
        result: send(&scope, caller, request).await?,
        plugin: runner.as_ref().map(|runner| runner.plugin.clone()),
        version: runner.map(|runner| runner.version),
    }))
}

fn as_person(method: Method, operation: Operation) -> Request {
    Request::local(method, operation, ClientCapabilities::of_person())
}

#[derive(Serialize, ToSchema)]
struct TriedTask {
    /// That of MCP's `tasks/get`.
    #[schema(value_type = Object)]
    result: Box<RawValue>,
}

/// Show a task that one's own trial has begun, with its questions or its result.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/servers/{server}/try/{task}", responses((status = OK, body = TriedTask)))]
async fn get_tried_task(scope: TenantScope) -> Result<Json<TriedTask>> {
    let operation = Operation::GetTask(scope.part("task").into());
    let request = as_person(Method::GetTask, operation);
    let result = send(&scope, as_caller(&scope, None)?, request).await?;
    Ok(Json(TriedTask { result }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TaskAnswers {
    #[schema(value_type = Object)]
    input_responses: InputResponses,
}

/// Answer the questions of such a task.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/servers/{server}/try/{task}", request_body = TaskAnswers, responses((status = NO_CONTENT)))]
async fn answer_tried_task(
    scope: TenantScope,
    JsonBody(answers): JsonBody<TaskAnswers>,
) -> Result<StatusCode> {
    let scope = scope.current()?;
    let operation = Operation::UpdateTask {
        id: scope.part("task").into(),
        responses: answers.input_responses,
    };
    let request = as_person(Method::UpdateTask, operation);
    send(&scope, as_caller(&scope, None)?, request).await?;
    Ok(StatusCode::NO_CONTENT)
}
