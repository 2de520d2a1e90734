//! An upload that also lets its plugin reach the origins that its source names.

use super::{
    editor::Editor,
    error::{ChangeError, Result},
    policy::forbid,
};
use crate::{
    access::Permission,
    catalog::{PluginSettings, Tenant},
    protocol::{Invalid, json::to_text},
    sandbox::Origin,
    store::PluginRow,
};

impl Editor {
    /// Adds those of the origins that `allowed_hosts` lacks, as a change of the settings would.
    pub(super) fn grant(
        &self,
        tenant: &Tenant,
        plugin: &mut PluginRow,
        origins: &[String],
    ) -> Result {
        let mut settings: PluginSettings =
            serde_json::from_str(&plugin.settings).expect("berth wrote the settings");
        let mut added = PluginSettings::default();
        for text in origins {
            let origin: Origin = text.parse()?;
            if origin.is_wildcard() {
                return Err(Invalid::new(format!("{origin} is not one host")).into());
            }
            if !settings.allows(&origin) {
                settings.allowed_hosts.push(origin.clone());
                added.allowed_hosts.push(origin);
            }
        }
        let Some(first) = added.allowed_hosts.first() else {
            return Ok(());
        };
        if !self.may_change_settings(tenant) {
            return Err(ChangeError::Forbidden(format!(
                "the plugin needs {first} in its allowed_hosts, and this role may not change settings"
            )));
        }
        forbid(tenant.policy.breaches_of_plugin(&added))?;
        settings.check()?;
        plugin.settings = to_text(&settings);
        Ok(())
    }

    fn may_change_settings(&self, tenant: &Tenant) -> bool {
        let authority = self.actor.authority.as_ref();
        let request = authority.and_then(|authority| authority.request.as_ref());
        request.is_none_or(|request| {
            let server = request.server.as_deref();
            tenant.permits(&request.member, Permission::Manage, server)
        })
    }
}
