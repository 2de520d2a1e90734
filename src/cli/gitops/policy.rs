//! What policies mean for `berth apply`: a step for the default, an order, and an early check.

use std::sync::Arc;

use anyhow::{Result, bail};
use http::StatusCode;
use serde_json::json;

use super::{
    plan::{Action, Step, describe_changes},
    state::{Tenants, settings_in},
};
use crate::{
    catalog::{FilterPath, Policy},
    cli::{
        client::{Client, unless},
        precondition::Precondition,
    },
};

pub struct DefaultPolicy {
    pub policy: Policy,
    pub unchanged: Precondition,
}

/// `None` for whoever may not read it, and for a daemon of a release without policies.
pub async fn fetch_default(client: &Client) -> Result<Option<DefaultPolicy>> {
    let found = unless(StatusCode::FORBIDDEN, client.find("/v1/policy").await)?;
    let Some(found) = found.flatten() else {
        return Ok(None);
    };
    Ok(Some(DefaultPolicy {
        policy: settings_in(&found.view)?,
        unchanged: found.unchanged,
    }))
}

pub struct Policies<'a> {
    pub current: &'a Tenants,
    pub wanted: &'a Tenants,
    /// `None` if it cannot be read.
    pub current_default: Option<Policy>,
    pub wanted_default: Option<Policy>,
}

fn filters_of<'a>(default: &'a Policy, tenants: &'a Tenants) -> Vec<&'a FilterPath> {
    let own = tenants
        .values()
        .flat_map(|tenant| tenant.settings.policy.filters());
    default.filters().iter().chain(own).collect()
}

impl Policies<'_> {
    fn default_afterwards(&self) -> Option<&Policy> {
        self.wanted_default
            .as_ref()
            .or(self.current_default.as_ref())
    }

    /// A team cannot read the default, but can see what it comes to in its own tenant.
    fn of_tenant(&self, name: &str) -> Result<Arc<Policy>> {
        let default = match (self.default_afterwards(), self.current.get(name)) {
            (Some(default), _) => default.clone(),
            (None, Some(tenant)) => settings_in(&tenant.view["effective_policy"])?,
            (None, None) => Policy::default(),
        };
        Ok(self.wanted[name].settings.policy.over(Arc::new(default)))
    }

    /// Fails if a step would be refused for a breach.
    pub fn check(&self, steps: &[Step]) -> Result<()> {
        for step in steps
            .iter()
            .filter(|step| matches!(step.action, Action::Put(_)))
        {
            let [tenant, server, plugin @ ..] = &step.names[..] else {
                continue;
            };
            let server = &self.wanted[tenant].servers[server];
            let policy = self.of_tenant(tenant)?;
            let breaches = match plugin.first() {
                Some(plugin) => policy.breaches_of_plugin(&server.plugins[plugin].settings),
                None => policy.breaches_of_server(tenant, &server.settings),
            };
            if let Some(breach) = breaches.first() {
                bail!("{}: {breach}", step.subject());
            }
        }
        Ok(())
    }

    /// Adds the default's step. A filter is uploaded before a policy names it, and deleted after none does.
    pub fn arrange(&self, steps: &mut Vec<Step>) {
        let empty = Policy::default();
        let before = self.current_default.as_ref().unwrap_or(&empty);
        let after = self.default_afterwards().unwrap_or(&empty);
        let details = describe_changes(before, after);
        if !details.is_empty() {
            steps.push(Step {
                verb: "update",
                names: Vec::new(),
                details,
                action: Action::PutDefaultPolicy(json!(after)),
            });
        }
        let named_now = filters_of(before, self.current);
        let mut newly_named = filters_of(after, self.wanted);
        newly_named.retain(|path| !named_now.contains(path));
        steps.sort_by_key(|step| {
            let names: Vec<_> = step.names.iter().map(String::as_str).collect();
            match step.action {
                Action::PutDefaultPolicy(_) => 1,
                Action::Delete if named_now.iter().any(|path| path.is_within(&names)) => 3,
                _ if newly_named.iter().any(|path| path.tenant == names[0]) => 0,
                _ => 2,
            }
        });
    }
}
