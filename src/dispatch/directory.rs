//! Finds the listed servers that a credential may use.

use std::sync::Arc;

use super::{
    authenticate::{Authenticator, holder_of},
    tokens::{TokenCheck, introspect},
};
use crate::{
    access::{Access, ApiKey, Principal, Token},
    catalog::{Auth, Server, ServerName, Tenant},
    protocol::{Refusal, Unavailable},
};

/// So many servers are looked at between two turns of the thread's other work.
const SERVERS_PER_TURN: usize = 128;

/// Someone who reads the directory, and has yet to be known to any server.
pub struct Visitor<'a> {
    authenticator: &'a Authenticator,
    credential: Credential<'a>,
    base_url: &'a str,
}

enum Credential<'a> {
    None,
    Key(&'a str),
    Token(Arc<Token>),
}

impl Authenticator {
    /// A token is verified here, once. A key means something only to its own tenant.
    pub async fn visitor<'a>(
        &'a self,
        token: Option<&'a str>,
        base_url: &'a str,
        is_in_flood: bool,
    ) -> Result<Visitor<'a>, Refusal> {
        if self.follower.is_stale() {
            return Err(Unavailable::StaleCatalog.into());
        }
        let credential = match token {
            None => Credential::None,
            Some(key) if ApiKey::looks_like_one(key) => Credential::Key(key),
            Some(text) => {
                let token = match self.issuers.verify_jwt(text).await? {
                    Some(token) => token,
                    None => {
                        let issuers = self.issuers.for_callers().collect();
                        introspect(issuers, text, &|| std::future::ready(is_in_flood)).await?
                    }
                };
                if token.principal.has_expired() {
                    return Err(Refusal::ExpiredToken);
                }
                Credential::Token(token)
            }
        };
        Ok(Visitor {
            authenticator: self,
            credential,
            base_url,
        })
    }
}

impl Visitor<'_> {
    /// The first so many after a name that are `wanted`, in the order of their names.
    pub async fn servers(
        &self,
        mut after: Option<ServerName>,
        count: usize,
        wanted: impl Fn(&ServerName) -> bool,
    ) -> Vec<Arc<Server>> {
        let catalog = &self.authenticator.catalog;
        let mut found = Vec::new();
        while found.len() < count {
            let mut names = catalog.listed_after(after.as_ref(), SERVERS_PER_TURN);
            let candidates = names.iter().filter(|name| wanted(name));
            found.extend(candidates.filter_map(|name| self.server(name)));
            if names.len() < SERVERS_PER_TURN {
                break;
            }
            after = names.pop();
            tokio::task::yield_now().await;
        }
        found.truncate(count);
        found
    }

    fn server(&self, name: &ServerName) -> Option<Arc<Server>> {
        let catalog = &self.authenticator.catalog;
        let (tenant, server) = catalog.server(&name.tenant, &name.server)?;
        let access = Access {
            rules: &server.settings.rules,
            principal: &*self.principal_at(&tenant, &server)?,
        };
        let is_listed = server.settings.directory.is_some() && !tenant.policy.suspended;
        (is_listed && access.allows_anything()).then_some(server)
    }

    fn principal_at(&self, tenant: &Tenant, server: &Server) -> Option<Arc<Principal>> {
        let modes = server.settings.auth.modes();
        let takes = |mode| modes.contains(&mode) && tenant.policy.check_mode(mode).is_ok();
        match &self.credential {
            _ if takes(Auth::None) => Some(Principal::anonymous()),
            Credential::Key(key) if takes(Auth::Key) => holder_of(tenant, key).ok(),
            Credential::Token(token) if takes(Auth::Oauth) => {
                let check = TokenCheck {
                    issuers: &self.authenticator.issuers,
                    tenant,
                    server,
                    text: &token.user().token,
                };
                // A token for the directory shows each server that its user could get one for.
                let of_directory = || self.base_url.to_owned();
                let of_server = || format!("{}/mcp/{}", self.base_url, server.full_name());
                let accepted = check.accept(token, &of_directory);
                accepted.or_else(|_| check.accept(token, &of_server)).ok()
            }
            _ => None,
        }
    }
}
