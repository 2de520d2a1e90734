//! The part of a daemon that a command is about: what was selected, and what the credential reaches.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{
    plan::{Action, Step},
    selection::Selection,
    state::Tenants,
};
use crate::cli::{client::Client, output::items};

pub struct Part {
    pub selection: Selection,
    /// The credential has roles in tenants, and is not an operator's.
    pub is_teams: bool,
    /// All of its roles are viewer.
    pub is_read_only: bool,
}

impl Part {
    pub async fn of(client: &Client, selection: Selection) -> Result<Self> {
        let status = client.get("/v1/status").await?;
        let roles = items(&status["roles"]);
        let is_operator = roles.iter().any(|role| role["role"] == "operator");
        let names_tenant = |value: &Value| value["tenant"].is_string();
        // The status of a release without roles names a key's tenant itself.
        let has_tenant = names_tenant(&status) || roles.iter().any(names_tenant);
        Ok(Self {
            selection,
            is_teams: has_tenant && !is_operator,
            is_read_only: !roles.is_empty() && roles.iter().all(|role| role["role"] == "viewer"),
        })
    }

    /// Whether the files are all that there is to say of the daemon.
    pub fn is_whole(&self) -> bool {
        self.selection.tenant().is_none() && !self.is_teams
    }

    /// Gives the wanted tenants those of their current settings that are not the files' to change.
    pub fn keep_tenant_settings(&self, current: &Tenants, wanted: &mut Tenants) -> Result<()> {
        for (name, tenant) in wanted {
            let Some(existing) = current.get(name) else {
                continue;
            };
            if self.selection.server().is_some() {
                tenant.settings = existing.settings.clone();
                continue;
            }
            if !self.is_whole() {
                let mut settings = json!(tenant.settings);
                let Value::Object(live) = json!(existing.settings) else {
                    unreachable!("settings are objects")
                };
                for (key, value) in live {
                    if !tenant.stated.keys.contains(&key) {
                        settings[key] = value;
                    }
                }
                tenant.settings = serde_json::from_value(settings)?;
            }
            // A scheduled `apply` must not undo `berth suspend`, unless its file says so.
            if !tenant.stated.suspension {
                tenant.settings.policy.suspended = existing.settings.policy.suspended;
            }
        }
        Ok(())
    }

    /// Fails if a team's steps include one that is for the operator only.
    pub fn check(&self, steps: &[Step], wanted: &Tenants) -> Result<()> {
        let is_the_operators = |step: &&Step| self.is_teams && step.names.len() < 2;
        let Some(step) = steps.iter().find(is_the_operators) else {
            return Ok(());
        };
        let hint = "to apply only your part, name it: berth apply -f PATH TENANT[/SERVER]";
        if matches!(step.action, Action::PutDefaultPolicy(_)) {
            bail!("only the operator may set [policy]; {hint}");
        }
        let name = &step.names[0];
        let place = &wanted[name].stated.place;
        if step.verb == "create" {
            bail!("{place}: the credential has no role in a tenant {name}; {hint}");
        }
        bail!(
            "{place}: only the operator may change the settings of the tenant {name}; leave them \
             out of your files\n    {}",
            step.details.join("\n    ")
        )
    }
}
