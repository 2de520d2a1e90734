//! The `wasi:http` interface, which follows no redirect and decodes no body.

use std::{sync::Arc, time::Duration};

use futures_util::stream;
use http::{Request, Response};
use http_body_util::{BodyExt, StreamBody};
use wasmtime::{
    StoreContextMut,
    component::{Linker, Resource, ResourceTable},
};
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
    p2::bindings::http::{outgoing_handler, types},
};

use super::{
    body::Drained,
    client::{HttpClient, HttpConfig},
    connections::WhenFull,
};
use crate::sandbox::context::CallContext;

pub(super) const MAX_HEADER_BYTES: usize = 32 << 10;
/// The most that a guest can write to a body at once. The host buffers two such chunks.
const CHUNK_BYTES: usize = 32 << 10;
/// The version that wasmtime links. Every 0.2 import resolves to it.
const OUTGOING_HANDLER: &str = "wasi:http/outgoing-handler@0.2.12";

/// The linker must allow shadowing.
pub fn link_wasi<T: WasiHttpView + 'static>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    let mut handler = linker.instance(OUTGOING_HANDLER)?;
    handler.func_wrap("handle", handle_and_free_options)
}

type Handled = Result<Resource<types::FutureIncomingResponse>, types::ErrorCode>;

/// `handle` takes over its options, but wasmtime's never frees them.
fn handle_and_free_options<T: WasiHttpView>(
    mut store: StoreContextMut<T>,
    (request, options): (
        Resource<types::OutgoingRequest>,
        Option<Resource<RequestOptions>>,
    ),
) -> wasmtime::Result<(Handled,)> {
    let mut view = store.data_mut().http();
    let lent = options.as_ref().map(|own| Resource::new_borrow(own.rep()));
    let handled = outgoing_handler::Host::handle(&mut view, request, lent);
    if let Some(options) = options {
        view.table.delete(options)?;
    }
    match handled {
        Ok(response) => Ok((Ok(response),)),
        Err(error) => Ok((Err(error.downcast()?),)),
    }
}

/// One instance's side of `wasi:http`.
pub struct Http {
    context: WasiHttpCtx,
    hooks: Hooks,
}

impl Http {
    pub fn new(config: HttpConfig) -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_HEADER_BYTES);
        Self {
            context,
            hooks: Hooks {
                config: Arc::new(config),
                call: None,
            },
        }
    }

    pub fn config(&self) -> &Arc<HttpConfig> {
        &self.hooks.config
    }

    /// Names the call whose trace and tokens the instance's requests carry.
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
    config: Arc<HttpConfig>,
    call: Option<Arc<CallContext>>,
}

type Completion = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Hooks {
    /// The host derives `Host` from the URL, which is what was checked.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        CHUNK_BYTES
    }

    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Completion,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Completion), Error>> + Send> {
        let call = self.call.clone().unwrap_or_default();
        let client = HttpClient::new(self.config.clone(), &call);
        let options = options.unwrap_or_default();
        Box::new(async move {
            let request = request.map(|body| Drained(Some(body)).boxed_unsync());
            let sending = client.send(request, options.first_byte_timeout, WhenFull::Fail);
            let response = sending.await?;
            let response = match options.between_bytes_timeout {
                Some(timeout) => response.map(|body| with_read_timeout(body, timeout)),
                None => response,
            };
            Ok((response, Box::new(async { Ok(()) }) as Completion))
        })
    }
}

fn with_read_timeout(body: WasiBody, timeout: Duration) -> WasiBody {
    let frames = stream::try_unfold(body, move |mut body| async move {
        let frame = tokio::time::timeout(timeout, body.frame()).await;
        let frame = frame.map_err(|_| Error::ConnectionReadTimeout)?;
        Ok(frame.transpose()?.map(|frame| (frame, body)))
    });
    StreamBody::new(frames).boxed_unsync()
}
