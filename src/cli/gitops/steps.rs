//! Takes a plan's steps, each only if its subject is still as the plan saw it.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use http::StatusCode;
use serde_json::Value;

use super::{
    plan::{Action, Step},
    state::{Plugin, Tenants},
};
use crate::cli::{
    client::{Client, is_refusal},
    component::{UploadOptions, upload},
    paths::route,
    precondition::Precondition,
};

pub struct Executor<'a> {
    client: &'a Client,
    current: &'a Tenants,
    default_policy_unchanged: Precondition,
    /// The views of the plugins whose settings an earlier step has put, by their names.
    changed_plugins: HashMap<Vec<String>, Value>,
}

impl<'a> Executor<'a> {
    pub fn new(
        client: &'a Client,
        current: &'a Tenants,
        default_policy_unchanged: Precondition,
    ) -> Self {
        Self {
            client,
            current,
            default_policy_unchanged,
            changed_plugins: HashMap::new(),
        }
    }

    pub async fn take(&mut self, step: &Step<'_>) -> Result<()> {
        match self.send(step).await {
            Err(error) if is_refusal(&error, StatusCode::PRECONDITION_FAILED) => Err(anyhow!(
                "someone else changed it after this plan was made ({}); see what with `berth \
                 audit`, and apply again",
                error.root_cause()
            )),
            other => other,
        }
    }

    async fn send(&mut self, step: &Step<'_>) -> Result<()> {
        let client = self.client;
        let names = &step.names;
        let route = route(names);
        let unchanged = self.expect(names, "etag");
        match &step.action {
            Action::Put(settings) if names.len() == 3 => {
                self.put_plugin_settings(names, settings).await?;
            }
            Action::Put(settings) => {
                client.put_if(&unchanged, &route, settings).await?;
            }
            Action::PutDefaultPolicy(policy) => {
                let unchanged = &self.default_policy_unchanged;
                client.put_if(unchanged, "/v1/policy", policy).await?;
            }
            Action::Delete => {
                client.delete_if(&unchanged, &route).await?;
            }
            Action::Upload(plugin) => self.upload(names, plugin, &unchanged).await?,
        }
        Ok(())
    }

    /// What this run last saw of a tenant, a server or a plugin.
    fn view(&self, names: &[String]) -> Option<&Value> {
        if let Some(view) = self.changed_plugins.get(names) {
            return Some(view);
        }
        let tenant = self.current.get(names.first()?)?;
        Some(match &names[1..] {
            [] => &tenant.view,
            [server] => &tenant.servers.get(server)?.view,
            [server, plugin, ..] => &tenant.servers.get(server)?.plugins.get(plugin)?.view,
        })
    }

    /// `tag` is the member of the view that holds the entity tag.
    fn expect(&self, names: &[String], tag: &str) -> Precondition {
        match self.view(names) {
            Some(view) => Precondition::unchanged(view[tag].as_str()),
            None => Precondition::Absent,
        }
    }

    async fn put_plugin_settings(&mut self, names: &[String], settings: &Value) -> Result<()> {
        let unchanged = self.expect(names, "settings_etag");
        let route = format!("{}/settings", route(names));
        let after = self.client.put_if(&unchanged, &route, settings).await?.view;
        // The settings' tag does not cover versions. If someone has changed those, the plugin's new
        // tag would vouch for their change too, so the old one stays, and fails the upload.
        let has_same_versions = |before: &Value| {
            before["version"] == after["version"] && before["staged"] == after["staged"]
        };
        if self.view(names).is_none_or(has_same_versions) {
            self.changed_plugins.insert(names.to_vec(), after);
        }
        Ok(())
    }

    async fn upload(
        &self,
        names: &[String],
        plugin: &Plugin,
        unchanged: &Precondition,
    ) -> Result<()> {
        let source = plugin.component.clone();
        let (component, place) = source.expect("a file's digest comes from a component");
        let signature = plugin.signature.as_deref();
        // The file alone says what a plugin is granted.
        let options = UploadOptions::default();
        let uploaded = upload(self.client, names, component, signature, options, unchanged).await;
        uploaded.map(drop).context(place)
    }
}
