//! From a path and a bearer token to a caller.

use std::sync::Arc;

use crate::{
    access::{ApiKey, Issuers, KeyHash, Principal},
    catalog::{Auth, Caller, Catalog, Follower, Server},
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
    pub refusal: Refusal,
}

impl Authenticator {
    /// `resource` gives the server's URL, which an OAuth token must have as its audience.
    /// `delay` is awaited before a refusal, and says whether it has waited.
    pub async fn authenticate<Delay: Future<Output = bool>>(
        &self,
        tenant: &str,
        server: &str,
        token: Option<&str>,
        resource: impl Fn() -> String,
        delay: impl FnOnce() -> Delay,
    ) -> Result<Caller, AuthError> {
        if self.follower.is_stale() {
            return Err(AuthError {
                server: None,
                refusal: Unavailable::StaleCatalog.into(),
            });
        }
        let error = match self.identify(tenant, server, token, &resource).await {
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
        Box::pin(self.identify(tenant, server, token, &resource)).await
    }

    async fn identify(
        &self,
        tenant: &str,
        server: &str,
        token: Option<&str>,
        resource: &impl Fn() -> String,
    ) -> Result<Caller, AuthError> {
        let Some((tenant, server)) = self.catalog.server(tenant, server) else {
            let refusal = match self.catalog.check_readable(tenant) {
                Ok(()) => Refusal::UnknownServer,
                Err(unreadable) => unreadable.into(),
            };
            return Err(AuthError {
                server: None,
                refusal,
            });
        };
        let principal = match (server.settings.auth, token) {
            (Auth::None, _) => Ok(Principal::anonymous()),
            (_, None) => Err(Refusal::NoCredential),
            (Auth::Key, Some(token)) => match tenant.keys.get(&KeyHash::of(token)) {
                Some(key) if !key.principal.has_expired() => Ok(key.principal.clone()),
                _ => Err(Refusal::UnknownKey),
            },
            (Auth::Oauth, Some(token)) => {
                Box::pin(self.check_token(&server, token, resource())).await
            }
        };
        match principal {
            Ok(principal) => Ok(Caller {
                tenant,
                server,
                principal,
            }),
            Err(refusal) => Err(AuthError {
                server: Some(server),
                refusal,
            }),
        }
    }

    async fn check_token(
        &self,
        server: &Server,
        token: &str,
        resource: String,
    ) -> Result<Arc<Principal>, Refusal> {
        let oauth = &server.settings.oauth;
        let principal = self
            .issuers
            .verify(token, &oauth.issuers, &resource)
            .await?;
        if !oauth
            .scopes
            .iter()
            .all(|scope| principal.scopes.contains(scope))
        {
            return Err(Refusal::InsufficientScope(oauth.scopes.clone()));
        }
        Ok(principal)
    }

    /// A server, for telling a client how to authenticate there.
    pub fn server(&self, tenant: &str, server: &str) -> Option<Arc<Server>> {
        self.catalog
            .server(tenant, server)
            .map(|(_, server)| server)
    }

    /// The same, if it takes OAuth tokens. Another node may have just made it do so.
    pub async fn oauth_server(&self, tenant: &str, server: &str) -> Option<Arc<Server>> {
        let find = || {
            self.server(tenant, server)
                .filter(|server| server.settings.auth == Auth::Oauth)
        };
        if find().is_none() {
            self.follower.sync_briefly().await;
        }
        find()
    }

    /// The URLs of the issuers whose tokens a server accepts.
    pub fn issuers_of(&self, server: &Server) -> Vec<&str> {
        let chosen = &server.settings.oauth.issuers;
        let is_accepted = |url: &&str| chosen.is_empty() || chosen.iter().any(|one| one == url);
        self.issuers.urls().filter(is_accepted).collect()
    }
}
