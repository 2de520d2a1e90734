//! A client's request as nodes get it, kept so that it can be sent again.

use std::pin::pin;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri, header, request::Parts};
use http_body::Body;
use http_body_util::{BodyExt, Full};

use super::buffer::Memory;
use crate::{
    protocol::{HOP_BY_HOP, Refusal, Unavailable},
    transport::Peer,
};

const SMALL_HEAD_BYTES: usize = 16 << 10;
/// Each is compared with every header.
const MAX_CONNECTION_OPTIONS: usize = 16;
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
/// The relay has the whole body, and must be able to read a stream.
const SET_BY_RELAY: [HeaderName; 5] = [
    header::HOST,
    header::CONTENT_LENGTH,
    header::EXPECT,
    header::ACCEPT_ENCODING,
    FORWARDED_FOR,
];

/// It shares no memory with the connection that it came on, whose buffer it would otherwise keep.
pub(super) struct KeptRequest {
    method: Method,
    path: Uri,
    headers: Box<[(HeaderName, HeaderValue)]>,
    pub body: Bytes,
}

impl KeptRequest {
    pub fn new(head: &Parts, body: Bytes, peer: &Peer) -> Self {
        let mut headers = end_to_end(&head.headers);
        headers.retain(|(name, _)| !SET_BY_RELAY.contains(name));
        // Nodes guard against DNS rebinding by the client's own `Host`.
        let authority = head.uri.authority().map(|given| given.as_str().as_bytes());
        let host = authority.or(head.headers.get(header::HOST).map(HeaderValue::as_bytes));
        headers.extend(host.map(|host| (header::HOST, copy_of(host))));
        if peer.is_trusted_proxy() {
            let earlier = head.headers.get_all(FORWARDED_FOR).iter();
            headers.extend(earlier.map(|hops| (FORWARDED_FOR, copy_of(hops.as_bytes()))));
        }
        headers.push((
            FORWARDED_FOR,
            copy_of(peer.address().to_string().as_bytes()),
        ));
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        Self {
            method: head.method.clone(),
            path: path.parse().unwrap_or_default(),
            headers: headers.into(),
            body,
        }
    }

    /// A node may answer a huge head by closing the connection, which others' streams may share.
    pub fn has_small_head(&self) -> bool {
        let size = |(name, value): &(HeaderName, HeaderValue)| name.as_str().len() + value.len();
        let path = self
            .path
            .path_and_query()
            .map_or(0, |path| path.as_str().len());
        path + self.headers.iter().map(size).sum::<usize>() <= SMALL_HEAD_BYTES
    }

    pub fn to_send(&self) -> Request<Full<Bytes>> {
        let mut request = Request::new(Full::new(self.body.clone()));
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.path.clone();
        *request.headers_mut() = self.headers.iter().cloned().collect();
        request
    }
}

/// Copies of the headers that are for the message's last recipient.
pub(super) fn end_to_end(headers: &HeaderMap) -> Vec<(HeaderName, HeaderValue)> {
    let named = headers.get_all(header::CONNECTION).iter();
    let named = named.flat_map(|list| list.to_str().unwrap_or_default().split(','));
    let local: Vec<_> = named
        .take(MAX_CONNECTION_OPTIONS)
        .map(str::trim)
        .chain(HOP_BY_HOP)
        .collect();
    let is_local = |name: &HeaderName| local.iter().any(|one| name == one);
    headers
        .iter()
        .filter(|(name, _)| !is_local(name))
        .map(|(name, value)| (name.clone(), copy_of(value.as_bytes())))
        .collect()
}

fn copy_of(value: &[u8]) -> HeaderValue {
    HeaderValue::from_bytes(value).expect("it was a header's value, an authority or an address")
}

pub(super) async fn read_body(
    body: impl Body<Data = Bytes>,
    limit: usize,
    memory: &Memory,
) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() > limit as u64 {
        return Err(Refusal::BodyTooLarge(limit));
    }
    let mut body = pin!(body);
    let mut whole = memory.buffer();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Refusal::BodyBrokeOff)?;
        let chunk = frame.into_data().unwrap_or_default();
        if whole.as_ref().len() + chunk.len() > limit {
            return Err(Refusal::BodyTooLarge(limit));
        }
        whole.extend(&chunk).map_err(Unavailable::from)?;
    }
    Ok(whole.into_bytes())
}
