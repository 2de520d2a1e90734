//! Reads a response's body piece by piece, and undoes its content coding.

use std::{io, pin::Pin};

use async_compression::{
    tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder},
    zstd::DParameter,
};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use http::{
    HeaderMap,
    header::{CONTENT_ENCODING, CONTENT_LENGTH},
};
use http_body::Body;
use http_body_util::BodyExt;
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};
use wasmtime_wasi_http::WasiBody;

const PIECE_BYTES: usize = 64 << 10;
/// RFC 9659 allows zstd a window of 8 MiB in HTTP.
const ZSTD_WINDOW_BITS: u32 = 23;

/// A failure of the connection has the kind `ConnectionAborted`. Any other is the decoder's.
pub(super) type Pieces = Pin<Box<dyn Stream<Item = io::Result<Bytes>> + Send>>;

#[derive(Clone, Copy)]
pub(super) enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

impl Coding {
    /// Takes a coding that can be undone out of the headers, with the length that it makes wrong.
    pub fn take(headers: &mut HeaderMap, body: &WasiBody) -> Option<Self> {
        let name = headers.get(CONTENT_ENCODING)?.to_str().ok()?;
        let coding = match name.to_ascii_lowercase().as_str() {
            _ if body.is_end_stream() => return None,
            "gzip" | "x-gzip" => Self::Gzip,
            "deflate" => Self::Deflate,
            "br" => Self::Brotli,
            "zstd" => Self::Zstd,
            _ => return None,
        };
        headers.remove(CONTENT_ENCODING);
        headers.remove(CONTENT_LENGTH);
        Some(coding)
    }

    /// The most that its decoder holds, which is mostly its window.
    pub fn memory_bytes(self) -> usize {
        match self {
            Self::Gzip | Self::Deflate => 2 * PIECE_BYTES,
            Self::Brotli => 16 << 20,
            Self::Zstd => 1 << ZSTD_WINDOW_BITS,
        }
    }
}

pub(super) fn pieces(body: WasiBody, coding: Option<Coding>) -> Pieces {
    let raw = body
        .into_data_stream()
        .map_err(|_| io::Error::from(io::ErrorKind::ConnectionAborted));
    let Some(coding) = coding else {
        return raw.boxed();
    };
    let encoded = StreamReader::new(raw);
    let decoded: Pin<Box<dyn AsyncRead + Send>> = match coding {
        Coding::Gzip => {
            let mut decoder = GzipDecoder::new(encoded);
            decoder.multiple_members(true);
            Box::pin(decoder)
        }
        Coding::Deflate => Box::pin(ZlibDecoder::new(encoded)),
        Coding::Brotli => Box::pin(BrotliDecoder::new(encoded)),
        Coding::Zstd => {
            let window = DParameter::window_log_max(ZSTD_WINDOW_BITS);
            let mut decoder = ZstdDecoder::with_params(encoded, &[window]);
            decoder.multiple_members(true);
            Box::pin(decoder)
        }
    };
    ReaderStream::with_capacity(decoded, PIECE_BYTES).boxed()
}
