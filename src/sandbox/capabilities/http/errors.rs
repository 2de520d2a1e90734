//! Why a request failed, in words for a plugin's author.

use std::io;

use http::Uri;
use wasmtime_wasi_http::Error;

use super::dialer::ProxyFailed;
use crate::{
    protocol::json::clip,
    sandbox::bindings::http::{self as wit, Cause},
};

/// `wasi:http` has no code of its own for this, so it goes as this text.
pub(super) const DENIED_BY_POLICY: &str =
    "it is denied; the operator's policy does not have that origin among its allowed_hosts";

/// Finds what went wrong among the causes of an error of a connection.
pub(super) fn classify(error: &(dyn std::error::Error + 'static)) -> Error {
    for cause in std::iter::successors(Some(error), |cause| cause.source()) {
        if let Some(failed) = cause.downcast_ref::<ProxyFailed>() {
            return Error::InternalError(Some(failed.to_string()));
        }
        let Some(mut io) = cause.downcast_ref::<io::Error>() else {
            continue;
        };
        while let Some(inner) = io.get_ref().and_then(|inner| inner.downcast_ref()) {
            io = inner;
        }
        return match io.kind() {
            io::ErrorKind::PermissionDenied => Error::DestinationIpProhibited,
            io::ErrorKind::NotFound => Error::DestinationNotFound,
            io::ErrorKind::QuotaExceeded => Error::ConnectionLimitReached,
            io::ErrorKind::ConnectionRefused => Error::ConnectionRefused,
            io::ErrorKind::TimedOut => Error::ConnectionTimeout,
            io::ErrorKind::InvalidData => Error::TlsCertificateError,
            _ => Error::ConnectionTerminated,
        };
    }
    Error::HttpProtocolError
}

pub(super) fn explain(error: &Error, uri: &Uri) -> wit::Error {
    let (cause, reason) = match error {
        Error::HttpRequestDenied => (
            Cause::Denied,
            "it is denied; add that origin to the plugin's allowed_hosts",
        ),
        Error::DestinationIpProhibited => (
            Cause::Denied,
            "it is denied, since the address is loopback, private or reserved; the operator can \
             open its network with --egress-allow-network, or with the policy's private_networks",
        ),
        Error::DestinationNotFound => (Cause::Connection, "the host's name does not resolve"),
        Error::ConnectionRefused => (Cause::Connection, "the connection was refused"),
        Error::ConnectionLimitReached => (
            Cause::Connection,
            "the tenant has too many requests or connections open",
        ),
        Error::ConnectionTimeout => (Cause::Timeout, "connecting timed out"),
        Error::HttpResponseTimeout => (Cause::Timeout, "the wait for the response timed out"),
        Error::TlsCertificateError => (
            Cause::Tls,
            "TLS failed or the certificate is not trusted; the operator can add a private CA \
             with --egress-ca-file",
        ),
        Error::InternalError(Some(reason)) if reason == DENIED_BY_POLICY => {
            (Cause::Denied, DENIED_BY_POLICY)
        }
        Error::InternalError(Some(reason)) => (Cause::Connection, reason.as_str()),
        Error::HttpProtocolError => (Cause::Connection, "there was no valid HTTP response"),
        _ => (Cause::Connection, "the connection ended early"),
    };
    failed(cause, uri, reason)
}

/// Messages name only this of a URL, since a path or a query may hold a secret.
pub(super) fn origin_of(uri: &Uri) -> String {
    let scheme = clip(uri.scheme_str().unwrap_or_default(), 16);
    let host = clip(uri.host().unwrap_or_default(), 256);
    let port = uri.port().map_or(String::new(), |port| format!(":{port}"));
    format!("{scheme}://{host}{port}")
}

pub(super) fn failed(cause: Cause, uri: &Uri, reason: &str) -> wit::Error {
    wit::Error {
        cause,
        message: format!("a request to {} failed: {reason}", origin_of(uri)),
    }
}

pub(super) fn invalid(reason: impl std::fmt::Display) -> wit::Error {
    wit::Error {
        cause: Cause::Invalid,
        message: format!("the request is invalid: {reason}"),
    }
}
