//! The codec of 2026-07-28, where each request carries its own metadata.

use serde_json::{Value, json};

use super::{
    Client, ClientCapabilities, Encoder, Meta, Method, Operation, PayloadKind, Reply, Request,
    RpcError, Task, TaskMode, Version, code,
    decode::{Decoder, Envelope},
    json::{self, clip, push_members},
    meta, params,
};

pub(super) fn request(decoder: &Decoder, envelope: Envelope) -> Result<Request, RpcError> {
    let Envelope {
        id,
        method: name,
        params,
        meta: fields,
    } = envelope;
    // "Method not found" makes a client fall back to the handshake; "unsupported version" does not.
    if !decoder.versions.contains(Version::V2026_07_28) || name == Method::Initialize.as_str() {
        return Err(RpcError::method_not_found(name));
    }
    let field = |key| {
        fields
            .get(key)
            .ok_or_else(|| RpcError::invalid_params(format!("missing _meta field: {key}")))
    };
    let requested = field(meta::PROTOCOL_VERSION)?
        .text()
        .ok_or_else(|| meta::invalid(meta::PROTOCOL_VERSION))?;
    let known = Version::parse(&requested);
    // If the body names a handshake-era version, that is the error to report, whatever the header
    // says.
    if known.is_none_or(Version::is_modern) {
        decoder.headers.expect_version(&requested)?;
    }
    let Some(version) = known.filter(|version| version.is_modern()) else {
        let data =
            json!({"requested": clip(&requested, 128), "supported": decoder.versions.modern()});
        return Err(
            RpcError::new(code::UNSUPPORTED_VERSION, "unsupported protocol version")
                .with_data(data),
        );
    };
    let capabilities = field(meta::CLIENT_CAPABILITIES)?;
    for key in [meta::CLIENT_CAPABILITIES, meta::CLIENT_INFO] {
        if fields.get(key).is_some_and(|value| !value.is_object()) {
            return Err(meta::invalid(key));
        }
    }
    if capabilities.get().len() > ClientCapabilities::MAX_BYTES {
        return Err(meta::invalid(meta::CLIENT_CAPABILITIES));
    }
    let meta = Meta::read(params.get("_meta"), &fields)?;
    let client = Client {
        version,
        capabilities: ClientCapabilities::new(capabilities.get()),
        session: None,
    };

    decoder.headers.expect_method(name)?;
    let method = Method::request(name, version).ok_or_else(|| RpcError::method_not_found(name))?;
    let mut operation = params::operation(method, &params)?;
    let needs_tasks = match &mut operation {
        Operation::Invoke(invocation) => {
            decoder.headers.expect_name(&invocation.name)?;
            invocation.responses = params::optional(&params, "inputResponses")?;
            invocation.sealed_state = params::optional(&params, "requestState")?;
            invocation.mirrored = Some(decoder.headers.mirrored());
            invocation.task = TaskMode::ServerDecides;
            false
        }
        Operation::GetTask(id) | Operation::CancelTask(id) | Operation::UpdateTask { id, .. } => {
            decoder.headers.expect_name(id)?;
            true
        }
        Operation::Listen(filter) => !filter.task_ids.is_empty(),
        _ => false,
    };
    if needs_tasks && !client.capabilities.has_tasks_extension() {
        return Err(ClientCapabilities::tasks_extension_missing());
    }
    Ok(Request {
        id,
        method,
        client,
        meta,
        operation,
    })
}

/// Writes a result's members into `out`.
pub(super) fn result(encoder: &Encoder, reply: &Reply, out: &mut String) {
    let result_type = match reply {
        Reply::InputRequired { .. } => r#""resultType":"input_required""#,
        Reply::TaskCreated(_) => r#""resultType":"task""#,
        _ => r#""resultType":"complete""#,
    };
    out.push_str(result_type);
    let cache = |out: &mut String, ttl_ms: u64| {
        let scope = if encoder.public {
            r#","cacheScope":"public""#
        } else {
            r#","cacheScope":"private""#
        };
        push_members(out, &[r#""ttlMs":"#, &ttl_ms.to_string(), scope]);
    };
    let subscription;
    let mut own_meta = "";
    match reply {
        Reply::Listing(members) => {
            push_members(out, &[members]);
            cache(out, encoder.list_ttl_ms);
        }
        Reply::Payload(payload) => {
            push_members(out, &[payload.members()]);
            own_meta = payload.meta_members();
            if payload.kind() == PayloadKind::Resource {
                cache(out, payload.ttl_ms());
            }
        }
        Reply::InputRequired {
            requests,
            sealed_state,
        } => {
            if !requests.0.is_empty() {
                push_members(out, &[r#""inputRequests":"#, &json::to_text(requests)]);
            }
            push_members(out, &[r#""requestState":"#, &json::to_text(sealed_state)]);
        }
        Reply::TaskCreated(created) | Reply::Task(created) => push_members(out, &[&task(created)]),
        Reply::ListenEnded => {
            subscription = format!(r#""{}":{}"#, meta::SUBSCRIPTION_ID, encoder.id.as_json());
            own_meta = &subscription;
        }
        Reply::Empty
        | Reply::TaskCancelled { .. }
        | Reply::TaskResult { .. }
        | Reply::Tasks { .. } => {}
    }
    out.push_str(r#","_meta":{"io.modelcontextprotocol/serverInfo":"#);
    out.push_str(encoder.server_info);
    push_members(out, &[own_meta]);
    out.push('}');
}

/// A task's members, with what its status carries.
pub(super) fn task(task: &Task) -> String {
    let mut members = task.common_members(task.status, "ttlMs", "pollIntervalMs");
    if !task.input_requests.0.is_empty() {
        push_members(
            &mut members,
            &[r#""inputRequests":"#, &json::to_text(&task.input_requests)],
        );
    }
    match &task.outcome {
        Some(Ok(payload)) => {
            let rest = &payload.to_json()[1..];
            push_members(
                &mut members,
                &[r#""result":{"resultType":"complete","#, rest],
            );
        }
        Some(Err(failure)) => {
            push_members(&mut members, &[r#""error":"#, &error(failure).to_string()])
        }
        None => {}
    }
    members
}

pub(super) fn error(error: &RpcError) -> Value {
    let mut value = json!(error);
    match error.code {
        code::RESOURCE_NOT_FOUND => value["code"] = code::INVALID_PARAMS.into(),
        code::URL_ELICITATION_REQUIRED => value["code"] = code::INTERNAL.into(),
        _ => {}
    }
    value
}
