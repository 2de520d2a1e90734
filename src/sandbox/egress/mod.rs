//! Plugins' outgoing HTTP: only to the origins granted, and never to a closed address.

mod addresses;
mod body;
mod connections;
mod origin;

use std::sync::Arc;

pub use addresses::AddressRules;
pub use connections::Connections;
use http::{HeaderName, HeaderValue, Method, Request, Response};
use http_body_util::BodyExt;
pub use origin::Origin;
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::{CallContext, program::Terms};
use crate::{
    protocol::{LogLevel, json::clip},
    telemetry::child_span,
};

/// A secret that the host adds to requests for one origin, so that the plugin never sees it.
#[derive(Clone, PartialEq)]
pub struct SecretHeader {
    pub origin: Origin,
    pub name: HeaderName,
    pub value: HeaderValue,
}

pub(super) struct Outbound {
    pub terms: Arc<Terms>,
    pub call: Option<Arc<CallContext>>,
}

type Completion = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Outbound {
    /// The client derives it from the URL, which is what was checked.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        mut request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Completion,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Completion), Error>> + Send> {
        let (terms, call) = (self.terms.clone(), self.call.clone().unwrap_or_default());
        let span = child_span("HTTP", "client");
        let host = request.uri().host().unwrap_or_default().to_owned();
        span.set_attribute("http.request.method", request.method().to_string());
        span.set_attribute("server.address", host.clone());
        call.trace
            .incoming
            .under(&span)
            .write_to(request.headers_mut());
        let trace = call.trace.clone();
        let sending = async move {
            let sent = send(
                &terms,
                request.map(|body| body::Drained(Some(body)).boxed_unsync()),
                options,
            )
            .await;
            match &sent {
                Ok(response) => tracing::Span::current().set_attribute(
                    "http.response.status_code",
                    i64::from(response.status().as_u16()),
                ),
                Err(error) => {
                    let message = format!("a request to {} failed: {error}", clip(&host, 256));
                    terms
                        .tenancy
                        .journal
                        .log(LogLevel::Warning, "host", &message, &trace);
                    tracing::Span::current()
                        .set_status(opentelemetry::trace::Status::error(error.to_string()));
                }
            }
            Ok((sent?, Box::new(async { Ok(()) }) as Completion))
        };
        Box::new(sending.instrument(span))
    }
}

async fn send(
    terms: &Terms,
    mut request: Request<WasiBody>,
    options: Option<RequestOptions>,
) -> Result<Response<WasiBody>, Error> {
    // TRACE would echo an injected secret, and CONNECT would open a tunnel.
    let is_plain_request = !matches!(*request.method(), Method::TRACE | Method::CONNECT);
    if !is_plain_request
        || !terms
            .grants
            .allowed_hosts
            .iter()
            .any(|origin| origin.matches(request.uri()))
    {
        return Err(Error::HttpRequestDenied);
    }
    for header in &terms.grants.secret_headers {
        if header.origin.matches(request.uri()) {
            request
                .headers_mut()
                .insert(&header.name, header.value.clone());
        }
    }
    let asked = options.and_then(|options| options.first_byte_timeout);
    let patience = asked.map_or(terms.limits.timeout, |asked| {
        asked.min(terms.limits.timeout)
    });
    tokio::time::timeout(patience, terms.tenancy.connections.send(request))
        .await
        .unwrap_or(Err(Error::HttpResponseTimeout))
}
