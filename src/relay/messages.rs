//! Reads the JSON-RPC messages of a node's response.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::buffer::Memory;
use crate::{budget::Denied, transport::KEEP_ALIVE};

/// A node sends something on every stream three times as often.
pub(super) const LONGEST_SILENCE: Duration = KEEP_ALIVE.saturating_mul(3);
/// Reading a larger one would hold up the worker's other connections.
pub(super) const SMALL_MESSAGE_BYTES: usize = 16 << 10;

/// As much of a message as the relay acts on. One without a method is an answer.
#[derive(Deserialize)]
pub(super) struct Envelope {
    pub method: Option<String>,
    pub id: Option<Box<RawValue>>,
    pub error: Option<ErrorMember>,
}

#[derive(Deserialize)]
pub(super) struct ErrorMember {
    pub code: i32,
    pub message: String,
}

impl Envelope {
    pub async fn of(message: &Bytes) -> Option<Self> {
        if message.len() <= SMALL_MESSAGE_BYTES {
            return serde_json::from_slice(message).ok();
        }
        let message = message.clone();
        let reading = tokio::task::spawn_blocking(move || serde_json::from_slice(&message).ok());
        reading.await.ok()?
    }
}

pub(super) enum ReadError {
    /// The response ended, broke off or fell silent.
    Ended,
    NoRoom(Denied),
}

impl From<Denied> for ReadError {
    fn from(denied: Denied) -> Self {
        Self::NoRoom(denied)
    }
}

pub(super) struct Messages {
    body: Incoming,
    unread: Bytes,
}

impl Messages {
    pub fn new(body: Incoming) -> Self {
        Self {
            body,
            unread: Bytes::new(),
        }
    }

    /// The next message of an event stream. A node puts each on one line, and a line that it did not
    /// finish is never returned. Dropping the future spoils the stream.
    pub async fn next(&mut self, memory: &Memory) -> Result<Bytes, ReadError> {
        loop {
            let line = self.line(memory).await?;
            if let Some(data) = line.strip_prefix(b"data:") {
                return Ok(line.slice_ref(data.trim_ascii()));
            }
        }
    }

    async fn line(&mut self, memory: &Memory) -> Result<Bytes, ReadError> {
        if self.unread.is_empty() {
            self.unread = self.chunk().await?.ok_or(ReadError::Ended)?;
        }
        let mut line = memory.buffer();
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.unread) {
                line.extend(&self.unread.split_to(end + 1))?;
                return Ok(line.into_bytes());
            }
            line.extend(&std::mem::take(&mut self.unread))?;
            self.unread = self.chunk().await?.ok_or(ReadError::Ended)?;
        }
    }

    /// A body that is one message, on one line.
    pub async fn whole(mut self, memory: &Memory) -> Result<Bytes, ReadError> {
        let mut whole = memory.buffer();
        while let Some(chunk) = self.chunk().await? {
            // In JSON, a line break can only stand between tokens.
            for part in chunk.split(|byte| b"\r\n".contains(byte)) {
                whole.extend(part)?;
            }
        }
        Ok(whole.into_bytes())
    }

    /// `None` at the body's proper end.
    async fn chunk(&mut self) -> Result<Option<Bytes>, ReadError> {
        match tokio::time::timeout(LONGEST_SILENCE, self.body.frame()).await {
            Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(None) => Ok(None),
            Ok(Some(Err(_))) | Err(_) => Err(ReadError::Ended),
        }
    }
}
