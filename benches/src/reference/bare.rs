//! The floor: what HTTP alone costs. It reads the request, parses nothing, and sends a fixed
//! result.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response,
    body::Incoming,
    header::{CONTENT_TYPE, HeaderValue},
    service::{Service, service_fn},
};

pub fn service(
    result: Vec<u8>,
) -> impl Service<
    Request<Incoming>,
    Response = Response<Full<Bytes>>,
    Error = hyper::Error,
    Future: Send,
> + Clone {
    let result: &[u8] = result.leak();
    service_fn(move |request| answer(request, result))
}

async fn answer(request: Request<Incoming>, result: &[u8]) -> hyper::Result<Response<Full<Bytes>>> {
    let request = request.into_body().collect().await?.to_bytes();
    // The benchmark's requests begin `{"jsonrpc":"2.0","id":7,`, and so must their answers.
    let opening: usize = request
        .split_inclusive(|byte| *byte == b',')
        .take(2)
        .map(<[u8]>::len)
        .sum();
    let mut response = Response::new(
        [&request[..opening], br#""result":"#, result, b"}"]
            .concat()
            .into(),
    );
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(response)
}
