//! A response's body: straight from the host's HTTP client, or through the key-value state once the
//! step that sent the request has ended.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::{
    berth::{adapter::forwarding, plugin::kv, runtime::http},
    error::{Error, Result},
};

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub enum Piece {
    Bytes(Vec<u8>),
    End,
    /// Nothing came within the time that was given.
    Quiet,
}

pub enum Body {
    Live(LiveBody),
    Kept(KeptBody),
}

impl Body {
    pub fn next(&mut self, timeout: Option<Duration>) -> Result<Piece> {
        match self {
            Self::Live(body) => body.next(timeout),
            Self::Kept(body) => body.next(timeout),
        }
    }
}

/// Dropping it ends the request. An instance reads one at a time, so every event is its own.
pub struct LiveBody {
    id: u32,
    /// What has come, and was not yet given out.
    bytes: Vec<u8>,
    error: Option<http::Error>,
    /// The host has no further events for it.
    is_done: bool,
}

impl LiveBody {
    /// Sends the request, and waits for the head of its response.
    pub fn start(request: http::Request) -> Result<(http::Head, Self)> {
        let event = forwarding::open(request);
        let mut body = Self {
            id: event.id,
            bytes: event.body,
            error: event.error,
            is_done: event.done,
        };
        match event.head {
            Some(head) => Ok((head, body)),
            None => Err(match body.error.take() {
                Some(error) => error.into(),
                None => Error::protocol("sent no response"),
            }),
        }
    }

    pub fn next(&mut self, timeout: Option<Duration>) -> Result<Piece> {
        if self.bytes.is_empty() && !self.is_done {
            self.wait(timeout);
        }
        if !self.bytes.is_empty() {
            return Ok(Piece::Bytes(std::mem::take(&mut self.bytes)));
        }
        match self.error.take() {
            Some(error) => Err(error.into()),
            None if self.is_done => Ok(Piece::End),
            None => Ok(Piece::Quiet),
        }
    }

    /// Has the host read the rest into the key-value state. All that has come must have been taken.
    pub fn keep(mut self, key: &str) -> Result<Option<KeptBody>> {
        if self.is_done {
            return Ok(None);
        }
        forwarding::keep_reading(self.id, key).map_err(Error::Local)?;
        self.is_done = true;
        Ok(Some(KeptBody {
            key: key.to_owned(),
            next: 0,
        }))
    }

    /// A body that has ended before it was kept.
    pub fn ended() -> Self {
        Self {
            id: 0,
            bytes: Vec::new(),
            error: None,
            is_done: true,
        }
    }

    fn wait(&mut self, timeout: Option<Duration>) {
        for event in http::wait(timeout.map(|time| time.as_millis() as u32)) {
            if event.id != self.id {
                continue;
            }
            if self.bytes.is_empty() {
                self.bytes = event.body;
            } else {
                self.bytes.extend(event.body);
            }
            self.is_done = event.done;
            self.error = event.error;
        }
    }
}

impl Drop for LiveBody {
    fn drop(&mut self) {
        if !self.is_done {
            http::cancel(self.id);
        }
    }
}

/// A body that the host writes to `{key}/0`, `{key}/1` and so on.
#[derive(Serialize, Deserialize)]
pub struct KeptBody {
    key: String,
    next: u64,
}

impl KeptBody {
    /// Stops the host's reading, and deletes what it has written.
    pub fn delete(&self) {
        kv::delete(&self.key);
        for key in kv::list_keys(&format!("{}/", self.key), None) {
            kv::delete(&key);
        }
    }

    fn next(&mut self, timeout: Option<Duration>) -> Result<Piece> {
        let started = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            if let Some(piece) = self.take_piece() {
                return piece;
            }
            if timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
                return Ok(Piece::Quiet);
            }
            if pause == LONGEST_PAUSE && kv::get(&self.key).is_none() {
                // The host may have written its last piece since the look above.
                return self.take_piece().unwrap_or_else(|| Err(lost()));
            }
            sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
        }
    }

    fn take_piece(&mut self) -> Option<Result<Piece>> {
        let key = format!("{}/{}", self.key, self.next);
        let value = kv::get(&key)?.value;
        kv::delete(&key);
        self.next += 1;
        Some(match value.split_first() {
            Some((b'+', bytes)) => Ok(Piece::Bytes(bytes.to_vec())),
            Some((b'!', message)) => Err(Error::Transport(super::into_text(message.to_vec()))),
            _ => Ok(Piece::End),
        })
    }
}

fn lost() -> Error {
    let reason = "the remote server's stream is lost: \
                  it was open for ten minutes, or the node that read it has stopped";
    Error::Transport(reason.into())
}
