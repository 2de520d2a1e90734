//! The two tools that a server with `tool_search` lists in place of all its own.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{invocation::CallHandler, record::Record, requester::Requester};
use crate::{
    manifest::Definition,
    protocol::{
        Invalid, Invocation, Kind, ListKind, Meta, Payload, PayloadKind, Reply, RpcError, Version,
        downgrade,
        json::{clip, read_with_path, to_members, to_text},
    },
    scheduler::Work,
    telemetry::{Failure, Reason},
};

const SEARCH: &str = "search_tools";
const CALL: &str = "call_tool";

const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 25;
const MAX_QUERY_BYTES: usize = 1000;
/// Definitions after the first are left out from here on.
const MAX_RESULT_BYTES: usize = 256 << 10;

static DEFINITIONS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let tools = json!([
        {
            "name": SEARCH,
            "title": "Search tools",
            "description": format!(
                "This server has more tools than it lists. Finds those that fit a task, best first, \
                 each with its input schema. Run one with {CALL}. If none fits, search again with \
                 other words."
            ),
            "inputSchema": {
                "type": "object",
                "properties": {
                    "query": {
                        "type": "string",
                        "description": "Keywords for the action and its object, or a tool's name.",
                    },
                    "limit": {
                        "type": "integer",
                        "minimum": 1,
                        "maximum": MAX_LIMIT,
                        "default": DEFAULT_LIMIT,
                    },
                },
                "required": ["query"],
            },
            "annotations": {"readOnlyHint": true, "openWorldHint": false},
        },
        {
            "name": CALL,
            "title": "Call a tool",
            "description": format!("Runs a tool that {SEARCH} has found, and gives its result."),
            "inputSchema": {
                "type": "object",
                "properties": {
                    "name": {"type": "string"},
                    "arguments": {
                        "type": "object",
                        "description": "As that tool's input schema asks.",
                        "additionalProperties": true,
                    },
                },
                "required": ["name"],
            },
            "execution": {"taskSupport": "optional"},
        },
    ]);
    serde_json::from_value(tools).expect("they are objects")
});

#[derive(Deserialize)]
struct SearchArguments {
    query: String,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CallArguments {
    name: String,
    arguments: Option<Box<RawValue>>,
}

pub(super) fn list(version: Version, cursor: Option<String>) -> Result<Reply, RpcError> {
    if cursor.is_some() {
        return Err(RpcError::invalid_params(
            "invalid cursor; list again from the start",
        ));
    }
    let fit = |tool| downgrade::definition(ListKind::Tools, tool, version);
    let tools: Vec<_> = DEFINITIONS.iter().map(fit).collect();
    Ok(Reply::Listing(to_members(&json!({"tools": tools})).into()))
}

impl CallHandler {
    /// A tool can still be called by its own name.
    pub(super) async fn invoke_or_search(
        &self,
        requester: Requester<'_>,
        mut invocation: Invocation,
        meta: Meta,
        record: &mut Record<'_>,
    ) -> Result<Reply, RpcError> {
        if invocation.kind != Kind::Tool || ![SEARCH, CALL].contains(&invocation.name.as_str()) {
            return self.invoke(requester, invocation, meta, record).await;
        }
        record.set_name(&invocation.name);
        let tenant = &requester.caller.tenant.handle;
        let text = std::mem::take(&mut invocation.arguments);
        let reading = Work::ScanJson { bytes: text.len() };
        if invocation.name == SEARCH {
            return match tenant
                .run(reading, async move { read_with_path(&text) })
                .await
            {
                Ok(arguments) => self.search(requester, arguments).await,
                Err(invalid) => Ok(bad_arguments(record, &invalid)),
            };
        }
        match tenant.run(reading, async move { read_call(&text) }).await {
            Ok((name, arguments)) => {
                invocation.name = name;
                invocation.arguments = arguments;
            }
            Err(invalid) => return Ok(bad_arguments(record, &invalid)),
        }
        invocation.is_indirect = true;
        match self.invoke(requester, invocation, meta, record).await {
            // Here the name is an argument, which the model can correct.
            Err(error) if error.is_unknown_name() => {
                let message = format!("{error}; {SEARCH} finds those that there are");
                Ok(tool_error(record, error.failure(), &message))
            }
            other => other,
        }
    }

    async fn search(
        &self,
        requester: Requester<'_>,
        arguments: SearchArguments,
    ) -> Result<Reply, RpcError> {
        let tenant = &requester.caller.tenant.handle;
        let _permit = tenant.call_permit().await?;
        let catalog = self.step_services.catalog.clone();
        let caller = requester.caller.clone();
        let searching = async move {
            let query = clip(&arguments.query, MAX_QUERY_BYTES);
            let limit = arguments.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
            let toolset = catalog.toolset(&caller).await?;
            search_result(toolset.search(query, limit).await)
        };
        tenant
            .run(Work::Unbounded, searching)
            .await
            .map(Reply::Payload)
    }
}

fn read_call(text: &str) -> Result<(String, String), Invalid> {
    let CallArguments { name, arguments } = read_with_path(text)?;
    let arguments = arguments.as_deref().map_or("{}", RawValue::get);
    if !arguments.starts_with('{') {
        return Err("arguments is not an object".into());
    }
    Ok((
        clip(&name, MAX_QUERY_BYTES).to_owned(),
        arguments.to_owned(),
    ))
}

fn search_result(mut tools: Vec<Definition>) -> Result<Payload, RpcError> {
    let mut bytes = 0;
    tools.retain(|tool| {
        let is_first = bytes == 0;
        bytes += to_text(tool).len();
        is_first || bytes <= MAX_RESULT_BYTES
    });
    let found = json!({"tools": tools});
    let result = json!({
        "content": [{"type": "text", "text": found.to_string()}],
        "structuredContent": found,
    });
    Payload::parse(PayloadKind::Tool, &result.to_string()).map_err(RpcError::internal)
}

fn bad_arguments(record: &mut Record, invalid: &Invalid) -> Reply {
    // The text may quote an argument, which a record must not have.
    let failure = Reason::BadArguments.because("they do not fit the tool's input schema");
    tool_error(record, failure, &format!("invalid arguments: {invalid}"))
}

fn tool_error(record: &mut Record, failure: Failure, message: &str) -> Reply {
    record.notes.get_or_insert_default().fail(failure);
    Reply::Payload(Payload::tool_error(message))
}
