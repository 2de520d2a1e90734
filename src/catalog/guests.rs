//! Who a caller is at a server that is reached through a mount, and what is shared with it there.

use std::sync::Arc;

use super::{
    auth::Auth,
    caller::Caller,
    snapshot::{Server, Tenant},
};
use crate::access::{Principal, User};

/// The principal of `entry` at `server`, unless its settings or its tenant's policy would refuse it.
pub(super) fn principal_at(
    entry: &Caller,
    tenant: &Tenant,
    server: &Server,
) -> Option<Arc<Principal>> {
    let principal = &entry.principal;
    let is_home = tenant.id == entry.tenant.id;
    let permits = |mode| tenant.policy.check_mode(mode).ok();
    if principal.is_oauth() {
        permits(Auth::Oauth)?;
        return user_at(entry, tenant, server);
    }
    if principal.is_anonymous() {
        permits(Auth::None)?;
        return Some(principal.clone());
    }
    if is_home {
        return Some(principal.clone());
    }
    permits(Auth::Key)?;
    Some(principal.as_guest(&entry.tenant.name).clone())
}

/// The server that the user came to chose which tokens to take, and how to read them. The owner's
/// own choices hold too.
fn user_at(entry: &Caller, tenant: &Tenant, server: &Server) -> Option<Arc<Principal>> {
    let user = entry.principal.user.as_deref()?;
    let issuer = &user.vouched_by.config;
    let oauth = &server.settings.oauth;
    let is_home = tenant.id == entry.tenant.id;
    if !tenant.accepts_issuer(server, issuer)
        || !(is_home || has_audience_for(user, &entry.server, tenant, server))
    {
        return None;
    }
    let principal = if oauth.claims == entry.server.settings.oauth.claims {
        entry.principal.clone()
    } else {
        Arc::new(user.principal_with(&oauth.claims).ok()?)
    };
    let has_scopes = oauth
        .scopes
        .iter()
        .all(|one| principal.scopes.contains(one));
    has_scopes.then_some(principal)
}

/// A tenant may choose to take tokens that were issued for something else, but not for another.
fn has_audience_for(user: &User, entry: &Server, tenant: &Tenant, server: &Server) -> bool {
    let is_listed_at = |server: &Server, audience| {
        let of_issuer = &user.vouched_by.config.audiences;
        of_issuer.contains(audience) || server.settings.oauth.audiences.contains(audience)
    };
    let is_accepted =
        |audience| is_listed_at(server, audience) && tenant.policy.permits_audience(audience);
    // A token that none of its lists has let in has come by the entry's URL.
    let is_for_url = !user.audiences.iter().any(|one| is_listed_at(entry, one));
    is_for_url || user.audiences.iter().any(is_accepted)
}

impl Caller {
    /// Whether this caller's server lets `mounter` offer it a tool, or with `None` any.
    pub(super) fn is_shared_with(&self, mounter: &Server, tool: Option<&str>) -> bool {
        let settings = &self.server.settings;
        // An open server must not open another by mounting it, not even in its own tenant.
        let skips_auth = self.principal.is_anonymous() && settings.auth != Auth::None;
        let is_own = mounter.tenant == self.tenant.name;
        if is_own && !skips_auth {
            return true;
        }
        let is_permitted = is_own || self.tenant.policy.permits_sharing_with(&mounter.tenant);
        is_permitted
            && settings.shares.iter().any(|share| {
                share.is_with(&mounter.tenant, &mounter.name)
                    && tool.is_none_or(|tool| share.has(tool))
                    && (share.anonymous || !skips_auth)
            })
    }
}
