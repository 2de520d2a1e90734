//! Plugins' outgoing HTTP: only to the origins granted, and never to a closed address.

mod addresses;
mod body;
mod connections;
mod grant;
mod origin;
mod sockets;

use std::{sync::Arc, time::Duration};

pub use addresses::AddressRules;
pub use connections::Connections;
pub use grant::{HttpGrant, InjectedSecret};
use http::{Request, Response};
use http_body_util::BodyExt;
use opentelemetry::trace::Status;
pub use origin::Origin;
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use wasmtime::component::{Linker, ResourceTable};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::logs::Journal;
use crate::{
    protocol::{LogLevel, json::clip},
    sandbox::context::CallContext,
    telemetry::child_span,
};

const MAX_HEADER_BYTES: usize = 32 << 10;
/// The most that a guest can write to a body at once. The host buffers two such chunks.
const CHUNK_BYTES: usize = 32 << 10;

/// The most that the host may be holding for an instance's handles: two chunks, or a set of headers
/// and its index, for each. What any instance has open is covered by its overhead.
pub fn buffer_bytes(handles: usize) -> usize {
    const USUAL_HANDLES: usize = 8;
    handles.saturating_sub(USUAL_HANDLES) * 2 * CHUNK_BYTES
}

pub fn link<T: WasiHttpView + 'static>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)
}

/// Sends one plugin's requests.
#[derive(Clone)]
pub struct HttpClient {
    pub grant: Arc<HttpGrant>,
    pub connections: Arc<Connections>,
    pub journal: Arc<Journal>,
    /// The longest wait for a response's head.
    pub timeout: Duration,
}

/// One instance's side of `wasi:http`.
pub struct Http {
    context: WasiHttpCtx,
    hooks: Hooks,
}

impl Http {
    pub fn new(client: HttpClient) -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_HEADER_BYTES);
        Self {
            context,
            hooks: Hooks { client, call: None },
        }
    }

    /// Names the call whose trace the instance's requests carry.
    pub fn set_call(&mut self, call: Option<Arc<CallContext>>) {
        self.hooks.call = call;
    }

    pub fn view<'a>(&'a mut self, table: &'a mut ResourceTable) -> WasiHttpCtxView<'a> {
        WasiHttpCtxView {
            hooks: &mut self.hooks,
            table,
            ctx: &mut self.context,
        }
    }
}

struct Hooks {
    client: HttpClient,
    call: Option<Arc<CallContext>>,
}

type Completion = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Hooks {
    /// hyper's client derives `Host` from the URL, which is what was checked.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        CHUNK_BYTES
    }

    fn send_request(
        &mut self,
        mut request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Completion,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Completion), Error>> + Send> {
        let client = self.client.clone();
        let trace = self
            .call
            .as_ref()
            .map(|call| call.trace.clone())
            .unwrap_or_default();
        let host = request.uri().host().unwrap_or_default().to_owned();
        let span = child_span("HTTP", "client");
        span.set_attribute("http.request.method", request.method().to_string());
        span.set_attribute("server.address", host.clone());
        trace.incoming.under(&span).write_to(request.headers_mut());
        let sending = async move {
            let request = request.map(|body| body::Drained(Some(body)).boxed_unsync());
            let sent = client.send(request, options).await;
            let span = tracing::Span::current();
            match &sent {
                Ok(response) => {
                    let status = i64::from(response.status().as_u16());
                    span.set_attribute("http.response.status_code", status);
                }
                Err(error) => {
                    let message = format!("a request to {} failed: {error}", clip(&host, 256));
                    client
                        .journal
                        .log(LogLevel::Warning, "host", &message, &trace);
                    span.set_status(Status::error(error.to_string()));
                }
            }
            Ok((sent?, Box::new(async { Ok(()) }) as Completion))
        };
        Box::new(sending.instrument(span))
    }
}

impl HttpClient {
    async fn send(
        &self,
        mut request: Request<WasiBody>,
        options: Option<RequestOptions>,
    ) -> Result<Response<WasiBody>, Error> {
        if !self.grant.allows(&request) {
            return Err(Error::HttpRequestDenied);
        }
        self.grant.add_secrets(&mut request);
        let asked = options.and_then(|options| options.first_byte_timeout);
        let timeout = asked.map_or(self.timeout, |asked| asked.min(self.timeout));
        let sent = tokio::time::timeout(timeout, self.connections.send(request)).await;
        sent.unwrap_or(Err(Error::HttpResponseTimeout))
    }
}
