//! Has the daemon try the components that `berth apply` will serve, and looks for clashes and
//! missing signatures.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use http::Method;
use serde_json::Value;

use super::{
    plan::Step,
    state::{Plugin, Server, Tenant, Tenants},
};
use crate::{
    admin::DESCRIBE_FAILED,
    cli::{
        client::{Client, Refused},
        output::plain,
    },
    sandbox::SourceKind,
};

pub struct ComponentCheck<'a> {
    client: &'a Client,
    prunes: bool,
    /// A viewer may see the difference, but not have the daemon run anything.
    may_inspect: bool,
    /// By digest.
    inspected: HashMap<Option<String>, Option<Value>>,
}

impl<'a> ComponentCheck<'a> {
    pub fn new(client: &'a Client, prunes: bool, may_inspect: bool) -> Self {
        Self {
            client,
            prunes,
            may_inspect,
            inspected: HashMap::new(),
        }
    }

    /// Checks each server whose plugins change.
    pub async fn run(
        mut self,
        current: &Tenants,
        wanted: &Tenants,
        steps: &[Step<'_>],
    ) -> Result<()> {
        let mut touched: Vec<_> = steps
            .iter()
            .filter(|step| step.names.len() == 3)
            .map(|step| (&step.names[0], &step.names[1]))
            .collect();
        touched.dedup();
        for (tenant_name, server_name) in touched {
            let tenant = &wanted[tenant_name];
            let existing = current.get(tenant_name);
            let existing = existing.and_then(|tenant| tenant.servers.get(server_name));
            self.check_server(tenant, existing, &tenant.servers[server_name])
                .await?;
        }
        Ok(())
    }

    async fn check_server(
        &mut self,
        tenant: &Tenant,
        existing: Option<&Server>,
        server: &Server,
    ) -> Result<()> {
        let mut owners = HashMap::new();
        for (name, kept) in existing.iter().flat_map(|server| &server.plugins) {
            if !self.prunes && !server.plugins.contains_key(name) {
                owners.extend(offered_names(&kept.view, "").map(|offered| (offered, name)));
            }
        }
        for (name, plugin) in &server.plugins {
            let Some((component, place)) = &plugin.component else {
                continue;
            };
            let live = existing.and_then(|server| server.plugins.get(name));
            let is_new = live.is_none_or(|live| live.digest != plugin.digest);
            let keys = &tenant.settings.signing_keys;
            let signature = plugin.signature.as_deref().unwrap_or_default();
            ensure!(
                !is_new
                    || keys.is_empty()
                    || keys.iter().any(|key| key.has_signed(component, signature)),
                "{place}: the component has no signature by the tenant's signing_keys"
            );
            let Some(view) = self.inspect(plugin).await? else {
                continue;
            };
            for offered in offered_names(&view, &plugin.settings.prefix) {
                if let Some(other) = owners.insert(offered.clone(), name) {
                    bail!(
                        "{place}: name clash: plugin {other} also offers {}; a plugin's prefix \
                         renames its tools and prompts",
                        offered.1
                    );
                }
            }
        }
        Ok(())
    }

    /// `None` if what the plugin offers may depend on its configuration, which an inspection lacks.
    async fn inspect(&mut self, plugin: &Plugin) -> Result<Option<Value>> {
        let Some((component, place)) = plugin.component.as_ref().filter(|_| self.may_inspect)
        else {
            return Ok(None);
        };
        let settings = &plugin.settings;
        let is_remote = matches!(SourceKind::of(component), Some(SourceKind::Remote(_)));
        if is_remote && !settings.allowed_hosts.is_empty() {
            return Ok(None);
        }
        let is_configured = !settings.config.is_empty() || !settings.secrets.is_empty();
        if let Some(view) = self.inspected.get(&plugin.digest)
            && (view.is_some() || is_configured)
        {
            return Ok(view.clone().filter(|_| !is_configured));
        }
        let request = self.client.request(Method::POST, "/v1/inspect");
        let view = match self.client.answer(request.body(component.clone())).await {
            Ok(view) => Some(view),
            // It may need its configuration to describe itself. The upload will tell.
            Err(error) if is_configured && failed_to_describe(&error) => None,
            Err(error) => return Err(error.context(place.clone())),
        };
        self.inspected.insert(plugin.digest.clone(), view.clone());
        Ok(view.filter(|_| !is_configured))
    }
}

fn failed_to_describe(error: &anyhow::Error) -> bool {
    let refused = error.downcast_ref::<Refused>();
    refused.is_some_and(|refused| refused.kind.as_deref() == Some(DESCRIBE_FAILED))
}

fn offered_names<'a>(
    view: &'a Value,
    prefix: &'a str,
) -> impl Iterator<Item = (&'static str, String)> {
    let lists = [
        ("tools", prefix),
        ("prompts", prefix),
        ("resources", ""),
        ("resource_templates", ""),
        ("skills", ""),
    ];
    lists.into_iter().flat_map(|(kind, prefix)| {
        view["offers"][kind]
            .as_array()
            .into_iter()
            .flatten()
            .map(move |name| (kind, format!("{prefix}{}", plain(name))))
    })
}
