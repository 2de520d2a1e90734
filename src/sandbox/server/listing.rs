//! Makes a plugin's manifest of what its server lists.

use std::collections::HashSet;

use serde_json::{Value, json};
use wasmtime::Store;

use super::{connection::read_reply, profile::Profile, session::Session};
use crate::{
    budget::Holding,
    protocol::code,
    sandbox::{fault::Fault, host_state::HostState},
};

/// Of all the pages of one list. A manifest may not be larger.
const MAX_LIST_BYTES: usize = 16 << 20;

/// A capability, its method, the member that has the items, and the member that tells them apart.
const LISTS: [[&str; 4]; 4] = [
    ["tools", "tools/list", "tools", "name"],
    ["prompts", "prompts/list", "prompts", "name"],
    ["resources", "resources/list", "resources", "uri"],
    [
        "resources",
        "resources/templates/list",
        "resourceTemplates",
        "uriTemplate",
    ],
];

pub(super) struct List {
    pub items: Vec<Value>,
    /// Counts the items as their tenant's memory.
    memory: Holding,
}

impl Session {
    /// Some servers list a tool only to a client that can answer its questions, so the host says
    /// that it can answer all.
    pub async fn describe(&mut self, store: &mut Store<HostState>) -> wasmtime::Result<String> {
        self.open(store, Profile::FULL).await?;
        let mut manifest = json!({
            "instructions": self.peer().instructions,
            "completions": self.peer().has("completions"),
        });
        let mut held = Vec::new();
        for [capability, method, member, key] in LISTS {
            if self.peer().has(capability) {
                let List { mut items, memory } = self.list(store, method, member).await?;
                held.push(memory);
                let mut seen = HashSet::new();
                items.retain(|item| seen.insert(item[key].to_string()));
                manifest[member] = items.into();
            }
        }
        let tools = manifest.get_mut("tools").and_then(Value::as_array_mut);
        tools.into_iter().flatten().for_each(complete_schema);
        Ok(manifest.to_string())
    }

    /// All the pages of a list. A server need not have every list of a capability.
    pub(super) async fn list(
        &mut self,
        store: &mut Store<HostState>,
        method: &str,
        member: &str,
    ) -> wasmtime::Result<List> {
        let mut params = json!({"_meta": self.peer().envelope});
        let mut list = List {
            items: Vec::new(),
            memory: store.data().config.owner.tenant.memory().empty(),
        };
        let mut bytes = 0;
        loop {
            let id = self.connection.request(method, &params.to_string());
            let reply = self.connection.reply_to(store, id).await?;
            match &reply {
                Err(failure) if failure.code == code::METHOD_NOT_FOUND => return Ok(list),
                Err(_) => {}
                Ok(text) => {
                    bytes += text.len();
                    list.memory
                        .try_grow(tree_bytes(text))
                        .map_err(Fault::from)?;
                }
            }
            if bytes > MAX_LIST_BYTES {
                return Err(Fault::TooLarge(MAX_LIST_BYTES).into());
            }
            let mut page: Value = read_reply(method, reply).await?;
            if let Some(Value::Array(more)) = page.get_mut(member) {
                list.items.append(more);
            }
            match page["nextCursor"].as_str() {
                None | Some("") => return Ok(list),
                Some(cursor) => params["cursor"] = cursor.into(),
            }
        }
    }
}

/// About what a JSON text takes as a tree of values. Each value follows one of these marks.
fn tree_bytes(text: &str) -> usize {
    let values = memchr::memchr3_iter(b',', b'[', b'{', text.as_bytes()).count();
    text.len() + 2 * size_of::<Value>() * values
}

/// Arguments are always an object, and some servers leave that unsaid.
fn complete_schema(tool: &mut Value) {
    if let Some(tool) = tool.as_object_mut()
        && let Value::Object(schema) = tool.entry("inputSchema").or_insert_with(|| json!({}))
    {
        schema.entry("type").or_insert_with(|| "object".into());
    }
}
