//! What a change means for the servers that mount others.

use super::{editor::Editor, error::Result, plugins::conflict};
use crate::{
    catalog::{Server, ServerName, ServerSettings, Tenant},
    store::Edit,
};

impl Editor {
    /// Announces a change of a server's tools at the servers that mount them.
    pub(super) fn tell_mounters(&self, server: &Server) -> Edit {
        let shares = &server.settings.shares;
        Edit::AnnounceTools(self.catalog.mounters_of(&server.full_name(), shares))
    }

    /// The same for all of a tenant's servers.
    pub(super) fn tell_all_mounters(&self, tenant: &Tenant) -> Vec<Edit> {
        if !self.catalog.is_mounted(&tenant.name) {
            return Vec::new();
        }
        let servers = tenant.servers.values();
        servers.map(|server| self.tell_mounters(server)).collect()
    }

    /// The same for new settings, which may give a share or take one away.
    pub(super) fn tell_mounters_of_settings(
        &self,
        name: &ServerName,
        previous: Option<&ServerSettings>,
        settings: &ServerSettings,
    ) -> Edit {
        if previous == Some(settings) {
            return Edit::AnnounceTools(Vec::new());
        }
        let earlier = previous.map_or(&[][..], |previous| &previous.shares);
        let shares = [earlier, &settings.shares].concat();
        Edit::AnnounceTools(self.catalog.mounters_of(name, &shares))
    }

    pub(super) fn check_no_cycle(&self, name: &ServerName, settings: &ServerSettings) -> Result {
        match self.catalog.mount_in_cycle(name, settings) {
            Some(mounted) => Err(conflict(&format!(
                "mounting {mounted} would make a cycle, since its mounts lead back to {name}"
            ))),
            None => Ok(()),
        }
    }
}
