//! The tenants in order, and the few that have something in their settings, so that none of this needs
//! a walk over all.

use std::{
    collections::BTreeSet,
    ops::Bound::{Excluded, Unbounded},
    sync::Arc,
};

use dashmap::{DashMap, DashSet};
use parking_lot::RwLock;

use super::{
    directory::Listed, lookup::Catalog, members::Member, mounters::Mounters, policy::FilterPath,
    snapshot::Tenant,
};

#[derive(Default)]
pub(super) struct TenantIndex {
    names: RwLock<BTreeSet<Box<str>>>,
    with_roles: DashSet<String>,
    /// Their names, by their ids.
    suspended: DashMap<i64, String>,
    /// How many tenants' policies name each filter.
    filters: DashMap<FilterPath, usize>,
    pub mounters: Mounters,
    pub listed: Listed,
}

impl TenantIndex {
    pub fn replace(&self, name: &str, previous: Option<&Tenant>, next: Option<&Tenant>) {
        match (previous, next) {
            (None, Some(_)) => _ = self.names.write().insert(name.into()),
            (Some(_), None) => _ = self.names.write().remove(name),
            _ => {}
        }
        self.mounters.replace(name, previous, next);
        self.listed.replace(previous, next);
        if next.is_some_and(|next| !next.settings.roles.is_empty()) {
            self.with_roles.insert(name.to_owned());
        } else {
            self.with_roles.remove(name);
        }
        let suspended = next
            .filter(|next| next.policy.suspended)
            .map(|next| next.id);
        if let Some(id) = suspended {
            self.suspended.insert(id, name.to_owned());
        }
        if let Some(resumed) = previous.filter(|previous| Some(previous.id) != suspended) {
            self.suspended.remove(&resumed.id);
        }
        for path in next.iter().flat_map(|next| next.policy.filters()) {
            *self.filters.entry(path.clone()).or_default() += 1;
        }
        for path in previous.iter().flat_map(|tenant| tenant.policy.filters()) {
            self.filters.alter(path, |_, count| count - 1);
            self.filters.remove_if(path, |_, count| *count == 0);
        }
    }
}

impl Catalog {
    /// The next so many tenants whose names are wanted, in the order of their names.
    pub fn tenants_after(
        &self,
        after: &str,
        count: usize,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<Arc<Tenant>> {
        let names = self.index.names.read();
        let rest = names.range::<str, _>((Excluded(after), Unbounded));
        let wanted = rest.filter(|name| is_wanted(name));
        let tenants = wanted.filter_map(|name| self.tenant(name));
        tenants.take(count).collect()
    }

    /// The tenants in which a person has a role, by name.
    pub fn tenants_of(&self, person: &Member) -> Vec<Arc<Tenant>> {
        let names = self.index.with_roles.iter();
        let tenants = names.filter_map(|name| self.tenant(&name));
        let mut own: Vec<_> = tenants
            .filter(|one| !one.roles_of(person).is_empty())
            .collect();
        own.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        own
    }

    pub fn is_suspended(&self, tenant_id: i64) -> bool {
        self.index.suspended.contains_key(&tenant_id)
    }

    pub fn suspended_tenants(&self) -> Vec<Arc<Tenant>> {
        let names = self.index.suspended.iter();
        names.filter_map(|name| self.tenant(&name)).collect()
    }

    /// A filter of some policy's in the tenant, server or plugin with these names.
    pub fn policy_filter_within(&self, names: &[&str]) -> Option<FilterPath> {
        let mut paths = self.index.filters.iter().map(|entry| entry.key().clone());
        paths.find(|path| path.is_within(names))
    }
}
