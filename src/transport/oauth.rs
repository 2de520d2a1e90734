//! Tells clients how to authenticate: the metadata of RFC 9728, and the challenge of RFC 6750.

use http::{HeaderValue, Method, StatusCode, header, request::Parts};
use serde_json::json;

use super::{
    endpoint::{Endpoint, ServerPath},
    response::{self, Response},
};
use crate::{access::bearer_token, catalog::Auth, protocol::Refusal};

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
            None => self.refuse(head, None, Refusal::UnknownRoute.into()),
        }
    }

    async fn metadata(&self, head: &Parts) -> Option<String> {
        // The path of `--public-url` may stand before the server's own.
        let rest = head.uri.path().strip_prefix(METADATA_PATH)?;
        let path = ServerPath::parse(&rest[rest.find("/mcp/")?..])?;
        let server = self
            .authenticator
            .oauth_server(path.tenant, path.server)
            .await?;
        let mut metadata = json!({
            "resource": self.resource(head, path),
            "authorization_servers": self.authenticator.issuers_of(&server),
            "bearer_methods_supported": ["header"],
        });
        if !server.settings.oauth.scopes.is_empty() {
            metadata["scopes_supported"] = json!(server.settings.oauth.scopes);
        }
        Some(metadata.to_string())
    }

    /// Adds `WWW-Authenticate` to a 401, and to a 403 that more scopes would avoid.
    pub(super) fn add_challenge(&self, head: &Parts, path: ServerPath, response: &mut Response) {
        let needed_scopes = match response.extensions().get() {
            Some(Refusal::InsufficientScope(scopes)) => Some(scopes),
            _ if response.status() == StatusCode::UNAUTHORIZED => None,
            _ => return,
        };
        let Some(server) = self.authenticator.server(path.tenant, path.server) else {
            return;
        };
        let mut challenge = String::from(r#"Bearer realm="berth""#);
        if needed_scopes.is_some() {
            challenge += r#", error="insufficient_scope""#;
        } else if bearer_token(&head.headers).is_some() {
            challenge += r#", error="invalid_token""#;
        }
        if server.settings.auth == Auth::Oauth {
            let resource = self.resource(head, path);
            let third_slash = resource.match_indices('/').nth(2).map_or(0, |(at, _)| at);
            let (origin, path) = resource.split_at(third_slash);
            challenge += &format!(r#", resource_metadata="{origin}{METADATA_PATH}{path}""#);
            let scopes = needed_scopes
                .unwrap_or(&server.settings.oauth.scopes)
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
