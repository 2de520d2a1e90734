//! One request of `berth:runtime/http`: its redirects, and then its body.

use std::{io, time::Duration};

use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::StreamExt;
use http::{Response, Uri, header::LOCATION};
use http_body::Body as _;
use wasmtime_wasi_http::WasiBody;

use super::{
    client::HttpClient,
    connections::WhenFull,
    decoding::{Coding, Pieces, pieces},
    errors::{explain, failed},
    redirects::{Hop, is_redirect},
};
use crate::{
    budget::Holding,
    sandbox::bindings::http::{self as wit, Cause},
};

const MAX_REDIRECTS: usize = 20;

/// A body is decoded as the guest reads it, and so on its tenant's time.
pub(super) struct Body {
    pieces: Pieces,
    uri: Uri,
    timeout: Option<Duration>,
    /// How much of it has still to come, if its length is known.
    bytes_left: Option<u64>,
    decoding: Option<Decoding>,
}

struct Decoding {
    bytes: usize,
    limit: usize,
    _memory: Holding,
}

pub(super) async fn fetch(
    client: HttpClient,
    request: wit::Request,
) -> Result<(wit::Head, Body), wit::Error> {
    let timeout = request
        .timeout_ms
        .map(|ms| Duration::from_millis(ms.into()));
    let follows = request.follow_redirects;
    let decompresses = request.decompress;
    let mut hop = Hop::first(request)?;
    for _ in 0..=MAX_REDIRECTS {
        let sent = client.send(hop.to_request(), timeout, WhenFull::Wait).await;
        let response = sent.map_err(|error| explain(&error, &hop.uri))?;
        let status = response.status();
        match response.headers().get(LOCATION) {
            Some(location) if follows && is_redirect(status) => {
                let grant = &client.config.grant;
                hop.follow(status, location, |value| grant.has_secret_in(value))?;
            }
            _ => return open(&client, hop, response, decompresses, timeout),
        }
    }
    let reason = format!("it was redirected over {MAX_REDIRECTS} times");
    Err(failed(Cause::Redirects, &hop.uri, &reason))
}

fn open(
    client: &HttpClient,
    hop: Hop,
    response: Response<WasiBody>,
    decompresses: bool,
    timeout: Option<Duration>,
) -> Result<(wit::Head, Body), wit::Error> {
    let (mut head, body) = response.into_parts();
    let coding = decompresses
        .then(|| Coding::take(&mut head.headers, &body))
        .flatten();
    let mut decoding = None;
    if let Some(coding) = coding {
        let memory = client.config.tenant.memory();
        let memory = memory.try_take(coding.memory_bytes());
        decoding = Some(Decoding {
            bytes: 0,
            limit: client.config.memory_bytes,
            _memory: memory.map_err(|_| {
                let reason = "the node has too little memory free to decompress the response";
                failed(Cause::TooLarge, &hop.uri, reason)
            })?,
        });
    }
    let headers = head.headers.iter().map(|(name, value)| {
        let text = value.as_bytes().iter().copied().map(char::from);
        (name.to_string(), text.collect())
    });
    let head = wit::Head {
        status: head.status.as_u16(),
        url: hop.url.into(),
        headers: headers.collect(),
    };
    let body = Body {
        bytes_left: body.size_hint().exact().filter(|_| coding.is_none()),
        pieces: pieces(body, coding),
        uri: hop.uri,
        timeout,
        decoding,
    };
    Ok((head, body))
}

impl Body {
    pub fn has_ended(&self) -> bool {
        self.bytes_left == Some(0)
    }

    /// The next piece, which is empty at the end.
    pub async fn next(&mut self) -> Result<Bytes, wit::Error> {
        let next = match self.timeout {
            Some(timeout) => tokio::time::timeout(timeout, self.pieces.next()).await,
            None => Ok(self.pieces.next().await),
        };
        let piece = match next {
            Ok(Some(Ok(piece))) => piece,
            Ok(Some(Err(error))) => return Err(self.broken(&error)),
            Ok(None) => {
                self.bytes_left = Some(0);
                return Ok(Bytes::new());
            }
            Err(_) => return Err(self.failed(Cause::Timeout, "reading the response timed out")),
        };
        if let Some(left) = &mut self.bytes_left {
            *left = left.saturating_sub(piece.len() as u64);
        }
        if let Some(decoding) = &mut self.decoding {
            decoding.bytes += piece.len();
            if decoding.bytes > decoding.limit {
                let limit = ByteSize(decoding.limit as u64);
                let reason =
                    format!("the response decompresses to over the plugin's memory of {limit}");
                return Err(self.failed(Cause::TooLarge, &reason));
            }
        }
        Ok(piece)
    }

    fn broken(&self, error: &io::Error) -> wit::Error {
        if error.kind() == io::ErrorKind::ConnectionAborted {
            return self.failed(Cause::Connection, "the response was cut off");
        }
        let reason = format!("the response cannot be decompressed ({error})");
        self.failed(Cause::Decoding, &reason)
    }

    fn failed(&self, cause: Cause, reason: &str) -> wit::Error {
        failed(cause, &self.uri, reason)
    }
}
