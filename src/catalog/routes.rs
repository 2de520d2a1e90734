//! The ways from a caller's server, through its mounts and theirs, to other servers' tools.
//!
//! They are found anew for each call, from the current snapshots. So nothing is left to go stale when
//! a share is withdrawn.

use std::sync::Arc;

use super::{
    caller::Caller, guests::principal_at, index::ServerIndex, lookup::Catalog, release::Target,
    sharing::Mount, snapshot::Server,
};
use crate::protocol::{Kind, Refusal, RpcError};

/// How many mounts one call may pass.
pub(super) const MAX_DEPTH: usize = 3;
/// How many mounts are followed for one request, since mounts of mounts multiply. Each of the entry's
/// has an equal part, so that none can crowd the others out.
const MAX_VISITS: usize = 512;

/// What a caller must pass on its way.
#[derive(Clone, Copy, PartialEq)]
pub enum Checks {
    All,
    /// For a task, whose owner has passed the rest, and has no credential to show now.
    Shares,
}

/// One mount, with the caller as the mounted server knows it.
#[derive(Clone)]
struct Leg {
    mounter: Arc<Server>,
    /// Among the mounter's.
    position: usize,
    caller: Caller,
}

impl Leg {
    fn mount(&self) -> &Mount {
        &self.mounter.settings.mounts[self.position]
    }

    /// `tool` is its name at the mounted server. What is shared with one tenant, that tenant cannot
    /// pass on to another: it must be shared with the caller's own server too.
    fn lets_through(&self, entry: &Server, tool: Option<&str>, checks: Checks) -> bool {
        let is_allowed =
            |tool| checks == Checks::Shares || self.caller.access().allows(Kind::Tool, tool);
        tool.is_none_or(|tool| self.mount().takes(tool) && is_allowed(tool))
            && self.caller.is_shared_with(&self.mounter, tool)
            && (self.mounter.id == entry.id || self.caller.is_shared_with(entry, tool))
    }
}

/// One way to a mounted server. It is never empty.
#[derive(Clone)]
pub(super) struct Route(Vec<Leg>);

impl Route {
    /// The caller at its end.
    pub fn owner(&self) -> &Caller {
        &self.0.last().expect("it is never empty").caller
    }

    /// Which of the entry's mounts it begins with.
    pub fn first_mount(&self) -> usize {
        self.0[0].position
    }

    /// The name at `entry` of a tool of its last server's, if the tool gets that far.
    pub fn name_at(&self, entry: &Server, tool: &str) -> Option<String> {
        let mut name = tool.to_owned();
        for leg in self.0.iter().rev() {
            if !leg.lets_through(entry, Some(&name), Checks::All) {
                return None;
            }
            name.insert_str(0, &leg.mount().prefix);
        }
        Some(name)
    }

    fn leads_via(&self, server_ids: &[i64]) -> bool {
        let ids = self.0.iter().map(|leg| &leg.caller.server.id);
        ids.eq(server_ids)
    }

    /// `name` is the tool's at the entry, for which this route was found.
    fn name_at_end<'a>(&self, name: &'a str) -> &'a str {
        let prefixes = self.0.iter().map(|leg| leg.mount().prefix.len());
        &name[prefixes.sum()..]
    }

    async fn into_hops(self, mut name: &str) -> Result<Vec<Hop>, RpcError> {
        let mut hops = Vec::with_capacity(self.0.len());
        for leg in self.0 {
            name = &name[leg.mount().prefix.len()..];
            hops.push(Hop {
                index: leg.caller.index().await?.clone(),
                enters_tenant: leg.mounter.tenant != leg.caller.tenant.name,
                caller: leg.caller,
                name: name.to_owned(),
            });
        }
        Ok(hops)
    }
}

/// A server that a call of a mounted tool passes after the one that it came to. The last has the tool.
pub struct Hop {
    pub caller: Caller,
    pub index: Arc<ServerIndex>,
    /// The tool's name here.
    pub name: String,
    /// Whether the server before it is another tenant's.
    pub enters_tenant: bool,
}

/// A search, depth first, in the order of each server's mounts.
struct Walk<'a> {
    catalog: &'a Catalog,
    entry: &'a Caller,
    checks: Checks,
    path: Vec<Leg>,
    found: Vec<Route>,
    visits_left: usize,
}

