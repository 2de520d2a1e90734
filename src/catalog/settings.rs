//! What can be set on a tenant, a server and a plugin. The API, the store and `berth apply` share
//! these shapes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    auth::{Auth, OAuthSettings, check_scope},
    directory::DirectoryEntry,
    policy::Policy,
    sharing::{Mount, ToolShare},
    user_credentials::UserCredential,
};
use crate::{
    access::{Binding, Role, Rule, SigningKey},
    protocol::{Invalid, Version, json::clip},
    sandbox::{HttpGrant, InjectedSecret, Origin},
    tenancy::LimitOverrides,
};

const MAX_RULE_PATTERNS: usize = 1024;
const MAX_ROLES: usize = 256;
const MIN_REFRESH_SECONDS: u32 = 5;
/// A proxy refuses a 401 whose header is huge.
const MAX_RULE_SCOPE_BYTES: usize = 2048;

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
    /// What it sets replaces the default policy's.
    #[serde(skip_serializing_if = "Policy::is_empty")]
    pub policy: Policy,
    /// Who manages it, by the claims of their tokens.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<Binding>,
}

impl TenantSettings {
    pub fn check(&self) -> Result<(), Invalid> {
        self.limits.check()?;
        self.policy
            .check()
            .map_err(|error| error.within("policy"))?;
        if self.roles.len() > MAX_ROLES {
            return Err(format!("a tenant has at most {MAX_ROLES} roles").into());
        }
        for binding in &self.roles {
            binding.check()?;
            binding
                .servers
                .iter()
                .try_for_each(|name| check_name(name))?;
            if binding.role == Role::Operator {
                return Err("a tenant's roles are admin, deployer and viewer".into());
            }
        }
        Ok(())
    }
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
    /// Other servers whose tools it offers after its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mounts: Vec<Mount>,
    /// Who may mount its tools, besides its tenant's own servers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<ToolShare>,
    /// List only a tool that searches its tools, and one that calls them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tool_search: bool,
    /// With this, the directory shows it to those who may use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<Box<DirectoryEntry>>,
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
            mounts: Vec::new(),
            shares: Vec::new(),
            tool_search: false,
            directory: None,
        }
    }
}

impl ServerSettings {
    pub fn check(&self) -> Result<(), Invalid> {
        self.oauth.check().map_err(|error| error.within("oauth"))?;
        Mount::check_all(&self.mounts).map_err(|error| error.within("mounts"))?;
        ToolShare::check_all(&self.shares).map_err(|error| error.within("shares"))?;
        if let Some(entry) = &self.directory {
            entry.check().map_err(|error| error.within("directory"))?;
        }
        let mut scopes = self.scopes().chain(&self.oauth.advertised_scopes);
        scopes.try_for_each(|scope| check_scope(scope))?;
        let lists = self.rules.iter().flat_map(|rule| {
            [
                &rule.keys,
                &rule.subjects,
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

    /// As many as fit a header, each once.
    pub(super) fn first_rule_scopes(&self) -> Box<[String]> {
        let mut scopes = Vec::new();
        let mut bytes = 0;
        for scope in self.rules.iter().flat_map(|rule| &rule.scopes) {
            if !scopes.contains(scope) && bytes + scope.len() < MAX_RULE_SCOPE_BYTES {
                bytes += scope.len() + 1;
                scopes.push(scope.clone());
            }
        }
        scopes.into()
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
    /// Each caller's own tokens, which the host gets and adds to requests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub user_credentials: Vec<UserCredential>,
    /// How a remote server's catalog is kept up to date.
    #[serde(skip_serializing_if = "Refresh::is_default")]
    pub refresh: Refresh,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Refresh {
    /// 0 means only on request.
    pub every_seconds: u32,
    /// Keep a changed catalog from clients until it is approved.
    pub hold: bool,
}

impl Default for Refresh {
    fn default() -> Self {
        Self {
            every_seconds: 300,
            hold: false,
        }
    }
}

impl Refresh {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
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
        UserCredential::check_all(&self.user_credentials, &self.allowed_hosts)
            .map_err(|error| error.within("user_credentials"))?;
        if [self.limits.timeout_ms, self.limits.memory_bytes].contains(&Some(0)) {
            return Err("limits.timeout_ms and limits.memory_bytes must be above 0".into());
        }
        if (1..MIN_REFRESH_SECONDS).contains(&self.refresh.every_seconds) {
            return Err(
                format!("refresh.every_seconds is 0, or at least {MIN_REFRESH_SECONDS}").into(),
            );
        }
        Ok(())
    }

    pub fn allows(&self, origin: &Origin) -> bool {
        let mut allowed = self.allowed_hosts.iter();
        allowed.any(|allowed| allowed.covers(origin))
    }

    pub fn user_credential(&self, name: &str) -> Option<&UserCredential> {
        self.user_credentials.iter().find(|one| one.name == name)
    }

    pub fn secret_names(&self) -> impl Iterator<Item = &String> {
        let credentials = self.user_credentials.iter();
        self.secrets
            .iter()
            .chain(self.secret_headers.iter().map(|header| &header.secret))
            .chain(credentials.filter_map(|credential| credential.client_secret.as_ref()))
    }
}
