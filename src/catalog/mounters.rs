//! Who mounts a server: to tell them of its changes, and to refuse cycles.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use dashmap::DashMap;

use super::{
    auth::Auth,
    lookup::Catalog,
    routes::MAX_DEPTH,
    settings::ServerSettings,
    sharing::{Mount, ServerName, ToolShare},
    snapshot::{Server, Tenant},
};

/// How many are told of one change, all in its transaction.
const MAX_MOUNTERS: usize = 10_000;

/// By a tenant's name and then by its server's, the servers that name that one in a mount.
#[derive(Default)]
pub(super) struct Mounters(DashMap<String, HashMap<String, HashSet<ServerName>>>);

fn mounts_in(tenant: Option<&Tenant>) -> HashSet<(&ServerName, &String)> {
    let mut mounts = HashSet::new();
    for server in tenant.iter().flat_map(|tenant| tenant.servers.values()) {
        let own = server.settings.mounts.iter();
        mounts.extend(own.map(|mount| (&mount.server, &server.name)));
    }
    mounts
}

impl Mounters {
    pub fn replace(&self, name: &str, previous: Option<&Tenant>, next: Option<&Tenant>) {
        let before = mounts_in(previous);
        let after = mounts_in(next);
        for (mounted, mounter) in after.difference(&before) {
            let mut servers = self.0.entry(mounted.tenant.clone()).or_default();
            let mounters = servers.entry(mounted.server.clone()).or_default();
            mounters.insert(ServerName::new(name, mounter));
        }
        for (mounted, mounter) in before.difference(&after) {
            self.0.remove_if_mut(&mounted.tenant, |_, servers| {
                let mut mounters = servers.remove(&mounted.server).unwrap_or_default();
                mounters.remove(&ServerName::new(name, mounter));
                if !mounters.is_empty() {
                    servers.insert(mounted.server.clone(), mounters);
                }
                servers.is_empty()
            });
        }
    }

    /// Only those that it shares with, so that no other learns of its changes or adds to their cost.
    fn of(&self, name: &ServerName, shares: &[ToolShare]) -> Vec<ServerName> {
        let servers = self.0.get(&name.tenant);
        let mounters = servers.iter().filter_map(|all| all.get(&name.server));
        let is_welcome = |mounter: &&ServerName| is_open_to(mounter, name, shares);
        mounters.flatten().filter(is_welcome).cloned().collect()
    }
}

fn is_open_to(mounter: &ServerName, owner: &ServerName, shares: &[ToolShare]) -> bool {
    let is_for_it = |share: &ToolShare| share.is_with(&mounter.tenant, &mounter.server);
    mounter.tenant == owner.tenant || shares.iter().any(is_for_it)
}

impl Catalog {
    pub fn is_mounted(&self, tenant: &str) -> bool {
        self.index.mounters.0.contains_key(tenant)
    }

    /// The ids of the servers that may offer this one's tools, if it has these shares.
    pub fn mounters_of(&self, name: &ServerName, shares: &[ToolShare]) -> Vec<i64> {
        let mounters = &self.index.mounters;
        let mut seen = HashSet::new();
        let mut ids = Vec::new();
        let mut level = mounters.of(name, shares);
        for _ in 0..MAX_DEPTH {
            for mounter in std::mem::take(&mut level) {
                if let Some((_, server)) = self.server(&mounter.tenant, &mounter.server)
                    && seen.len() < MAX_MOUNTERS
                    && seen.insert(server.id)
                {
                    ids.extend(is_open_to(&mounter, name, shares).then_some(server.id));
                    level.extend(mounters.of(&mounter, &server.settings.shares));
                }
            }
        }
        ids
    }

    /// The ids of all servers that mount any.
    pub fn all_mounters(&self) -> Vec<i64> {
        let mut names = HashSet::new();
        for servers in self.index.mounters.0.iter() {
            names.extend(servers.values().flatten().cloned());
        }
        let id_of = |name: ServerName| Some(self.server(&name.tenant, &name.server)?.1.id);
        names.into_iter().filter_map(id_of).collect()
    }

    pub(super) fn mounters_of_id(&self, server_id: i64) -> Vec<i64> {
        let owners = self.index.mounters.0.iter();
        let owners: Vec<_> = owners.filter_map(|one| self.tenant(one.key())).collect();
        let mut servers = owners.iter().flat_map(|tenant| tenant.servers.values());
        match servers.find(|server| server.id == server_id) {
            Some(server) => self.mounters_of(&server.full_name(), &server.settings.shares),
            None => Vec::new(),
        }
    }

    /// One of the servers that these settings mount, if its mounts lead back. Only mounts that are
    /// shared count, so that no tenant can block another's, or learn of them.
    pub fn mount_in_cycle<'a>(
        &self,
        name: &ServerName,
        settings: &'a ServerSettings,
    ) -> Option<&'a ServerName> {
        let mounters = &self.index.mounters;
        let mut above = HashSet::from([name.clone()]);
        let mut unvisited = mounters.of(name, &settings.shares);
        while let Some(mounter) = unvisited.pop() {
            if let Some((_, server)) = self.server(&mounter.tenant, &mounter.server)
                && above.insert(mounter.clone())
            {
                unvisited.extend(mounters.of(&mounter, &server.settings.shares));
            }
        }
        let closes_cycle = |mounted: &&ServerName| {
            *mounted == name || above.contains(mounted) && self.shared(mounted, name).is_some()
        };
        let mut mounted = settings.mounts.iter().map(|mount| &mount.server);
        mounted.find(closes_cycle)
    }

    /// Why some of a server's mounts give nothing. A server that is not shared is as unknown as one
    /// that does not exist.
    pub fn mount_warnings(&self, name: &ServerName, settings: &ServerSettings) -> Vec<String> {
        let is_open = settings.auth == Auth::None;
        let warning = |mount: &Mount| {
            let mounted = &mount.server;
            let Some(server) = self.shared(mounted, name) else {
                return Some(format!(
                    "{mounted} does not exist, or is not shared with this server"
                ));
            };
            let admits_anonymous =
                |share: &ToolShare| share.anonymous && share.is_with(&name.tenant, &name.server);
            let needs_credential = server.settings.auth != Auth::None
                && !server.settings.shares.iter().any(admits_anonymous);
            (is_open && needs_credential)
                .then(|| format!("{mounted} is not shared with anonymous callers"))
        };
        settings.mounts.iter().filter_map(warning).collect()
    }

    fn shared(&self, owner: &ServerName, mounter: &ServerName) -> Option<Arc<Server>> {
        let (tenant, server) = self.server(&owner.tenant, &owner.server)?;
        let is_permitted =
            owner.tenant == mounter.tenant || tenant.policy.permits_sharing_with(&mounter.tenant);
        (is_permitted && is_open_to(mounter, owner, &server.settings.shares)).then_some(server)
    }
}
