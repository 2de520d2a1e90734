//! Bounds the HTTP/3 frames that a client may send.
//!
//! The h3 library holds every frame but DATA in memory until it is whole, however long it claims to
//! be. So berth reads the frames' headers on their way to it.

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use h3::{
    error::Code,
    quic::{RecvStream, StreamErrorIncoming, StreamId},
};

use super::listener::MAX_HEAD_BYTES;

const CONTROL_STREAM: u64 = 0;
const DATA_FRAME: u64 = 0;

pub(super) struct BoundedReceiver {
    stream: h3_quinn::RecvStream,
    scanner: Scanner,
}

impl BoundedReceiver {
    pub fn of_request(stream: h3_quinn::RecvStream) -> Self {
        let scanner = Scanner::new(Expected::FrameType);
        Self { stream, scanner }
    }

    pub fn unidirectional(stream: h3_quinn::RecvStream) -> Self {
        let scanner = Scanner::new(Expected::StreamType);
        Self { stream, scanner }
    }
}

impl RecvStream for BoundedReceiver {
    type Buf = Bytes;

    fn poll_data(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, StreamErrorIncoming>> {
        let chunk = ready!(self.stream.poll_data(context))?;
        if chunk
            .as_ref()
            .is_some_and(|chunk| !self.scanner.allows(chunk))
        {
            let error_code = Code::H3_EXCESSIVE_LOAD.value();
            self.stream.stop_sending(error_code);
            return Poll::Ready(Err(StreamErrorIncoming::StreamTerminated { error_code }));
        }
        Poll::Ready(Ok(chunk))
    }

    fn stop_sending(&mut self, code: u64) {
        self.stream.stop_sending(code);
    }

    fn recv_id(&self) -> StreamId {
        self.stream.recv_id()
    }
}

#[derive(Clone, Copy)]
enum Expected {
    StreamType,
    FrameType,
    Length {
        of_data: bool,
    },
    /// This many more bytes of a frame. A stream that has no frames is one endless payload.
    Payload(u64),
}

struct Scanner {
    expected: Expected,
    /// The number that is being read, and how many of its bytes are to come (RFC 9000, section 16).
    number: u64,
    missing: u8,
}

impl Scanner {
    fn new(expected: Expected) -> Self {
        Self {
            expected,
            number: 0,
            missing: 0,
        }
    }

    fn allows(&mut self, mut bytes: &[u8]) -> bool {
        while let Some((&byte, rest)) = bytes.split_first() {
            if let Expected::Payload(left) = self.expected {
                let passed = left.min(bytes.len() as u64);
                bytes = &bytes[passed as usize..];
                self.expected = payload(left - passed);
                continue;
            }
            bytes = rest;
            let Some(number) = self.read_number(byte) else {
                continue;
            };
            self.expected = match self.expected {
                Expected::StreamType if number == CONTROL_STREAM => Expected::FrameType,
                Expected::StreamType => Expected::Payload(u64::MAX),
                Expected::FrameType => Expected::Length {
                    of_data: number == DATA_FRAME,
                },
                Expected::Length { of_data: false } if number > MAX_HEAD_BYTES.into() => {
                    return false;
                }
                _ => payload(number),
            };
        }
        true
    }

    /// Returns the number once this is its last byte.
    fn read_number(&mut self, byte: u8) -> Option<u64> {
        if self.missing == 0 {
            self.missing = 1 << (byte >> 6);
            self.number = (byte & 0x3f).into();
        } else {
            self.number = self.number << 8 | u64::from(byte);
        }
        self.missing -= 1;
        (self.missing == 0).then_some(self.number)
    }
}

fn payload(bytes: u64) -> Expected {
    match bytes {
        0 => Expected::FrameType,
        _ => Expected::Payload(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_data_may_be_long_however_the_bytes_arrive() {
        let long = [0x80, 0x10, 0, 0];
        let headers = [1, 2, 0xff, 0xff];
        for (start, bytes, is_allowed) in [
            (
                Expected::FrameType,
                [&headers[..], &[0], &long].concat(),
                true,
            ),
            (
                Expected::FrameType,
                [&headers[..], &[0, 0, 1], &long].concat(),
                false,
            ),
            (
                Expected::StreamType,
                [&[0x40, 0, 0x21][..], &long].concat(),
                false,
            ),
            (Expected::StreamType, [&[2, 0x21][..], &long].concat(), true),
        ] {
            for size in 1..=bytes.len() {
                let mut scanner = Scanner::new(start);
                let found = bytes.chunks(size).all(|chunk| scanner.allows(chunk));
                assert_eq!(found, is_allowed, "{bytes:?} by {size}");
            }
        }
    }
}
