//! From a path and a credential to a caller.

use std::sync::Arc;

use super::tokens::TokenCheck;
use crate::{
    access::{ApiKey, Issuer, Issuers, KeyHash, Principal},
    catalog::{Auth, Caller, Catalog, Follower, Server, Tenant},
    protocol::{Refusal, Unavailable},
};

pub struct Authenticator {
    pub catalog: Arc<Catalog>,
    pub follower: Arc<Follower>,
    pub issuers: Arc<Issuers>,
}

pub struct AuthError {
    /// The server that was asked for, if it exists.
    pub server: Option<Arc<Server>>,
    /// Whose the credential is, if that is known.
    pub principal: Option<Arc<Principal>>,
    pub refusal: Refusal,
}

impl Authenticator {
    /// `resource` gives the server's URL, which is an audience of its OAuth tokens. `delay` counts
    /// the request as a stranger's, and says whether it has been held back as part of a flood.
    pub async fn authenticate<Delay: Future<Output = bool>>(
        &self,
        tenant: &str,
        server: &str,
        token: Option<&str>,
        resource: impl Fn() -> String,
        delay: impl Fn() -> Delay,
    ) -> Result<Caller, AuthError> {
        if self.follower.is_stale() {
            return Err(AuthError {
                server: None,
                principal: None,
                refusal: Unavailable::StaleCatalog.into(),
            });
        }
        let error = match self
            .identify(tenant, server, token, &resource, &delay)
            .await
        {
            Ok(caller) => return Ok(caller),
            Err(error) => error,
        };
        let was_delayed = delay().await;
        // Another node may have just created the server or the key.
        if error.server.is_some() && !token.is_some_and(ApiKey::looks_like_one) {
            return Err(error);
        }
        // A flood must not reach the store. The follower has looked by itself during the delay.
        if !was_delayed {
            Box::pin(self.follower.sync_briefly()).await;
        }
        Box::pin(self.identify(tenant, server, token, &resource, &delay)).await
    }

    async fn identify<Delay: Future<Output = bool>>(
        &self,
        tenant: &str,
        server: &str,
        token: Option<&str>,
        resource: &impl Fn() -> String,
        delay: &impl Fn() -> Delay,
    ) -> Result<Caller, AuthError> {
        let Some((tenant, server)) = self.catalog.server(tenant, server) else {
            let refusal = match self.catalog.check_readable(tenant) {
                Ok(()) => Refusal::UnknownServer,
                Err(unreadable) => unreadable.into(),
            };
            let tenant = self.catalog.tenant(tenant);
            return Err(AuthError {
                server: None,
                principal: tenant.and_then(|tenant| owner_of_key(&tenant, token?)),
                refusal,
            });
        };
        let mode = match server.settings.auth {
            Auth::KeyOrOauth if token.is_some_and(ApiKey::looks_like_one) => Auth::Key,
            Auth::KeyOrOauth => Auth::Oauth,
            only => only,
        };
        let principal = match (mode, token) {
            (Auth::None, _) => Ok(Principal::anonymous()),
            (_, None) => Err(Refusal::NoCredential),
            (Auth::Key, Some(key)) => holder_of(&tenant, key),
            (_, Some(token)) => {
                let check = TokenCheck {
                    issuers: &self.issuers,
                    tenant: &tenant,
                    server: &server,
                    text: token,
                };
                match check.remembered(resource) {
                    Some(principal) => Ok(principal),
                    None => Box::pin(check.verify(resource, delay)).await,
                }
            }
        };
        // After the credential, so that strangers learn nothing of the policy.
        let admitted = principal.and_then(|principal| {
            tenant.policy.check_not_suspended()?;
            tenant.policy.check_mode(mode)?;
            Ok(principal)
        });
        match admitted {
            Ok(principal) => Ok(Caller {
                tenant,
                server,
                principal,
            }),
            Err(refusal) => Err(AuthError {
                principal: token
                    .and_then(|token| self.bearer_of(&tenant, &server, token, &refusal)),
                server: Some(server),
                refusal,
            }),
        }
    }

    /// A tenant learns of no user whose issuer its server does not accept.
    fn bearer_of(
        &self,
        tenant: &Tenant,
        server: &Server,
        token: &str,
        refusal: &Refusal,
    ) -> Option<Arc<Principal>> {
        if ApiKey::looks_like_one(token) || !server.settings.auth.takes_tokens() {
            return owner_of_key(tenant, token);
        }
        let token = self.issuers.authentic(token, refusal)?;
        let is_accepted = tenant.accepts_issuer(server, &token.issuer.config);
        is_accepted.then(|| token.principal.clone())
    }

    /// The server, if it takes OAuth tokens. Another node may have just made it do so.
    pub async fn oauth_server(
        &self,
        tenant: &str,
        server: &str,
    ) -> Option<(Arc<Tenant>, Arc<Server>)> {
        let find = || {
            let found = self.catalog.server(tenant, server);
            found.filter(|(_, server)| server.settings.auth.takes_tokens())
        };
        if find().is_none() {
            self.follower.sync_briefly().await;
        }
        find()
    }

    /// The issuers whose tokens a server accepts.
    pub fn issuers_of(&self, tenant: &Tenant, server: &Server) -> Vec<&Arc<Issuer>> {
        tenant.accepted_issuers(server, &self.issuers)
    }
}

/// Also of a key that has expired.
fn owner_of_key(tenant: &Tenant, key: &str) -> Option<Arc<Principal>> {
    Some(tenant.keys.get(&KeyHash::of(key))?.principal.clone())
}

pub(super) fn holder_of(tenant: &Tenant, key: &str) -> Result<Arc<Principal>, Refusal> {
    let key = tenant.keys.get(&KeyHash::of(key));
    let key = key.filter(|key| !key.principal.has_expired());
    let key = key.ok_or(Refusal::UnknownKey)?;
    if !key.settings.role.calls_servers() {
        return Err(Refusal::KeyCallsNothing);
    }
    Ok(key.principal.clone())
}
