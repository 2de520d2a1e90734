//! Tells clients how to authenticate: the metadata of RFC 9728, and the challenge of RFC 6750.

use std::collections::HashSet;

use http::{HeaderValue, Method, StatusCode, header, request::Parts};
use serde_json::json;

use super::{
    endpoint::{Endpoint, ServerPath},
    response::{self, Response},
};
use crate::{
    access::credential,
    catalog::{Server, Tenant},
    protocol::Refusal,
};

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

impl Endpoint {
    /// The server's URL, which is the audience of its tokens.
    pub(super) fn resource(&self, head: &Parts, path: ServerPath) -> String {
        let base_url = self.config.origins.base_url_for(head);
        format!("{base_url}/mcp/{}/{}", path.tenant, path.server)
    }

    /// Answers every request whose path is not a server's.
    pub(super) async fn resource_metadata(&self, head: &Parts) -> Response {
        let metadata = self
            .metadata(head)
            .await
            .filter(|_| head.method == Method::GET);
        match metadata {
            Some(metadata) => response::json(metadata),
            None => self.refuse(head, Default::default(), Refusal::UnknownRoute.into()),
        }
    }

    async fn metadata(&self, head: &Parts) -> Option<String> {
        // The path of `--public-url` may stand before the server's own.
        let rest = head.uri.path().strip_prefix(METADATA_PATH)?;
        let path = ServerPath::parse(&rest[rest.find("/mcp/")?..])?;
        let (tenant, server) = self
            .authenticator
            .oauth_server(path.tenant, path.server)
            .await?;
        let resource = self.resource(head, path);
        let issuers = self.authenticator.issuers_of(&tenant, &server);
        let issuers: Vec<_> = issuers.iter().map(|issuer| &issuer.config.url).collect();
        let mut metadata = json!({
            "resource": resource,
            "authorization_servers": issuers,
            "bearer_methods_supported": ["header"],
        });
        let scopes = self.scopes_to_ask_for(&tenant, &server, &resource, None);
        if !scopes.is_empty() {
            metadata["scopes_supported"] = json!(scopes);
        }
        Some(metadata.to_string())
    }

    /// The `needed` scopes, or else all that a new client should have, as the issuers want them spelt.
    fn scopes_to_ask_for(
        &self,
        tenant: &Tenant,
        server: &Server,
        resource: &str,
        needed: Option<&Vec<String>>,
    ) -> Vec<String> {
        let oauth = &server.settings.oauth;
        let issuers = self.authenticator.issuers_of(tenant, server);
        let of_issuers = issuers.iter().flat_map(|one| &one.config.advertised_scopes);
        let expand = |scope: &String| scope.replace("{url}", resource);
        let own: Vec<_> = oauth.advertised_scopes.iter().map(expand).collect();
        let of_issuers: Vec<_> = of_issuers.map(expand).collect();
        let spell = |scope: &String| {
            let ending = format!("/{scope}");
            let mut advertised = own.iter().chain(&of_issuers);
            let long = advertised.find(|long| *long == scope || long.ends_with(&ending));
            long.unwrap_or(scope).clone()
        };
        let wanted: Vec<&String> = match needed {
            Some(needed) => needed.iter().collect(),
            None if own.is_empty() => {
                let of_rules = &server.first_rule_scopes;
                oauth
                    .scopes
                    .iter()
                    .chain(of_rules)
                    .chain(&of_issuers)
                    .collect()
            }
            None => oauth.scopes.iter().chain(&own).collect(),
        };
        let mut seen = HashSet::new();
        let mut scopes: Vec<_> = wanted.into_iter().map(spell).collect();
        scopes.retain(|scope| seen.insert(scope.clone()));
        scopes
    }

    /// Adds `WWW-Authenticate` to a 401, and to a 403 that more scopes would avoid.
    pub(super) fn add_challenge(&self, head: &Parts, path: ServerPath, response: &mut Response) {
        let needed_scopes = match response.extensions().get() {
            Some(Refusal::InsufficientScope(scopes)) => Some(scopes),
            _ if response.status() == StatusCode::UNAUTHORIZED => None,
            _ => return,
        };
        let Some((tenant, server)) = self.authenticator.catalog.server(path.tenant, path.server)
        else {
            return;
        };
        let mut challenge = String::from(r#"Bearer realm="berth""#);
        if needed_scopes.is_some() {
            challenge += r#", error="insufficient_scope""#;
        } else if credential(&head.headers).is_some() {
            challenge += r#", error="invalid_token""#;
        }
        if server.settings.auth.takes_tokens() {
            let resource = self.resource(head, path);
            let third_slash = resource.match_indices('/').nth(2).map_or(0, |(at, _)| at);
            let (origin, path) = resource.split_at(third_slash);
            challenge += &format!(r#", resource_metadata="{origin}{METADATA_PATH}{path}""#);
            let scopes = self
                .scopes_to_ask_for(&tenant, &server, &resource, needed_scopes)
                .join(" ");
            if !scopes.is_empty() {
                challenge += &format!(r#", scope="{scopes}""#);
            }
        }
        if let Ok(challenge) = HeaderValue::try_from(challenge) {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, challenge);
        }
    }
}
