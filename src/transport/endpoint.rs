//! The MCP listener's routes: who may ask, and what each HTTP method means.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode, Version, header, request::Parts};
use http_body::Body;
use serde_json::json;

use super::{
    Origins,
    body::ResponseBody,
    media::Accepted,
    origins,
    parking::LongLived,
    response::{self, Response},
};
use crate::{
    access::bearer_token,
    catalog::{Auth, Caller, Server},
    dispatch::{Denial, Dispatcher},
    protocol::{
        Decoder, Outbox, Refusal, RpcError, error_message,
        headers::{self, McpHeaders},
    },
    shard::requeue,
};

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

pub struct EndpointConfig {
    pub origins: Arc<Origins>,
    pub max_request_bytes: usize,
    pub max_json_depth: usize,
    /// For a request's body to arrive.
    pub request_timeout: Duration,
    /// Where HTTP/3 is, if it is on.
    pub alt_svc: Option<HeaderValue>,
}

pub struct Endpoint {
    pub dispatcher: Arc<Dispatcher>,
    pub config: EndpointConfig,
}

/// The tenant and the server.
fn route(path: &str) -> Option<(&str, &str)> {
    let names = path.strip_prefix("/mcp/")?;
    names.strip_suffix('/').unwrap_or(names).split_once('/')
}

impl Endpoint {
    pub async fn handle(
        self: Arc<Self>,
        request: Request<impl Body<Data = Bytes> + Send>,
    ) -> Response {
        let (head, body) = request.into_parts();
        let origin = match self.config.origins.check(&head) {
            Ok(origin) => origin,
            Err(refusal) => return self.refuse(&head, None, refusal),
        };
        let mut response = match route(head.uri.path()) {
            _ if head.method == Method::OPTIONS => {
                let mut response = response::empty(StatusCode::NO_CONTENT);
                origins::answer_preflight(&head.headers, response.headers_mut());
                response
            }
            Some((tenant, server)) => {
                let mut response = match self
                    .dispatcher
                    .authenticate(tenant, server, bearer_token(&head.headers), || {
                        self.resource(&head, tenant, server)
                    })
                    .await
                {
                    Ok(caller) if head.method == Method::POST => {
                        self.post(&head, body, caller).await
                    }
                    Ok(caller) => Box::pin(self.stream(&head, caller)).await,
                    Err(Denial { server, error }) => self.refuse(&head, server.as_deref(), error),
                };
                if matches!(
                    response.status(),
                    StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
                ) {
                    self.challenge(&head, tenant, server, &mut response);
                }
                response
            }
            None => Box::pin(self.resource_metadata(&head)).await,
        };
        if let Some(origin) = origin {
            origins::allow_cross_origin(origin, response.headers_mut());
        }
        if let Some(alt_svc) = &self.config.alt_svc {
            response
                .headers_mut()
                .insert(header::ALT_SVC, alt_svc.clone());
        }
        // The requests that are ready all run before their answers are written, which takes a fifth less CPU time than
        // alternating with the kernel. HTTP/2 and HTTP/3 gather their writes anyway.
        if head.version <= Version::HTTP_11 {
            // It holds on to hyper's read buffer.
            drop(head);
            requeue().await;
        }
        response
    }

    /// Turns a request away before any message of it has been read.
    pub(super) fn refuse(
        &self,
        head: &Parts,
        server: Option<&Server>,
        error: RpcError,
    ) -> Response {
        self.dispatcher.count_refusal(server, None, None, &error);
        let version = McpHeaders::of(&head.headers).claimed_version();
        response::failure(
            error_message(None, version, &error),
            response::status_of(&error, version, false),
            error,
        )
    }

