//! Server-sent events. The parser can be serialised, so that another instance can go on with a
//! stream at any byte.

use std::mem::take;

use serde::{Deserialize, Serialize};

use super::{BOM, MAX_MESSAGE_BYTES, into_text, too_large};
use crate::error::{Error, Result};

/// An id has to fit a header.
const MAX_ID_BYTES: usize = 4096;

#[derive(Default, Serialize, Deserialize)]
pub struct Parser {
    /// The start of a line whose end has not come.
    line: Vec<u8>,
    /// The data lines of the current event, each with a line feed.
    data: Vec<u8>,
    /// The current event has a type other than `message`.
    is_other_type: bool,
    /// The last line ended with a carriage return, so a line feed may still belong to it.
    is_after_return: bool,
    /// It counts only once its event is complete.
    next_id: Option<String>,
    /// That of the last complete event which had one.
    pub last_id: Option<String>,
    /// How long the server wants a client to wait before it reconnects.
    pub retry_ms: Option<u64>,
}

impl Parser {
    /// Returns the data of the message events that `piece` completes, except blank ones.
    pub fn push(&mut self, mut piece: &[u8]) -> Result<Vec<String>> {
        let mut messages = Vec::new();
        while let Some(first) = piece.first() {
            if take(&mut self.is_after_return) && *first == b'\n' {
                piece = &piece[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', piece);
            let text = &piece[..end.unwrap_or(piece.len())];
            if self.data.len() + self.line.len() + text.len() > MAX_MESSAGE_BYTES {
                return Err(too_large());
            }
            let Some(end) = end else {
                self.line.extend_from_slice(text);
                break;
            };
            if self.line.is_empty() {
                messages.extend(self.read_line(text)?);
            } else {
                let mut line = take(&mut self.line);
                line.extend_from_slice(text);
                messages.extend(self.read_line(&line)?);
            }
            self.is_after_return = piece[end] == b'\r';
            piece = &piece[end + 1..];
        }
        Ok(messages)
    }

    /// Drops an event that the end of a connection has cut off.
    pub fn restart(&mut self) {
        *self = Self {
            last_id: self.last_id.take(),
            retry_ms: self.retry_ms,
            ..Self::default()
        };
    }

    fn read_line(&mut self, line: &[u8]) -> Result<Option<String>> {
        let line = line.strip_prefix(BOM).unwrap_or(line);
        if line.is_empty() {
            return Ok(self.end_event());
        }
        let (field, value) = match line.iter().position(|byte| *byte == b':') {
            Some(colon) => (&line[..colon], &line[colon + 1..]),
            None => (line, &[][..]),
        };
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => {
                self.data.reserve(value.len() + 1);
                self.data.extend_from_slice(value);
                self.data.push(b'\n');
            }
            b"event" if value == b"endpoint" => return Err(Error::OldTransport),
            b"event" => self.is_other_type = !value.is_empty() && value != b"message",
            b"id" if value.len() <= MAX_ID_BYTES => self.next_id = Some(into_text(value.into())),
            b"retry" => {
                let retry_ms = String::from_utf8_lossy(value).parse().ok();
                self.retry_ms = retry_ms.or(self.retry_ms);
            }
            _ => {}
        }
        Ok(None)
    }

    fn end_event(&mut self) -> Option<String> {
        if let Some(id) = self.next_id.take() {
            self.last_id = Some(id).filter(|id| !id.is_empty());
        }
        let mut data = take(&mut self.data);
        data.pop();
        if take(&mut self.is_other_type) || data.trim_ascii().is_empty() {
            return None;
        }
        Some(into_text(data))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STREAM: &str = "\u{feff}id: 1\nretry: 250\ndata:\n\n: comment\n\n\
        event: message\ndata: {\"a\":\ndata:  \"é😀\"}\n\n\
        event: ping\ndata: now\n\n\
        id: 2\nretry: soon\nunknown\ndata:last\n\nid: 3\ndata: cut off\n";

    #[test]
    fn any_split_and_any_line_ending_give_the_same_events() {
        let mut random = fastrand::Rng::with_seed(19);
        for _ in 0..1000 {
            let ending = random.choice(["\n", "\r\n", "\r"]).unwrap();
            let stream = STREAM.replace('\n', ending);
            let mut rest = stream.as_bytes();
            let mut parser = Parser::default();
            let mut messages = Vec::new();
            while !rest.is_empty() {
                let (piece, after) = rest.split_at(random.usize(..=rest.len().min(20)));
                messages.extend(parser.push(piece).unwrap());
                parser = serde_json::from_str(&crate::json::to_text(&parser)).unwrap();
                rest = after;
            }
            assert_eq!(messages, ["{\"a\":\n \"é😀\"}", "last"]);
            assert_eq!(parser.last_id.as_deref(), Some("2"));
            assert_eq!(parser.retry_ms, Some(250));
        }
    }

    #[test]
    fn a_restart_forgets_the_event_that_was_cut_off() {
        let mut parser = Parser::default();
        parser.push(b"id: 1\n\nid: 2\ndata: half\ndata: a").unwrap();
        parser.restart();
        assert_eq!(parser.push(b"data: whole\n\n").unwrap(), ["whole"]);
        assert_eq!(parser.last_id.as_deref(), Some("1"));
    }

    #[test]
    fn an_endless_event_is_refused() {
        for ending in ["", "\n"] {
            let piece = format!("data: {}{ending}", "x".repeat(1 << 20));
            let mut parser = Parser::default();
            let error = (0..33).find_map(|_| parser.push(piece.as_bytes()).err());
            assert!(error.unwrap().to_string().contains("over 32 MiB"));
        }
    }
}
