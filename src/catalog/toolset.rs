//! All the tools that one caller may use at a server: its own, and then those that it mounts.

use std::{collections::HashSet, fmt, sync::Arc};

use super::{
    caller::Caller,
    index::ServerIndex,
    listing::Paging,
    lookup::Catalog,
    routes::{Checks, Route},
};
use crate::{
    manifest::Definition,
    protocol::{Kind, ListKind, RpcError, Version, downgrade, json::to_text},
};

/// How many mounted tools are looked at for one request. Each mount has an equal part.
const MAX_MOUNTED_TOOLS: usize = 100_000;
const TOOLS_PER_TURN: usize = 256;

pub struct Toolset {
    pub(super) indexes: Vec<Arc<ServerIndex>>,
    pub(super) tools: Vec<OfferedTool>,
}

pub(super) struct OfferedTool {
    /// At the caller's server.
    pub name: String,
    /// Which of the toolset's indexes has it, and where among its tools.
    pub index: usize,
    pub position: usize,
}

impl Catalog {
    /// Call it on a compute thread.
    pub async fn toolset(&self, caller: &Caller) -> Result<Toolset, RpcError> {
        let mut parts: Vec<(Arc<ServerIndex>, Option<Route>)> = Vec::new();
        parts.push((caller.index().await?.clone(), None));
        for route in self.routes(caller, None, Checks::All) {
            // One broken server must not hide the others' tools.
            if let Ok(index) = route.owner().index().await.cloned() {
                parts.push((index, Some(route)));
            }
        }
        let mut taken = HashSet::new();
        let mut tools = Vec::new();
        let mounts = caller.server.settings.mounts.len();
        let mut looked_at = vec![0; mounts];
        for (index, (part, route)) in parts.iter().enumerate() {
            for (position, (own_name, _)) in part.items(ListKind::Tools).iter().enumerate() {
                if let Some(route) = route {
                    looked_at[route.first_mount()] += 1;
                    if looked_at[route.first_mount()] > MAX_MOUNTED_TOOLS / mounts {
                        break;
                    }
                }
                if position % TOOLS_PER_TURN == TOOLS_PER_TURN - 1 {
                    tokio::task::yield_now().await;
                }
                let name = match route {
                    Some(route) => route.name_at(&caller.server, own_name),
                    None => Some(own_name.clone()),
                };
                if let Some(name) = name
                    && caller.access().allows(Kind::Tool, &name)
                    && taken.insert(name.clone())
                {
                    tools.push(OfferedTool {
                        name,
                        index,
                        position,
                    });
                }
            }
        }
        Ok(Toolset {
            indexes: parts.into_iter().map(|(index, _)| index).collect(),
            tools,
        })
    }
}

impl Toolset {
    /// Each tool's name, and what gives its definition.
    pub fn definitions(&self) -> impl Iterator<Item = (&String, impl Fn() -> Definition)> {
        let tools = self.tools.iter();
        tools.map(|tool| (&tool.name, || self.definition(tool)))
    }

    pub(super) fn definition(&self, tool: &OfferedTool) -> Definition {
        let (_, definition) = &self.indexes[tool.index].items(ListKind::Tools)[tool.position];
        let mut definition = definition.clone();
        definition["name"] = tool.name.as_str().into();
        definition
    }

    pub fn list(&self, version: Version, paging: Paging) -> Result<Arc<str>, RpcError> {
        let items = self.definitions().map(|(name, definition)| {
            // Only the page's own are written.
            let text = fmt::from_fn(move |out| {
                let definition = definition();
                let fitted = downgrade::definition(ListKind::Tools, &definition, version);
                out.write_str(&to_text(&fitted))
            });
            (name.as_str(), text)
        });
        paging.page(ListKind::Tools.member(), items)
    }
}
