//! The answers that come from the catalog alone: lists, skills and a server's introduction.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Arc, OnceLock},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::{auth::Auth, index::ServerIndex, snapshot::Server};
use crate::{
    access::Access,
    manifest::Definition,
    protocol::{
        Kind, ListKind, Method, RpcError, TASKS_EXTENSION, Version, downgrade,
        json::{push_members, to_members, to_text},
    },
};

const VERSIONS: usize = Version::ALL.len();

/// A server's lists. Each is serialised once for each revision of MCP that asks for it.
#[derive(Default)]
pub(super) struct Listings {
    lists: [List; ListKind::ALL.len()],
    introductions: [OnceLock<Arc<str>>; VERSIONS],
}

#[derive(Default)]
struct List {
    items: Vec<(String, Definition)>,
    texts: [OnceLock<Vec<String>>; VERSIONS],
    first_pages: [OnceLock<Arc<str>>; VERSIONS],
}

impl Listings {
    pub fn add(&mut self, kind: ListKind, name: &str, definition: Definition) {
        self.lists[kind as usize]
            .items
            .push((name.to_owned(), definition));
    }
}

/// Which page of a list a caller wants.
#[derive(Clone, Copy)]
pub struct Paging<'a> {
    pub access: Access<'a>,
    pub cursor: Option<&'a str>,
    pub size: usize,
}