impl Walk<'_> {
    /// `tool` is its name at `mounter`.
    fn follow_mounts(&mut self, mounter: &Arc<Server>, tool: Option<&str>) {
        for (position, mount) in mounter.settings.mounts.iter().enumerate() {
            let tool = match tool.map(|name| name.strip_prefix(&mount.prefix)) {
                Some(None) => continue,
                inner => inner.flatten(),
            };
            if self.path.is_empty() {
                self.visits_left = MAX_VISITS / mounter.settings.mounts.len();
            }
            if self.visits_left == 0 {
                return;
            }
            self.visits_left -= 1;
            let Some(caller) = self.enter(mount) else {
                continue;
            };
            let leg = Leg {
                mounter: mounter.clone(),
                position,
                caller,
            };
            if leg.lets_through(&self.entry.server, tool, self.checks) {
                self.take(leg, tool);
            }
        }
    }

    fn take(&mut self, leg: Leg, tool: Option<&str>) {
        let is_end =
            leg.caller.server.settings.mounts.is_empty() || self.path.len() + 1 == MAX_DEPTH;
        if is_end {
            let legs = self.path.iter().cloned().chain([leg]);
            return self.found.push(Route(legs.collect()));
        }
        let server = leg.caller.server.clone();
        self.path.push(leg);
        self.found.push(Route(self.path.clone()));
        self.follow_mounts(&server, tool);
        self.path.pop();
    }

    fn enter(&self, mount: &Mount) -> Option<Caller> {
        let name = &mount.server;
        let (tenant, server) = self.catalog.server(&name.tenant, &name.server)?;
        // Two changes at once can make a cycle that neither saw.
        let is_passed = |leg: &Leg| leg.caller.server.id == server.id;
        if server.id == self.entry.server.id || self.path.iter().any(is_passed) {
            return None;
        }
        tenant.policy.check_not_suspended().ok()?;
        let principal = match self.checks {
            Checks::All => principal_at(self.entry, &tenant, &server)?,
            Checks::Shares => self.entry.principal.clone(),
        };
        Some(Caller {
            tenant,
            server,
            principal,
        })
    }
}

impl Catalog {
    /// The routes on which this caller could reach a tool of this name, or with `None` any.
    pub(super) fn routes(&self, entry: &Caller, tool: Option<&str>, checks: Checks) -> Vec<Route> {
        let mut walk = Walk {
            catalog: self,
            entry,
            checks,
            path: Vec::new(),
            found: Vec::new(),
            visits_left: 0,
        };
        walk.follow_mounts(&entry.server, tool);
        walk.found
    }

    /// The first mounted tool of this name that the caller may use.
    pub async fn mounted_tool(
        &self,
        entry: &Caller,
        name: &str,
    ) -> Result<Option<(Vec<Hop>, Arc<Target>)>, RpcError> {
        let mut nothing = Ok(None);
        for route in self.routes(entry, Some(name), Checks::All) {
            let target = match route.owner().index().await {
                Ok(index) => index.target(Kind::Tool, route.name_at_end(name)).cloned(),
                // One broken server must not hide the others' tools.
                Err(error) => {
                    nothing = Err(error);
                    continue;
                }
            };
            if let Some(target) = target {
                return Ok(Some((route.into_hops(name).await?, target)));
            }
        }
        nothing
    }

    /// The hops of a call that began through the servers with these ids, if that way is still open.
    pub async fn hops_via(
        &self,
        entry: &Caller,
        name: &str,
        server_ids: &[i64],
        checks: Checks,
    ) -> Result<Vec<Hop>, RpcError> {
        if server_ids.is_empty() {
            return Ok(Vec::new());
        }
        let route = self.route_via(entry, name, server_ids, checks)?;
        route.into_hops(name).await
    }

    /// Refuses a call whose way has been closed since it began.
    pub fn check_still_mounted(
        &self,
        entry: &Caller,
        name: &str,
        hops: &[Hop],
        checks: Checks,
    ) -> Result<(), Refusal> {
        let mut callers = hops.iter().map(|hop| &hop.caller).chain([entry]);
        if hops.is_empty() || !callers.any(|caller| caller.tenant.is_superseded()) {
            return Ok(());
        }
        let current = self.server(&entry.tenant.name, &entry.server.name);
        let (tenant, server) = current.ok_or(Refusal::Unshared)?;
        let entry = Caller {
            tenant,
            server,
            principal: entry.principal.clone(),
        };
        let server_ids: Vec<_> = hops.iter().map(|hop| hop.caller.server.id).collect();
        self.route_via(&entry, name, &server_ids, checks).map(drop)
    }

    /// The caller at the server of this plugin, if it reaches a tool of this name there.
    pub fn caller_at_plugin(
        &self,
        entry: &Caller,
        name: &str,
        id: i64,
    ) -> Option<(Caller, String)> {
        let routes = self.routes(entry, Some(name), Checks::All);
        let has_plugin = |route: &&Route| route.owner().server.plugin_by_id(id).is_some();
        let route = routes.iter().find(has_plugin)?;
        Some((route.owner().clone(), route.name_at_end(name).to_owned()))
    }

    fn route_via(
        &self,
        entry: &Caller,
        name: &str,
        server_ids: &[i64],
        checks: Checks,
    ) -> Result<Route, Refusal> {
        let mut routes = self.routes(entry, Some(name), checks).into_iter();
        if let Some(route) = routes.find(|route| route.leads_via(server_ids)) {
            return Ok(route);
        }
        for mount in &entry.server.settings.mounts {
            self.check_readable(&mount.server.tenant)?;
        }
        Err(Refusal::Unshared)
    }
}
