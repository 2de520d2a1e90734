//! The settings by which one server offers another's tools, and by which that other allows it.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{settings::check_name, snapshot::Server};
use crate::{
    access::matches,
    protocol::{Invalid, json::clip},
};

const MAX_MOUNTS: usize = 64;
const MAX_SHARES: usize = 256;
/// In all of a server's mounts, and in all of its shares.
const MAX_PATTERNS: usize = 1024;

/// `TENANT/SERVER`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ServerName {
    pub tenant: String,
    pub server: String,
}

impl ServerName {
    pub fn new(tenant: &str, server: &str) -> Self {
        Self {
            tenant: tenant.to_owned(),
            server: server.to_owned(),
        }
    }
}

impl Server {
    pub fn full_name(&self) -> ServerName {
        ServerName::new(&self.tenant, &self.name)
    }
}

impl TryFrom<String> for ServerName {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        let Some((tenant, server)) = text.split_once('/') else {
            return Err(format!("{:?} is not TENANT/SERVER", clip(&text, 80)).into());
        };
        check_name(tenant)?;
        check_name(server)?;
        Ok(Self::new(tenant, server))
    }
}

impl fmt::Display for ServerName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.tenant, self.server)
    }
}

impl From<ServerName> for String {
    fn from(name: ServerName) -> Self {
        name.to_string()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Mount {
    /// TENANT/SERVER.
    #[schema(value_type = String)]
    pub server: ServerName,
    /// By their names there, where `*` stands for any text. Without it, all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tools: Option<Vec<String>>,
    /// Put before their names.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prefix: String,
}

impl Mount {
    pub(super) fn check_all(mounts: &[Self]) -> Result<(), Invalid> {
        if mounts.len() > MAX_MOUNTS {
            return Err(format!("a server has at most {MAX_MOUNTS}").into());
        }
        for mount in mounts.iter().filter(|mount| !mount.prefix.is_empty()) {
            check_name(&mount.prefix).map_err(|error| error.within("prefix"))?;
        }
        check_patterns(mounts.iter().flat_map(|mount| &mount.tools).flatten())
    }

    /// `tool` is its name at the mounted server.
    pub(super) fn takes(&self, tool: &str) -> bool {
        is_among(tool, self.tools.as_deref())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolShare {
    /// TENANT, TENANT/SERVER, or `*` for every tenant.
    pub with: String,
    /// Where `*` stands for any text. Without it, all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tools: Option<Vec<String>>,
    /// Also for callers who have shown no credential.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub anonymous: bool,
}

impl ToolShare {
    pub(super) fn check_all(shares: &[Self]) -> Result<(), Invalid> {
        if shares.len() > MAX_SHARES {
            return Err(format!("a server has at most {MAX_SHARES}").into());
        }
        for share in shares.iter().filter(|share| share.with != "*") {
            share.with.splitn(2, '/').try_for_each(check_name)?;
        }
        check_patterns(shares.iter().flat_map(|share| &share.tools).flatten())
    }

    /// The tenant that it is for, or `*`.
    pub(super) fn tenant(&self) -> &str {
        let names = self.with.split_once('/');
        names.map_or(&self.with, |(tenant, _)| tenant)
    }

    pub(super) fn is_with(&self, tenant: &str, server: &str) -> bool {
        match self.with.split_once('/') {
            Some(names) => names == (tenant, server),
            None => self.with == "*" || self.with == tenant,
        }
    }

    pub(super) fn has(&self, tool: &str) -> bool {
        is_among(tool, self.tools.as_deref())
    }
}

fn is_among(tool: &str, patterns: Option<&[String]>) -> bool {
    patterns.is_none_or(|patterns| patterns.iter().any(|pattern| matches(pattern, tool)))
}

fn check_patterns<'a>(patterns: impl Iterator<Item = &'a String>) -> Result<(), Invalid> {
    for (count, pattern) in patterns.enumerate() {
        if count == MAX_PATTERNS {
            return Err(format!("they name at most {MAX_PATTERNS} tools in all").into());
        }
        if pattern.len() > 256 || pattern.matches('*').count() > 4 {
            return Err("an entry of tools has at most 256 bytes and 4 stars".into());
        }
    }
    Ok(())
}