    /// GET opens a handshake-era client's stream. Nothing else but POST is allowed.
    async fn stream(&self, head: &Parts, caller: Caller) -> Response {
        let (dispatcher, server, buffers) = (
            self.dispatcher.clone(),
            caller.server.clone(),
            caller.tenant.account.buffers.clone(),
        );
        let is_handshake = !McpHeaders::of(&head.headers).claimed_version().is_modern()
            && [headers::SESSION_ID, headers::PROTOCOL_VERSION]
                .iter()
                .any(|name| head.headers.contains_key(name));
        if head.method != Method::GET || !is_handshake || !server.settings.subscriptions {
            let mut response = self.refuse(
                head,
                Some(&server),
                RpcError::refused(
                    405,
                    format!("{} is not allowed here; use POST", head.method),
                ),
            );
            let allowed = if is_handshake && server.settings.subscriptions {
                "GET, POST, OPTIONS"
            } else {
                "POST, OPTIONS"
            };
            response
                .headers_mut()
                .insert(header::ALLOW, HeaderValue::from_static(allowed));
            return response;
        }
        let opening = async {
            if !Accepted::by(&head.headers).events {
                return Err(RpcError::refused(
                    406,
                    "Accept must allow text/event-stream",
                ));
            }
            let open_session = |id: &str| dispatcher.open_session(&caller, id);
            let client = Decoder {
                headers: McpHeaders::of(&head.headers),
                versions: server.versions,
                open_session: &open_session,
            }
            .handshake_client()?;
            Ok((
                dispatcher.open_session_stream(caller, &client).await?,
                client.version,
            ))
        };
        let (stream, version) = match opening.await {
            Ok(opened) => opened,
            Err(error) => return self.refuse(head, Some(&server), error),
        };
        let (outbox, frames) = Outbox::new(version, None);
        tokio::spawn(async move {
            tokio::select! {
                _ = dispatcher.relay(stream, &outbox) => {}
                () = outbox.closed() => {}
            }
        });
        let mut response = response::events(ResponseBody::events(None, Some(frames), buffers));
        response.extensions_mut().insert(LongLived);
        response
    }

    fn resource(&self, head: &Parts, tenant: &str, server: &str) -> String {
        format!(
            "{}/mcp/{tenant}/{server}",
            self.config.origins.base_url_for(head)
        )
    }

    /// RFC 9728.
    async fn resource_metadata(&self, head: &Parts) -> Response {
        let catalog = &self.dispatcher.catalog;
        let path = head
            .uri
            .path()
            .strip_prefix(METADATA_PATH)
            .and_then(|path| route(&path[path.find("/mcp/")?..]));
        let find = || {
            path.and_then(|(tenant, server)| catalog.server(tenant, server))
                .filter(|(_, server)| server.settings.auth == Auth::Oauth)
        };
        if path.is_some() && find().is_none() {
            catalog.sync_briefly().await;
        }
        let Some((_, server)) = find().filter(|_| head.method == Method::GET) else {
            return self.refuse(
                head,
                None,
                RpcError::refused(404, "not found; MCP servers are at /mcp/{tenant}/{server}"),
            );
        };
        let accepted = &server.settings.oauth.issuers;
        let issuers: Vec<_> = self
            .dispatcher
            .issuers
            .urls()
            .filter(|url| accepted.is_empty() || accepted.iter().any(|one| one == url))
            .collect();
        let mut metadata = json!({
            "resource": self.resource(head, &server.tenant, &server.name),
            "authorization_servers": issuers,
            "bearer_methods_supported": ["header"],
        });
        if !server.settings.oauth.scopes.is_empty() {
            metadata["scopes_supported"] = json!(server.settings.oauth.scopes);
        }
        response::json(metadata.to_string())
    }

    /// RFC 6750's challenge, which points an OAuth client at the server's metadata.
    fn challenge(&self, head: &Parts, tenant: &str, server: &str, response: &mut Response) {
        let Some((_, found)) = self.dispatcher.catalog.server(tenant, server) else {
            return;
        };
        let lacking = response
            .extensions()
            .get::<Refusal>()
            .and_then(|refusal| refusal.scopes.clone());
        let mut challenge = String::from(r#"Bearer realm="berth""#);
        match (response.status(), &lacking) {
            (StatusCode::FORBIDDEN, None) => return,
            (StatusCode::FORBIDDEN, Some(_)) => challenge += r#", error="insufficient_scope""#,
            _ if bearer_token(&head.headers).is_some() => challenge += r#", error="invalid_token""#,
            _ => {}
        }
        if found.settings.auth == Auth::Oauth {
            let resource = self.resource(head, tenant, server);
            let (origin, path) =
                resource.split_at(resource.match_indices('/').nth(2).map_or(0, |(at, _)| at));
            challenge += &format!(r#", resource_metadata="{origin}{METADATA_PATH}{path}""#);
            let scopes = lacking.unwrap_or_else(|| found.settings.oauth.scopes.join(" "));
            if !scopes.is_empty() {
                challenge += &format!(r#", scope="{scopes}""#);
            }
        }
        response.headers_mut().extend(
            HeaderValue::try_from(challenge).map(|value| (header::WWW_AUTHENTICATE, value)),
        );
    }
}
