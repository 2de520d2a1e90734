//! A request as it goes out, and what a redirect makes of it. The rules are those of `fetch`.

use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Uri,
    header::{
        ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, CONTENT_LANGUAGE, CONTENT_LENGTH,
        CONTENT_LOCATION, CONTENT_TYPE, COOKIE,
    },
};
use http_body_util::{BodyExt, Full};
use url::Url;
use wasmtime_wasi_http::WasiBody;

use super::{
    errors::{failed, invalid},
    wasi::MAX_HEADER_BYTES,
};
use crate::{
    protocol::{HOP_BY_HOP, json::clip},
    sandbox::bindings::http as wit,
};

const MAX_HEADERS: usize = 256;

/// These say where a request goes and ends, and so are the host's to set.
const HOSTS_OWN_HEADERS: [&str; 3] = ["content-length", "expect", "host"];

/// One request of a chain of redirects.
pub(super) struct Hop {
    pub method: Method,
    pub url: Url,
    pub uri: Uri,
    headers: HeaderMap,
    body: Bytes,
}

impl Hop {
    pub fn first(request: wit::Request) -> Result<Self, wit::Error> {
        let method: Method = request.method.parse().map_err(invalid)?;
        if matches!(method, Method::TRACE | Method::CONNECT) {
            return Err(invalid(format!("a plugin cannot send {method}")));
        }
        let (url, uri) = checked(Url::parse(&request.url))?;
        let mut headers = read_headers(&request.headers)?;
        let text = HeaderValue::from_static;
        headers.entry(ACCEPT).or_insert(text("*/*"));
        if request.decompress {
            headers
                .entry(ACCEPT_ENCODING)
                .or_insert(text("gzip, deflate"));
        }
        Ok(Self {
            method,
            url,
            uri,
            headers,
            body: request.body.into(),
        })
    }

    pub fn to_request(&self) -> Request<WasiBody> {
        let body = Full::new(self.body.clone()).map_err(|never| match never {});
        let mut request = Request::new(body.boxed_unsync());
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = self.headers.clone();
        // Some servers answer 411 to an empty POST that does not give its length.
        let usually_has_body = matches!(self.method, Method::POST | Method::PUT | Method::PATCH);
        if usually_has_body || !self.body.is_empty() {
            let length = self.body.len().into();
            request.headers_mut().insert(CONTENT_LENGTH, length);
        }
        request
    }

    /// Credentials, and headers for which `has_secret` holds, stay behind if the origin changes.
    /// Such a body is not sent there at all.
    pub fn follow(
        &mut self,
        status: StatusCode,
        location: &HeaderValue,
        has_secret: impl Fn(&[u8]) -> bool,
    ) -> Result<(), wit::Error> {
        let location = String::from_utf8_lossy(location.as_bytes());
        let (url, uri) = checked(self.url.join(&location))?;
        let becomes_get = match status.as_u16() {
            301 | 302 => self.method == Method::POST,
            303 => self.method != Method::HEAD,
            _ => false,
        };
        if becomes_get {
            self.method = Method::GET;
            self.body.clear();
            for name in [
                CONTENT_ENCODING,
                CONTENT_LANGUAGE,
                CONTENT_LOCATION,
                CONTENT_TYPE,
            ] {
                self.headers.remove(name);
            }
        }
        if url.origin() != self.url.origin() {
            if has_secret(&self.body) {
                let reason = "a redirect led here, and the request's body holds a secret";
                return Err(failed(wit::Cause::Denied, &uri, reason));
            }
            let may_follow = |(name, value): &(&HeaderName, &HeaderValue)| {
                ![AUTHORIZATION, COOKIE].contains(name) && !has_secret(value.as_bytes())
            };
            let kept = self.headers.iter().filter(may_follow);
            self.headers = kept
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect();
        }
        self.url = url;
        self.uri = uri;
        Ok(())
    }
}

pub(super) fn is_redirect(status: StatusCode) -> bool {
    matches!(status.as_u16(), 301 | 302 | 303 | 307 | 308)
}

fn checked(parsed: Result<Url, url::ParseError>) -> Result<(Url, Uri), wit::Error> {
    let mut url = parsed.map_err(|error| invalid(format!("its URL is malformed ({error})")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(invalid("its URL is neither http nor https"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid(
            "its URL has credentials; send them in an Authorization header",
        ));
    }
    url.set_fragment(None);
    let uri = url.as_str().parse().map_err(invalid)?;
    Ok((url, uri))
}

fn read_headers(given: &wit::Headers) -> Result<HeaderMap, wit::Error> {
    let sizes = given.iter().map(|(name, value)| name.len() + value.len());
    if given.len() > MAX_HEADERS || sizes.sum::<usize>() > MAX_HEADER_BYTES {
        return Err(invalid(format!(
            "it has over {MAX_HEADERS} headers, or over {MAX_HEADER_BYTES} bytes of them"
        )));
    }
    let mut headers = HeaderMap::with_capacity(given.len() + 4);
    for (name, value) in given {
        let malformed = || invalid(format!("the header {:?} is malformed", clip(name, 80)));
        let parsed: HeaderName = name.parse().map_err(|_| malformed())?;
        let bytes: Result<Vec<u8>, _> = value.chars().map(u8::try_from).collect();
        let bytes = bytes.map_err(|_| malformed())?;
        let value = HeaderValue::try_from(bytes).map_err(|_| malformed())?;
        let name = parsed.as_str();
        if !HOSTS_OWN_HEADERS.contains(&name) && !HOP_BY_HOP.contains(&name) {
            headers.append(parsed, value);
        }
    }
    Ok(headers)
}
