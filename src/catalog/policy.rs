//! The operator's policy: what a tenant's settings and callers must keep to.

use std::{fmt, sync::Arc};

use ipnet::IpNet;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    auth::Auth,
    settings::{PluginSettings, ServerSettings, check_name},
};
use crate::{
    access::{Principal, matches},
    protocol::{Invalid, Refusal, json::clip},
    sandbox::{EgressPolicy, Origin},
};

const MAX_FILTERS: usize = 8;
const MAX_ENTRIES: usize = 1024;

/// A setting that is left out is the default policy's, or else sets no bound.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// The auth modes that servers may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    auth: Option<Vec<Auth>>,
    /// The issuers that servers may accept. `*` stands for any text.
    #[serde(skip_serializing_if = "Option::is_none")]
    issuers: Option<Vec<String>>,
    /// The same of audiences, besides a server's URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    audiences: Option<Vec<String>>,
    /// The origins that plugins may reach at most, or `*`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    allowed_hosts: Option<Vec<PermittedHost>>,
    /// Closed networks that are open to the tenant's plugins.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    private_networks: Option<Vec<IpNet>>,
    /// Another tenant's filter plugins, as TENANT/SERVER/PLUGIN, which all calls pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    filters: Option<Vec<FilterPath>>,
    /// The tenants that servers may share their tools with. `*` stands for any text.
    #[serde(skip_serializing_if = "Option::is_none")]
    share_with: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_key_lifetime_seconds: Option<u32>,
    /// Stops the tenant's calls and tasks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub suspended: bool,
}

/// An origin, or with `None` any.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct PermittedHost(Option<Origin>);

impl TryFrom<String> for PermittedHost {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        let origin = (text != "*").then(|| text.parse());
        origin.transpose().map(Self)
    }
}

impl From<PermittedHost> for String {
    fn from(PermittedHost(origin): PermittedHost) -> Self {
        origin.map_or("*".into(), Self::from)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FilterPath {
    pub tenant: String,
    pub server: String,
    pub plugin: String,
}

impl TryFrom<String> for FilterPath {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        let names: Vec<_> = text.split('/').collect();
        let [tenant, server, plugin] = names[..] else {
            return Err(format!("{:?} is not TENANT/SERVER/PLUGIN", clip(&text, 80)).into());
        };
        names.into_iter().try_for_each(check_name)?;
        Ok(Self {
            tenant: tenant.into(),
            server: server.into(),
            plugin: plugin.into(),
        })
    }
}

impl FilterPath {
    /// Whether it lies in the tenant or server with these names, or is the plugin.
    pub fn is_within(&self, names: &[&str]) -> bool {
        [&*self.tenant, &self.server, &self.plugin].starts_with(names)
    }
}

impl fmt::Display for FilterPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}/{}", self.tenant, self.server, self.plugin)
    }
}

impl From<FilterPath> for String {
    fn from(path: FilterPath) -> Self {
        path.to_string()
    }
}

fn permits(patterns: &Option<Vec<String>>, text: &str) -> bool {
    let is_listed = |patterns: &Vec<String>| patterns.iter().any(|one| matches(one, text));
    patterns.as_ref().is_none_or(is_listed)
}

impl Policy {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn check(&self) -> Result<(), Invalid> {
        let counts = [
            self.issuers.iter().flatten().count(),
            self.audiences.iter().flatten().count(),
            self.allowed_hosts.iter().flatten().count(),
            self.private_networks.iter().flatten().count(),
            self.share_with.iter().flatten().count(),
        ];
        if counts.iter().any(|count| *count > MAX_ENTRIES) || self.filters().len() > MAX_FILTERS {
            return Err(format!(
                "it has at most {MAX_FILTERS} filters, and {MAX_ENTRIES} entries in any other list"
            )
            .into());
        }
        if self.max_key_lifetime_seconds == Some(0) {
            return Err("max_key_lifetime_seconds must be above 0".into());
        }
        Ok(())
    }

    pub fn check_as_default(&self) -> Result<(), Invalid> {
        if self.suspended {
            return Err("only a tenant's own policy can suspend it".into());
        }
        self.check()
    }

    /// Most tenants have no policy of their own, and share the default.
    pub fn over(&self, default: Arc<Self>) -> Arc<Self> {
        if self.is_empty() {
            return default;
        }
        let own = self.clone();
        let default = Arc::unwrap_or_clone(default);
        Arc::new(Self {
            auth: own.auth.or(default.auth),
            issuers: own.issuers.or(default.issuers),
            audiences: own.audiences.or(default.audiences),
            allowed_hosts: own.allowed_hosts.or(default.allowed_hosts),
            private_networks: own.private_networks.or(default.private_networks),
            filters: own.filters.or(default.filters),
            share_with: own.share_with.or(default.share_with),
            max_key_lifetime_seconds: own
                .max_key_lifetime_seconds
                .or(default.max_key_lifetime_seconds),
            suspended: own.suspended,
        })
    }

    pub fn filters(&self) -> &[FilterPath] {
        self.filters.as_deref().unwrap_or_default()
    }

    pub fn longest_key_life_ms(&self) -> Option<i64> {
        let seconds = self.max_key_lifetime_seconds?;
        Some(i64::from(seconds) * 1000)
    }

