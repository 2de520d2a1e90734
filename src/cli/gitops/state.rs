//! Tenants, servers and plugins, as files want them or as a daemon has them.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use utoipa::PartialSchema;

use super::selection::Selection;
use crate::{
    catalog::{PluginSettings, ServerSettings, TenantSettings},
    cli::{client::Client, output::plain, paths::route},
};

pub type Tenants = BTreeMap<String, Tenant>;

#[derive(Default)]
pub struct Tenant {
    pub settings: TenantSettings,
    pub stated: Stated,
    pub servers: BTreeMap<String, Server>,
    /// In a daemon: what the API shows of it.
    pub view: Value,
}

/// What the files say of a tenant's settings, as against what they leave out.
#[derive(Default)]
pub struct Stated {
    /// Of the settings, or else of the tenant's first table.
    pub place: String,
    pub keys: Vec<String>,
    /// Whether they say if the tenant is suspended.
    pub suspension: bool,
}

#[derive(Default)]
pub struct Server {
    pub settings: ServerSettings,
    pub plugins: BTreeMap<String, Plugin>,
    /// In a daemon: what the API shows of it.
    pub view: Value,
}

#[derive(Default)]
pub struct Plugin {
    pub settings: PluginSettings,
    pub digest: Option<String>,
    pub signature: Option<String>,
    /// In a file: its source's bytes, and where the file names it.
    pub component: Option<(Bytes, String)>,
    /// In a daemon: its active version, and what it offers.
    pub view: Value,
}

pub fn has_selection(tenants: &Tenants, selection: &Selection) -> bool {
    let Some(name) = selection.tenant() else {
        return true;
    };
    let Some(tenant) = tenants.get(name) else {
        return false;
    };
    let server = selection.server();
    server.is_none_or(|server| tenant.servers.contains_key(server))
}

/// Reads the selected tenants, and goes into only those that are `wanted`.
pub async fn fetch(
    client: &Client,
    selection: &Selection,
    wanted: impl Fn(&str) -> bool,
) -> Result<Tenants> {
    let mut tenants = Tenants::new();
    for view in one_or_all(client, "/v1/tenants", selection.tenant()).await? {
        let name = plain(&view["name"]);
        let mut servers = BTreeMap::new();
        if wanted(&name) {
            let collection = format!("{}/servers", route(&[&name]));
            for view in one_or_all(client, &collection, selection.server()).await? {
                servers.insert(plain(&view["name"]), server(client, &name, view).await?);
            }
        }
        let tenant = Tenant {
            settings: settings_in(&view)?,
            stated: Stated::default(),
            servers,
            view,
        };
        tenants.insert(name, tenant);
    }
    Ok(tenants)
}

async fn one_or_all(
    client: &Client,
    collection: &str,
    name: Option<&String>,
) -> Result<Vec<Value>> {
    let Some(name) = name else {
        return client.list(collection).await;
    };
    let found = client.find(&format!("{collection}/{name}")).await?;
    Ok(found.map(|found| found.view).into_iter().collect())
}

async fn server(client: &Client, tenant: &str, view: Value) -> Result<Server> {
    let collection = format!("{}/plugins", route(&[tenant, &plain(&view["name"])]));
    let mut plugins = BTreeMap::new();
    for view in client.list(&collection).await? {
        let plugin = Plugin {
            settings: settings_in(&view["settings"])?,
            digest: view["digest"].as_str().map(str::to_owned),
            signature: view["signature"].as_str().map(str::to_owned),
            component: None,
            view,
        };
        plugins.insert(plain(&plugin.view["name"]), plugin);
    }
    Ok(Server {
        settings: settings_in(&view)?,
        plugins,
        view,
    })
}

/// The members of a view that are settings. Their schema names them all, also those that are left
/// out at their defaults.
pub fn settings_in<T: DeserializeOwned + PartialSchema>(view: &Value) -> Result<T> {
    let schema = json!(T::schema());
    let mut settings = view.as_object().cloned().unwrap_or_default();
    settings.retain(|key, _| schema["properties"].get(key).is_some());
    Ok(serde_json::from_value(settings.into())?)
}

/// Each setting that differs, with its value before and after. One that is left out is `null`.
pub fn differences<T: Serialize>(before: &T, after: &T) -> Vec<(String, Value, Value)> {
    let (Value::Object(mut before), Value::Object(after)) = (json!(before), json!(after)) else {
        unreachable!("settings are objects")
    };
    let mut changes = Vec::new();
    for (key, value) in after {
        let earlier = before.shift_remove(&key).unwrap_or_default();
        changes.push((key, earlier, value));
    }
    changes.extend(
        before
            .into_iter()
            .map(|(key, earlier)| (key, earlier, Value::Null)),
    );
    changes.retain(|(_, earlier, value)| earlier != value);
    changes
}
