//! Makes a plugin's manifest of what its server lists.

use std::collections::HashSet;

use serde_json::{Value, json};
use wasmtime::Store;

use super::{connection::read_reply, profile::Profile, session::Session};
use crate::{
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

impl Session {
    /// Some servers list a tool only to a client that can answer its questions, so the host says
    /// that it can answer all.
    pub async fn describe(&mut self, store: &mut Store<HostState>) -> wasmtime::Result<String> {
        self.open(store, Profile::FULL).await?;
        let capabilities = self.peer().capabilities.clone();
        let mut manifest = json!({
            "instructions": self.peer().instructions,
            "completions": capabilities["completions"].is_object(),
        });
        for [capability, method, member, key] in LISTS {
            if capabilities[capability].is_object() {
                let mut items = self.list(store, method, member).await?;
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
    ) -> wasmtime::Result<Vec<Value>> {
        let mut params = json!({"_meta": self.peer().envelope});
        let mut items = Vec::new();
        let mut bytes = 0;
        loop {
            let id = self.connection.request(method, &params.to_string());
            let reply = self.connection.reply_to(store, id).await?;
            match &reply {
                Err(failure) if failure.code == code::METHOD_NOT_FOUND => return Ok(items),
                Err(_) => {}
                Ok(text) => bytes += text.len(),
            }
            if bytes > MAX_LIST_BYTES {
                return Err(Fault::TooLarge(MAX_LIST_BYTES).into());
            }
            let mut page: Value = read_reply(method, reply).await?;
            if let Some(Value::Array(more)) = page.get_mut(member) {
                items.append(more);
            }
            match page["nextCursor"].as_str() {
                None | Some("") => return Ok(items),
                Some(cursor) => params["cursor"] = cursor.into(),
            }
        }
    }
}

/// Arguments are always an object, and some servers leave that unsaid.
fn complete_schema(tool: &mut Value) {
    if let Some(tool) = tool.as_object_mut()
        && let Value::Object(schema) = tool.entry("inputSchema").or_insert_with(|| json!({}))
    {
        schema.entry("type").or_insert_with(|| "object".into());
    }
}
