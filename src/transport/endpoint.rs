//! The MCP listener's routes: who may ask, and what each HTTP method means.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode, header, request::Parts};
use http_body::Body;

use super::{
    body::ResponseBody,
    connect, directory,
    media::Accepted,
    origins::{self, Origins},
    peer::Peer,
    probes,
    response::{self, Response},
    takeover::LongLived,
};
use crate::{
    access::credential,
    catalog::Caller,
    delegation::BrowserFlows,
    dispatch::{
        AuthError, Authenticator, Conversations, Dispatcher, Recorder, Rejected, Sessions, Streams,
    },
    protocol::{
        Decoder, Outbox, Refusal, RpcError, Unavailable, error_message,
        headers::{self, McpHeaders},
    },
    scheduler::{Lifecycle, passes},
    tenancy::Buffers,
};

pub struct EndpointConfig {
    pub origins: Origins,
    pub max_request_bytes: usize,
    pub max_json_depth: usize,
    /// How long a request's body may take to arrive.
    pub request_timeout: Duration,
    /// Where HTTP/3 is, if it is on.
    pub alt_svc: Option<HeaderValue>,
}

pub struct Endpoint {
    pub authenticator: Authenticator,
    pub dispatcher: Arc<Dispatcher>,
    pub conversations: Arc<Conversations>,
    pub streams: Arc<Streams>,
    pub sessions: Arc<Sessions>,
    pub recorder: Arc<Recorder>,
    pub flows: BrowserFlows,
    pub lifecycle: Lifecycle,
    pub config: EndpointConfig,
}

/// The names in `/mcp/{tenant}/{server}`.
#[derive(Clone, Copy)]
pub struct ServerPath<'a> {
    pub tenant: &'a str,
    pub server: &'a str,
}

impl<'a> ServerPath<'a> {
    pub fn parse(path: &'a str) -> Option<Self> {
        let names = path.strip_prefix("/mcp/")?;
        let (tenant, server) = names.strip_suffix('/').unwrap_or(names).split_once('/')?;
        Some(Self { tenant, server })
    }
}

