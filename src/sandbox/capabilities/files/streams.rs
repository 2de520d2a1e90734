//! The streams by which a guest reads and writes an open file.

use std::sync::Arc;

use bytes::Bytes;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::{scratch::Entry, tree::Node};

const WRITE_BYTES: usize = 64 << 10;

pub(super) struct Reader {
    pub file: Node,
    pub offset: usize,
}

pub(super) struct Writer {
    pub file: Arc<Entry>,
    /// `None` appends.
    pub offset: Option<usize>,
}

impl InputStream for Reader {
    fn read(&mut self, length: usize) -> StreamResult<Bytes> {
        let bytes = self.file.read(self.offset, length);
        if bytes.is_empty() && length > 0 {
            return Err(StreamError::Closed);
        }
        self.offset += bytes.len();
        Ok(bytes.into())
    }
}

impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let offset = self.offset.unwrap_or_else(|| self.file.size());
        let written = self.file.write(offset, &bytes);
        written.map_err(|code| StreamError::LastOperationFailed(code.into()))?;
        if let Some(offset) = &mut self.offset {
            *offset += bytes.len();
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {}
}

#[wasmtime_wasi::async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {}
}
