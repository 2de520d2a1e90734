//! Reads each method's `params`, as far as both eras agree on them.

use serde::de::DeserializeOwned;
use serde_json::json;

use super::{
    Completion, Invocation, Kind, ListKind, ListenFilter, Members, Method, Operation, RpcError,
    check_uri, json::clip,
};

const MAX_NAME_BYTES: usize = 256;

pub(super) fn operation(method: Method, params: &Members) -> Result<Operation, RpcError> {
    let cursor = || optional(params, "cursor");
    let list = |kind| {
        Ok(Operation::List {
            kind,
            cursor: cursor()?,
        })
    };
    let task_id = || name(params, "taskId");
    match method {
        Method::CallTool => invocation(Kind::Tool, name(params, "name")?, params),
        Method::GetPrompt => invocation(Kind::Prompt, name(params, "name")?, params),
        Method::ReadResource => invocation(Kind::Resource, uri(params)?, &Members::default()),
        Method::Discover | Method::Initialize => Ok(Operation::Introduce),
        Method::Ping => Ok(Operation::Ping),
        Method::ListTools => list(ListKind::Tools),
        Method::ListPrompts => list(ListKind::Prompts),
        Method::ListResources => list(ListKind::Resources),
        Method::ListTemplates => list(ListKind::Templates),
        Method::ListSkills => list(ListKind::Skills),
        Method::Complete => completion(params).map(Operation::Complete),
        Method::GetSkill => uri(params).map(Operation::GetSkill),
        Method::ReadDirectory => Ok(Operation::ReadDirectory {
            uri: uri(params)?,
            cursor: cursor()?,
        }),
        Method::Listen => filter(params).map(Operation::Listen),
        Method::SetLevel => required(params, "level").map(Operation::SetLevel),
        Method::Subscribe => uri(params).map(Operation::Subscribe),
        Method::Unsubscribe => uri(params).map(Operation::Unsubscribe),
        Method::GetTask => task_id().map(Operation::GetTask),
        Method::CancelTask => task_id().map(Operation::CancelTask),
        Method::TaskResult => task_id().map(Operation::TaskResult),
        Method::UpdateTask => {
            let responses = optional(params, "inputResponses")?.unwrap_or_default();
            Ok(Operation::UpdateTask {
                id: task_id()?,
                responses,
            })
        }
        Method::ListTasks => Ok(Operation::ListTasks { cursor: cursor()? }),
        notification => Err(RpcError::method_not_found(notification.as_str())),
    }
}

pub(super) fn optional<T: DeserializeOwned>(
    params: &Members,
    key: &str,
) -> Result<Option<T>, RpcError> {
    let invalid = |error: serde_json::Error| {
        RpcError::invalid_params(format!(
            "invalid params.{key}: {}",
            clip(&error.to_string(), 200)
        ))
    };
    params
        .given(key)
        .map(|value| serde_json::from_str(value.get()).map_err(invalid))
        .transpose()
}

pub(super) fn required<T: DeserializeOwned>(params: &Members, key: &str) -> Result<T, RpcError> {
    optional(params, key)?
        .ok_or_else(|| RpcError::invalid_params(format!("params.{key} is missing")))
}

fn name(params: &Members, key: &str) -> Result<String, RpcError> {
    let name: String = required(params, key)?;
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains('\0') {
        return Err(RpcError::invalid_params(format!(
            "params.{key} must have 1 to {MAX_NAME_BYTES} bytes and no NUL"
        )));
    }
    Ok(name)
}

fn uri(params: &Members) -> Result<String, RpcError> {
    let uri: String = required(params, "uri")?;
    check_uri(&uri).map_err(RpcError::invalid_params)?;
    Ok(uri)
}

fn invocation(kind: Kind, name: String, params: &Members) -> Result<Operation, RpcError> {
    let arguments = match params.given("arguments") {
        None => "{}",
        Some(arguments) if arguments.is_object() => arguments.get(),
        Some(_) => {
            return Err(RpcError::invalid_params(
                "params.arguments must be an object",
            ));
        }
    };
    Ok(Operation::Invoke(Invocation::new(
        kind,
        name,
        arguments.to_owned(),
    )))
}

fn completion(params: &Members) -> Result<Completion, RpcError> {
    let reference: serde_json::Value = required(params, "ref")?;
    let (kind, name) = match (
        reference["type"].as_str(),
        reference["name"].as_str(),
        reference["uri"].as_str(),
    ) {
        (Some("ref/prompt"), Some(name), _) => (Kind::Prompt, name),
        (Some("ref/resource"), _, Some(uri)) => (Kind::Resource, uri),
        _ => {
            return Err(RpcError::invalid_params(
                "params.ref must name a prompt or a resource template",
            ));
        }
    };
    let argument: serde_json::Value = required(params, "argument")?;
    if !argument["name"].is_string() || !argument["value"].is_string() {
        return Err(RpcError::invalid_params(
            "params.argument must have a name and a value",
        ));
    }
    let mut arguments = json!({"ref": reference, "argument": argument});
    if let Some(context) = optional::<serde_json::Map<_, _>>(params, "context")? {
        arguments["context"] = context.into();
    }
    Ok(Completion {
        kind,
        name: name.to_owned(),
        arguments: arguments.to_string(),
    })
}

fn filter(params: &Members) -> Result<ListenFilter, RpcError> {
    let filter: ListenFilter = required(params, "notifications")?;
    if filter
        .resource_subscriptions
        .len()
        .max(filter.task_ids.len())
        > ListenFilter::MAX_ITEMS
    {
        let limit = ListenFilter::MAX_ITEMS;
        return Err(RpcError::invalid_params(format!(
            "a filter holds at most {limit} resources and {limit} tasks"
        )));
    }
    filter
        .resource_subscriptions
        .iter()
        .try_for_each(|uri| check_uri(uri))
        .map_err(RpcError::invalid_params)?;
    Ok(filter)
}
