//! The things that a change can replace, and the state of each as tags and audit records see it.

use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    access::{KeySettings, sha256},
    catalog::{Plugin, PluginSettings, Policy, ServerSettings, Tenant, TenantSettings},
    clock::format_time,
    store::ChangedPart,
};

/// A tenant, or something in it.
#[derive(Clone, Copy)]
pub(super) enum Resource<'a> {
    Tenant,
    Key(&'a str),
    Secret(&'a str),
    Server(&'a str),
    Plugin(&'a PluginPath),
    /// Apart from the plugin, so that an upload does not conflict with a change of its settings.
    PluginSettings(&'a PluginPath),
}

#[derive(Clone)]
pub struct PluginPath {
    pub tenant: String,
    pub server: String,
    pub plugin: String,
}

impl Resource<'_> {
    /// `None` if it does not exist.
    pub fn state_in(self, tenant: &Tenant) -> Option<State> {
        let plugin_at = |path: &PluginPath| {
            let server = tenant.servers.get(&path.server)?;
            server.plugins.get(&path.plugin)
        };
        Some(match self {
            Self::Tenant => State::of_tenant(tenant.created_at, &tenant.settings),
            Self::Key(id) => {
                let key = tenant.key(id).ok()?;
                State::of_key(&key.settings, key.principal.expires_at)
            }
            Self::Secret(name) => State::of_secret(tenant.secrets.get(name)?.updated_at),
            Self::Server(name) => {
                let server = tenant.servers.get(name)?;
                State::of_server(server.created_at, &server.settings)
            }
            Self::Plugin(path) => State::of_plugin(plugin_at(path)?),
            Self::PluginSettings(path) => State::of_plugin_settings(plugin_at(path)?),
        })
    }

    /// What the nodes must read again after it has changed.
    pub fn part(self) -> ChangedPart {
        match self {
            Self::Tenant | Self::Key(_) | Self::Secret(_) => ChangedPart::default(),
            Self::Server(name) => ChangedPart {
                server: Some(name.to_owned()),
                plugin: None,
            },
            Self::Plugin(path) | Self::PluginSettings(path) => ChangedPart {
                server: Some(path.server.clone()),
                plugin: Some(path.plugin.clone()),
            },
        }
    }

    /// Its state once a change has made it this plugin.
    pub fn state_as(self, plugin: &Plugin) -> State {
        match self {
            Self::PluginSettings(_) => State::of_plugin_settings(plugin),
            _ => State::of_plugin(plugin),
        }
    }
}

impl fmt::Display for Resource<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tenant => write!(out, "the tenant"),
            Self::Key(id) => write!(out, "the key {id}"),
            Self::Secret(name) => write!(out, "the secret {name}"),
            Self::Server(name) => write!(out, "the server {name}"),
            Self::Plugin(path) | Self::PluginSettings(path) => {
                write!(out, "the plugin {}", path.plugin)
            }
        }
    }
}

/// What can be changed of one thing. It never holds a secret's value.
pub struct State {
    /// It differs between a thing and a later one of the same name.
    identity: i64,
    pub(super) values: Value,
    /// What the record of its creation or deletion leaves out.
    pub(super) defaults: fn() -> Value,
}

impl State {
    fn of_settings<T: Default + Serialize>(identity: i64, settings: &T) -> Self {
        Self {
            identity,
            values: json!(settings),
            defaults: || json!(T::default()),
        }
    }

    pub fn of_tenant(created_at: i64, settings: &TenantSettings) -> Self {
        Self::of_settings(created_at, settings)
    }

    pub fn of_server(created_at: i64, settings: &ServerSettings) -> Self {
        Self::of_settings(created_at, settings)
    }

    pub fn of_policy(policy: &Policy) -> Self {
        Self::of_settings(0, policy)
    }

    pub fn of_plugin_settings(plugin: &Plugin) -> Self {
        Self::of_settings::<PluginSettings>(plugin.id, &plugin.settings)
    }

    pub fn of_plugin(plugin: &Plugin) -> Self {
        let mut state = Self::of_plugin_settings(plugin);
        if let Some(active) = &plugin.active {
            state.values["version"] = active.row.version.into();
            state.values["digest"] = active.row.digest.as_str().into();
        }
        if let Some(staged) = &plugin.staged {
            let row = &staged.release.row;
            state.values["staged"] =
                json!({"version": row.version, "digest": row.digest, "percent": staged.percent});
        }
        state
    }

    pub(super) fn of_key(settings: &KeySettings, expires_at: Option<i64>) -> Self {
        let mut state = Self::of_settings(0, settings);
        state.values["expires_at"] = expires_at.map(format_time).into();
        state
    }

    pub fn of_secret(updated_at: i64) -> Self {
        Self::of_settings(updated_at, &())
    }

    pub fn of_block(reason: &str) -> Self {
        Self {
            values: json!({"reason": reason}),
            ..Self::of_settings(0, &())
        }
    }

    /// Its entity tag, with the quotes. Every node gives the same one.
    pub fn etag(&self) -> String {
        let digest = sha256(format!("{} {}", self.identity, self.values).as_bytes());
        format!("\"{}\"", hex::encode(&digest[..12]))
    }
}