    pub(super) fn for_egress(&self) -> EgressPolicy {
        let hosts = self.allowed_hosts.iter().flatten();
        let origins: Option<Vec<_>> = hosts.map(|host| host.0.clone()).collect();
        EgressPolicy {
            allowed_hosts: origins.filter(|_| self.allowed_hosts.is_some()),
            private_networks: self.private_networks.clone().unwrap_or_default(),
        }
    }

    pub fn check_not_suspended(&self) -> Result<(), Refusal> {
        if self.suspended {
            return Err(Refusal::Suspended);
        }
        Ok(())
    }

    /// `mode` is one of `Auth::modes`.
    pub fn check_mode(&self, mode: Auth) -> Result<(), Refusal> {
        let has_mode = |listed: &Vec<Auth>| listed.iter().any(|one| one.modes().contains(&mode));
        if self.auth.as_ref().is_none_or(has_mode) {
            return Ok(());
        }
        Err(Refusal::AuthNotPermitted(mode.as_str()))
    }

    pub fn permits_issuer(&self, url: &str) -> bool {
        permits(&self.issuers, url)
    }

    pub fn permits_audience(&self, audience: &str) -> bool {
        permits(&self.audiences, audience)
    }

    pub fn permits_sharing_with(&self, tenant: &str) -> bool {
        permits(&self.share_with, tenant)
    }

    /// Refuses a caller whom the `earlier` policy let in, if this one may not.
    pub(super) fn check_still_permits(
        &self,
        principal: &Principal,
        server_path: &str,
        earlier: &Self,
    ) -> Result<(), Refusal> {
        let Some(user) = &principal.user else {
            let has_key = principal.key.is_some();
            return self.check_mode(if has_key { Auth::Key } else { Auth::None });
        };
        self.check_mode(Auth::Oauth)?;
        // No policy bounds a server's own URL.
        let is_withdrawn = |audience: &String| {
            let is_own_url = audience.trim_end_matches('/').ends_with(server_path);
            !is_own_url && earlier.permits_audience(audience) && !self.permits_audience(audience)
        };
        let has_lost_audience = user.audiences.iter().any(is_withdrawn);
        if has_lost_audience || !self.permits_issuer(&user.issuer) {
            return Err(Refusal::CredentialEnded);
        }
        Ok(())
    }

    /// What of a server's settings it does not permit, in words for the tenant.
    pub fn breaches_of_server(&self, tenant: &str, settings: &ServerSettings) -> Vec<String> {
        let modes = settings.auth.modes().iter();
        let modes = modes.filter(|mode| self.check_mode(**mode).is_err());
        let issuers = settings.oauth.issuers.iter();
        let issuers = issuers.filter(|url| !self.permits_issuer(url));
        let audiences = settings.oauth.audiences.iter();
        let audiences = audiences.filter(|audience| !self.permits_audience(audience));
        let others = settings.shares.iter().map(|share| share.tenant());
        let others = others.filter(|other| *other != tenant && !self.permits_sharing_with(other));
        let mut breaches = Vec::new();
        breaches.extend(others.map(|other| breach("share_with", other, &self.share_with)));
        breaches.extend(modes.map(|mode| breach("auth", mode.as_str(), &self.auth)));
        breaches.extend(issuers.map(|url| breach("issuers", url, &self.issuers)));
        breaches.extend(audiences.map(|audience| breach("audiences", audience, &self.audiences)));
        breaches
    }

    /// The same of a plugin's.
    pub fn breaches_of_plugin(&self, settings: &PluginSettings) -> Vec<String> {
        let Some(ceiling) = self.for_egress().allowed_hosts else {
            return Vec::new();
        };
        let credentials = settings.user_credentials.iter();
        let providers = credentials.flat_map(|credential| credential.provider_origins());
        let mut origins: Vec<_> = settings
            .allowed_hosts
            .iter()
            .cloned()
            .chain(providers)
            .collect();
        origins.retain(|origin| !ceiling.iter().any(|permitted| permitted.covers(origin)));
        origins.dedup();
        let describe = |origin: &Origin| breach("allowed_hosts", &origin.to_string(), &ceiling);
        origins.iter().map(describe).collect()
    }
}

fn breach(setting: &str, value: &str, permitted: &impl Serialize) -> String {
    let permitted = crate::protocol::json::to_text(permitted);
    let permitted = clip(&permitted, 500);
    format!("the operator's policy does not permit {value}: policy.{setting} is {permitted}")
}

/// The default policy, as this node last read it from the store.
#[derive(Default)]
pub struct DefaultPolicy(RwLock<Option<(String, Option<Arc<Policy>>)>>);

impl DefaultPolicy {
    /// Returns whether it has changed.
    pub(super) fn set(&self, text: &str) -> bool {
        let mut current = self.0.write();
        let is_new = current.as_ref().is_none_or(|(known, _)| known != text);
        if is_new {
            *current = Some((text.to_owned(), serde_json::from_str(text).ok()));
        }
        is_new
    }

    /// What only a newer release can read may restrict something, so it is not guessed at.
    pub fn get(&self) -> Result<Arc<Policy>, Invalid> {
        static NONE: std::sync::LazyLock<Arc<Policy>> = std::sync::LazyLock::new(Arc::default);
        match &*self.0.read() {
            None => Ok(NONE.clone()),
            Some((_, Some(policy))) => Ok(policy.clone()),
            Some((_, None)) => Err("this node cannot read the default policy".into()),
        }
    }
}
