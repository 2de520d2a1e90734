//! What can be set on a tenant, a server and a plugin. The API, the store and `berth apply` share
//! these shapes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    access::{Rule, SigningKey},
    protocol::{Invalid, Version, json::clip},
    sandbox::{HttpGrant, InjectedSecret, Origin},
    tenancy::LimitOverrides,
};

const MAX_RULE_PATTERNS: usize = 1024;

/// Names appear in URLs, labels and logs, so they need no escaping anywhere.
pub fn check_name(name: &str) -> Result<(), Invalid> {
    let is_inner = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(is_inner)
    {
        return Ok(());
    }
    Err(format!(
        "{:?} is not a name: use up to 64 letters, digits, '-', '_' and '.', starting with a \
         letter or digit",
        clip(name, 80)
    )
    .into())
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TenantSettings {
    pub limits: LimitOverrides,
    /// If there are any, each upload must be signed by one of them.
    pub signing_keys: Vec<SigningKey>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Auth {
    #[default]
    Key,
    None,
    Oauth,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    pub auth: Auth,
    /// Text for the model, ahead of the plugins' own.
    pub instructions: String,
    /// Empty means all.
    pub protocol_versions: Vec<Version>,
    pub subscriptions: bool,
    /// With none, every caller may use everything.
    pub rules: Vec<Rule>,
    /// Plugins of this server, in the order in which requests pass them.
    pub filters: Vec<String>,
    pub oauth: OAuthSettings,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            auth: Auth::default(),
            instructions: String::new(),
            protocol_versions: Vec::new(),
            subscriptions: true,
            rules: Vec::new(),
            filters: Vec::new(),
            oauth: OAuthSettings::default(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthSettings {
    /// Some of the daemon's issuers. Empty means all.
    pub issuers: Vec<String>,
    /// Scopes that every token needs.
    pub scopes: Vec<String>,
}

impl ServerSettings {
    pub fn check(&self) -> Result<(), Invalid> {
        // Scopes go into `WWW-Authenticate`, so they keep to RFC 6749's grammar.
        let is_scope = |scope: &&String| {
            !scope.is_empty()
                && scope
                    .bytes()
                    .all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
        };
        if let Some(scope) = self.scopes().find(|scope| !is_scope(scope)) {
            return Err(format!("{:?} is not an OAuth scope", clip(scope, 80)).into());
        }
        let lists = self.rules.iter().flat_map(|rule| {
            [
                &rule.keys,
                &rule.scopes,
                &rule.groups,
                &rule.tools,
                &rule.prompts,
                &rule.resources,
            ]
        });
        if lists
            .clone()
            .flatten()
            .any(|entry| entry.len() > 512 || entry.matches('*').count() > 4)
        {
            return Err("an entry of a rule has at most 512 bytes and 4 stars".into());
        }
        if self.rules.len() + lists.map(Vec::len).sum::<usize>() > MAX_RULE_PATTERNS {
            return Err(format!("rules hold at most {MAX_RULE_PATTERNS} entries in all").into());
        }
        if self.filters.len() > 8 {
            return Err("a server has at most 8 filters".into());
        }
        self.filters.iter().try_for_each(|name| check_name(name))
    }

    /// Every scope that these settings name.
    pub fn scopes(&self) -> impl Iterator<Item = &String> {
        self.oauth
            .scopes
            .iter()
            .chain(self.rules.iter().flat_map(|rule| &rule.scopes))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    /// An instance serves one call after another.
    #[default]
    Plugin,
    /// Each step gets a new instance.
    Call,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PluginSettings {
    pub config: BTreeMap<String, String>,
    /// The tenant's secrets that the plugin may read.
    pub secrets: Vec<String>,
    /// Secrets that the host adds to requests, and the plugin never sees.
    pub secret_headers: Vec<InjectedSecret>,
    pub allowed_hosts: Vec<Origin>,
    pub isolation: Isolation,
    /// Put before the names of its tools and prompts.
    pub prefix: String,
    pub limits: PluginLimits,
    /// Accept an argument that is a string spelling what its schema asks for, like `"5"` for 5.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub loose_arguments: bool,
}

/// The tenant's limits hold as well.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PluginLimits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// By tool, without the prefix, on one node. `*` is for each tool that is not named.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tool_calls_per_second: BTreeMap<String, u32>,
}

impl PluginSettings {
    pub fn check(&self) -> Result<(), Invalid> {
        if !self.prefix.is_empty() {
            check_name(&self.prefix).map_err(|error| error.within("prefix"))?;
        }
        self.secret_names().try_for_each(|name| check_name(name))?;
        HttpGrant::check(&self.allowed_hosts, &self.secret_headers)?;

        if [self.limits.timeout_ms, self.limits.memory_bytes].contains(&Some(0)) {
            return Err("limits.timeout_ms and limits.memory_bytes must be above 0".into());
        }
        Ok(())
    }

    pub fn secret_names(&self) -> impl Iterator<Item = &String> {
        self.secrets
            .iter()
            .chain(self.secret_headers.iter().map(|header| &header.secret))
    }
}
