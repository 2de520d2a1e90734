//! Decides whether one server takes an OAuth token, and logs why not.

use std::sync::Arc;

use crate::{
    access::{ApiKey, Issuer, Issuers, KeyHash, Principal, Token},
    catalog::{Server, Tenant},
    protocol::{Refusal, Unavailable},
};

#[derive(Clone, Copy)]
pub(super) struct TokenCheck<'a> {
    pub issuers: &'a Issuers,
    pub tenant: &'a Tenant,
    pub server: &'a Server,
    pub text: &'a str,
}

impl TokenCheck<'_> {
    /// The principal of a JWT that was verified a moment ago, if the server takes it.
    pub fn remembered(self, resource: &impl Fn() -> String) -> Option<Arc<Principal>> {
        let token = self.issuers.remembered(&KeyHash::of(self.text))?;
        self.accept(&token, resource).ok()
    }

    pub async fn verify<Delay: Future<Output = bool>>(
        self,
        resource: &impl Fn() -> String,
        delay: &impl Fn() -> Delay,
    ) -> Result<Arc<Principal>, Refusal> {
        let token = match self.issuers.verify_jwt(self.text).await.transpose() {
            Some(verified) => verified,
            None => {
                let issuers = self.tenant.accepted_issuers(self.server, self.issuers);
                introspect(issuers, self.text, delay).await
            }
        };
        let accepted = token.and_then(|token| self.accept(&token, resource));
        if let Err(refusal) = &accepted
            && self.server.meters.refusal_log.allows()
        {
            tracing::info!(
                tenant = self.tenant.name,
                server = self.server.name,
                reason = refusal.to_string(),
                claimed = self.issuers.claimed_by(self.text),
                url = resource(),
                "a token was refused"
            );
        }
        accepted
    }

    pub fn accept(
        self,
        token: &Token,
        resource: &impl Fn() -> String,
    ) -> Result<Arc<Principal>, Refusal> {
        let fault = if !self
            .tenant
            .accepts_issuer(self.server, &token.issuer.config)
        {
            "is from an issuer that this server does not accept"
        } else if !self.is_for_server(token, resource) {
            "is for another audience"
        } else if token.principal.has_expired() {
            return Err(Refusal::ExpiredToken);
        } else if !token.has_required_claims {
            "lacks a claim that its issuer's required_claims ask for"
        } else {
            return self.principal_with_scopes(token);
        };
        Err(Refusal::InvalidToken(fault))
    }

    fn is_for_server(self, token: &Token, resource: &impl Fn() -> String) -> bool {
        let audiences = &token.user().audiences;
        let is_listed = |audience: &String| {
            let is_of_issuer = token.issuer.config.audiences.contains(audience);
            (is_of_issuer || self.server.settings.oauth.audiences.contains(audience))
                && self.tenant.policy.permits_audience(audience)
        };
        if audiences.iter().any(is_listed) {
            return true;
        }
        let url = resource();
        let is_url = |audience: &String| audience.trim_end_matches('/') == url;
        // A client can often choose its own id, so that never stands for a URL.
        !token.lacks_audience && audiences.iter().any(is_url)
    }

    fn principal_with_scopes(self, token: &Token) -> Result<Arc<Principal>, Refusal> {
        let oauth = &self.server.settings.oauth;
        let principal = token.principal_with(&oauth.claims)?;
        if !oauth
            .scopes
            .iter()
            .all(|scope| principal.scopes.contains(scope))
        {
            return Err(Refusal::InsufficientScope(oauth.scopes.clone()));
        }
        Ok(principal)
    }
}

/// Asks these issuers about a token that is no JWT.
pub(super) async fn introspect<Delay: Future<Output = bool>>(
    mut issuers: Vec<&Arc<Issuer>>,
    text: &str,
    delay: &impl Fn() -> Delay,
) -> Result<Arc<Token>, Refusal> {
    let mut refusal = Refusal::InvalidToken("is not a signed JWT");
    issuers.retain(|one| one.introspects());
    // A key that came to the wrong server is no issuer's business.
    if issuers.is_empty() || ApiKey::looks_like_one(text) {
        return Err(refusal);
    }
    let hash = KeyHash::of(text);
    let mut known_to = issuers.iter();
    if let Some(issuer) = known_to.find(|issuer| issuer.knows_opaque(&hash)) {
        return issuer.introspect(text).await;
    }
    if delay().await {
        return Err(Unavailable::TokenFlood.into());
    }
    for issuer in issuers {
        match issuer.introspect(text).await {
            Ok(token) => return Ok(token),
            // The token may be of the issuer that did not answer, so the client is to keep it.
            Err(_) if refusal.is_temporary() => {}
            Err(other) => refusal = other,
        }
    }
    Err(refusal)
}
