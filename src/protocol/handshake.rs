//! The codec of 2024-11-05 to 2025-11-25, where `initialize` settles version and capabilities.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Client, ClientCapabilities, InputRequest, Members, Message, Meta, Method, Operation, Payload,
    Refusal, Reply, Request, RequestId, RpcError, Task, TaskMode, TaskStatus, Version, code,
    decode::{Decoder, Envelope},
    downgrade,
    json::{self, clip, push_members, to_members},
    meta, params,
};

pub(super) fn request(decoder: &Decoder, envelope: Envelope) -> Result<Request, RpcError> {
    let Envelope {
        id,
        method: name,
        params,
        meta: fields,
    } = envelope;
    let is_initialize = name == Method::Initialize.as_str();
    let client = if is_initialize {
        negotiate(decoder, &params)?
    } else {
        client(decoder)?
    };
    for key in [
        meta::CLIENT_CAPABILITIES,
        meta::CLIENT_INFO,
        meta::LOG_LEVEL,
    ] {
        if fields.get(key).is_some() {
            let version = meta::PROTOCOL_VERSION;
            return Err(RpcError::invalid_params(format!(
                "invalid _meta field: {key} needs {version} beside it"
            )));
        }
    }
    let meta = Meta::read(params.given("_meta"), &fields)?;
    let method =
        Method::request(name, client.version).ok_or_else(|| RpcError::method_not_found(name))?;
    let mut operation = params::operation(method, &params)?;
    if let Operation::Invoke(invocation) = &mut operation
        && method == Method::CallTool
        && Method::GetTask.exists_in(client.version)
        && let Some(TaskParams { ttl }) = params::optional(&params, "task")?
    {
        invocation.task = TaskMode::Requested {
            ttl: ttl.map(Duration::from_millis),
        };
    }
    Ok(Request {
        id,
        method,
        client,
        meta,
        operation,
    })
}

#[derive(Deserialize)]
struct TaskParams {
    ttl: Option<u64>,
}

fn negotiate(decoder: &Decoder, params: &Members) -> Result<Client, RpcError> {
    let requested: String = params::required(params, "protocolVersion")?;
    let offered = decoder.versions.handshake();
    let version = match (Version::parse(&requested), offered.first()) {
        (Some(version), _) if offered.contains(&version) => version,
        (known, Some(newest)) if !known.is_some_and(Version::is_modern) => *newest,
        _ => {
            let supported = if offered.is_empty() {
                decoder.versions.modern()
            } else {
                offered
            };
            let requested = clip(&requested, 128);
            let message = format!(
                "cannot initialize {requested}; supported versions: {}",
                names(&supported)
            );
            return Err(RpcError::invalid_params(message)
                .with_data(json!({"requested": requested, "supported": supported})));
        }
    };
    let capabilities = match params.given("capabilities") {
        None => ClientCapabilities::default(),
        Some(object) if object.is_object() => ClientCapabilities::new(object.get()).compact(),
        Some(_) => {
            return Err(RpcError::invalid_params(
                "params.capabilities must be an object",
            ));
        }
    };
    Ok(Client {
        version,
        capabilities,
        session: None,
    })
}

fn names(versions: &[Version]) -> String {
    versions
        .iter()
        .map(|version| version.as_str())
        .collect::<Vec<_>>()
        .join(", ")
}

pub(super) fn client(decoder: &Decoder) -> Result<Client, RpcError> {
    let unsupported = |claimed: &str| {
        let supported = names(&decoder.versions.newest_first().collect::<Vec<_>>());
        RpcError::invalid_request(format!(
            "unsupported protocol version {}; supported: {supported}",
            clip(claimed, 128)
        ))
    };
    let claimed = decoder
        .headers
        .version
        .lossy()
        .map(|text| Version::parse(&text).ok_or_else(|| unsupported(&text)));
    let version = claimed.transpose()?.unwrap_or(Version::V2025_03_26);
    let Some(token) = decoder.headers.session_id.lossy() else {
        if !decoder.versions.contains(version) {
            return Err(unsupported(version.as_str()));
        }
        return Ok(Client {
            version,
            capabilities: ClientCapabilities::default(),
            session: None,
        });
    };
    (decoder.open_session)(&token)
        .filter(|client| decoder.versions.contains(client.version))
        .ok_or_else(|| Refusal::UnknownSession.into())
}

