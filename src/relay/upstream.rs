//! A URL at which nodes listen.

use std::{io, net::SocketAddr, str::FromStr};

use http::{
    Uri,
    uri::{Authority, PathAndQuery, Scheme},
};
use url::Url;

use crate::protocol::Invalid;

#[derive(Clone, Debug, PartialEq)]
pub struct Upstream {
    scheme: Scheme,
    /// It always has a port.
    authority: Authority,
}

impl FromStr for Upstream {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let read = || {
            let url = Url::parse(text).ok()?;
            let is_origin = url.as_str() == format!("{}/", url.origin().ascii_serialization());
            if !is_origin || !matches!(url.scheme(), "http" | "https") {
                return None;
            }
            let authority = format!("{}:{}", url.host_str()?, url.port_or_known_default()?);
            Some(Self {
                scheme: url.scheme().parse().ok()?,
                authority: authority.parse().ok()?,
            })
        };
        read().ok_or_else(|| "it must be like http://berth:7400, with no path or user".into())
    }
}

impl Upstream {
    pub(super) fn is_secure(&self) -> bool {
        self.scheme == Scheme::HTTPS
    }

    pub(super) fn name(&self) -> &str {
        self.authority.as_str()
    }

    /// The URI of `path` here, or under another name for this upstream.
    pub(super) fn uri(&self, name: Option<Authority>, path: &Uri) -> Uri {
        let path = path.path_and_query().cloned();
        let uri = Uri::builder()
            .scheme(self.scheme.clone())
            .authority(name.unwrap_or_else(|| self.authority.clone()))
            .path_and_query(path.unwrap_or(PathAndQuery::from_static("/")));
        uri.build().expect("it has all three parts")
    }

    pub(super) async fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        Ok(tokio::net::lookup_host(self.name()).await?.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_origin_is_an_upstream() {
        for (text, name) in [
            ("http://berth", Some("berth:80")),
            ("https://Berth.example/", Some("berth.example:443")),
            ("http://[::1]:7400", Some("[::1]:7400")),
            ("berth:7400", None),
            ("ws://berth", None),
            ("http://berth/mcp", None),
            ("http://berth/?a", None),
            ("http://me:secret@berth", None),
        ] {
            let upstream = text.parse::<Upstream>().ok();
            assert_eq!(upstream.as_ref().map(Upstream::name), name, "{text}");
        }
    }
}
