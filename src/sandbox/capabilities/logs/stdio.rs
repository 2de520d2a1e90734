//! A plugin's standard output and error, as lines of its log.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError, StreamResult},
};

use super::journal::{Journal, MAX_LINE_BYTES};
use crate::{protocol::LogLevel, sandbox::context::CallContext, telemetry::Trace};

const MAX_WRITE_BYTES: usize = 4096;
const REMEMBERED_LINES: usize = 12;

pub(super) type CurrentCall = Arc<Mutex<Option<Arc<CallContext>>>>;

#[derive(Clone)]
pub(super) struct Output(Arc<Line>);

struct Line {
    journal: Arc<Journal>,
    source: &'static str,
    call: CurrentCall,
    unfinished: Mutex<Vec<u8>>,
    /// `None` unless they are being remembered.
    last_lines: Mutex<Option<VecDeque<String>>>,
}

impl Output {
    pub fn new(journal: Arc<Journal>, source: &'static str, call: CurrentCall) -> Self {
        Self(Arc::new(Line {
            journal,
            source,
            call,
            unfinished: Mutex::default(),
            last_lines: Mutex::default(),
        }))
    }

    pub fn remember(&self) {
        *self.0.last_lines.lock() = Some(VecDeque::new());
    }

    pub fn last_lines(&self) -> String {
        let lines = self.0.last_lines.lock().clone().unwrap_or_default();
        Vec::from(lines).join("\n")
    }

    pub fn end_line(&self) {
        let line = std::mem::take(&mut *self.0.unfinished.lock());
        if line.trim_ascii().is_empty() {
            return;
        }
        let line = String::from_utf8_lossy(line.trim_ascii_end());
        let Line {
            journal,
            source,
            call,
            ..
        } = &*self.0;
        match &*call.lock() {
            Some(call) => journal.log_for_call(LogLevel::Info, source, &line, call),
            None => journal.log(LogLevel::Info, source, &line, &Trace::default()),
        }
        if let Some(lines) = &mut *self.0.last_lines.lock() {
            if lines.len() == REMEMBERED_LINES {
                lines.pop_front();
            }
            lines.push_back(line.into_owned());
        }
    }
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        // A guest need not keep to what `check_write` allowed, and a host call cannot yield.
        if bytes.len() > MAX_WRITE_BYTES {
            return Err(StreamError::trap(
                "a write to standard output exceeds its permit",
            ));
        }
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            let mut line = self.0.unfinished.lock();
            let room = MAX_LINE_BYTES - line.len();
            line.extend_from_slice(&part[..part.len().min(room)]);
            drop(line);
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3, which is not linked, would ask for this.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}