impl Endpoint {
    pub async fn handle(
        self: Arc<Self>,
        request: Request<impl Body<Data = Bytes> + Send>,
        peer: Peer,
    ) -> Response {
        let (head, body) = request.into_parts();
        let origin = match self.config.origins.check(&head) {
            Ok(origin) => origin,
            Err(refusal) => {
                Box::pin(peer.delay_if_flooding(&head.headers)).await;
                return self.refuse(&head, Rejected::default(), refusal.into());
            }
        };
        let path = ServerPath::parse(head.uri.path());
        let connecting = path
            .is_none()
            .then(|| connect::Route::parse(head.uri.path()))
            .flatten();
        let in_directory = path
            .is_none()
            .then(|| directory::route(head.uri.path()))
            .flatten();
        let is_unrouted = path.is_none() && connecting.is_none() && in_directory.is_none();
        let takes_no_credential = is_unrouted || head.method == Method::OPTIONS;
        if takes_no_credential && !peer.is_known() {
            Box::pin(peer.delay_if_flooding(&head.headers)).await;
        }
        let mut response = match path {
            _ if head.method == Method::OPTIONS => {
                let mut response = response::empty(StatusCode::NO_CONTENT);
                origins::answer_preflight(&head.headers, response.headers_mut());
                response
            }
            Some(path) => {
                let mut response = match self.admit(path, &head, &peer).await {
                    Ok((caller, buffers)) if head.method == Method::POST => {
                        self.post(&head, body, caller, buffers).await
                    }
                    Ok((caller, buffers)) => {
                        Box::pin(self.other_method(&head, caller, buffers)).await
                    }
                    Err(error) => {
                        let is_unavailable = matches!(error.refusal, Refusal::Unavailable(_));
                        let mut response = self.refuse(
                            &head,
                            Rejected::from(&error),
                            error.refusal.clone().into(),
                        );
                        if is_unavailable {
                            response.headers_mut().insert(response::NOT_RUN, 1.into());
                        }
                        response
                    }
                };
                self.add_challenge(&head, path, &mut response);
                response
            }
            None if let Some(route) = connecting => {
                Box::pin(self.connect(route, &head, &peer)).await
            }
            None if let Some(route) = in_directory => {
                Box::pin(self.directory(route, &head, &peer)).await
            }
            None if head.uri.path() == probes::READINESS_PATH => {
                probes::readiness_for_relays(&self.lifecycle, &self.authenticator.follower)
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
        let version = head.version;
        // The head shares hyper's read buffer, so it is dropped before this yields.
        drop(head);
        passes::before_writing(version).await;
        response
    }

    /// Finds the caller, and counts the request and its connection against the caller's tenant.
    pub(super) async fn admit(
        &self,
        path: ServerPath<'_>,
        head: &Parts,
        peer: &Peer,
    ) -> Result<(Caller, Buffers), AuthError> {
        let token = credential(&head.headers);
        let resource = || self.resource(head, path);
        let delay = || Box::pin(peer.delay_if_flooding(&head.headers));
        let authenticating =
            self.authenticator
                .authenticate(path.tenant, path.server, token, resource, delay);
        let caller = authenticating.await?;
        let tenant = &caller.tenant.handle;
        if let Err(denied) = peer.admit_for(tenant, &head.headers) {
            return Err(AuthError {
                server: Some(caller.server),
                principal: Some(caller.principal),
                refusal: Unavailable::from(denied).into(),
            });
        }
        let buffers = peer.buffers(tenant, &caller.principal);
        Ok((caller, buffers))
    }

    /// Turns a request away before any message of it has been read.
    pub(super) fn refuse(&self, head: &Parts, known: Rejected, mut error: RpcError) -> Response {
        let path = ServerPath::parse(head.uri.path());
        let request = Rejected {
            names: path.map(|path| (path.tenant, path.server)),
            headers: Some(&head.headers),
            ..known
        };
        self.recorder.reject(request, &mut error);
        let version = McpHeaders::of(&head.headers).claimed_version();
        let status = response::status_of(&error, version, false);
        response::failure(error_message(None, version, &error), status, &error)
    }

    /// GET opens a handshake-era client's stream. Nothing else but POST is allowed.
    async fn other_method(&self, head: &Parts, caller: Caller, buffers: Buffers) -> Response {
        let is_handshake = !McpHeaders::of(&head.headers).claimed_version().is_modern()
            && [headers::SESSION_ID, headers::PROTOCOL_VERSION]
                .iter()
                .any(|name| head.headers.contains_key(name));
        let allows_get = is_handshake && caller.server.settings.subscriptions;
        if allows_get && head.method == Method::GET {
            let opened = self.session_stream(head, caller.clone(), buffers).await;
            return opened
                .unwrap_or_else(|error| self.refuse(head, Rejected::from(&caller), error));
        }
        let refusal = Refusal::MethodNotAllowed(head.method.clone());
        let mut response = self.refuse(head, Rejected::from(&caller), refusal.into());
        let allowed = if allows_get {
            "GET, POST, OPTIONS"
        } else {
            "POST, OPTIONS"
        };
        response
            .headers_mut()
            .insert(header::ALLOW, HeaderValue::from_static(allowed));
        response
    }

    async fn session_stream(
        &self,
        head: &Parts,
        caller: Caller,
        buffers: Buffers,
    ) -> Result<Response, RpcError> {
        if !Accepted::by(&head.headers).events {
            return Err(Refusal::EventsNotAcceptable.into());
        }
        let decoder = Decoder {
            headers: McpHeaders::of(&head.headers),
            versions: caller.server.versions,
            open_session: &|id| self.sessions.open(&caller, id),
        };
        let client = decoder.handshake_client()?;
        let stream = self.streams.open_session_stream(caller, &client).await?;
        let (outbox, frames) = Outbox::new(client.version, None, Arc::new(buffers));
        let streams = self.streams.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = streams.forward_changes(stream, &outbox) => {}
                () = outbox.closed() => {}
            }
        });
        let mut response = response::events(ResponseBody::events(None, Some(frames)));
        response.extensions_mut().insert(LongLived);
        Ok(response)
    }
}
