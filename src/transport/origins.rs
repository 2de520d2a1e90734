//! Which `Host` and `Origin` a request may have, and the URL at which clients know this daemon.

use std::net::{IpAddr, SocketAddr};

use http::{HeaderMap, HeaderValue, Uri, header, request::Parts};
use url::Url;

use crate::protocol::Refusal;

pub struct Origins {
    /// Without a trailing slash.
    base_url: String,
    public: Option<Url>,
    bound: String,
    is_loopback: bool,
    allowed: Vec<String>,
}

impl Origins {
    pub fn new(
        bound: SocketAddr,
        is_secure: bool,
        public: Option<Url>,
        allowed: Vec<String>,
    ) -> Self {
        let own = format!("{}://{bound}", if is_secure { "https" } else { "http" });
        let base_url = public
            .as_ref()
            .map_or(own, |url| url.as_str().trim_end_matches('/').to_owned());
        Self {
            base_url,
            public,
            bound: bound.to_string(),
            is_loopback: bound.ip().is_loopback(),
            allowed,
        }
    }

    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// A `Host` is believed only where `check` has held it to loopback names: it decides a token's
    /// audience.
    pub(super) fn base_url_for(&self, request: &Parts) -> String {
        match (authority(request), self.base_url.split_once("://")) {
            (Some(authority), Some((scheme, _))) if self.is_loopback && self.public.is_none() => {
                format!("{scheme}://{authority}")
            }
            _ => self.base_url.clone(),
        }
    }

    /// Guards against DNS rebinding, and against pages that the operator has not allowed. Returns
    /// the `Origin`.
    pub(super) fn check(&self, request: &Parts) -> Result<Option<HeaderValue>, Refusal> {
        let is_public = |host: &str| {
            self.public
                .as_ref()
                .and_then(Url::host_str)
                .is_some_and(|public| public.eq_ignore_ascii_case(host))
        };
        let is_known = |authority| {
            authority == self.bound
                || is_loopback(host_of(authority))
                || is_public(host_of(authority))
        };
        if self.is_loopback && !authority(request).is_some_and(is_known) {
            return Err(Refusal::HostNotAllowed);
        }
        match request.headers.get(header::ORIGIN) {
            Some(origin) if !origin.to_str().is_ok_and(|origin| self.allows(origin)) => {
                Err(Refusal::OriginNotAllowed)
            }
            origin => Ok(origin.cloned()),
        }
    }

    fn allows(&self, origin: &str) -> bool {
        self.allowed
            .iter()
            .any(|allowed| allowed == "*" || allowed.eq_ignore_ascii_case(origin))
            || self
                .public
                .as_ref()
                .is_some_and(|public| public.origin().ascii_serialization() == origin)
            || (self.is_loopback
                && origin
                    .parse::<Uri>()
                    .is_ok_and(|origin| origin.host().is_some_and(is_loopback)))
    }
}

fn authority(request: &Parts) -> Option<&str> {
    request
        .uri
        .authority()
        .map(|authority| authority.as_str())
        .or_else(|| request.headers.get(header::HOST)?.to_str().ok())
}

pub fn host_of(authority: &str) -> &str {
    authority
        .rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .map_or(authority, |(host, _)| host)
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

/// For a request whose origin has passed `check`.
pub(super) fn allow_cross_origin(origin: HeaderValue, response: &mut HeaderMap) {
    let exposed = "Mcp-Session-Id, MCP-Protocol-Version, WWW-Authenticate, Retry-After";
    response.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    response.insert(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static(exposed),
    );
    response.insert(header::VARY, HeaderValue::from_static("Origin"));
}

/// Tools name their own `Mcp-Param-*` headers, so whatever is asked for is allowed.
pub(super) fn answer_preflight(request: &HeaderMap, response: &mut HeaderMap) {
    let usual =
        "Authorization, Content-Type, Mcp-Method, Mcp-Name, Mcp-Session-Id, MCP-Protocol-Version";
    let asked = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    response.insert(
        header::ACCESS_CONTROL_ALLOW_HEADERS,
        asked.unwrap_or(HeaderValue::from_static(usual)),
    );
    response.insert(
        header::ACCESS_CONTROL_ALLOW_METHODS,
        HeaderValue::from_static("GET, POST, DELETE"),
    );
    response.insert(
        header::ACCESS_CONTROL_MAX_AGE,
        HeaderValue::from_static("3600"),
    );
}
