//! Sends one request of a plugin, within its grants.

use std::{sync::Arc, time::Duration};

use http::{HeaderValue, Request, Response, StatusCode, header::USER_AGENT};
use opentelemetry::trace::Status;
use tracing::{Instrument, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use wasmtime_wasi_http::{Error, WasiBody};

use super::{
    connections::{Connections, WhenFull},
    errors::{explain, origin_of},
    grant::HttpGrant,
};
use crate::{
    protocol::LogLevel,
    sandbox::{
        bindings::http::{self as wit, Cause},
        capabilities::logs::Journal,
        context::CallContext,
        notes::CallNotes,
        user_tokens::UserTokens,
    },
    telemetry::{Reason, Trace, child_span},
    tenancy::TenantHandle,
};

pub(super) const DEFAULT_USER_AGENT: &str = concat!("berth/", env!("CARGO_PKG_VERSION"));

/// What all the requests of one instance have in common.
pub struct HttpConfig {
    pub grant: Arc<HttpGrant>,
    pub tenant: Arc<TenantHandle>,
    pub plugin_id: i64,
    pub connections: Arc<Connections>,
    pub journal: Arc<Journal>,
    /// The longest wait for a response's head.
    pub timeout: Duration,
    /// The instance's limit, which bounds bodies too.
    pub memory_bytes: usize,
}

/// It belongs to the step that made the request, since the request may outlive the step.
#[derive(Clone)]
pub struct HttpClient {
    pub(super) config: Arc<HttpConfig>,
    trace: Trace,
    notes: Arc<CallNotes>,
    parent: Span,
    user: Option<Arc<UserTokens>>,
}

impl HttpClient {
    pub fn new(config: Arc<HttpConfig>, call: &CallContext) -> Self {
        Self {
            user: call.user_tokens_for(config.plugin_id),
            config,
            trace: call.trace.clone(),
            notes: call.notes.clone(),
            parent: Span::current(),
        }
    }

    /// Returns once the response's head has come. A failure is also written to the plugin's log.
    pub(super) async fn send(
        &self,
        mut request: Request<WasiBody>,
        timeout: Option<Duration>,
        when_full: WhenFull,
    ) -> Result<Response<WasiBody>, Error> {
        let uri = request.uri().clone();
        let method = request.method().clone();
        let span = self.parent.in_scope(|| child_span("HTTP", "client"));
        if !span.is_disabled() {
            span.set_attribute("http.request.method", method.to_string());
            span.set_attribute("server.address", uri.host().unwrap_or_default().to_owned());
        }
        let headers = request.headers_mut();
        self.trace.incoming.under(&span).write_to(headers);
        headers
            .entry(USER_AGENT)
            .or_insert(HeaderValue::from_static(DEFAULT_USER_AGENT));
        let sending = self.send_if_granted(request, timeout, when_full);
        let sent = sending.instrument(span.clone()).await;
        let failure = match &sent {
            Ok(response) => {
                let status = response.status();
                span.set_attribute("http.response.status_code", i64::from(status.as_u16()));
                (status.as_u16() >= 400).then(|| {
                    let detail = format!("{} answered a {method} with {status}", origin_of(&uri));
                    Reason::UpstreamStatus.because(&detail)
                })
            }
            Err(error) => {
                let wit::Error { cause, message } = explain(error, &uri);
                let journal = &self.config.journal;
                journal.log(LogLevel::Warning, "host", &message, &self.trace);
                span.set_status(Status::error(error.to_string()));
                Some(match cause {
                    Cause::Denied => Reason::DeniedHost.because(&message),
                    _ => Reason::UpstreamUnreachable.because(&message),
                })
            }
        };
        self.notes.note_request(self.config.plugin_id, failure);
        sent
    }

    async fn send_if_granted(
        &self,
        mut request: Request<WasiBody>,
        timeout: Option<Duration>,
        when_full: WhenFull,
    ) -> Result<Response<WasiBody>, Error> {
        let grant = &self.config.grant;
        if !grant.allows(&request) {
            return Err(Error::HttpRequestDenied);
        }
        grant.add_secrets(&mut request);
        let user = self.user.as_deref();
        let token = user.and_then(|user| user.add_to(&mut request));
        let longest = self.config.timeout;
        let timeout = timeout.map_or(longest, |asked| asked.min(longest));
        let sending = self.config.connections.send(request, when_full);
        let sent = tokio::time::timeout(timeout, sending).await;
        let response = sent.unwrap_or(Err(Error::HttpResponseTimeout))?;
        if let Some(token) = token.filter(|_| response.status() == StatusCode::UNAUTHORIZED) {
            token.mark_rejected();
        }
        Ok(response)
    }
}