impl Paging<'_> {
    /// A cursor names the item that its page starts with, so that it means the same on every node.
    pub(super) fn page<'i>(
        self,
        member: &str,
        items: impl Iterator<Item = (&'i str, impl Display)>,
    ) -> Result<Arc<str>, RpcError> {
        let first = self
            .cursor
            .map(|cursor| URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default());
        let mut items = items
            .skip_while(|(name, _)| first.as_ref().is_some_and(|first| first != name.as_bytes()));
        let page: Vec<_> = items
            .by_ref()
            .take(self.size)
            .map(|(_, text)| text.to_string())
            .collect();
        if first.is_some() && page.is_empty() {
            return Err(RpcError::invalid_params(
                "invalid cursor; list again from the start",
            ));
        }
        let mut members = format!(r#""{member}":[{}]"#, page.join(","));
        if let Some((next, _)) = items.next() {
            push_members(
                &mut members,
                &[r#""nextCursor":""#, &URL_SAFE_NO_PAD.encode(next), "\""],
            );
        }
        Ok(members.into())
    }
}

impl ServerIndex {
    /// The names and definitions in one of its lists.
    pub(super) fn items(&self, kind: ListKind) -> &[(String, Definition)] {
        &self.listings.lists[kind as usize].items
    }

    /// The first page for a caller whom no rule restricts, if it has been made before.
    pub fn ready_list(&self, kind: ListKind, version: Version) -> Option<Arc<str>> {
        self.listings.lists[kind as usize].first_pages[version as usize]
            .get()
            .cloned()
    }

    pub fn list(
        &self,
        kind: ListKind,
        version: Version,
        paging: Paging,
    ) -> Result<Arc<str>, RpcError> {
        let list = &self.listings.lists[kind as usize];
        let fit = |(_, definition): &(_, Definition)| {
            to_text(&downgrade::definition(kind, definition, version))
        };
        let texts =
            list.texts[version as usize].get_or_init(|| list.items.iter().map(fit).collect());
        let items = list
            .items
            .iter()
            .zip(texts)
            .map(|((name, _), text)| (name.as_str(), text.as_str()));
        let page = paging.page(
            kind.member(),
            items.filter(|(name, _)| paging.access.allows(kind.of(), name)),
        )?;
        if paging.cursor.is_none() && paging.access.is_unrestricted() {
            let _ = list.first_pages[version as usize].set(page.clone());
        }
        Ok(page)
    }

    pub fn skill(&self, uri: &str, access: Access) -> Result<Arc<str>, RpcError> {
        let mut skills = self.listings.lists[ListKind::Skills as usize].items.iter();
        let found = skills.find(|(name, _)| name == uri && access.allows(Kind::Resource, uri));
        let (_, entry) = found.ok_or_else(|| {
            RpcError::invalid_params("unknown skill").with_data(json!({"uri": uri}))
        })?;
        Ok(to_members(&json!({"skill": entry})).into())
    }

    /// The direct children of a folder of skill files.
    pub fn directory(&self, uri: &str, paging: Paging) -> Result<Arc<str>, RpcError> {
        let prefix = format!("{uri}/");
        let mut children = BTreeMap::new();
        let inside = self
            .skill_files
            .range(prefix.clone()..)
            .map_while(|(uri, file)| Some((uri.strip_prefix(&prefix)?, file)));
        for (path, file) in inside.filter(|(_, file)| {
            paging.access.allows(Kind::Resource, &file.uri) && !uri.ends_with('/')
        }) {
            let (name, child) = match path.split_once('/') {
                Some((name, _)) => (
                    name,
                    json!({
                        "uri": format!("{prefix}{name}"),
                        "name": name,
                        "mimeType": "inode/directory",
                    }),
                ),
                None => (path, json!(file.definition)),
            };
            children.insert(name, child.to_string());
        }
        if children.is_empty() {
            return Err(RpcError::invalid_params("not a directory").with_data(json!({"uri": uri})));
        }
        paging.page(
            "resources",
            children.iter().map(|(name, text)| (*name, text.as_str())),
        )
    }

    /// The result of `server/discover` or `initialize`.
    pub fn introduction(&self, server: &Server, version: Version) -> Arc<str> {
        let build = || {
            let mut result = json!({"capabilities": self.capabilities(server, version)});
            if version.is_modern() {
                result["supportedVersions"] = json!(server.versions.modern());
            } else {
                result["protocolVersion"] = json!(version);
                result["serverInfo"] = serde_json::from_str(&server.info).expect("berth wrote it");
            }
            let texts = std::iter::once(&server.settings.instructions).chain(&self.instructions);
            let texts: Vec<_> = texts
                .filter(|text| !text.is_empty())
                .map(String::as_str)
                .collect();
            if !texts.is_empty() {
                result["instructions"] = texts.join("\n\n").into();
            }
            to_members(&result).into()
        };
        self.listings.introductions[version as usize]
            .get_or_init(build)
            .clone()
    }

    /// All three kinds are declared even while empty, since an upload can add them to a running
    /// session.
    fn capabilities(&self, server: &Server, version: Version) -> Value {
        let notifies = server.settings.subscriptions;
        let mut capabilities = json!({
            "tools": {"listChanged": notifies},
            "prompts": {"listChanged": notifies},
            "resources": {"listChanged": notifies, "subscribe": notifies},
            "logging": {},
        });
        if version >= Version::V2025_03_26 {
            capabilities["completions"] = json!({});
        }
        if version.is_modern() {
            let extensions = &mut capabilities["extensions"];
            extensions[TASKS_EXTENSION] = json!({});
            if !self.skill_files.is_empty() {
                extensions["io.modelcontextprotocol/skills"] = json!({"directoryRead": true});
            }
            let mut uris = [ListKind::Resources, ListKind::Templates]
                .into_iter()
                .flat_map(|kind| &self.listings.lists[kind as usize].items);
            if uris.any(|(uri, _)| uri.starts_with("ui://")) {
                extensions["io.modelcontextprotocol/ui"] =
                    json!({"mimeTypes": ["text/html;profile=mcp-app"]});
            }
        } else if Method::GetTask.exists_in(version) {
            capabilities["tasks"] = json!({"cancel": {}, "requests": {"tools": {"call": {}}}});
            if server.settings.auth != Auth::None {
                capabilities["tasks"]["list"] = json!({});
            }
        }
        capabilities
    }
}
