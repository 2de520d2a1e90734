//! Changes to the policy, and what it forbids of other changes.

use super::{
    editor::{Editor, SharedPlan},
    error::{ChangeError, Result},
    resource::State,
};
use crate::{
    access::KeyRole,
    catalog::{Policy, Tenant},
    clock::format_time,
    protocol::{Invalid, json::to_text},
    store::{Edit, KeyRow},
};

impl Editor {
    pub async fn put_default_policy(&self, policy: &Policy) -> Result {
        policy.check_as_default()?;
        self.follower.sync().await?;
        self.check_filters_exist(policy).await?;
        let plan = || {
            // One that this node cannot read can still be replaced.
            let before = self.builder.default_policy.get().ok();
            Ok(SharedPlan {
                what: "the default policy",
                edits: vec![
                    Edit::PutDefaultPolicy(to_text(policy)),
                    // It decides who may use what tenants share.
                    Edit::AnnounceTools(self.catalog.all_mounters()),
                ],
                before: before.as_deref().map(State::of_policy),
                after: Some(State::of_policy(policy)),
            })
        };
        self.change_shared("policy.put", "default", plan).await
    }

    pub(super) async fn check_tenant_policy(&self, tenant: &str, policy: &Policy) -> Result {
        if let Some(own) = policy.filters().iter().find(|path| path.tenant == tenant) {
            return Err(Invalid::new(format!(
                "policy: the filter {own} is the tenant's own, so its administrators could change it"
            ))
            .into());
        }
        self.check_filters_exist(policy).await
    }

    /// A key that asks for no expiry gets the latest that the policy permits.
    pub(super) fn within_key_lifetime(
        &self,
        tenant: &Tenant,
        role: KeyRole,
        mut key: KeyRow,
    ) -> Result<KeyRow> {
        let Some(life_ms) = tenant.policy.longest_key_life_ms() else {
            return Ok(key);
        };
        let mut latest = key.created_at + life_ms;
        // Or an admin key that has leaked could be renewed for ever.
        if let Some(maker_ends_at) = self
            .end_of_own_key(tenant)
            .filter(|_| role == KeyRole::Admin)
        {
            latest = latest.min(maker_ends_at);
        }
        if *key.expires_at.get_or_insert(latest) > latest {
            return Err(ChangeError::Forbidden(format!(
                "the operator's max_key_lifetime_seconds lets this key last until {} at most",
                format_time(latest)
            )));
        }
        Ok(key)
    }

    fn end_of_own_key(&self, tenant: &Tenant) -> Option<i64> {
        let request = self.actor.authority.as_ref()?.request.as_ref()?;
        let presented = request.member.principal.key.as_ref()?;
        tenant.key(&presented.id).ok()?.principal.expires_at
    }

    /// A filter that is missing would refuse every call.
    async fn check_filters_exist(&self, policy: &Policy) -> Result {
        for path in policy.filters() {
            if !self.catalog.is_filter(path).await {
                let reason = format!("policy: there is no plugin {path} that filters");
                return Err(Invalid::new(reason).into());
            }
        }
        Ok(())
    }

    /// `names` are those of a tenant, a server or a plugin that is to be deleted.
    pub(super) fn check_no_policy_names(&self, names: &[&str]) -> Result {
        match self.catalog.policy_filter_within(names) {
            Some(path) => Err(ChangeError::Conflict(format!(
                "{path} is among a policy's filters; take it out of them first"
            ))),
            None => Ok(()),
        }
    }
}

/// Refuses a change for the first of its breaches.
pub fn forbid(breaches: Vec<String>) -> Result {
    match breaches.into_iter().next() {
        Some(first) => Err(ChangeError::Forbidden(first)),
        None => Ok(()),
    }
}
