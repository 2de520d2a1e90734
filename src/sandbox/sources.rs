//! Uploads that are not WebAssembly: OpenAPI documents, and the URLs of remote MCP servers.
//!
//! The store keeps the author's bytes. What runs is a bundled adapter that has them as its one file,
//! so nothing but that adapter ever parses a document.

use std::{borrow::Cow, hash::Hasher, io};

use memchr::memmem;
use url::Url;
use wasm_encoder::{ComponentSection, CustomSection};

/// The custom section that holds a component's files.
pub const FILES_SECTION: &str = "berth:files";

const OPENAPI_ADAPTER: &[u8] = include_bytes!("../../plugins/dist/openapi.wasm");
const REMOTE_ADAPTER: &[u8] = include_bytes!("../../plugins/dist/remote.wasm");

const MAX_URL_BYTES: usize = 4096;

pub enum SourceKind {
    OpenApi,
    Remote(Url),
}

impl SourceKind {
    /// `None` for WebAssembly, and for what is of no use at all.
    pub fn of(upload: &[u8]) -> Option<Self> {
        if upload.starts_with(b"\0asm") {
            return None;
        }
        if let Some(url) = url_in(upload) {
            return Some(Self::Remote(url));
        }
        // A Swagger document goes to the adapter too, which says how to convert it.
        let mentions = |word: &&str| memmem::find(upload, word.as_bytes()).is_some();
        let is_document = ["openapi", "swagger"].iter().any(mentions);
        is_document.then_some(Self::OpenApi)
    }

    pub(super) fn adapter(&self) -> &'static [u8] {
        match self {
            Self::OpenApi => OPENAPI_ADAPTER,
            Self::Remote(_) => REMOTE_ADAPTER,
        }
    }
}

fn url_in(upload: &[u8]) -> Option<Url> {
    if upload.len() > MAX_URL_BYTES {
        return None;
    }
    let text = str::from_utf8(upload).ok()?;
    let text = text.trim_start_matches('\u{feff}').trim();
    let url = Url::parse(text).ok()?;
    let is_http = matches!(url.scheme(), "http" | "https");
    (is_http && !text.contains(char::is_whitespace)).then_some(url)
}

/// The component that runs for an upload.
pub(super) fn component_for(upload: Vec<u8>) -> io::Result<Vec<u8>> {
    let Some(kind) = SourceKind::of(&upload) else {
        return Ok(upload);
    };
    let mut header = tar::Header::new_gnu();
    header.set_size(upload.len() as u64);
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_data(&mut header, "source", upload.as_slice())?;
    let files = CustomSection {
        name: FILES_SECTION.into(),
        data: Cow::Owned(archive.into_inner()?),
    };
    let mut component = kind.adapter().to_vec();
    files.append_to_component(&mut component);
    Ok(component)
}

/// Code is found by its upload's digest, so what was compiled with other adapters must not fit.
pub(super) fn hash_adapters(hasher: &mut impl Hasher) {
    hasher.write(OPENAPI_ADAPTER);
    hasher.write(REMOTE_ADAPTER);
}