pub(super) fn cancellation(decoder: &Decoder, params: &Members) -> Result<Message, RpcError> {
    Ok(
        match (
            client(decoder)?.session,
            params.get("requestId").and_then(RequestId::read),
        ) {
            (Some(session), Some(request)) => Message::Cancel { session, request },
            _ => Message::Ignored,
        },
    )
}

pub(super) fn answer(decoder: &Decoder, message: &Members) -> Result<Message, RpcError> {
    let (Some(session), Some(id)) = (client(decoder)?.session, message.text("id")) else {
        return Ok(Message::Ignored);
    };
    let outcome = match (message.get("result"), message.get("error")) {
        (Some(result), _) => Ok(serde_json::from_str(result.get())
            .map_err(|_| RpcError::invalid_request("result must be an object"))?),
        (None, error) => {
            let error: Value = error
                .and_then(|error| serde_json::from_str(error.get()).ok())
                .unwrap_or_default();
            Err(clip(error["message"].as_str().unwrap_or("no reason given"), 512).to_owned())
        }
    };
    Ok(Message::ClientResponse {
        session,
        id: clip(&id, 512).replace('\0', ""),
        outcome,
    })
}

/// Writes a result's members into `out`.
pub(super) fn result(version: Version, reply: &Reply, out: &mut String) {
    match reply {
        Reply::Listing(members) => out.push_str(members),
        Reply::Payload(result) => payload(version, result, "", out),
        Reply::TaskResult { id, result } => {
            payload(
                version,
                result,
                &to_members(&json!({meta::RELATED_TASK: {"taskId": id}})),
                out,
            );
        }
        Reply::TaskCreated(created) => push_members(out, &[r#""task":{"#, &task(created), "}"]),
        Reply::Task(found) | Reply::TaskCancelled { task: found, .. } => out.push_str(&task(found)),
        Reply::Tasks { tasks, next_cursor } => {
            let tasks: Vec<_> = tasks
                .iter()
                .map(|found| format!("{{{}}}", task(found)))
                .collect();
            push_members(out, &[r#""tasks":["#, &tasks.join(","), "]"]);
            if let Some(cursor) = next_cursor {
                push_members(out, &[r#""nextCursor":"#, &json::to_text(cursor)]);
            }
        }
        Reply::Empty | Reply::InputRequired { .. } | Reply::ListenEnded => {}
    }
}

/// This era takes cancelling a finished task as an error.
pub(super) fn error_of(reply: &Reply) -> Option<RpcError> {
    let Reply::TaskCancelled {
        task,
        was_final: true,
    } = reply
    else {
        return None;
    };
    Some(RpcError::invalid_params(format!(
        "the task is already {}",
        task.status.as_str()
    )))
}

fn payload(version: Version, payload: &Payload, added_meta: &str, out: &mut String) {
    out.push_str(&downgrade::result_members(payload, version));
    let mut meta = payload.meta_members().to_owned();
    push_members(&mut meta, &[added_meta]);
    if !meta.is_empty() {
        push_members(out, &[r#""_meta":{"#, &meta, "}"]);
    }
}

pub(super) fn task(task: &Task) -> String {
    // Here, unlike in the extension, a tool's own error fails its task.
    let status = if task.is_error {
        TaskStatus::Failed
    } else {
        task.status
    };
    task.common_members(status, "ttl", "pollInterval")
}

pub(super) fn server_request(id: &str, request: &InputRequest, task: Option<&str>) -> String {
    let mut params = Value::Object(request.params.clone());
    if let Some(task) = task {
        params["_meta"] = json!({meta::RELATED_TASK: {"taskId": task}});
    }
    if params["mode"] == "url" && params["elicitationId"].is_null() {
        params["elicitationId"] = id.into();
    }
    json!({"jsonrpc": "2.0", "id": id, "method": request.method, "params": params}).to_string()
}

pub(super) fn error(error: &RpcError, version: Version) -> Value {
    let instead = |mut other: RpcError| {
        if let Some(id) = error.call_id() {
            other.add_call_id(id);
        }
        json!(other)
    };
    match error.code {
        code::MISSING_CAPABILITY => {
            // Its data says which capabilities, so that a proxy can tell its own client.
            let mut same = error.clone();
            same.code = code::INVALID_PARAMS;
            json!(same)
        }
        code::URL_ELICITATION_REQUIRED if version < Version::V2025_11_25 => {
            instead(RpcError::internal(&error.message))
        }
        _ => json!(error),
    }
}
