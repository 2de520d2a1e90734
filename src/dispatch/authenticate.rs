//! From a path and a bearer token to a caller.

use std::sync::Arc;

use super::Dispatcher;
use crate::{
    access::{ApiKey, KeyHash, Principal, TokenError},
    catalog::{Auth, Caller, Server},
    protocol::RpcError,
};

pub struct Denial {
    pub server: Option<Arc<Server>>,
    pub error: RpcError,
}

impl Dispatcher {
    /// `resource` gives the server's URL, which an OAuth token must have as its audience.
    pub async fn authenticate(
        &self,
        tenant: &str,
        server: &str,
        token: Option<&str>,
        resource: impl Fn() -> String,
    ) -> Result<Caller, Denial> {
        if self.catalog.is_stale() {
            return Err(Denial {
                server: None,
                error: RpcError::unavailable("the store has been out of reach for too long"),
            });
        }
        let first = self.identify(tenant, server, token, &resource).await;
        let may_be_new =
            |denial: &Denial| denial.server.is_none() || token.is_some_and(ApiKey::looks_like_one);
        if !first.as_ref().is_err_and(may_be_new) {
            return first;
        }
        Box::pin(self.catalog.sync_briefly()).await;
        Box::pin(self.identify(tenant, server, token, &resource)).await
    }

    async fn identify(
        &self,
        tenant: &str,
        server: &str,
        token: Option<&str>,
        resource: &impl Fn() -> String,
    ) -> Result<Caller, Denial> {
        let Some((tenant, server)) = self.catalog.server(tenant, server) else {
            return Err(Denial {
                server: None,
                error: RpcError::refused(404, "there is no such server"),
            });
        };
        let principal = match (server.settings.auth, token) {
            (Auth::None, _) => Ok(Principal::anonymous()),
            (_, None) => Err(RpcError::refused(
                401,
                "the server needs Authorization: Bearer",
            )),
            (Auth::Key, Some(token)) => match tenant.keys.get(&KeyHash::of(token)) {
                Some(key) if !key.principal.has_expired() => Ok(key.principal.clone()),
                _ => Err(RpcError::refused(
                    401,
                    "the key is unknown, revoked or expired",
                )),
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
            Err(error) => Err(Denial {
                server: Some(server),
                error,
            }),
        }
    }

    async fn check_token(
        &self,
        server: &Server,
        token: &str,
        resource: String,
    ) -> Result<Arc<Principal>, RpcError> {
        let oauth = &server.settings.oauth;
        let principal = self
            .issuers
            .verify(token, &oauth.issuers, &resource)
            .await
            .map_err(|error| match error {
                TokenError::Invalid(_) => RpcError::refused(401, error.to_string()),
                TokenError::KeysUnavailable => RpcError::unavailable(error.to_string()),
            })?;
        if oauth
            .scopes
            .iter()
            .all(|scope| principal.scopes.contains(scope))
        {
            Ok(principal)
        } else {
            Err(RpcError::insufficient_scope(&oauth.scopes))
        }
    }
}
