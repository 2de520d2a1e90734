//! The servers that have chosen to be in the directory.

use std::{
    collections::BTreeSet,
    ops::Bound::{Excluded, Unbounded},
};

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::{lookup::Catalog, sharing::ServerName, snapshot::Tenant};
use crate::protocol::Invalid;

/// The registry's own limit on a description and a title.
const MAX_CHARACTERS: usize = 100;
const MAX_URL_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DirectoryEntry {
    pub description: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub website_url: Option<Url>,
}

impl DirectoryEntry {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        let mut texts = self.title.iter().chain([&self.description]);
        if texts.any(|text| !(1..=MAX_CHARACTERS).contains(&text.chars().count())) {
            return Err(
                format!("a description and a title have 1 to {MAX_CHARACTERS} characters").into(),
            );
        }
        let is_fit = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_URL_BYTES
        };
        if !self.website_url.as_ref().is_none_or(is_fit) {
            return Err(
                format!("website_url is an HTTP URL of at most {MAX_URL_BYTES} bytes").into(),
            );
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Listed(RwLock<BTreeSet<ServerName>>);

fn listed_in(tenant: Option<&Tenant>) -> Vec<ServerName> {
    let servers = tenant.iter().flat_map(|tenant| tenant.servers.values());
    let listed = servers.filter(|server| server.settings.directory.is_some());
    listed.map(|server| server.full_name()).collect()
}

impl Listed {
    pub fn replace(&self, previous: Option<&Tenant>, next: Option<&Tenant>) {
        let before = listed_in(previous);
        let after = listed_in(next);
        if before != after {
            let mut all = self.0.write();
            for name in &before {
                all.remove(name);
            }
            all.extend(after);
        }
    }
}

impl Catalog {
    /// The next so many, in the order of their names.
    pub fn listed_after(&self, after: Option<&ServerName>, count: usize) -> Vec<ServerName> {
        let all = self.index.listed.0.read();
        let rest = all.range::<ServerName, _>((after.map_or(Unbounded, Excluded), Unbounded));
        rest.take(count).cloned().collect()
    }
}
