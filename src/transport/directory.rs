//! The directory of servers, as the read-only part of the MCP registry's API.

use http::{HeaderValue, Method, StatusCode, header, request::Parts};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    endpoint::Endpoint,
    peer::Peer,
    response::{self, Response},
};
use crate::{
    access::credential,
    catalog::{Auth, Server, ServerName},
    clock::format_time,
    protocol::Refusal,
};

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";
/// A server has one URL, whichever versions its plugins are at.
const VERSION: &str = "1.0.0";
const DEFAULT_LIMIT: usize = 30;
const MAX_LIMIT: usize = 100;

/// What follows `/v0.1/servers` in a path. Some clients still ask for `/v0`.
pub(super) fn route(path: &str) -> Option<&str> {
    let rest = path.strip_prefix("/v0.1").or(path.strip_prefix("/v0"))?;
    let rest = rest.strip_prefix("/servers")?.trim_end_matches('/');
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

/// `updated_since` is among what is ignored, so such a request gets all.
#[derive(Deserialize)]
struct Query {
    cursor: Option<String>,
    limit: Option<usize>,
    search: Option<String>,
    version: Option<String>,
}

struct Failure(StatusCode, String);

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self(refusal.codes().status, refusal.to_string())
    }
}

fn bad_request(error: impl std::fmt::Display) -> Failure {
    Failure(StatusCode::BAD_REQUEST, error.to_string())
}

impl Endpoint {
    pub(super) async fn directory(&self, route: &str, head: &Parts, peer: &Peer) -> Response {
        let (status, body) = match self.read_directory(route, head, peer).await {
            Ok(body) => (StatusCode::OK, body),
            Err(Failure(status, error)) => (status, json!({"error": error})),
        };
        let mut response = response::json(body.to_string());
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        if status == StatusCode::UNAUTHORIZED {
            let challenge = r#"Bearer realm="berth", error="invalid_token""#;
            headers.insert(
                header::WWW_AUTHENTICATE,
                HeaderValue::from_static(challenge),
            );
        }
        response
    }

    async fn read_directory(
        &self,
        route: &str,
        head: &Parts,
        peer: &Peer,
    ) -> Result<Value, Failure> {
        // It is no tenant's work, so even a known caller's request counts as a stranger's.
        let is_in_flood = peer.delay_if_flooding(&head.headers).await;
        if head.method != Method::GET {
            let reason = "the directory is read with GET; a server's settings put it there";
            return Err(Failure(StatusCode::METHOD_NOT_ALLOWED, reason.into()));
        }
        let base_url = &*self.config.origins.base_url_for(head);
        let token = credential(&head.headers);
        let visitor = self
            .authenticator
            .visitor(token, base_url, is_in_flood)
            .await?;
        if !route.is_empty() {
            let (name, version) = read_route(route).ok_or(Refusal::UnknownServer)?;
            let is_named = |one: &ServerName| registry_name(one) == name;
            let server = visitor.servers(None, 1, is_named).await.pop();
            let entry = entry(&*server.ok_or(Refusal::UnknownServer)?, base_url);
            return match version {
                None => Ok(json!({"servers": [entry], "metadata": {"count": 1}})),
                Some("latest" | VERSION) => Ok(entry),
                Some(_) => Err(Refusal::UnknownServer.into()),
            };
        }
        let query: Query =
            serde_urlencoded::from_str(head.uri.query().unwrap_or("")).map_err(bad_request)?;
        let cursor = query.cursor.filter(|cursor| !cursor.is_empty());
        let after = cursor.map(ServerName::try_from).transpose();
        let after = after.map_err(|_| bad_request("the cursor is not one of this directory's"))?;
        let limit = query.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
        let search = query.search.unwrap_or_default().to_lowercase();
        let has_version = matches!(query.version.as_deref(), None | Some("latest" | VERSION));
        let is_wanted =
            |name: &ServerName| has_version && registry_name(name).to_lowercase().contains(&search);
        let mut servers = visitor.servers(after, limit + 1, is_wanted).await;
        let has_more = servers.len() > limit;
        servers.truncate(limit);
        let mut metadata = json!({"count": servers.len()});
        if let Some(last) = servers.last().filter(|_| has_more) {
            metadata["nextCursor"] = json!(last.full_name());
        }
        let entries: Vec<_> = servers.iter().map(|one| entry(one, base_url)).collect();
        Ok(json!({"servers": entries, "metadata": metadata}))
    }
}

/// The name and the version in `/NAME/versions[/VERSION]`. A proxy may have decoded the name's slash.
fn read_route(route: &str) -> Option<(String, Option<&str>)> {
    let (name, version) = route[1..].rsplit_once("/versions")?;
    let version = match version {
        "" => None,
        _ => Some(version.strip_prefix('/')?),
    };
    let name = percent_decode_str(name).decode_utf8().ok()?;
    Some((name.into_owned(), version))
}

/// The registry allows no underscore before the slash.
fn registry_name(name: &ServerName) -> String {
    format!("{}/{}", name.tenant.replace('_', "--"), name.server)
}

fn entry(server: &Server, base_url: &str) -> Value {
    let listed = server.settings.directory.as_ref().expect("it is listed");
    let name = server.full_name();
    let mut remote = json!({"type": "streamable-http", "url": format!("{base_url}/mcp/{name}")});
    // A client finds out by itself how to get a token, but must be told to ask for a key.
    if server.settings.auth == Auth::Key {
        remote["headers"] = json!([{
            "name": "Authorization",
            "value": "Bearer {key}",
            "isRequired": true,
            "isSecret": true,
            "variables": {"key": {
                "description": format!("An API key of the tenant {}", name.tenant),
                "isRequired": true,
                "isSecret": true,
            }},
        }]);
    }
    let mut detail = json!({
        "$schema": SCHEMA,
        "name": registry_name(&name),
        "description": listed.description,
        "version": VERSION,
        "remotes": [remote],
    });
    if let Some(title) = &listed.title {
        detail["title"] = json!(title);
    }
    if let Some(url) = &listed.website_url {
        detail["websiteUrl"] = json!(url);
    }
    let official = json!({
        "status": "active",
        "publishedAt": format_time(server.created_at),
        "isLatest": true,
    });
    json!({"server": detail, "_meta": {"io.modelcontextprotocol.registry/official": official}})
}
